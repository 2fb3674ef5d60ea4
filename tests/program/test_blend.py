"""octavo blend, against SciPy's optimiser and scikit-learn's metrics."""

import json
import shutil

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn import metrics

import samples
from harness import CLASSES, TRAIN, VALID, Run, octavo, read_csv, train, write_csv
from runs import files_of

JOB = {"folds": 3, "epochs": 3, "learning_rate": 0.01}
QUICK = {"folds": 2, "max_steps": 4, "learning_rate": 0.01}


def blend(*runs, out, **flags):
    return Run(out, octavo("blend", *runs, out=out, **flags).stderr)


def table(folder, name):
    rows = read_csv(folder / f"predictions/{name}.csv")
    keys = sorted(key for key in rows[0] if key.startswith("score_") or key == "value")
    return np.array([[float(row[key]) for key in keys] for row in rows])


def best_weights(members, loss):
    count = len(members)
    found = minimize(
        lambda weights: loss(np.tensordot(weights, members, 1)),
        np.full(count, 1 / count),
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-13,
    )
    return found.x


@pytest.fixture(scope="module")
def sweep(shallow, tmp_path_factory):
    """Its files are gone, as a frame would be. The test's ids are in a column that was not read."""
    folder = tmp_path_factory.mktemp("sweep")
    rows = [(f"k{i}", *row) for i, row in enumerate(samples.messages(VALID))]
    test = write_csv(folder / "test.csv", ["key", "text", "label"], rows)
    data = shutil.copy(TRAIN, folder / "train.csv")
    run = train(shallow, folder / "run", train=data, test=test, sweep="seed=1,2,3", **JOB)
    data.unlink()
    test.rename(folder / "moved.csv")
    return run


def test_the_weights_are_the_best_and_the_score_is_cross_fitted(sweep, tmp_path):
    result, trials = blend(sweep.folder, out=tmp_path), sorted(sweep.folder.glob("trial-*"))
    members = np.array([table(trial, "oof") for trial in trials])
    actual = np.array([CLASSES.index(row["label"]) for row in read_csv(TRAIN)])

    def weights_on(rows):
        return best_weights(
            members[:, rows], lambda p: -np.log(p[np.arange(len(p)), actual[rows]]).mean()
        )

    weights = result.summary["weights"]
    assert weights == pytest.approx(weights_on(actual >= 0), abs=2e-3)
    assert sum(weight > 0.05 for weight in weights) > 1
    folds = np.array([row["fold"] for row in read_csv(tmp_path / "predictions/oof.csv")])
    for fold in "123":
        expected = np.tensordot(weights_on(folds != fold), members[:, folds == fold], 1)
        np.testing.assert_allclose(table(tmp_path, "oof")[folds == fold], expected, atol=2e-3)
    oof = table(tmp_path, "oof")
    assert result.summary["oof"]["loss"] == pytest.approx(metrics.log_loss(actual, oof))
    assert result.summary["oof"]["accuracy"] == metrics.accuracy_score(actual, oof.argmax(1))
    assert [member["oof"] for member in result.summary["members"]] == [
        trial["valid"] for trial in sweep.summary["trials"]
    ]
    tests = [table(trial, "test") for trial in trials]
    np.testing.assert_allclose(table(tmp_path, "test"), np.tensordot(weights, tests, 1))


@pytest.mark.parametrize(("wrong_in", "is_clear"), [(5, True), (120, False)])
def test_a_timid_run_has_all_the_weight_if_it_is_clearly_better(
    sweep, tmp_path, wrong_in, is_clear
):
    actual = np.array([CLASSES.index(row["label"]) for row in read_csv(TRAIN)])
    rows = np.arange(len(actual))
    answers = np.where(rows % wrong_in, actual, (actual + 1) % 4)
    members = {"bold": 0.05 + 0.8 * np.eye(4)[answers], "timid": 0.24 + 0.04 * np.eye(4)[actual]}
    for name, values in members.items():
        shutil.copytree(sweep.folder / "trial-1", tmp_path / name)
        lines = [json.dumps({"values": row}) + "\n" for row in values.tolist()]
        (tmp_path / name / "predictions/oof.estimates.jsonl").write_text("".join(lines))
    least = best_weights(np.array([*members.values()]), lambda p: -np.log(p[rows, actual]).mean())
    assert least[0] > 0.8
    result = blend(*(tmp_path / name for name in members), out=tmp_path / "b")
    assert result.summary["weights"] == pytest.approx([0, 1] if is_clear else least, abs=2e-3)
    assert (result.summary["oof"]["accuracy"] == 1) == is_clear
    assert ("timid alone scores clearly better" in result.stderr) == is_clear


def test_a_submission_takes_its_ids_from_the_test_file(sweep, tmp_path):
    rows = [(f"k{i}", 0, 0, 0, 0) for i in reversed(range(60))]
    flags = {"like": write_csv(tmp_path / "s.csv", ["key", *CLASSES], rows), "out": tmp_path / "b"}
    assert "as --data" in octavo("blend", sweep.folder, status=2, **flags).stderr
    assert "not the rows" in octavo("blend", sweep.folder, data=TRAIN, status=2, **flags).stderr
    assert not (tmp_path / "b").exists()
    result = blend(sweep.folder, data=sweep.folder.parent / "moved.csv", **flags)
    written = read_csv(result.folder / "predictions/submission.csv")
    assert [row["key"] for row in written] == [row[0] for row in rows]
    np.testing.assert_array_equal(
        [[float(row[name]) for name in CLASSES] for row in written],
        table(result.folder, "test")[::-1],
    )


def test_numbers(shallow, tmp_path):
    rows = [(text, len(text) / 7) for text, _ in samples.messages()]
    data = write_csv(tmp_path / "d.csv", ["text", "label"], rows)
    run = train(shallow, tmp_path / "run", train=data, sweep="learning-rate=0,0.003,0.01", **JOB)
    members = np.array([table(trial, "oof")[:, 0] for trial in sorted(run.folder.glob("trial-*"))])
    expected = best_weights(members, lambda y: metrics.mean_squared_error([n for _, n in rows], y))
    weights = blend(run.folder, out=tmp_path / "b").summary["weights"]
    assert weights == pytest.approx(expected, abs=2e-3)
    assert min(weights) >= 0


@pytest.mark.parametrize("task", ["multilabel", "qa"])
def test_a_run_blended_with_itself_is_unchanged(shallow, tmp_path, task):
    if task == "qa":
        data = samples.write_squad(tmp_path / "d.json", samples.questions(20))
    else:
        data = samples.write_lists(tmp_path / "d.csv")
    run = train(shallow, tmp_path / "run", train=data, test=data, **QUICK)
    result = blend(run.folder, run.folder, out=tmp_path / "b")
    for name in ("oof.csv", "test.csv"):
        assert read_csv(result.folder / "predictions" / name) == (
            read_csv(run.folder / "predictions" / name)
        )
    assert result.summary["oof"] == run.summary["oof"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows[1:], "not the same rows"),
        (lambda rows: rows[::-1], "their rows differ, first in the text"),
        (lambda rows: [*rows[:-1], (rows[-1][0], rows[-2][1])], "their labels differ, first at"),
        (lambda rows: [(text, label + "s") for text, label in rows], "tasks or labels differ"),
    ],
    ids=["fewer", "order", "label", "classes"],
)
def test_other_rows_or_labels_are_refused(sweep, shallow, tmp_path, change, words):
    data = write_csv(tmp_path / "d.csv", ["text", "label"], change(samples.messages()))
    test = write_csv(tmp_path / "t.csv", ["text"], [row[:1] for row in samples.messages(VALID)])
    other = train(shallow, tmp_path / "run", train=data, test=test, **QUICK)
    runs = sweep.folder / "trial-1", other.folder
    assert words in octavo("blend", *runs, out=tmp_path / "b", status=2).stderr
    assert not (tmp_path / "b").exists()


def test_nothing_but_a_blend_is_overwritten(sweep, tmp_path):
    run = shutil.copytree(sweep.folder, tmp_path / "run")
    for runs, out, words in [
        ([run], run, "other than a blend"),
        ([run], run / "trial-1", "one of the runs"),
        ([run / "trial-1"], tmp_path / "b", "two runs or more"),
        ([run / "trial-1/fold-1", run], tmp_path / "b", "no out-of-fold predictions"),
    ]:
        assert words in octavo("blend", *runs, out=out, status=2).stderr
    assert files_of(run) == files_of(sweep.folder)

    blend(run, out=tmp_path / "b")
    again = octavo("blend", run / "trial-1", run / "trial-2", out=tmp_path / "b")
    assert len(json.loads(again.stdout)["weights"]) == 2
    rows = run / "trial-2/predictions/oof.rows.jsonl"
    rows.write_bytes(rows.read_bytes()[:-9])
    assert "are damaged" in octavo("blend", run, out=tmp_path / "b", status=2).stderr
