"""Runs Octavo and its rivals in turn, for some rounds, and prints the tables of their speed.

All sides have the same cores, dropout, AdamW and clipping. Trainer's batches are grouped by length,
padded to their longest as is its default, or padded to the full length as a TPU needs. A shared
machine's speed drifts, so only the ratios within a round carry over.

Memory is the peak resident set, and Octavo's and grouped Trainer's include a checkpoint. The first
step counts from the command, with warm caches. The peak is that of bare multiply-adds on all cores,
and needed arithmetic is Octavo's products on real tokens.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from huggingface_hub import hf_hub_download

import default_jobs
import measure
from measure import SQUAD, TWEETS, Figures, script, training_figures
from step_log import read_events

MINILM, BERT = "sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased"
DEBERTA = "deberta"  # Of random_berts.py.
STOPPED = 75  # Octavo's status after a signal, once it has saved a checkpoint.


@dataclass
class Job:
    model: str
    train: str
    flags: str
    made_as: str | None = None  # The job of default_jobs.py that makes its rows from that file.


JOBS = {
    "tweets-minilm": Job(MINILM, TWEETS, "--task classify --batch-size 32 --max-length 128"),
    "tweets-bert": Job(BERT, TWEETS, "--task classify --batch-size 32 --max-length 128"),
    "tweets-deberta": Job(DEBERTA, TWEETS, "--task classify --batch-size 32 --max-length 128"),
    "squad-minilm": Job(MINILM, SQUAD, "--task qa --batch-size 16 --max-length 384"),
    "feelings-minilm": Job(MINILM, "emobank/emobank.csv", "--label V,A,D --max-length 128"),
    "endings-minilm": Job(
        MINILM,
        "codah/train.tsv",
        "--task choice --text 2 --choices 3,4,5,6 --label 7 --max-length 128",
    ),
    "queries-minilm": Job(MINILM, "banking77/train.csv", "--task mlm --max-length 128"),
    "paraphrases-minilm": Job(
        MINILM, "banking77/train.csv", "--task embed --max-length 128", "paraphrases"
    ),
    "entities-minilm": Job(MINILM, "wnut17/wnut17train.conll", "--task tag --max-length 128"),
}


@dataclass
class Side:
    """Steps of one shape need few to be timed. Grouped batches shorten through a cycle of 50."""

    script: str | None  # Or else it is Octavo.
    flags: str
    timed_steps: int
    warm_up: int = 1
    has_full_mkl: bool = True

    @property
    def steps(self) -> int:
        return self.warm_up + self.timed_steps


OCTAVO, GROUPED, COMPILED = "Octavo", "Trainer, grouped", "Trainer, grouped and compiled"
JAX = "JAX, padded"
SIDES = {
    OCTAVO: Side(None, "--epochs 1", 50),
    "Octavo, bf16": Side(None, "--epochs 1 --precision bf16", 50),
    GROUPED: Side("trainer_job.py", "--grouped --save-every 51", 50),
    "Trainer, grouped, as installed": Side(
        "trainer_job.py", "--grouped --save-every 51", 50, has_full_mkl=False
    ),
    "Trainer, default": Side("trainer_job.py", "", 12),
    "Trainer, padded": Side("trainer_job.py", "--padded", 2),
    COMPILED: Side("trainer_job.py", "--grouped --compile", 50, warm_up=3),
    JAX: Side("jax_step.py", "", 2),
}

T = TypeVar("T")
Rounds = dict[str, list[Figures]]  # For each side.


def run(*command: str | Path, until: Callable[[], bool] = lambda: False) -> measure.Ended:
    """`until` stops a training."""
    ended = measure.run(*command, until=until)
    if ended.status != (STOPPED if ended.was_stopped else 0):
        sys.exit(f"{' '.join(map(str, command))} failed:\n{ended.output}")
    return ended


def with_full_mkl(folder: Path) -> list[str]:
    """A command's prefix. PyTorch's MKL keeps its best kernels for Intel's processors, and so runs
    at 40% of its speed on a Zen 5. This answers its question about the maker, for a fair rival."""
    source = """int mkl_serv_intel_cpu_true(void) { return 1; }
                int mkl_serv_cpuiszen(void) { return 0; }"""
    words = ["cc", "-shared", "-x", "c", "-", "-o", str(folder / "maker.so")]
    subprocess.run(words, input=source, text=True, check=True)
    return ["env", f"LD_PRELOAD={folder / 'maker.so'}"]


def describe_devices(args: argparse.Namespace) -> Figures:
    command = [args.octavo, "devices", "--json", "--platform", "cpu"]
    return dict(json.loads(subprocess.check_output(command)))


def measure_peak(args: argparse.Namespace) -> float:
    """The best of some trials, which is the harder figure to come near."""
    return max(describe_devices(args)["peak_flops"] for _ in range(5))


def flags_of(args: argparse.Namespace, job: Job, out: Path) -> list[str | Path]:
    settings = f"{job.flags} --learning-rate 1e-4 --model {job.model} --platform cpu"
    return [*settings.split(), "--train", args.data / job.train, "--out", out]


def train(args: argparse.Namespace, job: Job, side: Side, seed: int) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        flags = [*flags_of(args, job, out), *side.flags.split(), "--seed", str(seed)]
        if side.script:
            prefix = with_full_mkl(Path(folder)) if side.has_full_mkl else []
            ended = run(*prefix, *script(side.script), *flags, "--max-steps", str(side.steps))
        else:
            # A short run would hold fewer words than a whole epoch, and get a closer shape.
            ended = run(
                args.octavo,
                "train",
                *flags,
                until=lambda: len(read_events(out, "step")) >= side.steps,
            )
        return training_figures(ended, read_events(out, "step")[: side.steps], side.warm_up)


def in_turn(sides: dict[str, T], turn: int) -> list[tuple[str, T]]:
    """Every other round goes backwards, so that a drift of the machine's speed favours no side."""
    return list(sides.items())[:: -1 if turn % 2 else 1]


def spread(values: list[float], digits: int) -> str:
    middle, low, high = (f"{pick(values):.{digits}f}" for pick in (statistics.median, min, max))
    return f"{middle} ({low} to {high})" if len(values) > 1 else middle


def print_table(title: str, rounds: Rounds, columns: list[tuple[str, str, int, bool]]) -> None:
    """A column is a heading, a figure, its digits, and whether to give Octavo's over the side's."""
    print(f"\n| {title} | " + " | ".join(heading for heading, *_ in columns) + " |")
    print("|---" * (len(columns) + 1) + "|")
    for name, own in rounds.items():
        cells = [name]
        for _, key, digits, is_ratio in columns:
            pairs = zip(rounds[OCTAVO], own, strict=False)
            values = [
                ours[key] / theirs[key] if is_ratio else theirs[key] for ours, theirs in pairs
            ]
            # The JAX step loads no weights and reads no file, so its start does not compare.
            is_blank = name == OCTAVO if is_ratio else (name, key) == (JAX, "first step")
            cells.append("" if is_blank else spread(values, digits))
        print(f"| {' | '.join(cells)} |", flush=True)


def note(rounds: Rounds, name: str, figures: Figures) -> None:
    rounds[name].append(figures)
    print(f"  {name}: {figures['speed']:.1f} a second", file=sys.stderr)


def compare_training(args: argparse.Namespace, title: str, folder: Path) -> None:
    job, rounds = JOBS[title], defaultdict[str, list[Figures]](list)
    sides = {
        name: side
        for name, side in SIDES.items()
        if name == OCTAVO or any(name.endswith(end) for end in args.sides)
    }
    if job.made_as:
        maker = default_jobs.JOBS[job.made_as]
        job = replace(job, train=str(maker.write(maker.splits(args.data)[0], folder / "train")))
    if job.model == DEBERTA:
        vocabulary = hf_hub_download(BERT, "vocab.txt")
        run(
            *script("random_berts.py"),
            "--vocabulary",
            vocabulary,
            "--only-deberta",
            "--out",
            folder,
        )
        job = replace(job, model=str(folder / DEBERTA))
    if job.model == DEBERTA or job.train not in (TWEETS, SQUAD):
        sides.pop(JAX, None)  # That step is BERT's, with two heads.
    peaks = []
    for seed in range(args.rounds):
        train(args, job, replace(SIDES[OCTAVO], timed_steps=1), seed)  # Warms the caches.
        peaks.append(measure_peak(args))
        for name, side in in_turn(sides, seed):
            note(rounds, name, train(args, job, side, seed))
        if {COMPILED, GROUPED} <= sides.keys() and (
            rounds[COMPILED][0]["speed"] <= rounds[GROUPED][0]["speed"]
        ):
            del sides[COMPILED]  # It takes minutes to compile, so one try is all it gets.

    columns = [
        ("Examples a second", "speed", 1, False),
        ("Octavo over it", "speed", 2, True),
        ("Peak memory, MB", "memory", 0, False),
        ("Octavo's share", "memory", 2, True),
        ("First step, s", "first step", 1, False),
    ]
    print_table(title, rounds, columns)
    shares = [100 * ours["flops"] / peak for ours, peak in zip(rounds[OCTAVO], peaks, strict=True)]
    print(f"\nThe peak is {spread([peak / 1e9 for peak in peaks], 0)} GFLOP/s.", end=" ")
    print(f"Octavo spends {spread(shares, 1)}% of it on needed arithmetic.", flush=True)


def compare_prediction(args: argparse.Namespace, folder: Path) -> None:
    """Octavo's whole command is timed, and of the others only the work on the texts."""
    run(
        args.octavo,
        "train",
        *flags_of(args, JOBS["tweets-minilm"], folder / "run"),
        "--max-steps=50",
    )
    flags: list[str | Path] = ["--model", folder / "run" / "model", "--data", args.data / TWEETS]
    predict = [args.octavo, "predict", *flags, "--platform", "cpu", "--out", folder / "ours.csv"]
    run(*predict)  # Warms the cache.
    with (folder / "ours.csv").open(newline="") as file:
        labels = [row["label"] for row in csv.DictReader(file)]

    def with_octavo() -> Figures:
        start = time.perf_counter()
        run(*predict)
        return {"speed": len(labels) / (time.perf_counter() - start), "agreement": 100}

    def with_rival(engine: str) -> Figures:
        command = [*with_full_mkl(folder), *script("predict_job.py")]
        run(*command, *flags, "--engine", engine, "--out", folder / "theirs")
        theirs = read_events(folder / "theirs", "predicted")[-1]
        same = statistics.fmean(a == b for a, b in zip(labels, theirs["labels"], strict=True))
        return {"speed": len(labels) / theirs["seconds"], "agreement": 100 * same}

    sides: dict[str, Callable[[], Figures]] = {OCTAVO: with_octavo}
    for engine in ("onnxruntime", "transformers"):
        if any(engine.endswith(end) for end in args.sides):
            sides[engine] = partial(with_rival, engine)
    rounds = defaultdict[str, list[Figures]](list)
    for turn in range(args.rounds):
        for name, side in in_turn(sides, turn):
            note(rounds, name, side())
    columns = [
        ("Tweets a second", "speed", 0, False),
        ("Octavo over it", "speed", 2, True),
        ("Octavo's label, %", "agreement", 2, False),
    ]
    print_table("predict", rounds, columns)


def main() -> None:
    names = [*JOBS, "predict"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--octavo", required=True, help="the program")
    parser.add_argument("--data", type=Path, required=True, help=f"holds {TWEETS} and {SQUAD}")
    parser.add_argument("--jobs", nargs="+", choices=names, default=names)
    parser.add_argument("--sides", nargs="+", default=[""], help="the ends of the rivals' names")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    for name in args.jobs:
        if not (path := args.data / (JOBS[name].train if name in JOBS else TWEETS)).exists():
            sys.exit(f"{path} is missing; docs/performance.md says how to make it")

    # PyTorch and the others would take no notice of a container's quota.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(describe_devices(args)["cores"])])
    print("A cell is the median of the rounds, and their range. A ratio is taken within a round.")
    for name in args.jobs:
        print(name, file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            if name in JOBS:
                compare_training(args, name, Path(folder))
            else:
                compare_prediction(args, Path(folder))


if __name__ == "__main__":
    main()
