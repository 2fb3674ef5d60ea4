"""Checks Octavo's tokens against the references on every text of a folder, and times both.

Both sides use all cores and compute ids and offsets, and loading is left out. BERTweet is checked
too if the folder has bertweet-tokenizer/bertweet.json, a public conversion of its vocabulary and
merges.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import hf_hub_download  # type: ignore[import-not-found, unused-ignore]
from tokenizers import Tokenizer  # type: ignore[import-not-found, unused-ignore]

MODELS = [
    "google-bert/bert-base-multilingual-cased",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "answerdotai/ModernBERT-base",
]
TEXT_FIELDS = {"text", "comment_text", "sentence", "sentence1", "sentence2", "question", "context"}
BATCH = 2000


class Cost(NamedTuple):
    wall: float
    cpu: float


def table_texts(path: Path) -> Iterator[str]:
    with path.open(newline="", encoding="utf-8") as file:
        delimiter = "\t" if path.suffix == ".tsv" else ","
        is_literal = path.parent.name == "stsb"
        quoting = csv.QUOTE_NONE if is_literal else csv.QUOTE_MINIMAL
        rows = list(csv.reader(file, delimiter=delimiter, quoting=quoting))  # type: ignore[arg-type]
    # A file without a known header has its texts in the first column.
    columns = [i for i, name in enumerate(rows[0]) if name in TEXT_FIELDS]
    for row in rows[1:] if columns else rows:
        yield from (row[i] for i in columns) if columns else row[:1]


def json_texts(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from json_texts(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from json_texts(inner)
    elif isinstance(value, str) and key in ("question", "context"):
        yield value


def read_texts(data: Path) -> list[str]:
    texts: list[str] = []
    for path in sorted(data.rglob("*")):
        if path.suffix in (".csv", ".tsv"):
            texts += table_texts(path)
        elif path.suffix == ".json":
            texts += json_texts(json.loads(path.read_text(encoding="utf-8")))
    return texts


def cost_of(work: Callable[[], object]) -> Cost:
    """The CPU time is that of all threads and child processes."""
    start, cpu = time.perf_counter(), sum(os.times()[:4])
    work()
    return Cost(time.perf_counter() - start, sum(os.times()[:4]) - cpu)


class Octavo(NamedTuple):
    program: Path
    lines: Path

    def run(self, model: str, lines: Path, out: Path = Path(os.devnull)) -> None:
        command = [str(self.program), "tokenize", "--model", model]
        with lines.open() as stdin, out.open("w") as stdout:
            subprocess.run(command, stdin=stdin, stdout=stdout, check=True)

    def answers(self, model: str) -> Iterator[dict[str, Any]]:
        out = self.lines.with_name("answers")
        self.run(model, self.lines, out)
        with out.open() as file:
            yield from map(json.loads, file)


def encodings(reference: Tokenizer, texts: list[str]) -> Iterator[Any]:
    for start in range(0, len(texts), BATCH):
        yield from reference.encode_batch(texts[start : start + BATCH])


def compare(octavo: Octavo, model: str, texts: list[str], repeats: int) -> int:
    reference = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    reference.no_padding()
    reference.no_truncation()
    wrong = sum(
        ours["ids"] != theirs.ids or list(map(tuple, ours["offsets"])) != theirs.offsets
        for ours, theirs in zip(octavo.answers(model), encodings(reference, texts), strict=True)
    )

    # Octavo's time includes reading and writing JSON. The library's results stay in Rust.
    folder = str(Path(hf_hub_download(model, "tokenizer.json")).parent)
    works: list[Callable[[], object]] = [
        lambda: octavo.run(folder, Path(os.devnull)),
        lambda: octavo.run(folder, octavo.lines),
        lambda: sum(1 for _ in encodings(reference, texts)),
    ]
    rounds = [[cost_of(work) for work in works] for _ in range(repeats)]
    load, whole, library = (
        Cost(min(cost.wall for cost in costs), min(cost.cpu for cost in costs))
        for costs in zip(*rounds, strict=True)
    )
    wall, cpu = whole.wall - load.wall, whole.cpu - load.cpu
    print(
        f"| {model} | {wrong} | {wall:.2f} / {library.wall:.2f} | {library.wall / wall:.1f} "
        f"| {cpu:.2f} / {library.cpu:.2f} | {library.cpu / cpu:.1f} | {load.cpu:.2f} |",
        flush=True,
    )
    return wrong


def write_bertweet(source: Path, folder: Path) -> None:
    """The model has the ids below 64,000. It marks the pieces that do not end a word."""
    model = json.loads(source.read_text(encoding="utf-8"))["model"]
    symbols = sorted(model["vocab"], key=model["vocab"].get)[4:64000]
    pieces = [s.removesuffix("</w>") if s.endswith("</w>") else s + "@@" for s in symbols]
    for name, lines in [("vocab.txt", pieces), ("bpe.codes", model["merges"])]:
        (folder / name).write_text("".join(f"{line} 1\n" for line in lines), encoding="utf-8")


def compare_bertweet(octavo: Octavo, folder: Path, texts: list[str], normalization: bool) -> int:
    """transformers has this tokenizer in Python alone, with no offsets."""
    from transformers import BertweetTokenizer

    (folder / "tokenizer_config.json").write_text(json.dumps({"normalization": normalization}))
    reference = BertweetTokenizer.from_pretrained(folder)
    answers = zip(octavo.answers(str(folder)), texts, strict=True)
    wrong = sum(ours["ids"] != reference.encode(text) for ours, text in answers)
    print(f"BERTweet, normalization={normalization}: {wrong} texts differ", flush=True)
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--octavo", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--models", nargs="*", default=MODELS)
    parser.add_argument("--repeats", type=int, default=3, help="the least time is reported")
    parser.add_argument("--no-bertweet", action="store_true", help="its reference takes minutes")
    options = parser.parse_args()

    texts = read_texts(options.data)
    if not texts:
        sys.exit(f"{options.data} has no texts")
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    print(f"{len(texts):,} texts, {megabytes:.1f} MB, {len(os.sched_getaffinity(0))} cores\n")
    print(
        "| Model | Texts that differ | Wall s, Octavo / library | Ratio "
        "| CPU s, Octavo / library | Ratio | Octavo's loading, CPU s |"
    )
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        octavo = Octavo(options.octavo.resolve(), folder / "lines")
        octavo.lines.write_text("".join(json.dumps(text) + "\n" for text in texts))
        wrong = sum(compare(octavo, model, texts, options.repeats) for model in options.models)
        source = options.data / "bertweet-tokenizer/bertweet.json"
        if source.exists() and not options.no_bertweet:
            print()
            write_bertweet(source, folder)
            wrong += sum(compare_bertweet(octavo, folder, texts, on) for on in (False, True))
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
