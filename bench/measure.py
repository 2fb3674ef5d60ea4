"""Runs a command, and measures it from outside."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from step_log import Event

SAMPLE = Path(__file__).parent.parent / "examples/support/train.csv"
TWEETS, SQUAD = "tweet-sentiment/train_set.csv", "squad1-dev-halves/dev-v1.1.json"

Figures = dict[str, float]


@dataclass
class Ended:
    status: int
    output: str
    start: float  # By the clock of events.
    megabytes: float  # The peak resident set, as the system counts it.
    was_stopped: bool


def package_arguments(description: str) -> argparse.Namespace:
    """Of a benchmark on tweets that calls the Python package, which then runs that program."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--octavo", required=True, help="the program")
    parser.add_argument("--data", type=Path, required=True, help=f"holds {TWEETS}")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    os.environ["OCTAVO_PROGRAM"] = args.octavo
    return args


def script(name: str) -> list[str]:
    return [sys.executable, str(Path(__file__).with_name(name))]


def run(
    *command: str | Path, until: Callable[[], bool] = lambda: False, then: int = signal.SIGTERM
) -> Ended:
    """Sends the signal `then` once `until` holds. None of the command's processes outlives it."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start, was_stopped = time.time(), False
        child = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        try:
            while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                if not was_stopped and (was_stopped := until()):
                    os.kill(child.pid, then)
                time.sleep(0.1)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        return Ended(child.returncode, log.read(), start, usage.ru_maxrss / 1024, was_stopped)


def training_figures(ended: Ended, steps: list[Event], warm_up: int) -> Figures:
    """The rates are those of the steps after the warm-up."""
    timed = steps[warm_up:]
    seconds = timed[-1]["time"] - steps[warm_up - 1]["time"]
    return {
        "speed": sum(step["examples"] for step in timed) / seconds,
        "flops": sum(step.get("flops", 0) for step in timed) / seconds,
        "memory": ended.megabytes,
        "first step": steps[0]["time"] - ended.start,
    }
