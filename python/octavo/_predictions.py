"""Predictions as a DataFrame."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas

from octavo._frames import is_pandas

# A row begins with one of them, or with its id.
FIELDS = ("label", "labels", "value", "answer", "entities", "loss", "embedding")
OBJECTS = ("values", "grades", "scores")  # Each member is a column, such as score_spam.
LISTS = ("entities", "tags", "embedding")  # In CSV, their cells are JSON.
GUARDED = re.compile(r"'(\s*[-=+@]|[\t\r])")  # A CSV file has an apostrophe before a formula.


def meanings(names: Collection[str]) -> dict[str, Any]:
    """The program's labels and ids are strings. They become numbers or truths if all are those.

    Only what would be written the same again does, so the id 007 stays as it is.
    """
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name, re.ASCII) for name in names):
        return {name: int(name) for name in names}
    if set(names) <= {"true", "false"} or set(names) <= {"True", "False"}:
        return {name: name.lower() == "true" for name in names}
    return {name: name for name in names}


def is_id(column: str) -> bool:
    return column not in FIELDS and not column.startswith("value_")


def typed(column: Collection[str]) -> list[Any]:
    known = meanings(set(column) - {""})
    return [known.get(text) for text in column]


def read_rows(path: Path, data: Any) -> pandas.DataFrame:
    return as_frame([json.loads(line) for line in path.read_bytes().splitlines()], data)


def as_frame(rows: list[dict[str, Any]], data: Any) -> pandas.DataFrame:
    labels = meanings({name for row in rows for name in row.get("scores", {})})
    are_names = {row.get("label") for row in rows} <= {None, *labels}  # Or choices' texts.
    for row in rows:
        if are_names and row.get("label") in labels:
            row["label"] = labels[row["label"]]
        if labels and isinstance(row.get("labels"), list):
            row["labels"] = [labels[label] for label in row["labels"]]
        for name in OBJECTS:
            row |= {f"{name[:-1]}_{key}": value for key, value in row.pop(name, {}).items()}
    predictions = pandas.DataFrame(rows)
    if rows and is_id(first := predictions.columns[0]):
        predictions[first] = typed([row[first] for row in rows])
    return aligned(predictions, data)


def read_submission(path: Path, sample: Any) -> pandas.DataFrame:
    text = pandas.read_csv(path, dtype=str, keep_default_na=False)
    submission = pandas.DataFrame({name: typed(column.tolist()) for name, column in text.items()})
    for name in text.columns[1:]:
        if text[name].str.fullmatch(r"|-?\d+\.\d+|-?\d(\.\d+)?e[-+]\d+").all():
            submission[name] = [float(number or "nan") for number in text[name]]
    if is_pandas(sample) and (ids := text.columns[0]) in getattr(sample, "columns", []):
        submission[ids] = sample[ids].array
    return submission


def read_csv(path: Path) -> pandas.DataFrame:
    text = pandas.read_csv(path, dtype=str, keep_default_na=False)
    names = [name.removeprefix("score_") for name in text.columns if name.startswith("score_")]
    labels, rows = meanings(names), pandas.DataFrame(index=text.index)
    for name, column in text.items():
        cells = [cell[1:] if GUARDED.match(cell) else cell for cell in column]
        if name in ("value", "score", "loss") or str(name).startswith(("score_", "value_")):
            rows[name] = [float(cell or "nan") for cell in cells]
        elif name in LISTS:
            rows[name] = [json.loads(cell or "null") for cell in cells]
        elif name == "label":
            are_names = set(cells) <= {"", *labels}
            rows[name] = [labels.get(cell) for cell in cells] if are_names else cells
        elif name == "labels":
            rows[name] = [
                [labels.get(part, part) for part in cell.split(",") if part] for cell in cells
            ]
        else:
            rows[name] = cells if name == "answer" else typed(cells)
    return rows


def aligned(predictions: pandas.DataFrame, data: Any) -> pandas.DataFrame:
    """With the index of `data`, and its own values as the ids, if it is a frame of pandas'."""
    parts = data if isinstance(data, list | tuple) else [data]
    if not parts or not all(map(is_pandas, parts)):
        return predictions
    frame = pandas.concat(parts) if len(parts) > 1 else parts[0]
    if len(frame) != len(predictions) or predictions.empty:
        return predictions
    predictions.index = frame.index
    first = predictions.columns[0]
    if is_id(first):
        if first in getattr(frame, "columns", []):
            predictions[first] = frame[first].array
        elif first in frame.index.names:
            del predictions[first]
    return predictions
