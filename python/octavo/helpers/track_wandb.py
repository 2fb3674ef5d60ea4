"""Records a run on Weights & Biases, by following its events.

    track_wandb.py RUN NAME

Standard input is the run's events.jsonl. Descriptor 3 is a socket to the program, which gets a line
break as a sign of life, or a line that says why this process ends. It closes when the program does.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Event = dict[str, Any]

PATIENCE_SECONDS = 600


class Program:
    def __init__(self) -> None:
        self._socket = socket.socket(fileno=3)
        self._socket.set_inheritable(False)
        self._socket.setblocking(False)

    def tell(self, words: str = "") -> None:
        """It also winds up an alarm, which ends this process wherever it may hang."""
        signal.alarm(PATIENCE_SECONDS)
        with contextlib.suppress(OSError):
            self._socket.send(f"{words}\n".encode())

    def has_ended(self) -> bool:
        try:
            return not self._socket.recv(1)
        except BlockingIOError:
            return False
        except OSError:
            return True


def follow(program: Program) -> Iterator[Event]:
    """An empty one stands for a pause, in which there is nothing more to read."""
    line = b""
    while True:
        has_ended = program.has_ended()
        while (line := line + sys.stdin.buffer.readline()).endswith(b"\n"):
            yield json.loads(line)
            line = b""
        if has_ended:
            return
        yield {}
        time.sleep(0.5)


def metrics(scores: Event | None, prefix: str) -> Event:
    return {f"{prefix}/{k}": v for k, v in (scores or {}).items() if isinstance(v, float)}


def open_run(folder: Path, name: str, first_start: Event) -> Any:
    os.environ.pop("WANDB_SERVICE", None)  # The caller's would end with the caller.
    import wandb

    # The log keeps its first start through every resume and copy, and --overwrite makes a new one.
    own_id = hashlib.sha256(json.dumps(first_start).encode()).hexdigest()[:12]
    defaults = {"RUN_ID": own_id, "PROJECT": "octavo", "NAME": folder.name, "RESUME": "allow"}
    for key, value in (defaults | {"DIR": str(folder)}).items():
        os.environ.setdefault(f"WANDB_{key}", value)
    # Its monitor would open the accelerators, and would describe this process in place of the run.
    quiet = wandb.Settings(
        x_disable_stats=True, x_disable_meta=True, console="off", disable_git=True
    )
    return wandb.init(name=name or None, settings=quiet)


def track(folder: Path, name: str, program: Program) -> None:
    run: Any = None
    devices: Event = {}
    has_failed, recorded, told = True, 0, 0.0
    for event in follow(program):
        if run is not None and time.monotonic() > told + 0.4:
            told = time.monotonic()
            program.tell()
        match event:
            case {"event": "devices"}:
                devices = {key: event[key] for key in ("platform", "devices", "kind", "precision")}
            case {"event": "start"}:
                if run is None:
                    run = open_run(folder, name, event)
                    recorded = run.step  # The server has those before it.
                run.config.update(event["settings"] | devices, allow_val_change=True)
                has_failed = True
            case {"event": "step", "step": step} if step >= recorded:
                keys = ("loss", "learning_rate", "grad_norm")
                run.log({f"train/{k}": event[k] for k in keys if event[k] is not None}, step=step)
            case {"event": "evaluation", "step": step}:
                if step >= recorded - 1:
                    run.log(metrics(event["valid"], "eval"), step=max(step, recorded))
            case {"event": "end"}:
                facts = ("status", "steps", "model_step", "examples_per_second")
                run.summary.update({key: event[key] for key in facts})
                run.summary.update(metrics(event["valid"], "best") | metrics(event["test"], "test"))
                has_failed = event["status"] == "failed"
    if run is not None:
        program.tell()
        run.finish(exit_code=int(has_failed))


def main(folder: str, name: str) -> None:
    program = Program()
    signal.alarm(PATIENCE_SECONDS)
    os.nice(10)  # A run on the CPU has every core busy.
    try:
        fcntl.flock(sys.stdout, fcntl.LOCK_EX)  # An earlier command's tracker may still be at work.
        track(Path(folder).resolve(), name, program)
    except Exception as error:
        is_missing = isinstance(error, ModuleNotFoundError) and error.name == "wandb"
        reason = "run `pip install wandb`" if is_missing else f"{type(error).__name__}: {error}"
        program.tell(reason.splitlines()[0][:300].rstrip("."))
        raise


if __name__ == "__main__":
    main(*sys.argv[1:])
