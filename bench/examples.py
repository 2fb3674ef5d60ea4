"""Runs the scripts of examples/ on public data, and prints what each took and scored."""

import argparse
import csv
import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from sklearn.metrics import roc_auc_score

from jigsaw import write_competition

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def run(name: str, model: str, *arguments: object) -> None:
    command = [str(EXAMPLES / name / "run.sh"), *map(str, arguments)]
    subprocess.run(command, env=os.environ | {"MODEL": model}, check=True, stdout=2)


def scores(split: str, *names: str) -> dict[str, float]:
    summary = json.loads(Path("run/summary.json").read_text())
    return {name: summary[split][name] for name in names}


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def squad(data: Path) -> dict[str, float]:
    halves = data / "squad1-dev-halves"
    run("squad", MINILM, halves / "dev-v1.1.json", halves / "test-v1.1.json", "run")
    return scores("valid", "exact_match", "f1")


def imbalanced_tweets(data: Path) -> dict[str, float]:
    run("imbalanced-tweets", MINILM, data / "tweet-sentiment/train_set.csv", "run", "--devices", 2)
    return scores("valid", "mcc", "f1_macro")


def best_by_loss(data: Path) -> dict[str, float]:
    files = (data / f"sib200/eng_Latn/{name}.tsv" for name in ("train", "dev", "test"))
    run("best-by-loss", MINILM, *files, "run")
    return scores("test", "loss", "accuracy")


def multilingual_toxicity(data: Path) -> dict[str, float]:
    rows = read_rows(data / "jigsaw-multilingual/validation.csv")
    comments = [(row["comment_text"], row["lang"], int(row["toxic"])) for row in rows]
    train, valid, test = comments[:1600], comments[1600:1900], comments[1900:2400]
    write_competition(Path("data"), train, valid, test)
    job = "multilingual-toxicity", "FacebookAI/xlm-roberta-base"
    run(*job, "train", "data", "first", "--time-limit", "8m")
    run(*job, "train", "data", "run", "--resume-from", "first")
    run(*job, "submit", "data", "run")
    submitted = [float(row["toxic"]) for row in read_rows(Path("submission.csv"))]
    return {"auc": roc_auc_score([toxic for *_, toxic in test], submitted)}


JOBS: dict[str, Callable[[Path], dict[str, float]]] = {
    job.__name__: job for job in (squad, imbalanced_tweets, best_by_loss, multilingual_toxicity)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/performance.md")
    parser.add_argument("--out", type=Path, required=True, help="gets a folder for each job")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    args = parser.parse_args()
    data, out = args.data.resolve(), args.out.resolve()
    for name in args.jobs:
        (out / name).mkdir(parents=True)
        os.chdir(out / name)
        start = time.perf_counter()
        found = ", ".join(f"{key} {value:.3f}" for key, value in JOBS[name](data).items())
        print(f"| {name} | {(time.perf_counter() - start) / 60:.1f} min | {found} |", flush=True)


if __name__ == "__main__":
    main()
