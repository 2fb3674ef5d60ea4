"""Runs examples/ on public data, with the programs on the PATH, and prints times and scores."""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from sklearn.metrics import f1_score, roc_auc_score

from jigsaw import write_competition, write_table

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def run(name: str, model: str, *arguments: object) -> None:
    [script] = (EXAMPLES / name).iterdir()
    command = [str(script), *map(str, arguments)]
    subprocess.run(command, env=os.environ | {"MODEL": model}, check=True, stdout=2)


def scores(split: str, *names: str) -> dict[str, float]:
    summary = json.loads(Path("run/summary.json").read_text())
    return {name: summary[split][name] for name in names}


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def squad(data: Path) -> dict[str, float]:
    halves = data / "squad1-dev-halves"
    flags = ["--max-train-rows", "2500", "--max-valid-rows", "1000", "--learning-rate", "1e-4"]
    run("squad", MINILM, halves / "dev-v1.1.json", halves / "test-v1.1.json", "run", *flags)
    return scores("valid", "exact_match", "f1")


def imbalanced_tweets(data: Path) -> dict[str, float]:
    run("imbalanced-tweets", MINILM, data / "tweet-sentiment/train_set.csv", "run", "devices=2")
    return scores("valid", "mcc", "f1_macro")


def best_by_loss(data: Path) -> dict[str, float]:
    files = (data / f"sib200/eng_Latn/{name}.tsv" for name in ("train", "dev", "test"))
    run("best-by-loss", MINILM, *files, "run")
    return scores("test", "loss", "accuracy")


def multilingual_toxicity(data: Path) -> dict[str, float]:
    rows = read_rows(data / "jigsaw-multilingual/validation.csv")
    comments = [(row["comment_text"], row["lang"], int(row["toxic"])) for row in rows]
    train, valid, test = comments[:1200], comments[1200:1400], comments[1400:1700]
    write_competition(Path("data"), train, valid, test)
    job = "multilingual-toxicity", "FacebookAI/xlm-roberta-base"
    run(*job, "train", "data", "first", "--time-limit", "5m")
    run(*job, "train", "data", "run", "--resume-from", "first")
    run(*job, "submit", "data", "run")
    submitted = [float(row["toxic"]) for row in read_rows(Path("submission.csv"))]
    return {"auc": roc_auc_score([toxic for *_, toxic in test], submitted)}


def notebook(data: Path) -> dict[str, float]:
    """With the checkout's package in place of the wheel, and the tracker offline."""
    train, test = (
        [(row["sentence"], int(row["label"] == "0")) for row in read_rows(data / name)]
        for name in ("tweet-sentiment/train_set.csv", "tweet-sentiment/dev_set.csv")
    )
    write_table(Path("train.csv"), "id text target", train[:4000])
    write_table(Path("test.csv"), "id text", (row[:1] for row in test))
    write_table(Path("sample_submission.csv"), "id target", ((0,) for _ in test))
    book = json.loads((EXAMPLES / "notebook/kaggle-tpu.ipynb").read_text())
    parameters, install, *_ = (cell for cell in book["cells"] if cell["cell_type"] == "code")
    parameters["source"], install["source"] = f"DATA, MODEL = '.', {MINILM!r}", ""
    Path("kaggle.ipynb").write_text(json.dumps(book))
    env = os.environ | {
        "PYTHONPATH": str(EXAMPLES.parent / "python"),
        "OCTAVO_PROGRAM": str(shutil.which("octavo")),
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
    }
    jupyter = Path(sys.executable).with_name("jupyter-execute")
    subprocess.run([jupyter, "--inplace", "kaggle.ipynb"], env=env, check=True)
    submitted = [int(row["target"]) for row in read_rows(Path("submission.csv"))]
    return {"f1": f1_score([target for _, target in test], submitted)}


def library(data: Path) -> dict[str, float]:
    train, test = data / "banking77/train.csv", data / "banking77/test.csv"
    flags = f"--model {MINILM} --epochs 3 --learning-rate 2e-4 --out model".split()
    subprocess.run(["own_loop", *flags, "--train", train, "--valid", test], check=True, stdout=2)
    found = subprocess.check_output(["octavo", "evaluate", "--model", "model", "--data", test])
    return {"accuracy": json.loads(found)["accuracy"]}


JOBS: dict[str, Callable[[Path], dict[str, float]]] = {
    job.__name__: job
    for job in (squad, imbalanced_tweets, best_by_loss, multilingual_toxicity, notebook, library)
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
