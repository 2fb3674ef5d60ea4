"""Runs each page's `console` and `python` blocks, in a copy of the samples."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

import speed_chart
from harness import BUILD, CUDA_PLUGINS, MINILM, ROOT, TINY, TRAIN, octavo

PAGES = {path.stem: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)


RUNNING = sorted(name for name, page in PAGES.items() if blocks(page, "(?:console|python)"))


@pytest.fixture
def run(tmp_path):
    """Gives what a command prints."""
    folder = shutil.copytree(TRAIN.parent, tmp_path / "support")
    env = os.environ | {
        "PATH": f"{BUILD}:{os.environ['PATH']}",
        "PYTHONPATH": f"{ROOT / 'python'}:{CUDA_PLUGINS['0.7.2'].parents[2]}",
        "OCTAVO_PROGRAM": str(BUILD / "octavo"),
        "OCTAVO_PYTHON": sys.executable,
    }

    def run_there(*words):
        result = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stderr + result.stdout

    return run_there


def pattern_of(shown):
    """Numbers differ from one processor to the next, and ... stands for anything."""
    words = re.sub(r"(?:-?\d[\d.,]*(?<![.,])(?:e[-+]\d+)?)", "\0", " ".join(shown.split()))
    pattern = re.escape(words).replace("\0", r"[-+\de.,]+").replace(r"\ ", r"\s+")
    return re.compile(r"^\s*" + pattern.replace(r"\.\.\.", ".*") + r"\s*$", re.M)


def run_page(page, run, compares):
    for command, shown in COMMAND.findall("".join(blocks(page, "console"))):
        printed = run("bash", "-o", "pipefail", "-c", command)
        for line in shown.splitlines() if compares else []:
            assert pattern_of(line).search(printed), f"{command}\ndoes not print\n{line}\n{printed}"
    run(sys.executable, "-c", "\n".join(blocks(page, "python")))


@pytest.mark.parametrize("name", RUNNING)
def test_a_page_runs_with_a_smaller_model(name, run):
    run_page(PAGES[name].replace(MINILM, TINY), run, compares=False)


@pytest.mark.parametrize(
    "name",
    [name if name == "README" else pytest.param(name, marks=pytest.mark.slow) for name in RUNNING],
)
def test_a_page_prints_what_it_shows(name, optimised, run):
    run_page(PAGES[name], run, compares=True)


def test_commands_for_other_machines_have_real_flags():
    commands = json.loads(octavo("flags").stdout)["commands"]
    text = "".join(blocks("".join(PAGES.values()), "sh")).replace("\\\n", "")
    found = re.findall(r"\boctavo (\w+)(.*)", text)
    assert found
    for command, words in found:
        assert set(re.findall(r" --([\w-]+)", words)) <= {f["name"] for f in commands[command]}


def test_the_messages_of_troubleshooting_are_the_programs():
    files = [*ROOT.glob("src/*/*"), *ROOT.glob("python/octavo/*.py")]
    source = re.sub(r'"\s+"', "", "".join(path.read_text() for path in files))
    messages = re.findall(r'^### "(.*)"$', PAGES["troubleshooting"], re.M)
    assert messages
    assert [message for message in messages if message not in source] == []


def test_links_from_outside_the_manual_lead_somewhere():
    for path in [*ROOT.glob("*.md"), ROOT / "examples/README.md"]:
        for link in re.findall(r"\]\(([^)#]+)", path.read_text()):
            assert (path.parent / link).exists(), f"{link} in {path.name}"


def test_the_chart_has_the_figures_of_the_tables():
    chart = (ROOT / "docs/images/speeds.svg").read_text()
    assert chart == speed_chart.chart(PAGES["performance"]), "run `make pictures`"
