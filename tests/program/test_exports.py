"""What annotation tools, pandas and download sites give, through `inspect`."""

import bz2
import gzip
import json
import lzma
import random
import tarfile
import zipfile
from collections import Counter

import pytest

import samples
from harness import inspect, write_csv

ROWS = samples.messages()[:40]
COUNTS = Counter(label for _, label in ROWS)
SETS = [(text, [label, "C#"] if i % 3 == 0 else [label]) for i, (text, label) in enumerate(ROWS)]
SET_COUNTS = COUNTS + Counter({"C#": 14})


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def expect(report, task="classify", counts=COUNTS, rows=40):
    assert (report["task"], report["labels"], report["rows"]) == (task, counts, rows)
    assert report["sample"][0]["text"] == ROWS[0][0]


def labelled(path, labels):
    rows = [(ROWS[i % 40][0], label) for i, label in enumerate(labels)]
    return write_csv(path / "d.csv", ["text", "label"], rows)


CELLS = {
    "json": json.dumps,
    "list": repr,
    "tuple": lambda labels: repr(tuple(labels)),
    "set": lambda labels: repr(set(labels)),
    "numpy": lambda labels: repr(labels).replace(",", ""),
    "array": lambda labels: f"array({labels!r}, dtype=object)",
    "marks": lambda labels: repr({name: name in labels for name in SET_COUNTS}),
    "label studio": lambda labels: json.dumps({"choices": labels}) if labels[1:] else labels[0],
    "doccano": lambda labels: "#".join(reversed(labels)),
}


@pytest.mark.parametrize("form", CELLS)
def test_a_list_in_any_form(tmp_path, form):
    cell = CELLS[form]
    expect(inspect(labelled(tmp_path, [cell(own) for _, own in SETS])), "multilabel", SET_COUNTS)
    expect(inspect(labelled(tmp_path, [cell([label]) for _, label in ROWS])))


def test_items_are_never_cut(tmp_path):
    names = ["Lyon, France", 'it\'s "x"', "tab\t\\ é😀"]
    for cell in (json.dumps, repr, ascii):
        report = inspect(labelled(tmp_path, [cell(names), cell(names[:1])]))
        assert report["labels"] == dict(zip(names, [2, 1, 1], strict=True))


def studio_task(number, text, *choices):
    def work(chosen):
        return {"result": [{"from_name": "topic", "type": "choices", "value": {"choices": chosen}}]}

    annotations = [work(["wrong"]) | {"was_cancelled": True}, *map(work, choices)]
    data = {"text": text, "label": "stale"}
    return {"id": number, "data": data, "annotations": annotations, "predictions": [work(["no"])]}


EXPORTS = {
    "studio.json": json.dumps(
        [studio_task(i, t, [y], ["odd"], [y]) for i, (t, y) in enumerate(ROWS)]
        + [studio_task(99, "not labelled yet")],
        indent=1,
    ),
    "doccano.jsonl": json_lines(
        {"id": 1, "text": t, "label": [y], "Comments": []} for t, y in ROWS
    ),
    "fasttext.txt": "".join(f"__label__{y} {t}\n" for t, y in ROWS),
    "from-a-sheet.txt": "".join(f'"__label__{y} {t}"\n' for t, y in ROWS),
    "labels-last.train": "".join(f"{t} __label__{y}\n" for t, y in ROWS),
    "columns.json": json.dumps(
        {"text": dict(enumerate(t for t, _ in ROWS)), "label": dict(enumerate(y for _, y in ROWS))}
    ),
    "split.json": json.dumps(
        {"columns": ["text", "label"], "index": list(range(40)), "data": ROWS}
    ),
    "index.json": json.dumps({i: {"text": t, "label": y} for i, (t, y) in enumerate(ROWS)}),
}


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_an_export_needs_no_flags(tmp_path, name, encoding, end):
    (tmp_path / name).write_text(EXPORTS[name], encoding, newline=end)
    expect(inspect(tmp_path / name))


def test_annotators_who_are_tied_stop_the_run(tmp_path):
    (tmp_path / "d.json").write_text(json.dumps([studio_task(1, "a text", ["x"], ["y"])]))
    assert "annotations disagree" in inspect(tmp_path / "d.json", status=2)


def test_a_bare_choice_is_one_label(tmp_path):
    cells = ["Billing, refunds", json.dumps({"choices": ["Billing, refunds", "app"]})]
    assert inspect(labelled(tmp_path, cells))["labels"] == {"Billing, refunds": 2, "app": 1}


def test_a_hash_in_a_name(tmp_path):
    data = labelled(tmp_path, ["C", "C#", "C#.NET"])
    assert "names with a #" in inspect(data)["warnings"][0]
    assert len(inspect(data, task="classify")["labels"]) == 3
    data = labelled(tmp_path, ["FOOD#PRICES SERVICE#ALL", "FOOD#PRICES"])
    assert inspect(data, task="multilabel")["labels"] == {"FOOD#PRICES": 2, "SERVICE#ALL": 1}
    data = labelled(tmp_path, ["app#urgent", "billing#urgent"])
    assert inspect(data, task="multilabel")["labels"] == {"app": 1, "billing": 1, "urgent": 2}


@pytest.mark.parametrize(
    ("header", "texts"),
    [
        (["comments", "forum"], ["comments", None]),
        (["prompt", "tokens"], ["prompt", None]),
        (["title", "review", "description"], ["title", "review"]),
    ],
)
def test_which_columns_are_the_text(tmp_path, header, texts):
    rows = [(t, t[:3], *[t] * (len(header) - 2), y) for t, y in ROWS]
    report = inspect(write_csv(tmp_path / "d.csv", [*header, "label"], rows))
    assert [report["text"], report["text_pair"]] == texts


def test_more_rows_by_index_than_there_may_be_columns(tmp_path):
    records = {i: {"text": "a text", "label": i % 2} for i in range(17_000)}
    (tmp_path / "d.json").write_text(json.dumps(records))
    assert inspect(tmp_path / "d.json")["rows"] == 17_000


def test_a_member_can_be_named(tmp_path):
    records = ({"in": {"words": t}, "out": [{"name": y, "score": 1}]} for t, y in ROWS)
    (path := tmp_path / "d.jsonl").write_text(json_lines(records))
    expect(inspect(path, text="in.words", label="out.name"))
    expect(inspect(path, text="in.words", label="out.0.name"))
    assert "--label out.NAME" in inspect(path, text="in.words", label="out")["warnings"][0]


@pytest.mark.parametrize(
    ("labels", "kept"),
    [
        (["a", "b"] * 9 + ["-", "nan"], {"a", "b"}),
        (["0", "1", "2"] * 9 + ["-1"], {"0", "1", "2"}),
        (["0", "1"] * 20 + ["-1.0"], {"0", "1"}),
        (["0", "1"] * 9 + ["-1"] * 3, {"-1", "0", "1"}),
        (["0", "1"] * 480 + ["-1"] * 40, {"-1", "0", "1"}),
        (["+", "-", "o"] * 3, {"+", "-", "o"}),
        (["a", "b", "none"] * 3, {"a", "b", "none"}),
    ],
)
def test_rows_without_a_label_are_left_out(tmp_path, labels, kept):
    report = inspect(labelled(tmp_path, labels))
    assert set(report["labels"]) == kept
    assert report["skipped"] == sum(label not in kept for label in labels)


@pytest.mark.parametrize(
    "labels",
    [
        [[[0, 3, "DAY"]], []],
        [[{"start": 0, "end": 3, "labels": ["DAY"]}], []],
        [["O", "O", "B-DAY"], ["O", "O"]],
        [[0, 0, 3], [0, 4, 0, 0], [0, 0]],
    ],
)
def test_spans_and_tags_are_no_labels_of_whole_texts(tmp_path, labels):
    report = inspect(labelled(tmp_path, map(json.dumps, labels)), task="multilabel")
    assert "pass --task tag" in report["warnings"][0]


def test_ids_are_no_text_and_a_title_is_read(tmp_path):
    ids = [(f"{hash(text) % 10**18:019}", text, label) for text, label in ROWS]
    expect(inspect(write_csv(tmp_path / "a.csv", ["tweet", "words", "label"], ids)))
    alone = write_csv(tmp_path / "b.csv", ["tweet", "label"], [row[::2] for row in ids])
    assert 'has ids in "tweet"' in inspect(alone)["warnings"][0]
    titled = [(label, text, text.upper()) for text, label in ROWS]
    report = inspect(write_csv(tmp_path / "c.csv", ["Class Index", "Title", "Description"], titled))
    expect(report)
    assert report["text_pair"] == "Description"


def test_fields_in_single_quotes(tmp_path):
    (path := tmp_path / "d.csv").write_text(
        "".join(f"{y};'it''s; {i}'\n" if i % 2 else f"{y};{t}\n" for i, (t, y) in enumerate(ROWS))
    )
    expect(report := inspect(path))
    assert report["sample"][1]["text"] == "it's; 1"


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        (
            ["answers"],
            ["{'text': array(['b'], dtype=object), 'answer_start': array([2], dtype=int32)}"],
        ),
        (["text", "answer_start"], ["b", 2]),
    ],
)
def test_answers_from_pandas_and_haystack(tmp_path, header, cells):
    path = write_csv(
        tmp_path / "d.csv", ["question", "context", *header], [["What?", "a b", *cells]]
    )
    assert inspect(path)["sample"] == [{"text": "What?", "text_pair": "a b", "label": ["b"]}]


@pytest.fixture
def clean(tmp_path):
    return write_csv(tmp_path / "train.csv", ["text", "label"], ROWS)


def test_packed_files(clean, tmp_path):
    for suffix, pack in {"xz": lzma.compress, "bz2": bz2.compress}.items():
        (path := tmp_path / f"d.csv.{suffix}").write_bytes(pack(clean.read_bytes()))
        expect(inspect(path))
    with tarfile.open(tmp_path / "d.tar.gz", "w:gz") as archive:
        archive.add(clean, "data/train.csv")
    expect(inspect(tmp_path / "d.tar.gz"))
    with zipfile.ZipFile(path := tmp_path / "d.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("__MACOSX/._train.csv", "README.txt", "train.csv"):
            archive.writestr(name, clean.read_bytes() if name == "train.csv" else b"other")
    expect(inspect(path))
    with zipfile.ZipFile(path, "a") as archive:
        archive.write(clean, "données.csv")
    assert 'several tables: "train.csv", "données.csv"' in inspect(path, status=2)


def test_a_changed_byte_in_gzip_is_found(clean, tmp_path):
    packed = gzip.compress(clean.read_bytes(), compresslevel=0)
    (path := tmp_path / "d.csv.gz").write_bytes(packed.replace(b"account", b"acc0unt", 1))
    assert "does not match its checksum" in inspect(path, status=2)


def test_an_archive_that_grows_too_much_is_refused(tmp_path):
    block = gzip.compress((b"a" * 999 + b",b\n") * 10_000)
    (path := tmp_path / "d.csv.gz").write_bytes(gzip.compress(b"text,label\n") + block * 100)
    assert "limit of 200 times its size" in inspect(path, status=2)


def test_shards(tmp_path):
    for part in random.Random(1).sample(range(20), 20):
        write_csv(tmp_path / f"part-{part}.csv", ["text", "label"], ROWS[2 * part : 2 * part + 2])
    (tmp_path / "_SUCCESS").touch()
    report = inspect(tmp_path)
    assert [row["text"] for row in report["sample"]] == [text for text, _ in ROWS[:20]]
    write_csv(tmp_path / "test.csv", ["text", "label"], ROWS)
    assert "may be different splits" in inspect(tmp_path, status=2)
    assert inspect(tmp_path / "part-*.csv") == report


def test_a_folder_for_each_class(tmp_path):
    for number, (text, label) in enumerate(ROWS):
        (tmp_path / label).mkdir(exist_ok=True)
        (tmp_path / label / f"{number}.txt").write_text(text + "\r\n", "utf-8-sig")
        (tmp_path / label / ".DS_Store").write_bytes(b"\0\xff")
    report = inspect(tmp_path)
    assert report["labels"] == COUNTS
    assert all((row["text"], row["label"]) in ROWS for row in report["sample"])
    (tmp_path / ROWS[0][1]).rename(tmp_path / "license")
    assert "license" in inspect(tmp_path)["labels"]
    (tmp_path / "labels.csv").write_text("a,b\n")
    assert '"labels.csv"' in inspect(tmp_path, status=2)


def test_other_bytes_need_their_encoding(tmp_path):
    (path := tmp_path / "d.csv").write_text("text,label\nplain,a\ncafé,b\n", "cp1252")
    error = inspect(path, status=2)
    assert "line 3" in error
    assert "--encoding windows-1252" in error
    assert inspect(path, encoding="windows-1252")["sample"][1]["text"] == "café"
    path.write_text(path.read_text("cp1252"), "utf-8-sig")
    assert inspect(path, encoding="windows-1252")["sample"][1]["text"] == "café"
