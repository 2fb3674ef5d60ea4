"""What a competition needs: a test set, scores by group, averaged models and a submission."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

import samples
from harness import (
    CLASSES,
    VALID,
    edit_json,
    evaluate,
    numbers,
    octavo,
    predict,
    read_csv,
    train,
    write_csv,
)

BRIEF = {"max_steps": 6, "learning_rate": 2e-3}
TEXTS = [text for text, _ in samples.messages(VALID)]


@pytest.fixture(scope="module")
def unlabelled(tmp_path_factory):
    rows = [(f"t{i}", text, "xy"[i % 2]) for i, text in enumerate(TEXTS)]
    return write_csv(tmp_path_factory.mktemp("test") / "test.csv", ["id", "content", "lang"], rows)


@pytest.fixture(scope="module")
def binary(toy, unlabelled):
    rows = [(text, "hate" if label < "c" else "normal") for text, label in samples.messages()]
    data = write_csv(unlabelled.parent / "t.csv", ["comment_text", "toxic"], rows)
    flags = {"train": data, "test": unlabelled, "positive_label": "hate"}
    return train(toy, unlabelled.parent / "run", **flags, **BRIEF)


def test_the_test_set_needs_no_labels(binary, unlabelled, tmp_path):
    assert binary.summary["test"] is None
    predict(binary.model, unlabelled, tmp_path / "p.csv")
    assert (binary.folder / "predictions/test.csv").read_text() == (tmp_path / "p.csv").read_text()


@pytest.mark.parametrize("label", ["", "-1"])
def test_nor_are_placeholders_labels(toy, tmp_path, label):
    test = write_csv(tmp_path / "d.csv", ["text", "label"], [(text, label) for text in TEXTS])
    run = train(toy, tmp_path / "run", test=test, max_steps=1)
    assert run.summary["test"] is None
    assert len(read_csv(run.folder / "predictions/test.csv")) == len(TEXTS)


def test_the_best_model_scores_the_test_set_by_group(toy, tmp_path):
    rows = [(*row, "xyz"[i // 25]) for i, row in enumerate(samples.messages(VALID))]
    data = write_csv(tmp_path / "d.csv", ["text", "label", "lang"], rows)
    flags = {"epochs": 12, "learning_rate": 1e-2, "best_by": "loss", "metrics_by": "lang"}
    run = train(toy, tmp_path / "run", valid=data, test=data, **flags)
    assert run.summary["model_step"] < run.summary["steps"], "this run should overfit"
    assert run.summary["test"] == run.summary["valid"]
    assert '"z": 10 examples' in run.stderr
    assert "precision  recall     f1   as #1" in run.stderr

    groups = run.summary["test"]["by"]
    assert list(groups) == ["x", "y", "z"]
    part = write_csv(tmp_path / "y.csv", ["text", "label", "lang"], rows[25:50])
    assert groups["y"] == pytest.approx(numbers(evaluate(run.model, part)), abs=1e-5)


def test_groups_and_ids_need_be_in_one_file_only(toy, tmp_path):
    rows = [(*row, "x") for row in samples.messages(VALID)]
    valid = write_csv(tmp_path / "v.csv", ["text", "label", "key"], rows)
    test = write_csv(tmp_path / "t.csv", ["text", "label", "lang"], rows)
    flags = {"valid": valid, "test": test, "max_steps": 1}
    run = train(toy, tmp_path / "run", id="key", metrics_by="lang", **flags)
    assert ("by" in run.summary["valid"], "by" in run.summary["test"]) == (False, True)
    assert "key" in read_csv(run.folder / "predictions/valid.csv")[0]
    assert "neither" in train(toy, tmp_path / "no", id="absent", status=2, **flags).stderr


def test_a_second_stage_keeps_the_positive_class_positive(binary, tmp_path):
    first = predict(binary.model, VALID, tmp_path / "p.csv")[:, 0]
    for negative, positive in [("normal", "hate"), ("0", "1")]:
        rows = [("a", negative), ("b", positive)]
        data = write_csv(tmp_path / "d.csv", ["text", "label"], rows)
        flags = {"train": data, "max_steps": 1, "learning_rate": 0}
        flags["test"] = write_csv(tmp_path / "t.csv", ["text"], [[text] for text in TEXTS])
        run = train(binary.model, tmp_path / positive, **flags)
        assert f'the positive one is "{positive}"' in run.stderr
        rows = read_csv(run.folder / "predictions/test.csv")
        assert [float(row[f"score_{positive}"]) for row in rows] == pytest.approx(first)


def test_numbers_do_not_take_over_a_head_of_words(tuned, tmp_path):
    data = write_csv(tmp_path / "d.csv", ["text", "label"], [("a", i) for i in range(4)])
    assert "new: classifier" in train(tuned.model, tmp_path / "run", train=data, max_steps=1).stderr


def submit(model, data, folder, header, ids, status=0, **flags):
    rows = [(name, *[0.5] * (len(header) - 1)) for name in ids]
    sample = write_csv(folder / "sample.csv", header, rows)
    result = octavo(
        "predict", model=model, data=data, like=sample, out=folder / "s.csv", status=status, **flags
    )
    return read_csv(folder / "s.csv") if status == 0 else result.stderr


def test_a_submission_has_the_samples_header_and_order(binary, tuned, unlabelled, tmp_path):
    ids = [row["id"] for row in read_csv(unlabelled)][::-1]
    own = read_csv(binary.folder / "predictions/test.csv")[::-1]
    expected = [{"id": row["id"], "toxic": row["score_hate"]} for row in own]
    assert submit(binary.model, unlabelled, tmp_path, ["id", "toxic"], ids) == expected
    middle = sorted(float(row["score_hate"]) for row in own)[30]
    rows = submit(binary.model, unlabelled, tmp_path, ["id", "y"], ids, threshold=middle)
    assert [row["y"] == "hate" for row in rows] == [float(r["score_hate"]) >= middle for r in own]

    predict(tuned.model, unlabelled, tmp_path / "p.csv")
    own = read_csv(tmp_path / "p.csv")[::-1]
    rows = submit(tuned.model, unlabelled, tmp_path, ["ID", "desk"], ids)
    assert rows == [{"ID": row["id"], "desk": row["label"]} for row in own]
    rows = submit(tuned.model, unlabelled, tmp_path, ["id", "Product", "account"], ids)
    assert [row["Product"] for row in rows] == [row["score_product"] for row in own]


def test_a_sample_that_does_not_fit_is_refused_before_any_work(binary, unlabelled, tmp_path):
    ids = [row["id"] for row in read_csv(unlabelled)]
    for header, wanted, message in [
        (["id", "toxic"], [*ids, "new"], 'line 62: the id "new" is not in'),
        (["id", "toxic"], ids[1:], "has 59 rows"),
        (["id", "hate", "threat"], ids, 'the column "threat"'),
    ]:
        error = submit(binary.model, unlabelled, tmp_path, header, wanted, status=2)
        assert message in error
        assert "compiling" not in error
    assert not (tmp_path / "s.csv").exists()


def test_models_are_averaged_label_by_label(tuned, binary, toy, tmp_path):
    other = train(toy, tmp_path / "run", **BRIEF)
    first, second = (predict(run.model, VALID, tmp_path / "p.csv") for run in (tuned, other))
    expected = (first + second) / 2

    # The same model, with its outputs in the opposite order.
    mirror = shutil.copytree(other.model, tmp_path / "mirror")
    flipped = {
        k: v[::-1].copy() if k.startswith("classifier") else v for k, v in other.weights.items()
    }
    save_file(flipped, mirror / "model.safetensors")
    edit_json(mirror / "config.json", id2label=dict(enumerate(CLASSES[::-1])))
    models = [tuned.model, mirror]
    np.testing.assert_allclose(predict(models, VALID, tmp_path / "p.csv"), expected, atol=1e-6)
    truth = [CLASSES.index(label) for _, label in samples.messages(VALID)]
    assert evaluate(models, VALID)["accuracy"] == np.mean(expected.argmax(axis=1) == truth)

    result = octavo("predict", model=[tuned.model, binary.model], data=VALID, out="-", status=2)
    assert "cannot be averaged" in result.stderr


def test_a_head_that_is_not_what_its_config_says_is_refused(tuned, tmp_path):
    model = shutil.copytree(tuned.model, tmp_path / "chooser")
    edit_json(model / "config.json", architectures=["BertForMultipleChoice"])
    assert "has no head" in octavo("evaluate", model=model, data=VALID, status=2).stderr
