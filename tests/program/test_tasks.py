"""Multi-label, regression, pairs and soft labels, with their metrics against scikit-learn's."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy import stats
from sklearn import metrics

import samples
from harness import (
    CLASSES,
    TINY,
    TRAIN,
    VALID,
    evaluate,
    numbers,
    octavo,
    predict,
    predict_lines,
    read_csv,
    train,
    write_csv,
)

BRIEF = {"max_steps": 6, "learning_rate": 2e-3}


@pytest.fixture(scope="module")
def multilabel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("multilabel")
    files = {"train": samples.write_lists(folder / "t.csv")}
    files["valid"] = samples.write_lists(folder / "v.csv", VALID)
    return train(TINY, folder / "run", epochs=12, learning_rate=1e-3, **files), files["valid"]


def test_multilabel_learns_and_scores_as_scikit_learn_does(multilabel, tmp_path):
    run, valid = multilabel
    assert 'the task is multilabel: "labels" holds lists such as' in run.stderr
    truth = np.array([[c in row["labels"] for c in CLASSES] for row in read_csv(valid)])
    lines = predict_lines(run.model, valid, tmp_path)
    given = np.array([[c in line["labels"] for c in CLASSES] for line in lines])
    scores = np.array([list(line["scores"].values()) for line in lines])
    expected = {
        "count": 60,
        "loss": metrics.log_loss(truth.ravel(), scores.ravel()),
        "f1_macro": metrics.f1_score(truth, given, average="macro"),
        "f1_micro": metrics.f1_score(truth, given, average="micro"),
        "auc": metrics.roc_auc_score(truth, scores),
    }
    as_saved = evaluate(run.model, valid)
    assert numbers(as_saved) == pytest.approx(expected, abs=1e-12)
    assert run.summary["valid"]["auc"] == as_saved["auc"] > 0.7
    table = read_csv(run.folder / "predictions/valid.csv")
    assert [row["labels"] for row in table] == [",".join(line["labels"]) for line in lines]

    for i, name in enumerate(CLASSES):  # The saved thresholds are the best that there are.
        precision, recall, _ = metrics.precision_recall_curve(truth[:, i], scores[:, i])
        best = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-9))
        assert as_saved["classes"][name]["f1"] == pytest.approx(best)
    even = evaluate(run.model, valid, threshold=0.5)["f1_micro"]
    assert even == pytest.approx(metrics.f1_score(truth, scores >= 0.5, average="micro"))


def test_columns_and_lists_give_the_same_model(multilabel, toy, tmp_path):
    lists = train(toy, tmp_path / "a", train=samples.write_lists(tmp_path / "l.csv"), **BRIEF)
    marks = samples.write_marks(tmp_path / "m.csv")
    columns = train(toy, tmp_path / "b", train=marks, label=",".join(CLASSES), **BRIEF)
    np.testing.assert_equal(columns.weights, lists.weights)
    assert evaluate(columns.model, marks) == evaluate(lists.model, tmp_path / "l.csv")

    run, valid = multilabel
    marks = samples.write_marks(tmp_path / "v.csv", VALID)
    assert evaluate(run.model, marks, label=",".join(CLASSES[::-1])) == evaluate(run.model, valid)


def test_a_file_without_a_header_loses_no_row(toy, tmp_path):
    rows = [
        (f'"{a}" {b}', ",".join(str(CLASSES.index(c)) for c in y)) for a, b, y in samples.couples()
    ]
    data = tmp_path / "d.tsv"
    data.write_text("".join(f"{text}\t{ids}\tk{i}\n" for i, (text, ids) in enumerate(rows)))
    flags = {"task": "multilabel", "text": 1, "label": 2, "max_steps": 1}
    test = tmp_path / "t.tsv"
    test.write_text("".join(f"{text}\tk{i}\n" for i, (text, _) in enumerate(rows)))
    run = train(toy, tmp_path / "run", train=data, valid=data, test=test, **flags)
    assert (
        run.summary["valid"]["count"] == len(read_csv(run.folder / "predictions/test.csv")) == 240
    )
    assert evaluate(run.model, data)["auc"] == pytest.approx(run.summary["valid"]["auc"], abs=1e-4)


def test_regression_on_pairs(tmp_path):
    data = samples.write_scored_pairs(tmp_path / "t.csv")
    valid = samples.write_scored_pairs(tmp_path / "v.csv", VALID)
    run = train(TINY, tmp_path / "run", train=data, valid=valid, epochs=8)
    assert 'text from "sentence1" and "sentence2", labels from "score"' in run.stderr
    assert 'the task is regress: "score" holds fractions from -2 to 2.5' in run.stderr

    truth = [float(row["score"]) for row in read_csv(valid)]
    values = [line["value"] for line in predict_lines(run.model, valid, tmp_path)]
    expected = {
        "count": 60,
        "loss": metrics.mean_squared_error(truth, values),
        "pearson": stats.pearsonr(truth, values).statistic,
        "spearman": stats.spearmanr(truth, values).statistic,
        "rmse": metrics.root_mean_squared_error(truth, values),
    }
    scores = evaluate(run.model, valid)
    assert list(scores) == [*expected, "mae", "r2"]
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert run.summary["valid"] == pytest.approx(scores, abs=1e-6)  # Before the scale is folded in.
    assert expected["pearson"] > 0.3
    assert "second text" in octavo("evaluate", model=run.model, data=VALID, status=2).stderr


def test_soft_labels_share_a_head_with_hard_ones(toy, tmp_path):
    shares = {"account": 0.0, "billing": 0.3, "delivery": 0.5, "product": 0.9}
    rows = [(text, shares[label]) for text, label in samples.messages()]
    soft = write_csv(tmp_path / "s.csv", ["comment_text", "toxic"], rows)
    hard = write_csv(tmp_path / "h.csv", ["text", "toxic"], [(t, int(p >= 0.5)) for t, p in rows])
    flags = {"task": "classify", "batch_size": 240, "dropout": 0, "warmup": 0}
    first = train(toy, tmp_path / "first", train=soft, **flags, **BRIEF)

    truth = np.array([share for _, share in rows])
    scores = predict(first.model, soft, tmp_path / "p.csv")[:, 1]
    loss = -np.mean(truth * np.log(scores) + (1 - truth) * np.log(1 - scores))
    on_soft, on_hard = evaluate(first.model, soft), evaluate(first.model, hard)
    assert on_soft.pop("loss") == pytest.approx(loss) != on_hard.pop("loss")
    assert on_soft == on_hard

    for data, expected in [(soft, loss), (hard, metrics.log_loss(truth >= 0.5, scores))]:
        second = train(first.model, tmp_path / data.stem, train=data, max_steps=1, **flags)
        assert "its head is kept" in second.stderr
        assert second.steps("loss") == pytest.approx([expected], abs=1e-5)


def test_another_task_gets_a_new_head(multilabel, tmp_path):
    run = train(multilabel[0].model, tmp_path, max_steps=1)
    assert "new: classifier.weight, classifier.bias" in run.stderr
    config = json.loads((run.model / "config.json").read_text())
    assert config["problem_type"] == "single_label_classification"
    assert "thresholds" not in config["octavo"]
    result = octavo("evaluate", model=run.model, data=VALID, task="qa", status=2)
    assert "is for the task classify, not qa" in result.stderr


def test_a_published_head_need_not_say_that_it_is_multilabel(multilabel, tmp_path):
    run, valid = multilabel
    model = shutil.copytree(run.model, tmp_path / "published")
    config = json.loads((model / "config.json").read_text())
    del config["octavo"], config["problem_type"]
    (model / "config.json").write_text(json.dumps(config))
    assert evaluate(model, valid, task="multilabel") == evaluate(run.model, valid, threshold=0.5)
    assert "its head is kept" in train(model, tmp_path / "run", train=valid, max_steps=1).stderr


def test_a_weight_of_two_is_a_repeated_row(toy, tmp_path):
    rows = [(text, label, i % 3) for i, (text, label) in enumerate(samples.messages()[:60])]
    header = ["text", "label", "w"]
    weighted = write_csv(tmp_path / "w.csv", header, rows)
    repeated = write_csv(tmp_path / "r.csv", header, [row for row in rows for _ in range(row[2])])
    flags = {"batch_size": 60, "dropout": 0, **BRIEF}
    expected = train(toy, tmp_path / "r", train=repeated, **flags).steps("loss")
    run = train(toy, tmp_path / "w", train=weighted, weight="w", devices=2, **flags)
    assert run.steps("loss") == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("freeze", [0, 2])
def test_frozen_weights_stay_as_they_were(toy, tmp_path, freeze):
    run = train(toy, tmp_path, freeze=freeze, valid=VALID, weight_decay=1, **BRIEF)
    before = load_file(toy / "model.safetensors")
    for name, weight in before.items():
        is_frozen = name.startswith(("embeddings", *(f"encoder.layer.{i}" for i in range(freeze))))
        assert np.array_equal(run.weights["bert." + name], weight) == is_frozen, name
    assert evaluate(run.model, VALID) == run.summary["valid"]


def test_layer_decay_scales_each_levels_step_and_weight_decay(toy, tmp_path):
    """Both runs have the same first gradients, so their updates differ by the rate alone."""
    before = train(toy, tmp_path / "start", max_steps=1, learning_rate=0).weights
    data = write_csv(tmp_path / "t.csv", ["text", "label"], [("my", name) for name in CLASSES])
    flags = {"train": data, "max_steps": 1, "warmup": 0, "learning_rate": 0.1, "weight_decay": 1}
    full = train(toy, tmp_path / "full", **flags).weights
    decayed = train(toy, tmp_path / "decayed", layer_decay=0.5, **flags).weights
    shares = {"embeddings": 0.125, "layer.0": 0.25, "layer.1": 0.5}
    for name, weight in before.items():
        share = next((share for part, share in shares.items() if part in name), 1)
        assert np.abs(full[name] - weight).max() > 1e-3 or name.endswith("key.bias")
        expected = weight + share * (full[name] - weight)
        np.testing.assert_allclose(decayed[name], expected, rtol=0, atol=1e-6, err_msg=name)


def test_head_dropout_alone_changes_the_loss(toy, tmp_path):
    flags = {"train": TRAIN, "max_steps": 1, "dropout": 0}
    without = train(toy, tmp_path / "a", **flags).steps("loss")
    assert train(toy, tmp_path / "b", head_dropout=0.5, **flags).steps("loss") != without
