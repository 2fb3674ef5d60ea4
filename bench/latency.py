"""Times one sentence at a time: a loaded model, transformers' pipeline and ONNX Runtime."""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from transformers import pipeline

import octavo
from compare import MINILM, OCTAVO, in_turn, print_table, with_full_mkl
from measure import TWEETS, Figures, package_arguments
from predict_job import FITTING, with_onnx_runtime
from trainer_tasks import read_rows

SENTENCES, CALLS = 300, 10_000

Classifier = Callable[[str], object]


def rivals(folder: Path) -> dict[str, Classifier]:
    """Each goes from a text to its label."""
    pipe = pipeline("text-classification", str(folder), device="cpu")
    logits_of, labels = with_onnx_runtime(pipe.model), pipe.model.config.id2label
    pipe.model.eval()  # Exporting may leave it in another mode.
    return {
        "transformers' pipeline": pipe,
        "ONNX Runtime": lambda text: labels[
            logits_of(pipe.tokenizer([text], return_tensors="np", **FITTING)).argmax()
        ],
    }


def milliseconds(classify: Classifier, text: str) -> float:
    start = time.perf_counter()
    classify(text)
    return 1000 * (time.perf_counter() - start)


def megabytes() -> list[float]:
    """The resident sets of this process and of the model's."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    pages = (Path(f"/proc/{one}/statm").read_text().split()[1] for one in ("self", *children))
    return [int(count) * os.sysconf("SC_PAGESIZE") / 2**20 for count in pages]


def main() -> None:
    args = package_arguments(__doc__)
    if "LD_PRELOAD" not in os.environ:
        with tempfile.TemporaryDirectory() as folder:
            sys.exit(subprocess.call([*with_full_mkl(Path(folder)), sys.executable, *sys.argv]))
    texts = [text for text, _ in read_rows(args.data / TWEETS)[1:]]

    with tempfile.TemporaryDirectory() as folder:
        run = octavo.train(
            model=MINILM, train=args.data / TWEETS, max_steps=50, platform="cpu", out=folder
        )
        model = octavo.Model(run, platform="cpu")
        sides = {OCTAVO: model.predict, **rivals(run.folder / "model")}

    rounds = defaultdict[str, list[Figures]](list)
    for turn in range(args.rounds):
        for name, classify in in_turn(sides, turn):
            times = [milliseconds(classify, text) for text in texts[:SENTENCES]]
            rounds[name].append({"time": median(times)})
            print(f"  {name}: {median(times):.2f} ms", file=sys.stderr)
    columns = [("Milliseconds", "time", 2, False), ("Octavo's share", "time", 2, True)]
    print_table("one sentence", rounds, columns)

    before = megabytes()
    for text in islice(cycle(texts), CALLS):
        model.predict(text)
    for name, first, last in zip(("Python", "the model"), before, megabytes(), strict=True):
        print(f"Over {CALLS:,} calls, {name} goes from {first:.1f} to {last:.1f} MB.")


if __name__ == "__main__":
    main()
