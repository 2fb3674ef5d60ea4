"""Times the step of each recipe beside a plain one, and LoRA beside Trainer with PEFT."""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from compare import JOBS, OCTAVO, SIDES, Side, note, print_table, train
from measure import TWEETS, Figures

PLAIN = SIDES[OCTAVO]
LORA = "--lora 8"
# Those that add work to a step.
RECIPES = ["--ema 0.999", "--pooling attention", LORA]
RECIPES += [f"--adversarial {kind} --adversarial-start 0" for kind in ("fgm", "awp")]
COLUMNS = [
    ("Examples a second", "speed", 1, False),
    ("The first row's speed over it", "speed", 3, True),
    ("Peak memory, MB", "memory", 0, False),
    ("The first row's memory over it", "memory", 2, True),
]


def with_flags(flags: str) -> Side:
    return replace(PLAIN, flags=f"{PLAIN.flags} {flags}")


TABLES = {
    "tweets-minilm": {OCTAVO: PLAIN} | {recipe: with_flags(recipe) for recipe in RECIPES},
    "tweets-bert": {
        OCTAVO: with_flags(LORA),
        "Octavo, all weights": PLAIN,
        "Trainer with PEFT, grouped": Side("trainer_job.py", f"--grouped {LORA}", 50),
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--octavo", required=True, help="the program")
    parser.add_argument("--data", type=Path, required=True, help=f"holds {TWEETS}")
    parser.add_argument("--jobs", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    for job in args.jobs:
        rounds = defaultdict[str, list[Figures]](list)
        for seed in range(args.rounds):
            for name, side in TABLES[job].items():
                note(rounds, name, train(args, JOBS[job], side, seed))
        print_table(f"{job} {TABLES[job][OCTAVO].flags}", rounds, COLUMNS)


if __name__ == "__main__":
    main()
