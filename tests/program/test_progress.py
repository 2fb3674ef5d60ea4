"""Progress in a terminal, in a log, and for another program."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios

import pytest

from harness import TRAIN, command, guarded, read_lines, train
from runs import on_fake_tpu


def in_terminal(toy, out, columns=80, **env):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    words = command("train", model=toy, train=TRAIN, out=out, max_steps=2)
    subprocess.run(words, stderr=terminal, env=guarded({"TERM": "xterm", **env}), check=True)
    shown = b""
    while b"bottleneck" not in shown:
        shown += os.read(screen, 1 << 16)
    return shown.decode()


@pytest.mark.parametrize("columns", [36, 120])
def test_a_terminal_gets_a_bar_that_fits(toy, tmp_path, columns):
    bars = re.findall(r"\r\x1b\[K(step 2/2 █+[^\r]*)", in_terminal(toy, tmp_path, columns))
    assert len(bars) == 1
    assert len(bars[0]) < columns
    assert "loss" in bars[0]
    assert ("left" in bars[0] and "examples/s" in bars[0]) == (columns == 120)


def test_a_notebook_that_cannot_erase_shows_no_rest_of_the_bar(toy, tmp_path):
    for line in in_terminal(toy, tmp_path).replace("\x1b[K", "").split("\r\n"):
        visible = ""
        for part in line.split("\r"):
            visible = part + visible[len(part) :]
        assert visible.rstrip() == line.split("\r")[-1].rstrip()


def test_a_log_and_kaggles_batch_mode_get_whole_lines_with_the_time(toy, tmp_path):
    batch = in_terminal(toy, tmp_path / "batch", KAGGLE_KERNEL_RUN_TYPE="Batch")
    for log in (train(toy, tmp_path / "log", max_steps=2).stderr, batch.replace("\r\n", "\n")):
        assert re.search(r"^\[\d\d:\d\d:\d\d\] step 2/2  loss [\d.]+  0s left .*\n", log, re.M)
        assert not {"\x1b", "\r"} & set(log)


@pytest.mark.parametrize(("style", "seconds"), [("bar", 0.1), ("lines", 10), ("json", 0.5)])
def test_progress_is_throttled_by_time(shallow, clock, tmp_path, style, seconds):
    """Five steps take that long, and the first and the last are always shown."""
    flags = {"max_steps": 100, "batch_size": 1, **on_fake_tpu(seconds=seconds / 5)}
    run = train(shallow, tmp_path, progress=style, **flags)
    assert 10 <= len(set(re.findall(r"step (\d+)/100", run.stderr))) <= 22


def test_another_program_can_follow(toy, tmp_path):
    run = train(toy, tmp_path / "run", max_steps=2, progress="json", events=tmp_path / "all")
    last = [json.loads(line[1:]) for line in run.stderr.split("\n") if line.startswith("\x1e")][-1]
    assert (last["title"], last["fraction"]) == ("step 2/2", 1)
    events = read_lines((tmp_path / "all").read_text())
    assert "phase" in {event["event"] for event in events}
    assert [event for event in events if event in run.events()] == run.events()
    assert "step 2/2" not in train(toy, tmp_path / "off", max_steps=2, progress="off").stderr


def test_a_long_run_does_not_flood_its_log(shallow, clock, tmp_path):
    """Nine hours, in steps of a minute."""
    run = train(shallow, tmp_path, max_steps=540, batch_size=1, **on_fake_tpu(seconds=60))
    assert 60 <= len(re.findall(r"\] step \d+/540", run.stderr)) <= 140


def test_quiet_leaves_only_warnings(toy, tmp_path):
    run = train(toy, tmp_path, valid=TRAIN, max_steps=1, progress="quiet")
    assert run.stderr.splitlines() == ["warning: " + line for line in run.summary["warnings"]] != []
