"""Writes comments in the layout of Kaggle's Jigsaw Multilingual Toxic Comment Classification."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

Comments = Sequence[tuple[str, str, int]]  # Text, language, and whether it is toxic.


def write_table(path: Path, header: str, rows: Iterable[Sequence[object]]) -> None:
    """The first column is the row's number."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(), *((i, *row) for i, row in enumerate(rows))])


def write_competition(folder: Path, train: Comments, valid: Comments, test: Comments) -> None:
    """Half of `train` gets made-up fractions on its label's side of 0.5. Extra columns are 0."""
    folder.mkdir(parents=True, exist_ok=True)
    write_table(
        folder / "jigsaw-toxic-comment-train.csv",
        "id comment_text toxic severe_toxic obscene threat insult identity_hate",
        ((text, toxic, 0, 0, 0, 0, 0) for text, _, toxic in train[::2]),
    )
    write_table(
        folder / "jigsaw-unintended-bias-train.csv",
        "id comment_text toxic severe_toxicity obscene asian rating",
        (
            (text, abs(toxic - len(text) % 3 / 6), 0.0, 0.0, "", "approved")
            for text, _, toxic in train[1::2]
        ),
    )
    write_table(folder / "validation.csv", "id comment_text lang toxic", valid)
    write_table(folder / "test.csv", "id content lang", (row[:2] for row in test))
    write_table(folder / "sample_submission.csv", "id toxic", ([0.5] for _ in test))
