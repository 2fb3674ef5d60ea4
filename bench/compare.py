"""Runs Octavo and Trainer in turn on one job, and prints their speed, memory and scores."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

Figures = dict[str, float]

# Heading, and digits after the point.
COLUMNS = {"examples/s": 1, "peak MB": 0, "whole command, s": 0, "accuracy": 3, "MCC": 3}


def measure(command: list[str]) -> Figures:
    """Both sides take the same flags and write a summary.json. Memory is measured from outside."""
    with tempfile.TemporaryDirectory() as folder:
        out, log = Path(folder, "run"), Path(folder, "log")
        start = time.perf_counter()
        with log.open("w") as file:
            child = subprocess.Popen([*command, "--out", out], stdout=file, stderr=file)
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status != 0:
            sys.exit(f"{' '.join(command)} failed:\n{log.read_text()}")
        summary = json.loads((out / "summary.json").read_text())
    return {
        "examples/s": summary["examples_per_second"],
        "peak MB": usage.ru_maxrss / 1024,
        "whole command, s": seconds,
        "accuracy": summary["valid"]["accuracy"],
        "MCC": summary["valid"]["mcc"],
    }


def print_row(name: str, cells: list[str]) -> None:
    print(f"{name:<24}" + "".join(f"{cell:>18}" for cell in cells), flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--octavo", required=True, help="the program")
    parser.add_argument("--data", type=Path, required=True, help="holds tweet-sentiment/")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--platform", choices=["cpu", "cuda"], default="cpu", help="cuda is bf16")
    parser.add_argument("--batch-size", default="32")
    parser.add_argument("--epochs", default="1")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--max-steps", type=int, help="stop early; both still validate and save")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    train, valid = (args.data / "tweet-sentiment" / f"{name}_set.csv" for name in ("train", "dev"))
    if not (train.exists() and valid.exists()):
        sys.exit(f"{train} or {valid.name} is missing; docs/performance.md says how to make them")
    job = ["--model", args.model, "--train", str(train), "--valid", str(valid)]
    job += ["--platform", args.platform, "--batch-size", args.batch_size]
    job += ["--epochs", args.epochs, "--learning-rate", "1e-4"]
    limit = ["--max-steps", str(args.max_steps)] if args.max_steps else []
    trainer_job = str(Path(__file__).with_name("trainer_job.py"))
    sides = {
        "Octavo": [args.octavo, "train"],
        "Trainer, grouped": [sys.executable, trainer_job, "--grouped"],
    }

    if not Path(args.model).is_dir():
        measure([*sides["Octavo"], *job, "--max-steps", "1"])  # Downloads the model for both.
    print_row("", list(COLUMNS))
    rounds = []
    for _ in range(args.rounds):
        pair = []
        for name, program in sides.items():
            figures = measure([*program, *job, *limit])
            print_row(name, [f"{figures[key]:.{digits}f}" for key, digits in COLUMNS.items()])
            pair.append(figures)
        rounds.append(pair)

    print("\nOctavo over Trainer: the median of the rounds, and their range")
    for key in list(COLUMNS)[:3]:
        ratios = [ours[key] / theirs[key] for ours, theirs in rounds]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print_row(key, [f"{statistics.median(ratios):.2f}x", spread])


if __name__ == "__main__":
    main()
