"""Tables in memory, written out for the program. No library is imported but the table's own."""

from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

from octavo.helpers import convert

KINDS = "a path, a pandas or Polars frame, a datasets.Dataset, a list of dicts or a dict of lists"


def comes_from(value: Any, library: str, *classes: str) -> bool:
    return any(
        base.__module__.partition(".")[0] == library and base.__name__ in classes
        for base in type(value).__mro__
    )


def is_pandas(value: Any) -> bool:
    return comes_from(value, "pandas", "DataFrame", "Series")


def is_records(value: Any) -> bool:
    """As against a list of paths or of frames."""
    return isinstance(value, list | tuple) and (not value or isinstance(value[0], Mapping))


def has_columns(value: Any) -> bool:
    return isinstance(value, Mapping) or any(
        hasattr(type(value), name) for name in ("columns", "column_names")
    )


def pandas_rows(frame: Any) -> Iterator[convert.Row]:
    if frame.ndim == 1:
        frame = frame.to_frame("text" if frame.name is None else frame.name)
    # An index with a name, as index_col="id" gives, is a column too.
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    names = [str(name) for name in frame.columns]
    convert.require_distinct(names)
    return (dict(zip(names, row, strict=True)) for row in frame.itertuples(index=False, name=None))


def is_column(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def rows_of(columns: Mapping[str, Any]) -> Iterator[convert.Row]:
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def dataset_batches(data: Any) -> Iterator[Iterable[convert.Row]]:
    """With its transform, or its choice of columns."""
    form = getattr(data, "format", {})
    if form.get("type") == "custom":
        return map(rows_of, data.iter(convert.BATCH_ROWS))
    if form.get("columns") and not form["output_all_columns"]:
        data = data.select_columns(form["columns"])
    return (batch.to_pylist() for batch in data.with_format("arrow").iter(convert.BATCH_ROWS))


def write_frame(out: IO[bytes], data: Any) -> None:
    """Raises a ValueError that completes the sentence "X cannot be read:"."""
    if is_pandas(data):
        convert.write_rows(out, "pandas", pandas_rows(data))
    elif comes_from(data, "polars", "DataFrame", "LazyFrame"):
        convert.write_rows(out, "Polars", data.lazy().collect().iter_rows(named=True))
    elif comes_from(data, "datasets", "Dataset", "IterableDataset"):
        batches = dataset_batches(data)
        convert.write_batches(
            out, "datasets", batches, data.features.to_dict() if data.features else {}
        )
    elif comes_from(data, "datasets", "DatasetDict", "IterableDatasetDict"):
        raise ValueError(f"it has the splits {', '.join(map(str, data))}\ngive one of them")
    elif comes_from(data, "pyarrow", "Table"):
        convert.write_table(out, "Arrow", data.schema, data.to_batches(convert.BATCH_ROWS))
    elif isinstance(data, Mapping) and all(is_column(column) for column in data.values()):
        convert.write_rows(out, "dicts", rows_of(data))
    elif is_records(data):
        convert.write_rows(out, "dicts", data)
    else:
        raise ValueError(f"it is a {type(data).__name__}\ngive {KINDS}")
