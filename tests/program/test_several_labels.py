"""Several numbers for each text, grades, and a probability for each class."""

import numpy as np
import pytest
from scipy.stats import pearsonr, spearmanr
from sklearn import metrics

from harness import (
    CLASSES,
    TINY,
    evaluate,
    inspect,
    octavo,
    predict,
    predict_lines,
    read_csv,
    train,
    write_csv,
)
from samples import FLAGS, messages, rated, voted

HEADER = ["text", "stars", "age"]


def kappa(actual, graded):
    return metrics.cohen_kappa_score(actual, graded, weights="quadratic", labels=range(100))


@pytest.fixture(scope="module")
def rater(tmp_path_factory):
    """It learns too little, so its values lie near the mean, and rounding them is poor."""
    folder = tmp_path_factory.mktemp("rater")
    data = write_csv(folder / "d.csv", HEADER, rated(240))
    flags = {"label": "stars,age", "epochs": 3, "learning_rate": 2e-4, "best_by": "qwk"}
    return train(TINY, folder / "run", train=data, valid=data, **flags), data


def test_each_targets_scores_equal_scikit_learns(rater, tmp_path):
    run, data = rater
    swapped = write_csv(tmp_path / "d.csv", HEADER[::-1], [row[::-1] for row in rated(240)])
    scores = evaluate(run.model, swapped, label="age,stars")
    lines = predict_lines(run.model, data, tmp_path)
    for name in HEADER[1:]:
        rows = [
            (int(row[name]), line["values"][name], line["grades"][name])
            for row, line in zip(read_csv(data), lines, strict=True)
            if row[name].isdigit()
        ]
        actual, values, grades = zip(*rows, strict=True)
        assert scores["targets"][name] == pytest.approx(
            {
                "count": len(rows),
                "loss": metrics.mean_squared_error(actual, values),
                "pearson": pearsonr(actual, values).statistic,
                "spearman": spearmanr(actual, values).statistic,
                "rmse": metrics.root_mean_squared_error(actual, values),
                "mae": metrics.mean_absolute_error(actual, values),
                "r2": metrics.r2_score(actual, values),
                "qwk": kappa(actual, grades),
            }
        )
    assert scores["count"] == 240 > scores["targets"]["age"]["count"]
    for metric in ("pearson", "rmse", "qwk"):
        assert scores[metric] == pytest.approx(
            np.mean([t[metric] for t in scores["targets"].values()])
        )
    assert "Scores by target" in (run.folder / "report.html").read_text()


def test_cut_points_beat_rounding_and_do_not_flatter_the_validation(rater):
    run, data = rater
    rows = read_csv(run.folder / "predictions/valid.csv")
    assert list(rows[0]) == ["value_stars", "value_age", "grade_stars", "grade_age"]
    actual = [int(row["stars"]) for row in read_csv(data)]
    tuned = kappa(actual, [int(row["grade_stars"]) for row in rows])
    rounded = kappa(actual, [round(float(row["value_stars"])) for row in rows])
    assert rounded + 0.1 < run.summary["valid"]["targets"]["stars"]["qwk"] < tuned


def test_a_targets_unit_changes_nothing_else(shallow, tmp_path):
    rows, values = rated(40), []
    for unit in (1, 1000):
        scaled = [(text, stars * unit + 0.5, age) for text, stars, age in rows]
        data = write_csv(tmp_path / "d.csv", HEADER, scaled)
        flags = {"label": "stars,age", "max_steps": 4, "learning_rate": 0.01}
        run = train(shallow, tmp_path / str(unit), train=data, test=data, **flags)
        table = read_csv(run.folder / "predictions/test.csv")
        values.append(
            [[(float(r["value_stars"]) - 0.5) / unit, float(r["value_age"])] for r in table]
        )
    assert np.std(values[0], axis=0).min() > 0.01
    np.testing.assert_allclose(*values, rtol=1e-4)


def test_a_sample_submission_gets_each_targets_values(rater, tmp_path):
    run, _ = rater
    data = write_csv(tmp_path / "t.csv", ["id", "text"], [(7, "my order is late")])
    sample = write_csv(tmp_path / "s.csv", ["id", "age", "stars"], [(7, 0, 0)])
    octavo("predict", model=run.model, data=data, like=sample, out=tmp_path / "p.csv")
    [row], [line] = read_csv(tmp_path / "p.csv"), predict_lines(run.model, data, tmp_path)
    assert {name: float(row[name]) for name in HEADER[1:]} == line["values"]


@pytest.mark.parametrize(
    ("kind", "row", "message"),
    [
        ("regress-several", ("a", 1, "old"), 'line 3: the label "old" is not a number'),
        ("regress-several", ("a", "", ""), "line 3: the label is empty"),
        ("classify-soft", ("a", 0.5, 0.5, 0.5, 0), "are not probabilities that add up to 1"),
        ("classify-soft", ("a", 1, "", 0, 0), "line 3: the labels"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, kind, row, message):
    header, rows = (HEADER, rated(9)) if "regress" in kind else (["text", *CLASSES], voted(9))
    data = write_csv(tmp_path / "d.csv", header, [rows[0], row, *rows])
    assert message in inspect(data, status=2, **FLAGS[kind])


def test_soft_labels_are_scored_as_probabilities_and_by_their_likeliest(shallow, tmp_path):
    rows = voted(120)
    data = write_csv(tmp_path / "d.csv", ["text", *CLASSES], rows)
    assert "pass --task classify" in inspect(data)["reason"]
    hard = write_csv(tmp_path / "hard.csv", ["text", "label"], messages()[:120])
    flags = {"max_steps": 12, "learning_rate": 0.01, **FLAGS["classify-soft"]}
    run = train(shallow, tmp_path / "run", train=data, valid=data, **flags)
    assert evaluate(run.model, hard)["count"] == 120

    scores, given = evaluate(run.model, data), predict(run.model, data, tmp_path / "p.csv")
    wanted = np.array([row[1:] for row in rows])
    wanted /= wanted.sum(1, keepdims=True)
    assert scores["accuracy"] == pytest.approx(
        metrics.accuracy_score(wanted.argmax(1), given.argmax(1))
    )

    def loss_at(scale):
        scaled = given**scale / (given**scale).sum(1, keepdims=True)
        return -(wanted * np.log(scaled)).sum(1).mean()

    assert scores["loss"] == pytest.approx(loss_at(1))
    assert loss_at(1) < min(loss_at(0.9), loss_at(1.1)), "it should be calibrated"
