"""Writes a table that only Python can read as rows that the program can.

    convert.py parquet|arrow|xlsx FILE

The first line describes the table, in JSON. The rest is JSON Lines, or for a sheet CSV, in which
the program then finds the titles and the header as it does in any CSV file.
"""

import csv
import datetime
import io
import json
import math
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

Row = Mapping[Any, Any]
Classes = dict[str, list[str]]

BATCH_ROWS = 4096
NOT_TEXT = "\uffff"  # kNotText in src/table/row.h.


def plain(value: Any) -> Any:
    """As JSON has it. Every kind of missing value is None."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, bytes):
        return text_of(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((plain(item) for item in value), key=str)
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "tolist") and type(native := value.tolist()) is not type(value):
        return plain(native)
    return str(value)


def text_of(data: bytes) -> str:
    """A column may hold images, so other bytes are refused only where the program reads them."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return NOT_TEXT


def describe(out: IO[bytes], kind: str, **facts: Any) -> None:
    description = {"format": kind, "sheet": False, "classes": {}, "notes": []} | facts
    out.write(json.dumps(description).encode() + b"\n")


def write_rows(
    out: IO[bytes], kind: str, rows: Iterable[Any], classes: Classes | None = None
) -> None:
    describe(out, kind, classes=classes or {})
    for row in rows:
        line = json.dumps(plain(row), ensure_ascii=False) + "\n"
        try:
            out.write(line.encode())
        except UnicodeEncodeError:  # Halves of emoji are joined, and one alone becomes U+FFFD.
            out.write(line.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode())


def require_distinct(columns: Sequence[str]) -> None:
    if twins := [name for name, count in Counter(columns).items() if count > 1]:
        raise ValueError(f"it has two columns named {twins[0]!r}")


def classes_in(features: Mapping[str, Any]) -> Classes:
    """The names of each ClassLabel, or list of them, among a Hugging Face data set's features."""
    classes = {}
    for column, feature in features.items():
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if isinstance(inner, dict) and inner.get("_type") == "ClassLabel" and inner.get("names"):
            classes[column] = [str(name) for name in inner["names"]]
    return classes


def named(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [named(item, names) for item in value]
    if not isinstance(value, int) or value >= len(names):
        return value
    return names[value] if value >= 0 else "-"  # No label.


def write_batches(
    out: IO[bytes], kind: str, batches: Iterable[Iterable[Row]], features: Mapping[str, Any]
) -> None:
    classes = classes_in(features)
    rows = (
        {
            key: named(plain(value), classes[key]) if key in classes else value
            for key, value in row.items()
        }
        for batch in batches
        for row in batch
    )
    write_rows(out, kind, rows, classes)


def write_table(out: IO[bytes], kind: str, schema: Any, batches: Iterable[Any]) -> None:
    """Of Arrow's. An index of pandas' is a column if it has a name, even one stored as a range."""
    require_distinct(schema.names)
    kept = [name for name in schema.names if not name.startswith("__index_level_")]
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        level["name"]: iter(range(level["start"], level["stop"], level["step"]))
        for level in levels
        if isinstance(level, dict) and level["name"] not in (None, *kept)
    }

    def rows(batch: Any) -> Iterator[Row]:
        for row in batch.select(kept).to_pylist():
            yield {name: next(numbers, None) for name, numbers in ranges.items()} | row

    stored = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    write_batches(out, kind, map(rows, batches), stored.get("info", {}).get("features") or {})


def write_parquet(out: IO[bytes], file: IO[bytes]) -> None:
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(file)
    write_table(out, "Parquet", table.schema_arrow, table.iter_batches(BATCH_ROWS))


def write_arrow(out: IO[bytes], file: IO[bytes]) -> None:
    import pyarrow.ipc

    is_stream = file.read(6) != b"ARROW1"
    file.seek(0)
    table = (pyarrow.ipc.open_stream if is_stream else pyarrow.ipc.open_file)(file).read_all()
    write_table(out, "Arrow", table.schema, table.to_batches(BATCH_ROWS))


def field_of(cell: Any) -> Any:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date()
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def filled_width(sheet: Any) -> int:
    sheet.reset_dimensions()  # What a file declares may be wrong.
    rows = sheet.iter_rows(values_only=True)
    return max((i for row in rows for i, cell in enumerate(row, 1) if cell is not None), default=0)


def write_xlsx(out: IO[bytes], file: IO[bytes]) -> None:
    import openpyxl
    from openpyxl.utils.escape import unescape

    book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    sheet, width = next(((s, width) for s in shown if (width := filled_width(s))), (None, 0))
    if sheet is None:
        raise ValueError("its sheets are empty")
    note = f"of its {len(shown)} sheets, only {json.dumps(sheet.title, ensure_ascii=False)} is read"
    describe(out, "Excel", sheet=True, notes=[note] if len(shown) > 1 else [])
    text = io.TextIOWrapper(out, encoding="utf-8", errors="replace", newline="")
    writer = csv.writer(text)
    for row in sheet.iter_rows(max_col=width, values_only=True):
        writer.writerow(
            [unescape(cell) if isinstance(cell, str) else field_of(cell) for cell in row]
        )
    text.detach()


def main(kind: str, path: str) -> None:
    write = {"parquet": write_parquet, "arrow": write_arrow, "xlsx": write_xlsx}[kind]
    warnings.simplefilter("ignore")
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            write(sys.stdout.buffer, file)
    except ImportError as error:
        package = "openpyxl" if kind == "xlsx" else "pyarrow"
        sys.exit(
            f"{path} is in the format {kind}, which needs Python's {package}: {error}\n"
            f"run `{sys.executable} -m pip install {package}`, or save it as CSV"
        )
    except Exception as error:  # The libraries raise all kinds.
        sys.exit(f"{path} cannot be read as {kind}: {error}\nfetch or save it again")


if __name__ == "__main__":
    main(*sys.argv[1:])
