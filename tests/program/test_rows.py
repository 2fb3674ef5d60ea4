"""Bad rows, samples, balance and the token cache, through training and prediction."""

import json
from collections import Counter

import numpy as np
import pytest

from harness import (
    TRAIN,
    VALID,
    edit_json,
    evaluate,
    inspect,
    octavo,
    predict,
    predict_lines,
    read_csv,
    train,
    write_csv,
)

ROWS = [[row["text"], row["label"]] for row in read_csv(TRAIN)]
HEADER = ["text", "label"]
SKEWED = [row for row in ROWS if row[1] == "billing"] + [r for r in ROWS if r[1] == "account"][:20]


def assert_same_weights(one, other):
    np.testing.assert_equal(one.weights, other.weights)


def test_a_bad_row_is_named_with_its_text_or_else_left_out(toy, tmp_path):
    clean = write_csv(tmp_path / "clean.csv", HEADER, ROWS)
    first, *rest = clean.read_bytes().splitlines(keepends=True)
    bad = [b"one, two,billing\n", b'"open,billing\n', b"caf\xc3\xa9 \xc3\xa9 \xe9,billing\n"]
    data = tmp_path / "d.csv"
    data.write_bytes(b"".join([first, *rest[:3], *bad, *rest[3:], b"see you there,\n"]))
    error = octavo("train", model=toy, train=data, out=tmp_path / "run", status=2).stderr
    assert f"{data}, line 5: the row has 3 fields" in error
    assert 'the line is "one, two,billing"' in error
    assert "--skip-bad-rows to leave such rows out (3 found)" in error

    run = train(toy, tmp_path / "run", train=data, skip_bad_rows=True, max_steps=3)
    assert f"skipped 3 bad rows, the first at {data}, line 5" in run.stderr
    assert f"skipped 1 bad row, at {data}, line 245: the label is empty" in run.stderr
    assert_same_weights(run, train(toy, tmp_path / "clean", train=clean, max_steps=3))

    write_csv(data, HEADER, [*ROWS, ["see you there", " "]])
    error = inspect(clean, data, status=2)
    assert f'{data}, line 242: the label is empty\n  "text" is "see you there"' in error


def test_an_answer_that_is_not_in_its_context_is_a_bad_row(tmp_path):
    rows = [["who?", "it was me", "me"], ["when?", "it was me", "today"]]
    data = write_csv(tmp_path / "d.csv", ["question", "context", "answer"], rows)
    assert 'line 3: the answer "today" is not in' in inspect(data, status=2)
    report = inspect(data, skip_bad_rows=True)
    assert (report["rows"], report["skipped"]) == (1, 1)


def test_a_skipped_row_keeps_its_place_in_the_predictions(tuned, tmp_path):
    data = tmp_path / "d.csv"
    data.write_text("id,text\n1,a,b\n2,my bill\n3,c,d\n4,\n5,e,f\n")
    octavo("predict", model=tuned.model, data=data, out=tmp_path / "p.csv", status=2)
    lines = predict_lines(tuned.model, data, tmp_path, skip_bad_rows=True)
    assert [line["id"] for line in lines] == ["1", "2", "3", "4", "5"]
    assert [line["label"] is None for line in lines] == [True, False, True, False, True]
    octavo("predict", model=tuned.model, data=data, out=tmp_path / "p.csv", skip_bad_rows=True)
    labels = [row["label"] for row in read_csv(tmp_path / "p.csv")]
    assert labels == [line["label"] or "" for line in lines]


def test_a_file_of_several_slices_is_predicted_and_scored_whole(toy, tmp_path):
    model = train(toy, tmp_path / "run", max_steps=1).model
    rows = [[" ".join([text] * 8), label] for text, label in ROWS[:7]]  # Of 64 tokens each.
    once = write_csv(tmp_path / "once.csv", HEADER, rows)
    often = write_csv(tmp_path / "often.csv", HEADER, rows * 2500)
    expected = np.tile(predict(model, once, tmp_path / "p.csv"), (2500, 1))
    np.testing.assert_allclose(predict(model, often, tmp_path / "p.csv"), expected, atol=1e-5)
    scores = evaluate(model, often)
    assert scores["count"] == 17_500
    assert scores["loss"] == pytest.approx(evaluate(model, once)["loss"], abs=1e-5)


@pytest.mark.parametrize(("balance", "epoch"), [("upsample", 120), ("downsample", 40)])
def test_a_balanced_epoch_on_any_devices(toy, tmp_path, balance, epoch):
    data = write_csv(tmp_path / "d.csv", HEADER, SKEWED)
    flags = {"train": data, "valid": data, "balance": balance, "epochs": 2}
    run = train(toy, tmp_path / "one", **flags)
    assert (run.summary["examples"], run.summary["valid"]["count"]) == (2 * epoch, 80)
    three = train(toy, tmp_path / "three", devices=3, **flags)
    np.testing.assert_allclose(three.steps("loss"), run.steps("loss"), atol=1e-4)
    error = train(toy, run.folder, status=2, **flags | {"balance": None}).stderr
    assert f'balance was "{balance}", and is now none' in error


def test_balancing_by_weights_is_a_column_of_weights(toy, tmp_path):
    rows = [[*row, 80 / 2 / {"billing": 60, "account": 20}[row[1]]] for row in SKEWED]
    flags = {"train": write_csv(tmp_path / "d.csv", [*HEADER, "w"], rows), "max_steps": 4}
    balanced = train(toy, tmp_path / "a", balance="weights", **flags)
    assert_same_weights(balanced, train(toy, tmp_path / "b", weight="w", **flags))


def test_a_fraction_is_set_aside_by_class_and_seed(toy, tmp_path):
    flags = {"train": write_csv(tmp_path / "d.csv", HEADER, SKEWED), "valid_fraction": 0.25}

    def held_out(name, **more):
        run = train(toy, tmp_path / name, epochs=1, patience=9, **flags, **more)
        rows = [int(row["row"]) for row in read_csv(run.folder / "predictions/valid.csv")]
        return run, rows

    run, rows = held_out("a")
    assert Counter(SKEWED[row - 1][1] for row in rows) == {"billing": 15, "account": 5}
    assert (run.summary["examples"], "shared" in run.stderr) == (60, False)
    sampled, same_rows = held_out("b", max_train_rows=12, balance="upsample")
    assert (same_rows, sampled.summary["examples"]) == (rows, 18)
    other_rows = held_out("c", seed=1, max_valid_rows=8)[1]
    assert len(other_rows) == 8
    assert not set(other_rows) <= set(rows)


def test_a_class_that_a_sample_loses_is_named(toy, tmp_path):
    data = write_csv(tmp_path / "d.csv", HEADER, [*SKEWED, ["hm", "odd"]])
    run = train(toy, tmp_path / "run", train=data, max_train_rows=8, valid_fraction=0.1, epochs=1)
    assert 'the sample has no row of "odd"' in run.stderr
    assert 'the part for validation has no row of "odd"' in run.stderr


def test_an_unnamed_index_can_be_the_id(tuned, tmp_path):
    data = write_csv(tmp_path / "d.csv", ["", "text"], [[7, "my bill"], [3, "my parcel"]])
    assert [line["1"] for line in predict_lines(tuned.model, data, tmp_path, id=1)] == ["7", "3"]


def test_questions_are_set_aside_by_context(toy, tmp_path):
    contexts = [text for text, _ in ROWS[:10]]
    rows = [[f"{i}-{n}", f"{n}?", c, c.split()[0]] for n in "abc" for i, c in enumerate(contexts)]
    data = write_csv(tmp_path / "d.csv", ["id", "question", "context", "answer"], rows)
    run = train(toy, tmp_path / "run", train=data, valid_fraction=0.3, max_steps=1)
    ids = [row["id"] for row in read_csv(run.folder / "predictions/valid.csv")]
    assert list(Counter(name.split("-")[0] for name in ids).values()) == [3, 3, 3]


@pytest.fixture
def is_cached(toy_copy, tmp_path, monkeypatch):
    """Reads a file with the toy's tokenizer, in a cache of the test's own."""
    monkeypatch.setenv("OCTAVO_CACHE", str(tmp_path / "cache"))

    def read(data=TRAIN, **flags):
        before = {path: path.stat().st_ino for path in tmp_path.glob("cache/tokens/*")}
        inspect(data, model=toy_copy, **flags)
        return before == {path: path.stat().st_ino for path in tmp_path.glob("cache/tokens/*")}

    return read


def test_the_cache_goes_by_content_and_tokenizer(is_cached, toy_copy, tmp_path):
    copy = tmp_path / "copy.csv"
    copy.write_bytes(TRAIN.read_bytes())
    assert [is_cached(), is_cached(), is_cached(copy)] == [False, True, True]
    copy.write_bytes(
        TRAIN.read_bytes().replace(b"e", b"a", 3).replace(b"taxt,labal", b"text,label")
    )
    assert not is_cached(copy)
    assert not is_cached(max_length=9)
    assert not is_cached(text="label", label="text", task="classify")
    edit_json(toy_copy / "tokenizer_config.json", do_lower_case=False)
    assert not is_cached()


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:9000] + b"\xff" + b[9001:]]
)
def test_a_damaged_token_cache_is_rebuilt(toy, tmp_path, monkeypatch, damage):
    monkeypatch.setenv("OCTAVO_CACHE", str(tmp_path / "cache"))
    first = train(toy, tmp_path / "a", max_steps=2)
    (entry,) = tmp_path.glob("cache/tokens/*")
    entry.write_bytes(damage(entry.read_bytes()))
    for name, cached in [("b", False), ("c", True)]:
        run = train(toy, tmp_path / name, max_steps=2)
        assert run.events("data")[0]["cached"] == cached
        assert_same_weights(run, first)


def test_the_cache_keeps_its_limit_and_is_listed_and_cleared(is_cached, monkeypatch):
    def listed(*words):
        return json.loads(octavo("cache", *words, json=True).stdout)["tokens"]

    is_cached(VALID)
    is_cached(TRAIN)
    entries = listed()["entries"]
    assert [(e["name"], e["rows"]) for e in entries] == [(str(TRAIN), 240), (str(VALID), 60)]
    assert "240 rows" in octavo("cache").stdout
    monkeypatch.setenv("OCTAVO_TOKEN_CACHE_GB", str(listed()["bytes"] / 1e9))
    assert is_cached(VALID)
    is_cached(VALID, max_length=9)
    assert [entry["rows"] for entry in listed()["entries"]] == [60, 60]
    assert listed("clear")["entries"] == []
    monkeypatch.setenv("OCTAVO_TOKEN_CACHE_GB", "0")
    is_cached()
    assert listed()["entries"] == []
