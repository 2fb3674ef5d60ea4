"""A file of predictions as a DataFrame."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import pandas

from octavo._frames import is_pandas


def value_of(names: list[str]) -> dict[str, Any]:
    """The program's labels and ids are strings. They become numbers or truths if all are those."""
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name, re.ASCII) for name in names):
        return {name: int(name) for name in names}
    if {name.lower() for name in names} == {"true", "false"} and len(names) == 2:
        return {name: name.lower() == "true" for name in names}
    return {name: name for name in names}


def read_lines(path: Path) -> pandas.DataFrame:
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    labels = value_of(list(rows[0].get("scores", {}))) if rows else {}
    for row in rows:
        if row.get("label") in labels:
            row["label"] = labels[row["label"]]
        if labels and isinstance(row.get("labels"), list):
            row["labels"] = [labels[label] for label in row["labels"]]
        row |= {f"score_{label}": score for label, score in row.pop("scores", {}).items()}
    return pandas.DataFrame(rows)


def read_file(path: Path) -> pandas.DataFrame:
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        return read_lines(path)
    if suffix == ".json":
        return pandas.DataFrame(json.loads(path.read_bytes()).items(), columns=["id", "answer"])
    text = pandas.read_csv(path, dtype=str, keep_default_na=False)
    return pandas.DataFrame({name: typed(str(name), column) for name, column in text.items()})


def typed(name: str, column: pandas.Series[str]) -> Any:
    """Only what would be written the same again becomes a number, so the id 007 stays."""
    if name == "answer":
        return column
    values = [value for value in column.unique() if value]
    if values and all(re.fullmatch(r"-?\d+\.\d+|-?\d(\.\d+)?e[-+]\d+", value) for value in values):
        return column.map(lambda value: float(value or "nan"))
    meanings = value_of(values)
    return [meanings.get(value) for value in column]


def aligned(predictions: pandas.DataFrame, data: Any) -> pandas.DataFrame:
    """With the index of `data`, and its own values as the ids, if it is a frame of pandas'."""
    parts = data if isinstance(data, list | tuple) else [data]
    if not parts or not all(map(is_pandas, parts)):
        return predictions
    frame = pandas.concat(parts) if len(parts) > 1 else parts[0]
    if len(frame) != len(predictions):
        return predictions
    predictions.index = frame.index
    first = predictions.columns[0]
    if first not in ("label", "labels", "value", "answer"):
        if first in getattr(frame, "columns", []):
            predictions[first] = frame[first].array
        elif first in frame.index.names:
            del predictions[first]
    return predictions
