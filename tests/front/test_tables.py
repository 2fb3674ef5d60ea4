"""Frames, data sets, Parquet and Excel, each written by its own library."""

import datetime
import json
import os

import datasets
import numpy as np
import openpyxl
import pandas
import polars
import pyarrow
import pytest

import harness
import octavo
from harness import TINY

TEXTS = ["NA", "null", 'a "b", c\nd', " =1+1 ", "007", "naïve 😀 \u2028", "{[", "_x000D_ a"]
ROWS = [{"text": text, "label": ["no", "yes"][n % 2]} for n, text in enumerate(TEXTS)]


def saved(path, write):
    write(path)
    return path


SOURCES = {
    "dicts": lambda folder: ROWS,
    "pandas": lambda folder: pandas.DataFrame(ROWS, index=range(50, 42, -1)).astype(
        {"label": "category"}
    ),
    "columns": lambda folder: {"text": np.array(TEXTS, object), "label": ["no", "yes"] * 4},
    "transformed": lambda folder: datasets.Dataset.from_dict({"n": range(8)}).with_transform(
        lambda batch: {key: [ROWS[n][key] for n in batch["n"]] for key in ROWS[0]}
    ),
    "chosen": lambda folder: datasets.Dataset.from_list(
        [row | {"hidden": 1} for row in ROWS]
    ).with_format("numpy", ["text", "label"]),
    "polars": lambda folder: polars.DataFrame(ROWS),
    "lazy": lambda folder: polars.LazyFrame(ROWS),
    "datasets": lambda folder: datasets.Dataset.from_list(ROWS[::-1]).select(range(7, -1, -1)),
    "arrow": lambda folder: pyarrow.Table.from_pylist(ROWS),
    "several": lambda folder: [pandas.DataFrame(ROWS[:3]), ROWS[3:4], polars.DataFrame(ROWS[4:])],
    "parquet": lambda folder: saved(
        folder / "t", pandas.DataFrame(ROWS, index=list("abcdefgh")).to_parquet
    ),
    "feather": lambda folder: saved(folder / "t.feather", polars.DataFrame(ROWS).write_ipc),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_kind_of_table_gives_the_same_rows(source, tmp_path):
    report = octavo.inspect(SOURCES[source](tmp_path))
    assert (report["columns"], report["sample"]) == (["text", "label"], ROWS)


def test_columns_that_are_not_read_may_hold_anything():
    others = {
        "when": pandas.to_datetime(["2020-01-01", None]),
        "image": [b"\x89PNG\0\xff", None],
        "vector": [np.ones(3, np.float32), np.array([np.nan, np.inf])],
        "count": pandas.array([1, None], dtype="Int64"),
        "thing": [object(), {1, 2}],
        "torn": pandas.Series(["a\ud83d b", ""], dtype=object),
        7: [np.float32(0.5), datetime.date(2020, 1, 1)],
    }
    report = octavo.inspect(
        pandas.DataFrame({"text": [b"caf\xc3\xa9", None], "label": [np.int8(1), 0.0]} | others)
    )
    assert report["sample"] == [{"text": "café", "label": "1"}, {"text": "", "label": "0"}]


def test_bytes_in_another_encoding_are_refused():
    with pytest.raises(octavo.Error, match=r"\[1\]: a cell holds bytes that are not UTF-8"):
        octavo.inspect(pandas.DataFrame({"text": [b"plain", b"caf\xe9"], "label": [0, 1]}))


def test_what_datasets_saves_to_disk(tmp_path):
    data = datasets.Dataset.from_list(ROWS)
    data.save_to_disk(tmp_path / "one", num_shards=3)
    assert octavo.inspect(tmp_path / "one")["sample"] == ROWS
    datasets.DatasetDict({"train": data, "test": data}).save_to_disk(tmp_path / "both")
    with pytest.raises(octavo.Error, match="different splits"):
        octavo.inspect(tmp_path / "both")


@pytest.mark.parametrize("orient", ["columns", "records", "index", "split", "table"])
def test_each_layout_of_to_json(tmp_path, orient):
    pandas.DataFrame(ROWS, index=range(50, 42, -1)).to_json(tmp_path / "d.json", orient=orient)
    assert octavo.inspect(tmp_path / "d.json")["sample"] == ROWS


def test_a_conversion_is_cached_by_content(tmp_path):
    path, no_python = tmp_path / "d.parquet", os.environ | {"OCTAVO_PYTHON": "/bin/false"}
    pandas.DataFrame([*ROWS, {"text": str(path), "label": "no"}]).to_parquet(path)
    report = octavo.inspect(path)
    assert harness.inspect(path, env=no_python) == report
    pandas.DataFrame(ROWS[:5]).to_parquet(path)
    assert octavo.inspect(path)["rows"] == 5


@pytest.mark.parametrize("ids", [range(10, 18), [3, 1, 4, 15, 9, 2, 6, 5]])
def test_an_index_with_a_name_is_a_column_of_parquet(tmp_path, ids):
    pandas.DataFrame(ROWS, index=pandas.Index(ids, name="id")).to_parquet(tmp_path / "t")
    report = octavo.inspect(tmp_path / "t")
    assert [row[report["columns"].index("id")] for row in report["first_rows"]] == [
        str(n) for n in ids
    ]


def class_data(labels, feature):
    features = datasets.Features({"text": datasets.Value("string"), "label": feature})
    return datasets.Dataset.from_dict({"text": TEXTS[: len(labels)], "label": labels}, features)


@pytest.mark.parametrize("as_file", [False, True])
def test_class_labels_keep_their_names_and_numbers(tmp_path, as_file):
    names = ["unacceptable", "fine, thanks", "acceptable"]

    def given(labels, name):
        data = class_data(labels, datasets.ClassLabel(names=names))
        return saved(tmp_path / name, data.to_parquet) if as_file else data.with_format("numpy")

    data = given([2, 0, 1, 0], "train")
    assert [row["label"] for row in octavo.inspect(data)["sample"]] == [
        names[n] for n in (2, 0, 1, 0)
    ]
    run = octavo.train(
        model=TINY, train=data, test=given([-1, -1], "test"), max_steps=1, out=tmp_path / "run"
    )
    assert list(json.loads((run.model / "config.json").read_text())["id2label"].values()) == names
    assert run.summary["test"] is None
    assert len(harness.read_csv(run.folder / "predictions/test.csv")) == 2


def test_lists_of_class_labels_are_multilabel():
    report = octavo.inspect(
        class_data([[0, 2], [], [2]], datasets.List(datasets.ClassLabel(names=list("zyx"))))
    )
    assert (report["task"], list(report["labels"].items())) == (
        "multilabel",
        [("z", 1), ("y", 0), ("x", 2)],
    )


def test_squad_as_hugging_face_has_it(tmp_path):
    row = {
        "question": "Who?",
        "context": "😀 Ann did.",
        "answers": {"text": ["Ann"], "answer_start": [2]},
    }
    frame = datasets.Dataset.from_list([row]).to_pandas()
    for data in (frame, saved(tmp_path / "t.parquet", frame.to_parquet)):
        report = octavo.inspect(data)
        assert (report["task"], report["warnings"]) == ("qa", [])
        assert "Ann" in report["sample"][0]["label"]


def test_a_sheet_below_its_title(tmp_path):
    book = openpyxl.Workbook()
    book.create_sheet("Rows")
    book.create_sheet("Notes").append(["unrelated"])
    texts = [*TEXTS[:3], TEXTS[4], TEXTS[5], 12, 3.5]
    for row in [
        ["Survey of 2026"],
        [],
        ["text", "label", "comment"],
        *([t, n % 2] for n, t in enumerate(texts)),
    ]:
        book["Rows"].append(row)
    book.save(tmp_path / "t.xlsx")
    report = harness.inspect(tmp_path / "t.xlsx")
    assert report["sample"] == [{"text": str(t), "label": str(n % 2)} for n, t in enumerate(texts)]
    assert any('only "Rows" is read' in warning for warning in report["warnings"])
    assert "Excel" in harness.octavo("inspect", tmp_path / "t.xlsx").stdout


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (
            datasets.DatasetDict(train=datasets.Dataset.from_list(ROWS)),
            "has the splits train\ngive one",
        ),
        (pandas.DataFrame([[1, 2]], columns=["a", "a"]), "two columns named 'a'"),
        (np.zeros(3), "it is a ndarray\ngive a path"),
        (["my order is late"], "for texts, pass {'text'"),
        ([], "<data> has no records"),
    ],
)
def test_what_is_no_table_is_refused(data, words):
    with pytest.raises(octavo.InputError, match=words):
        octavo.inspect(data)


def test_a_file_that_python_cannot_read_is_refused(tmp_path):
    path = saved(tmp_path / "t.parquet", pandas.DataFrame(ROWS).to_parquet)
    (tmp_path / "pyarrow.py").write_text("raise ImportError('absent')")
    error = harness.inspect(path, status=2, env=os.environ | {"PYTHONPATH": tmp_path})
    assert "-m pip install pyarrow" in error
    assert "set OCTAVO_PYTHON" in harness.inspect(path, status=2, env={"OCTAVO_PYTHON": "/none"})
    path.write_bytes(path.read_bytes()[:-20])
    assert f"{path} cannot be read as parquet" in harness.inspect(path, status=2)
