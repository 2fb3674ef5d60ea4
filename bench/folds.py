"""Times five folds against a loop around Trainer, and how well --finish-in fills its time."""

import argparse
import csv
import json
import tempfile
import time
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

from compare import MINILM, run, spread, with_full_mkl
from measure import TWEETS, script

ROWS, TEST_ROWS = 1000, 500
RECIPE = ["--model", MINILM, "--epochs=3", "--learning-rate=1e-4", "--max-length=128"]
LOOPS = {"Trainer, default": [], "Trainer, grouped": ["--grouped"]}
TIMED_JOBS = {
    "one run": (60, ["--valid-fraction=0.15"]),
    "five folds": (150, ["--folds=5"]),
    "two seeds of two folds, two at a time": (
        300,
        ["--folds=2", "--sweep=seed=1,2", "--parallel-runs=2"],
    ),
}


def write_samples(tweets: Path, folder: Path) -> None:
    with tweets.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    for name, part in [("train", rows[:ROWS]), ("test", rows[-TEST_ROWS:])]:
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *part])


def timed(command: list[str | Path]) -> tuple[float, dict[str, Any]]:
    """The whole command's seconds, with cold caches, and its summary."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        start = time.perf_counter()
        run("env", f"OCTAVO_CACHE={folder}/cache", *command, "--out", out)
        return time.perf_counter() - start, json.loads((out / "summary.json").read_text())


def compare_folds(args: argparse.Namespace, folder: Path) -> None:
    flags: list[str | Path] = [
        *RECIPE,
        "--train",
        folder / "train.csv",
        "--test",
        folder / "test.csv",
    ]
    commands = {"Octavo": [args.octavo, "train", "--platform=cpu", "--folds=5", *flags]}
    loop = [*with_full_mkl(folder), *script("trainer_folds.py")]
    commands |= {name: [*loop, *own, *flags] for name, own in LOOPS.items()}
    rounds = [{name: timed(own) for name, own in commands.items()} for _ in range(args.rounds)]
    print("\n| Five folds | Seconds | Octavo's share | Out-of-fold accuracy |\n|---|---|---|---|")
    for name in commands:
        seconds = spread([one[name][0] for one in rounds], 0)
        share = spread([one["Octavo"][0] / one[name][0] for one in rounds], 2)
        accuracy = rounds[0][name][1]["oof"]["accuracy"]
        print(f"| {name} | {seconds} | {share * (name in LOOPS)} | {accuracy:.3f} |", flush=True)


def fill_time(args: argparse.Namespace, folder: Path) -> None:
    files = ["--train", args.data / TWEETS, "--test", folder / "test.csv"]
    print("\n| --finish-in | Seconds given | Share used, % |\n|---|---|---|")
    for name, (limit, flags) in TIMED_JOBS.items():
        command = [args.octavo, "train", "--platform=cpu", *RECIPE, *files, *flags]
        used = [timed([*command, f"--finish-in={limit}"])[0] for _ in range(args.rounds)]
        print(f"| {name} | {limit} | {spread([100 * s / limit for s in used], 1)} |", flush=True)


def main() -> None:
    parts = {"folds": compare_folds, "finish-in": fill_time}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--octavo", required=True, help="the program")
    parser.add_argument("--data", type=Path, required=True, help=f"holds {TWEETS}")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    for name in ("config.json", "model.safetensors", "tokenizer.json"):
        hf_hub_download(MINILM, name)  # So that no side is timed with a download.
    with tempfile.TemporaryDirectory() as folder:
        write_samples(args.data / TWEETS, Path(folder))
        for part in args.parts:
            parts[part](args, Path(folder))


if __name__ == "__main__":
    main()
