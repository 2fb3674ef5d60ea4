"""Times the step of each recipe beside a plain one, and LoRA beside Trainer with PEFT."""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from compare import JOBS, OCTAVO, SIDES, Side, flags_of, note, print_table, run, train
from measure import Figures

PLAIN = SIDES[OCTAVO]
LORA, TINY = "--lora 8", "google/bert_uncased_L-2_H-128_A-2"
# Those that change the work of a step by much.
HEAVY = ["--ema 0.999", "--pooling attention", LORA]
HEAVY += [f"--adversarial {kind} --adversarial-start 0" for kind in ("fgm", "awp")]
COLUMNS = [
    ("Examples a second", "speed", 1, False),
    ("The first row's speed over it", "speed", 3, True),
    ("Peak memory, MB", "memory", 0, False),
    ("The first row's memory over it", "memory", 2, True),
]


def with_flags(flags: str) -> Side:
    return replace(PLAIN, flags=f"{PLAIN.flags} {flags}")


def beside_plain(*recipes: str) -> dict[str, Side]:
    return {OCTAVO: PLAIN} | {recipe: with_flags(recipe) for recipe in recipes}


def tables(teacher: Path) -> dict[str, tuple[str, dict[str, Side]]]:
    """Each has its job and its sides."""
    light = "--loss focal", "--reinit-layers 1", "--head-learning-rate 3e-3", f"--teacher {teacher}"
    adapted = {
        OCTAVO: with_flags(LORA),
        "Octavo, all weights": PLAIN,
        "Trainer with PEFT, grouped": Side("trainer_job.py", f"--grouped {LORA}", 50),
    }
    return {
        "heavy": ("tweets-minilm", beside_plain(*HEAVY)),
        "light": ("tweets-minilm", beside_plain(*light)),
        "numbers": ("feelings-minilm", beside_plain("--loss huber", "--loss l1")),
        "lora": ("tweets-bert", adapted),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--octavo", required=True, help="the program")
    parser.add_argument("--data", type=Path, required=True, help="holds a folder for each set")
    parser.add_argument("--tables", nargs="+", choices=tables(Path()), default=list(tables(Path())))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # A step's time does not depend on who has taught it.
        teacher = replace(JOBS["tweets-minilm"], model=TINY)
        run(args.octavo, "train", *flags_of(args, teacher, Path(folder)), "--max-steps=1")
        for title in args.tables:
            job, sides = tables(Path(folder, "model"))[title]
            rounds = defaultdict[str, list[Figures]](list)
            for seed in range(args.rounds):
                for name, side in sides.items():
                    note(rounds, name, train(args, JOBS[job], side, seed))
            print_table(f"{job} {sides[OCTAVO].flags}", rounds, COLUMNS)


if __name__ == "__main__":
    main()
