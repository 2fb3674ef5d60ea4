"""Tagging: the forms of its files, its windows, its offsets and its bad rows."""

import json

import pytest

from harness import TINY, evaluate, inspect, octavo, predict_lines, read_csv, train, write_csv
from samples import tagged, write_conll, write_lines

ROWS = tagged(30)


def spans_of(words, tags):
    """(start, end, label), in the words joined by spaces."""
    spans, at = [], 0
    for word, tag in zip(words, tags, strict=True):
        if tag[0] == "B":
            spans.append([at, at + len(word), tag[2:]])
        elif tag[0] == "I":
            spans[-1][1] = at + len(word)
        at += len(word) + 1
    return spans


def in_bioes(tags):
    ends = [not after.startswith("I") for after in [*tags[1:], "O"]]
    last = {"B": "S", "I": "E", "O": "O"}
    return [last[tag[0]] + tag[1:] if end else tag for tag, end in zip(tags, ends, strict=True)]


def label_studio(words, tags):
    text = " ".join(words)
    values = [
        {"start": s, "end": e, "text": text[s:e], "labels": [k]}
        for s, e, k in spans_of(words, tags)
    ]
    result = [{"from_name": "ner", "type": "labels", "value": value} for value in values]
    return {"data": {"text": text}, "annotations": [{"result": result}]}


def prodigy(words, tags):
    spans = [{"start": s, "end": e, "label": k} for s, e, k in spans_of(words, tags)]
    return {"text": " ".join(words), "tokens": [{"text": w} for w in words]} | (
        {"spans": spans} if spans else {}
    )


def as_2003(path):
    blocks = ["".join(f"{w} NN I-NP {t}\r\n" for w, t in zip(*row, strict=True)) for row in ROWS]
    path.write_bytes("\r\n".join(["-DOCSTART- -X- -X- O\r\n", *blocks]).encode())


def numbered(path):
    blocks = [
        "# text = a remark\n"
        + "".join(f"{i}\t{w}\t{t}\tO\n" for i, (w, t) in enumerate(zip(*row, strict=True), 1))
        for row in ROWS
    ]
    path.write_text("\n".join(blocks))


def as_spreadsheet(path):
    lines = [line for row in ROWS for line in [*zip(*row, strict=True), ("", "")]]
    write_csv(path, ["Word", "Tag"], lines)


def records(make):
    return lambda path: write_lines(path, [make(*row) for row in ROWS])


FORMS = {
    "tabs.tsv": lambda path: write_conll(path, ROWS),
    "spaces.txt": lambda path: write_conll(path, ROWS, " "),
    "header.tsv": lambda path: write_conll(path, [(["word"], ["tag"]), *ROWS]),
    "bioes.conll": lambda path: write_conll(path, [(w, in_bioes(t)) for w, t in ROWS]),
    "eng.train": as_2003,
    "spreadsheet.csv": as_spreadsheet,
    "numbered.iob2": numbered,
    "lists.jsonl": records(lambda w, t: {"id": 1, "tokens": w, "ner_tags": t}),
    "spaced.jsonl": records(lambda w, t: {"text": " ".join(w), "labels": " ".join(t)}),
    "pandas.csv": lambda path: write_csv(path, ["tokens", "tags"], ROWS),
    "doccano.jsonl": records(lambda w, t: {"text": " ".join(w), "label": spans_of(w, t)}),
    "prodigy.jsonl": records(prodigy),
    "label-studio.json": lambda path: path.write_text(json.dumps([label_studio(*r) for r in ROWS])),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_entities(name, tmp_path):
    FORMS[name](tmp_path / name)
    report = inspect(tmp_path / name)
    assert (report["task"], report["rows"]) == ("tag", len(ROWS))
    for (words, tags), shown in zip(ROWS[:20], report["sample"], strict=True):
        text = " ".join(words)
        entities = [f"{text[start:end]} ({kind})" for start, end, kind in spans_of(words, tags)]
        assert shown == {"text": text, "label": entities}


def test_a_table_of_texts_with_blank_lines_is_no_conll_file(tmp_path):
    lines = [
        f"{i}a\t{' '.join(words)}\t{'EM'[i % 2]}-commerce\n" + "\n" * (i % 5 == 4)
        for i, (words, _) in enumerate(ROWS)
    ]
    (tmp_path / "d.tsv").write_text("id\ttext\tlabel\n" + "".join(lines))
    assert inspect(tmp_path / "d.tsv")["task"] == "classify"


def test_plain_tags_are_runs_beside_an_o_and_otherwise_words(tmp_path):
    words = ["to", "New", "York"]
    runs = write_conll(tmp_path / "a.conll", [(words, ["O", "LOC", "LOC"])])
    assert inspect(runs)["sample"][0]["label"] == ["New York (LOC)"]
    lines = ["1-2\tto-New" + "\t_" * 8]
    for i, (word, tag) in enumerate(zip(words, ["ADP", "PROPN", "PROPN"], strict=True), 1):
        lines.append(f"{i}\t{word}\t_\t{tag}" + "\t_" * 6)
    (tmp_path / "a.conllu").write_text("\n".join(["# sent_id = 1", *lines]))
    shown = inspect(tmp_path / "a.conllu")["sample"][0]["label"]
    assert shown == ["to (ADP)", "New (PROPN)", "York (PROPN)"]


def test_spans_are_widened_to_words_and_found_by_their_text(tmp_path):
    """A browser has counted the emoji as two characters."""
    marked = {"start": 6, "end": 10, "text": "Anna", "label": "PER"}
    rows = [
        ("😀😀 a Anna", [marked | {"start": 7, "end": 11}]),
        ("Parisian 北京人", [[0, 5, "LOC"], [9, 11, "LOC"]]),
    ]
    report = inspect(write_lines(tmp_path / "d.jsonl", [{"text": t, "spans": s} for t, s in rows]))
    assert [row["label"] for row in report["sample"]] == [
        ["Anna (PER)"],
        ["Parisian (LOC)", "北京 (LOC)"],
    ]
    assert "widened 1 span to whole words" in report["warnings"][0]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"tokens": ["a", "b"], "tags": ["O", "O", "O"]}, "has 2 words but 3 tags"),
        ({"tokens": ["a", "b"], "tags": ["O", "PER"]}, '"PER" lacks a prefix'),
        ({"tokens": ["a", "b"], "tags": ["O", None]}, "a tag is empty"),
        ({"text": "ab", "label": [[0, 3, "PER"]]}, "lies outside its text, which has 2 characters"),
        ({"text": "ab", "label": [[1, 1, "PER"]]}, "is empty"),
        ({"text": "a b", "label": [[0, 3, "PER"], [2, 3, "LOC"]]}, 'two spans have the word "b"'),
        ({"text": "ab", "label": [{"start": 0}]}, "cannot be read"),
        (
            {"text": "ab", "label": [{"start": 0, "end": 1, "label": "A", "text": "x"}]},
            "not in its text",
        ),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, record, message):
    good = [
        {"tokens": w, "tags": t}
        if "tokens" in record
        else {"text": " ".join(w), "label": spans_of(w, t)}
        for w, t in ROWS
    ]
    data = write_lines(tmp_path / "d.jsonl", [*good[:2], record, *good[2:]])
    error = inspect(data, status=2)
    assert "d.jsonl, line 3: " in error
    assert message in error
    assert inspect(data, skip_bad_rows=True)["rows"] == len(ROWS)


def test_a_conll_line_without_its_tag_is_named(tmp_path):
    lines = write_conll(tmp_path / "d.conll", ROWS).read_text().split("\n")
    lines[2] = "alone"
    (tmp_path / "d.conll").write_text("\n".join(lines))
    assert "line 3: the line has 1 field, but most have 2" in inspect(
        tmp_path / "d.conll", status=2
    )


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tag")
    data = write_conll(folder / "train.conll", tagged(200, seed=2))
    valid = write_conll(folder / "valid.conll", ROWS)
    return train(
        TINY, folder / "run", train=data, valid=valid, epochs=8, learning_rate=1e-3, max_length=24
    )


def test_it_learns_and_scores_files_in_another_scheme_alike(tagger, tmp_path):
    scores = tagger.summary["valid"]
    assert scores["f1"] > 0.95
    assert list(scores["classes"]) == ["LOC", "PER"]
    FORMS["bioes.conll"](tmp_path / "d.conll")
    assert evaluate(tagger.model, tmp_path / "d.conll")["classes"] == scores["classes"]
    row = read_csv(tagger.folder / "predictions/valid.csv")[0]
    assert json.loads(row["tags"]) == ROWS[0][1]


def test_offsets_count_the_characters_of_the_unaltered_text(tagger, tmp_path):
    texts = [
        "  \ufeff😀 ﬁne e\u0301 please tell John Smith\tthat my order is in  São Paulo.",
        "",
        "[1]",
    ]
    lines = predict_lines(
        tagger.model, write_lines(tmp_path / "d.jsonl", [{"text": t} for t in texts]), tmp_path
    )
    assert lines[1:] == [{"entities": []}] * 2
    found = [(texts[0][e["start"] : e["end"]], e["text"], e["label"]) for e in lines[0]["entities"]]
    assert found[-2:] == [("John Smith", "John Smith", "PER"), ("São Paulo", "São Paulo", "LOC")]


@pytest.mark.parametrize("stride", [None, 0])
def test_a_long_document_loses_no_word(tagger, tmp_path, stride):
    words, tags = ([item for row in ROWS for item in row[i]] for i in (0, 1))
    document = {"tokens": [*words, "\u200b", "x" * 90], "tags": [*tags, "O", "O"]}
    data = write_lines(tmp_path / "d.jsonl", [document])
    [line] = predict_lines(tagger.model, data, tmp_path, stride=stride)
    assert len(line["tags"]) == len(document["tags"])
    assert evaluate(tagger.model, data, stride=stride)["f1"] > (0.7 if stride == 0 else 0.85)


def test_what_does_not_apply_is_refused(tagger, tmp_path):
    data = write_conll(tmp_path / "d.conll", ROWS)
    for flags, message in [
        ({"truncate": "end"}, "read whole, in windows"),
        ({"pooling": "mean"}, "--pooling does not apply to the task tag"),
        ({"task": "classify", "label": "tags"}, "pass --task tag"),
    ]:
        assert message in octavo("plan", model=TINY, train=data, status=2, **flags).stderr
    unknown = write_conll(tmp_path / "u.conll", [(["a"], ["O"]), (["b"], ["B-ORG"])])
    error = octavo("evaluate", model=tagger.model, data=unknown, status=2).stderr
    assert 'line 3: the label "B-ORG" is not one that the model is trained on' in error
