"""Trains Trainer and Octavo alike on each task, and prints their scores after the last epoch.

Trainer has its default random batches, and neither side is scored with a tuned threshold.
"""

import argparse
import csv
import hashlib
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

Scores = dict[str, float]


@dataclass
class Job:
    task: str
    train: str
    valid: str | None  # Without one, a fifth of the training file is held out.
    settings: str  # Flags that both sides take.
    metrics: dict[str, int]  # Name, and digits after the point.
    columns: str = ""  # Flags with which Octavo reads the files.


JOBS = {
    "squad": Job(
        "qa",
        "squad1-dev-halves/dev-v1.1.json",
        "squad1-dev-halves/test-v1.1.json",
        "--epochs 2 --learning-rate 5e-4 --batch-size 16 --max-length 384 --stride 128",
        {"exact_match": 2, "f1": 2},
    ),
    "goemotions": Job(
        "multilabel",
        "goemotions/train.tsv",
        "goemotions/dev.tsv",
        "--epochs 1 --learning-rate 1e-3 --batch-size 32 --max-length 128",
        {"auc": 4, "f1_micro": 4, "f1_macro": 4},
        columns="--text 1 --label 2",
    ),
    "stsb": Job(
        "regress",
        "stsb/train.tsv",
        "stsb/dev.tsv",
        "--epochs 2 --learning-rate 3e-4 --batch-size 32 --max-length 128",
        {"pearson": 4, "spearman": 4},
    ),
    "jigsaw": Job(
        "classify",
        "jigsaw-multilingual/validation.csv",
        None,
        "--epochs 2 --learning-rate 5e-4 --batch-size 32 --max-length 128",
        {"auc": 4, "f1": 4},
    ),
}


def split_jigsaw(source: Path, folder: Path) -> tuple[Path, Path]:
    """Every fifth comment is for validation."""
    with source.open(newline="", encoding="utf-8") as file:
        rows = [(row["comment_text"], row["toxic"]) for row in csv.DictReader(file)]
    train, valid = folder / "train.csv", folder / "valid.csv"
    for path in (train, valid):
        part = [row for i, row in enumerate(rows) if (i % 5 == 4) == (path == valid)]
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "label"), *part])
    return train, valid


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def train_and_score(args: argparse.Namespace, side: str, job: Job, seed: int) -> str:
    """The scores as a JSON object."""
    with tempfile.TemporaryDirectory() as folder:
        train, out = args.data / job.train, Path(folder, "run")
        if job.valid:
            valid = args.data / job.valid
        else:
            train, valid = split_jigsaw(train, Path(folder))
        flags = ["--model", args.model, "--train", train, "--out", out, "--seed", str(seed)]
        flags += job.settings.split()
        if side == "trainer":
            script = Path(__file__).with_name("trainer_job.py")
            output_of(sys.executable, script, *flags, "--task", job.task, "--valid", valid)
            return json.dumps(json.loads((out / "summary.json").read_text())["valid"])
        # Given --valid, Octavo would pick the best epoch and tune thresholds. Trainer does neither.
        columns = job.columns.split()
        output_of(args.octavo, "train", *flags, *columns)
        return output_of(
            args.octavo, "evaluate", "--model", out / "model", "--data", valid, *columns
        )


def scores_of(args: argparse.Namespace, side: str, name: str, seed: int) -> Scores:
    """A finished run is reused, unless its model or its settings were different."""
    key = hashlib.sha256(f"{args.model} {JOBS[name].settings}".encode()).hexdigest()[:8]
    kept = args.out / f"{name}-{key}-{side}-{seed}.json"
    if not kept.exists():
        kept.write_text(train_and_score(args, side, JOBS[name], seed))
    scores: Scores = json.loads(kept.read_text())
    return scores


def print_row(name: str, metric: str, side: str, cells: list[str]) -> None:
    print(f"{name:<12}{metric:<13}{side:<9}" + "".join(f"{cell:>9}" for cell in cells), flush=True)


def parse_arguments() -> argparse.Namespace:
    sides = ["trainer", "octavo"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds a folder for each job")
    parser.add_argument("--out", type=Path, required=True, help="keeps finished runs' scores")
    parser.add_argument("--octavo", default="build/octavo", help="the program")
    parser.add_argument("--model", default="google/bert_uncased_L-2_H-128_A-2")
    parser.add_argument("--sides", nargs="+", choices=sides, default=sides)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    args.out.mkdir(parents=True, exist_ok=True)
    print_row("job", "metric", "side", [*(f"seed {seed}" for seed in args.seeds), "mean"])
    for name in args.jobs:
        runs = {
            side: [scores_of(args, side, name, seed) for seed in args.seeds] for side in args.sides
        }
        for metric, digits in JOBS[name].metrics.items():
            for side in args.sides:
                values = [scores[metric] for scores in runs[side]]
                values.append(statistics.fmean(values))
                print_row(name, metric, side, [f"{value:.{digits}f}" for value in values])


if __name__ == "__main__":
    main()
