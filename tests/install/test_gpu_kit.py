"""The folder of `make gpu-kit`, moved and run at toy size on the CPU, with no network."""

import os
import subprocess
import sys

import pytest

import samples
from harness import BUILD, ROOT, read_lines, without_network, write_csv
from measure import SQUAD, TWEETS

PYTHON = ROOT / ".deps/reference/bin/python"
TRAINING = ["Octavo", "Octavo, cached", "Trainer, tuned", "Trainer, default"]


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    for name in (TWEETS, SQUAD):
        (folder / name).parent.mkdir()
    rows = [(text, label) for text, label in samples.messages() if label != "product"]
    write_csv(folder / TWEETS, ["sentence", "label"], rows * 5)
    samples.write_squad(folder / SQUAD, samples.questions(60))
    [wheel] = ROOT.glob("dist/*.whl")
    flags = ["--wheel", wheel, "--data", folder, "--out", folder / "made"]
    subprocess.run([sys.executable, ROOT / "bench/gpu_kit.py", *flags], check=True)
    return (folder / "made").rename(folder / "moved")


def results_of(kit, out, *flags):
    words = [PYTHON, kit, "--plugin", BUILD / "plugins/xla_cpu_pjrt.so", "--minutes", "60", *flags]
    env = {"PATH": os.environ["PATH"], "HOME": str(out), "OCTAVO_SYSROOT": str(out)}
    ended = subprocess.run([*without_network(), *words], cwd=out, env=env, capture_output=True)
    assert ended.returncode == 0, ended.stderr.decode()
    _, *results = read_lines((out / "device-report/results.jsonl").read_text())
    return {(result["job"], result["side"]): result["outcome"] for result in results}


def test_it_checks_trains_and_predicts_on_each_side(kit, tmp_path):
    jobs = ["check", "tweets-32", "predict"]
    results = results_of(kit, tmp_path, "--no-optional", "--jobs", *jobs)
    assert results.pop(("check", "unrolled")).count("  ok\n") == 2
    assert list(results) == [
        *(("tweets-32", side) for side in TRAINING),
        *(("predict", side) for side in TRAINING if side != "Octavo, cached"),
    ]
    assert all(f[key] > 0 for f in results.values() for key in ("speed", "memory", "first step"))
    assert (tmp_path / "device-report/report.md").read_text().count("| Trainer, tuned |") == 2


@pytest.mark.slow
@pytest.mark.parametrize("job", ["squad-16", "deberta-32"])
def test_the_other_jobs_on_each_side(kit, job, tmp_path):
    results = results_of(kit, tmp_path, "--no-optional", "--jobs", job)
    assert [side for _, side in results] == list(TRAINING)
    assert all(f[key] > 0 for f in results.values() for key in ("speed", "memory", "first step"))


@pytest.mark.slow
def test_the_larger_batch_and_torch_compile(kit, tmp_path):
    results = results_of(kit, tmp_path, "--jobs", "tweets-256", "--sides", "compiled")
    assert results["tweets-256", "Trainer, tuned and compiled"]["speed"] > 0
