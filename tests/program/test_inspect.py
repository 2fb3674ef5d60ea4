"""Files as people save them, through `inspect`. Python's csv, json and codecs write them."""

import csv
import gzip
import io
import json
from collections import Counter

import pytest
import zstandard
from tokenizers import BertWordPieceTokenizer

from harness import TRAIN, inspect, octavo, read_csv, write_csv

ROWS = [[row["text"], row["label"]] for row in read_csv(TRAIN)[:30]]
ROWS[2][0] = 'Grüße, "café" für 5 €; NA'
HEADER = ["text", "label"]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


CLEAN = table([HEADER, *ROWS])
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
STRAY = [[text, f" {label.upper()} " if i == 7 else label] for i, (text, label) in enumerate(ROWS)]
SAVED = {
    "german.csv": ("sep=;\n" + table([HEADER, *ROWS], delimiter=";")).encode("utf-8-sig"),
    "unicode.txt": table([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "literal.tsv": "".join("\t".join(row) + "\r" for row in [HEADER, *ROWS]).encode(),
    "titled.csv": table([["Tickets", ""], ["", ""], [" Text", "LABEL "], *STRAY]).encode(),
    "bare.csv": table([row[::-1] for row in ROWS]).encode("utf-8-sig"),
    "indexed.csv": table([["", *HEADER], *([i, *row] for i, row in enumerate(ROWS))]).encode(),
    "joined.csv.gz": gzip.compress(CLEAN[:500].encode()) + gzip.compress(CLEAN[500:].encode()),
    "lines.jsonl.zst": zstandard.compress(LINES.encode()),
    "array.json": json.dumps(RECORDS, indent=2, ensure_ascii=False).encode(),
}


def expect_rows(report, rows=ROWS):
    assert (report["rows"], report["task"]) == (len(rows), "classify")
    assert report["labels"] == Counter(label for _, label in rows)
    assert report["sample"] == [{"text": text, "label": label} for text, label in rows[:20]]


@pytest.mark.parametrize("name", SAVED)
def test_each_gives_the_clean_files_examples(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    expect_rows(inspect(tmp_path / name))


def test_standard_input():
    expect_rows(inspect("-", stdin=LINES))


def test_several_files_are_matched_by_name(tmp_path):
    first = write_csv(tmp_path / "a.csv", HEADER, ROWS[:5])
    turned = [(label, 0, text) for text, label in ROWS[5:9]]
    second = write_csv(tmp_path / "b.csv", ["Label", "x", "TEXT"], turned)
    (tmp_path / "c.csv").write_text(table(ROWS[9:12]))
    (tmp_path / "d.json").write_text(json.dumps(RECORDS[12:]))
    expect_rows(inspect(first, second, tmp_path / "c.csv", tmp_path / "d.json"))

    write_csv(second, ["text", "score"], ROWS)
    assert 'b.csv has no column "label", which' in inspect(first, second, status=2)
    second.write_text(table(row[::-1] for row in ROWS))
    assert "its text is not in the same column" in inspect(first, second, status=2)


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
def test_a_packed_file_that_is_cut_short(tmp_path, pack):
    (tmp_path / "d").write_bytes(pack(CLEAN.encode())[:-3])
    assert "is damaged, or cannot be unpacked" in inspect(tmp_path / "d", status=2)


def test_decimal_commas(tmp_path):
    scores = ["3,8", "0,75", "4", "2,25"]
    rows = [(text, score) for (text, _), score in zip(ROWS, scores, strict=False)]
    (tmp_path / "d.csv").write_text(table([["Satz", "Wert"], *rows], delimiter=";"))
    report = inspect(tmp_path / "d.csv")
    assert report["task"] == "regress"
    assert [example["label"] for example in report["sample"]] == [3.8, 0.75, 4, 2.25]


def test_a_row_of_totals(tmp_path):
    rows = [[text, 1.5] for text, _ in ROWS[:6]]
    assert inspect(write_csv(tmp_path / "d.csv", HEADER, rows))["warnings"] == []
    (warning,) = inspect(write_csv(tmp_path / "d.csv", HEADER, [*rows, ["Total", 9]]))["warnings"]
    assert "line 8: the label is the sum of those above" in warning


def test_what_is_not_clear_is_a_warning_beside_the_rows(tmp_path):
    data = write_csv(tmp_path / "d.csv", ["a", "b", "c"], [["1", 'x "y"\nz', ""]])
    report = inspect(data)
    assert (report["rows"], report["task"], report["sample"]) == (1, None, [])
    assert report["first_rows"] == [["1", 'x "y"\nz', ""]]
    assert "--text NAME" in report["warnings"][0]
    assert inspect(data, text="b", label="a")["sample"] == [{"text": 'x "y"\nz', "label": "1"}]
    assert 'has no column "d"' in inspect(data, text="d", status=2)


def test_lengths_are_the_tokenizers(toy):
    tokenizer = BertWordPieceTokenizer(str(toy / "vocab.txt"))
    whole = [len(tokenizer.encode(row["text"]).ids) for row in read_csv(TRAIN)]
    cut = sorted(min(length, 12) for length in whole)
    lengths = inspect(TRAIN, model=toy, max_length=12)["lengths"]
    assert (lengths["mean"], lengths["median"], lengths["max"]) == (sum(cut) / 240, cut[119], 12)
    assert lengths["truncated_share"] == sum(length > 12 for length in whole) / 240 > 0


def test_a_positive_class_that_is_the_larger_is_pointed_out(tmp_path):
    rows = [[f"text {i}", "other" if i else "late"] for i in range(5)]
    data = write_csv(tmp_path / "t.csv", HEADER, rows)
    assert "unless --positive-label" in inspect(data)["warnings"][0]
    assert "--positive-label" not in inspect(data, positive_label="late")["warnings"][0]


def test_train_gives_the_same_warnings(toy, tmp_path):
    rows = [["a", "x"], ["b", "x"], [" a", "x"], ["c", "x"], ["b", "y"]]
    data = write_csv(tmp_path / "t.csv", HEADER, rows)
    valid = write_csv(tmp_path / "v.csv", HEADER, [["d", "x"], ["c", "y"]])
    warnings = inspect(data, valid=valid)["warnings"]
    assert warnings == [
        'the classes are imbalanced: "x" has 4 rows, and "y" has 1; --balance evens them out',
        f"duplicate texts in 2 rows, such as {data}, line 4 and {data}, line 2",
        f"conflicting labels for one text in 1 row, such as {data}, line 6 and {data}, line 3",
        "validation texts that are shared with training in 1 row, "
        f"such as {valid}, line 3 and {data}, line 5",
    ]
    told = octavo("train", model=toy, train=data, valid=valid, max_steps=1, out=tmp_path / "run")
    assert all(f"note: {warning}\n" in told.stderr for warning in warnings)
    assert inspect(TRAIN)["warnings"] == []


def test_a_terminal_gets_no_control_characters(tmp_path):
    data = write_csv(tmp_path / "d.csv", HEADER, [["\x1b[2Jhi", "a\x1b"], ["ho", "b"]])
    shown = octavo("inspect", data).stdout
    assert 'sample    "\\x1b[2Jhi" -> "a\\x1b"' in shown
    assert "\x1b" not in shown
