"""A run's figures do not flatter, it says when its model is of little use, and no row is lost."""

import json
import random
import shutil

import pytest
from safetensors.numpy import save_file

import samples
from harness import (
    CLASSES,
    ROOT,
    TINY,
    VALID,
    evaluate,
    octavo,
    predict,
    predict_lines,
    read_csv,
    train,
    write_csv,
)

TEXTS = [text for text, _ in samples.messages()]


def write_random(path, count, label):
    rng = random.Random(path.name)
    rows = [(" ".join(rng.sample(TEXTS, 2)), label(rng)) for _ in range(count)]
    return write_csv(path, ["text", "label"], rows)


def test_thresholds_are_not_scored_on_the_rows_that_they_were_tuned_on(toy, tmp_path):
    def labels(rng):
        return json.dumps([f"l{i}" for i in range(40) if rng.random() < 0.03])

    sizes = {"train": 300, "valid": 90, "test": 1000}
    files = {name: write_random(tmp_path / f"{name}.csv", n, labels) for name, n in sizes.items()}
    run = train(toy, tmp_path / "run", max_steps=2, **files)
    in_sample = evaluate(run.model, files["valid"])["f1_macro"]
    assert in_sample > run.summary["test"]["f1_macro"] * 2
    assert run.summary["valid"]["f1_macro"] < run.summary["test"]["f1_macro"] + 0.03


def test_nor_is_the_threshold_of_two_classes(toy, tmp_path):
    flattery = []
    for name in "abcd":
        data = write_random(tmp_path / f"{name}.csv", 30, lambda rng: rng.randrange(2))
        run = train(toy, tmp_path / name, train=data, valid=data, max_steps=1)
        flattery.append(evaluate(run.model, data)["f1_macro"] - run.summary["valid"]["f1_macro"])
    assert sum(flattery) / len(flattery) > 0.05


def test_copies_of_a_text_stay_on_one_side(toy, tmp_path):
    rows = [
        (spell(t), y) for spell in (str, str.upper, " {}".format) for t, y in samples.messages()
    ]
    data = write_csv(tmp_path / "d.csv", ["text", "label"], rows)
    run = train(toy, tmp_path / "run", train=data, valid_fraction=0.2, max_steps=1)
    held = {int(row["row"]) - 1 for row in read_csv(run.folder / "predictions/valid.csv")}
    assert held == {row % 240 + 240 * copy for row in held for copy in range(3)}
    assert [own["count"] for own in run.summary["valid"]["classes"].values()] == [36] * 4


def test_test_texts_that_are_in_training_are_counted(toy, tmp_path):
    test = write_csv(tmp_path / "t.csv", ["text"], [["new"], [TEXTS[4]], [TEXTS[9]]])
    run = train(toy, tmp_path / "run", test=test, max_steps=1)
    assert "test texts that are shared with training in 2 rows" in run.stderr


def warnings_of(run):
    last = run.stderr.splitlines()[-len(run.summary["warnings"]) :]
    assert last == [f"warning: {line}" for line in run.summary["warnings"]]
    return "\n".join(last)


def test_a_good_model_gets_no_warning(tuned):
    assert tuned.summary["warnings"] == []
    assert "warning" not in tuned.stderr


@pytest.mark.parametrize(
    ("split", "label"),
    [
        ("valid", lambda rng: rng.choice(CLASSES)),
        ("test", lambda rng: rng.gauss(50, 10)),
        ("valid", lambda rng: json.dumps(rng.sample(CLASSES, 2))),
        (None, lambda rng: rng.choice(CLASSES)),
    ],
    ids=["classify", "regress", "multilabel", "training alone"],
)
def test_a_model_that_is_no_better_than_the_prior_is_called_so(toy, tmp_path, split, label):
    files = {
        name: write_random(tmp_path / f"{name}.csv", 400, label)
        for name in {"train", split} - {None}
    }
    run = train(toy, tmp_path / "run", epochs=1, **files)
    assert "no better than the prior" in warnings_of(run)
    assert "no better than the prior" in (run.folder / "report.html").read_text()


def test_a_model_with_one_answer_is_called_so(tmp_path):
    data = write_random(tmp_path / "d.csv", 200, lambda rng: rng.choice("aaaaaaaabc"))
    test = write_csv(tmp_path / "t.csv", ["text"], [[text] for text in TEXTS])
    run = train(TINY, tmp_path / "run", train=data, test=test, max_steps=2)
    assert "gives every test row the same answer" in warnings_of(run)


def test_texts_that_were_cut_off_are_told_of(toy, tmp_path):
    run = train(toy, tmp_path, max_length=8, max_steps=1)
    assert "were cut off at 8 tokens" in warnings_of(run)
    assert "raise --max-length, up to 64" in warnings_of(run)


def test_a_changed_export_is_told_of_and_still_used(tuned, tmp_path):
    def notes(model):
        return octavo("predict", model=model, data=VALID, out=tmp_path / "p.csv").stderr

    model = shutil.copytree(tuned.model, tmp_path / "model")
    (model / "README.md").write_text("mine")
    assert "may be damaged" not in notes(model)
    weights = tuned.weights
    weights["classifier.bias"][0] += 1
    save_file(weights, model / "model.safetensors")
    assert "its weights do not match their checksum" in notes(model)
    (model / "tokenizer_config.json").unlink()
    assert "tokenizer_config.json is missing" in notes(model)
    (model / "tokenizer.json").unlink()  # So that vocab.txt is read.

    old = shutil.copytree(ROOT / "tests/stored/checkpoint-1/run/model", tmp_path / "old")
    assert "may be damaged" not in notes(old)
    for folder in (model, old):
        words = (folder / "vocab.txt").read_text().splitlines(keepends=True)
        (folder / "vocab.txt").write_text("".join(words[: len(words) // 2]))
        assert "its vocabulary is shorter" in notes(folder)


def test_a_row_of_empty_cells_keeps_its_place(toy, tuned, tmp_path):
    rows = [("a", TEXTS[0], "account"), ("", "", ""), ("c", TEXTS[1], "billing"), ("", "", "")]
    data = write_csv(tmp_path / "d.csv", ["id", "text", "label"], rows)
    lines = predict_lines(tuned.model, data, tmp_path)
    assert [line["id"] for line in lines] == ["a", "", "c", ""]
    assert all(line["label"] in CLASSES for line in lines)
    assert evaluate(tuned.model, data)["count"] == 2
    run = train(toy, tmp_path / "run", test=data, max_steps=1)
    assert run.summary["test"]["count"] == 2
    assert [row["id"] for row in read_csv(run.folder / "predictions/test.csv")] == [
        "a",
        "",
        "c",
        "",
    ]


@pytest.mark.parametrize(("first", "rows"), [("Thanks", 3), ("text", 2)])
def test_a_list_has_a_header_only_by_a_known_name(tuned, tmp_path, first, rows):
    (tmp_path / "d.txt").write_text(f"{first}\n{TEXTS[0]}\n{TEXTS[1]}\n")
    assert len(predict(tuned.model, tmp_path / "d.txt", tmp_path / "p.csv")) == rows


@pytest.mark.parametrize(
    ("classes", "column", "held", "gets_names"),
    [
        (["=spam", "-ham"], "target", "-ham", True),
        (["not toxic", "toxic"], "toxic", "toxic", True),
        (["0", "1"], "target", "0", True),
        (["0", "1"], "target", "0.0", False),
        (["ham", "spam"], "target", "0.5", False),
    ],
)
def test_a_sample_that_holds_names_gets_names(toy, tmp_path, classes, column, held, gets_names):
    rows = [(f"@{i}", text, classes[i % 2]) for i, text in enumerate(TEXTS[:20])]
    data = write_csv(tmp_path / "d.csv", ["id", "text", "label"], rows)
    run = train(toy, tmp_path / "run", train=data, valid=data, max_steps=1)
    sample = write_csv(tmp_path / "s.csv", ["id", column], [(row[0], held) for row in rows])
    said = octavo("predict", model=run.model, data=data, like=sample, out=tmp_path / "p.csv").stderr
    assert (f'gets the probability of "{classes[1]}"' in said) != gets_names
    lines = predict_lines(run.model, data, tmp_path)
    wanted = [line["label"] if gets_names else str(line["scores"][classes[1]]) for line in lines]
    submitted = [tuple(row.values()) for row in read_csv(tmp_path / "p.csv")]
    assert submitted == [(row[0], value) for row, value in zip(rows, wanted, strict=True)]

    for line, row in zip(lines, read_csv(run.folder / "predictions/valid.csv"), strict=True):
        guard = "'" * (line["label"][0] in "=-")
        assert (row["id"], row["label"]) == ("'" + line["id"], guard + line["label"])
