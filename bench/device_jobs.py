"""The jobs of device_report.py, the sides that do them, and how one is measured."""

import os
import signal
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from measure import SAMPLE, SQUAD, TWEETS, Ended, Figures, run, script, training_figures
from step_log import lost_kernels, read_events


@dataclass(frozen=True)
class Job:
    data: str | Path  # In the folder of data, unless it is absolute.
    training: str | None  # The flags that all sides share. With none, it predicts.
    copies: int = 1  # Of the file's rows.
    is_deberta: bool = False


JOBS = {
    "tweets-32": Job(TWEETS, "--task classify --max-length 128 --batch-size 32 --epochs 1"),
    "tweets-256": Job(TWEETS, "--task classify --max-length 128 --batch-size 256 --epochs 2"),
    "squad-16": Job(SQUAD, "--task qa --max-length 384 --batch-size 16 --epochs 1"),
    "deberta-32": Job(
        TWEETS, "--task classify --max-length 128 --batch-size 32 --epochs 1", is_deberta=True
    ),
    "predict": Job(TWEETS, None, copies=4),
    # For Octavo alone, where there is no data.
    "sample": Job(SAMPLE, "--per-device-batch-size 128 --max-steps 200", copies=64),
}


@dataclass(frozen=True)
class Side:
    training: str
    predicting: str | None = None  # With none, it takes no part in that job.
    is_octavo: bool = False
    is_optional: bool = False  # It runs after all the others, if there is time.
    needs_gpu: bool = False


OCTAVO, CACHED = "Octavo", "Octavo, cached"
SIDES = {
    OCTAVO: Side("--layers unrolled", "--layers unrolled", is_octavo=True),
    CACHED: Side("--layers unrolled", is_octavo=True),
    "Octavo, no kernels": Side("--kernels off", "--kernels off", is_octavo=True, needs_gpu=True),
    "Trainer, tuned": Side("--tuned --grouped", "--half --batch-size 256"),
    "Trainer, default": Side("", "--in-order"),
    "Trainer, tuned and compiled": Side("--tuned --grouped --compile --graphs", is_optional=True),
    "Octavo, as a loop": Side("--layers loop", is_octavo=True, is_optional=True),
}


class MeasurementError(Exception):
    pass


class OutOfTimeError(MeasurementError):
    pass


@dataclass
class Bench:
    octavo: str
    octavo_flags: list[str]
    platform: str
    data: Path
    encoder: str
    classifier: str
    deberta: str
    steps: int | None  # In place of a job's own length.
    scratch: Path
    deadline: float  # By time.monotonic.
    longest: float  # Seconds for one command, so that one that hangs leaves time for the others.

    def run(self, *command: str | Path) -> Ended:
        start = time.monotonic()
        end = min(self.deadline, start + self.longest)
        if start >= end:
            raise OutOfTimeError("there was no time left")
        ended = run(*command, until=lambda: time.monotonic() > end, then=signal.SIGKILL)
        if ended.was_stopped:
            kind = OutOfTimeError if end == self.deadline else MeasurementError
            raise kind(f"cut off after {end - start:.0f} s\n{ended.output[-2000:]}")
        if ended.status != 0:
            raise MeasurementError(f"ended with status {ended.status}\n{ended.output[-2000:]}")
        return ended

    def check(self, model: str, layouts: str) -> str:
        command = [*script("agreement.py"), "--layouts", *layouts.split(), "--model", model]
        return self.run(*command, "--octavo", self.octavo, *self.octavo_flags).output

    def measure(self, job_name: str, side_name: str) -> Figures:
        job, side = JOBS[job_name], SIDES[side_name]
        # Each job starts with empty caches, as a user's first run does.
        for variable in ("OCTAVO_CACHE", "TORCHINDUCTOR_CACHE_DIR"):
            os.environ[variable] = str(self.scratch / variable / job_name)
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            data, out = self.data / job.data, Path(folder, "run")
            if job.copies > 1:
                header, _, rows = data.read_bytes().partition(b"\n")
                data = Path(folder, data.name)
                data.write_bytes(header + b"\n" + (rows.rstrip() + b"\n") * job.copies)
            if job.training is None:
                out.mkdir()
                figures = self.predict(side, data, out)
            else:
                figures = self.train(job, side, data, out)
            if note := lost_kernels(out):
                raise MeasurementError(note)
            compiled = read_events(out, "compiled")
            if side_name == CACHED and not all(event["cached"] for event in compiled):
                raise MeasurementError("the second run did not find its programs in the cache")
            sizes = [event["device_bytes"] for event in compiled + read_events(out, "memory")]
        if sizes and self.platform != "cpu":
            figures["device memory"] = max(sizes) / 2**20
        return figures

    def train(self, job: Job, side: Side, data: Path, out: Path) -> Figures:
        words = f"{job.training} {side.training} --learning-rate 1e-4".split()
        if self.steps:
            words = [*without(words, "--epochs", "--max-steps"), "--max-steps", str(self.steps)]
        if side.is_octavo:
            command = [self.octavo, "train", *self.octavo_flags]
        else:
            command = [*script("trainer_job.py"), "--platform", self.platform]
        model = self.deberta if job.is_deberta else self.encoder
        ended = self.run(*command, *words, "--model", model, "--train", data, "--out", out)
        steps = read_events(out, "step")
        # By the second half, torch.compile has seen every shape.
        figures = training_figures(ended, steps, len(steps) // 2)
        if side.is_octavo:
            figures["host wait"] = read_events(out, "end")[0]["host_wait_seconds"]
            if peak := read_events(out, "start")[0]["peak_flops"]:
                figures["peak"] = figures["flops"] / peak
        return figures

    def predict(self, side: Side, data: Path, out: Path) -> Figures:
        """From the texts to their classes, less what the first batch takes longer than the rest."""
        flags: list[str | Path] = ["--model", self.classifier, "--data", data]
        flags += (side.predicting or "").split()
        if side.is_octavo:
            flags += ["--out", out / "classes.csv", "--events", out / "events.jsonl"]
            ended = self.run(self.octavo, "predict", *flags, *self.octavo_flags)
            phases = read_events(out, "phase")
            reading = next(e["time"] for e in phases if e["doing"].startswith("reading"))
            first, *_, last = read_events(out, "predicting")
            rows, first_batch = last["total"], first["time"]
            seconds = read_events(out, "data")[0]["time"] - reading
            seconds += (last["time"] - first_batch) * rows / (rows - first["done"])
        else:
            flags += ["--engine", "transformers", "--platform", self.platform, "--out", out]
            ended = self.run(*script("predict_job.py"), *flags)
            [result] = read_events(out, "predicted")
            rows, seconds = len(result["labels"]), result["seconds"]
            first_batch = read_events(out, "warm")[0]["time"]
        first_step = first_batch - ended.start
        return {"speed": rows / seconds, "memory": ended.megabytes, "first step": first_step}


def without(words: list[str], *flags: str) -> list[str]:
    """Leaves out these flags and their values."""
    return [w for before, w in zip(["", *words], words, strict=False) if not {before, w} & {*flags}]
