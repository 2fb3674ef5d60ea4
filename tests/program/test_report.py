"""report.html, read by Python's HTML parser."""

import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from sklearn import calibration, dummy, metrics

import samples
from harness import (
    BUILD,
    CLASSES,
    ROOT,
    TINY,
    TRAIN,
    VALID,
    Run,
    guarded,
    octavo,
    read_csv,
    train,
    write_csv,
)
from runs import Running, on_fake_tpu, train_job

SCRIPT = "<script>alert('x')</script> & \"<img src=x onerror=alert(1)>"
TAGS = """html meta title style h1 h2 p div small b i bdi span pre ol ul li details summary table
    tr th td figure figcaption svg g line text polyline circle code mark sub"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sections, self.points = [], {"": []}, []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert tag in TAGS.split()
        assert not [name for name, _ in attributes if name in ("src", "href") or name[:2] == "on"]
        if tag == "polyline" and list(self.sections)[-1] == "Curves":
            self.points.append(len(dict(attributes)["points"].split()))

    def handle_data(self, text):
        if text.strip() and self.tags[-1] == "h2":
            self.sections[text] = []
        elif text.strip() and self.tags[-1] != "style":
            list(self.sections.values())[-1].append(text)

    @property
    def text(self):
        return "".join(text for title, texts in self.sections.items() for text in [title, *texts])


def page_of(run):
    return Page(run.folder / "report.html")


def test_the_report_agrees_with_the_predictions(tuned):
    page = page_of(tuned)
    rows = list(zip(read_csv(VALID), read_csv(tuned.folder / "predictions/valid.csv"), strict=True))
    pairs = [(truth["label"], guess["label"]) for truth, guess in rows]
    matrix = [[actual, *(str(pairs.count((actual, c))) for c in CLASSES)] for actual in CLASSES]
    assert page.sections["Confusion matrix"][5:] == [cell for row in matrix for cell in row]
    for scores in tuned.summary["valid"]["classes"].values():
        assert f"{scores['f1']:.3f}" in page.sections["Scores by class"]

    wrong = [
        (float(g["score_" + g["label"]]), t["text"]) for t, g in rows if g["label"] != t["label"]
    ]
    texts = {row["text"] for row in read_csv(VALID)}
    shown = [text for text in page.sections["The most confident mistakes"] if text in texts]
    assert shown == [text for _, text in sorted(wrong, reverse=True)[:20]] != []

    assert page.points[:2] == [tuned.summary["steps"], len(tuned.events("evaluation"))]
    seconds = tuned.summary["seconds"]
    share = 100 * seconds["training"] / sum(seconds.values())
    assert f"({share:.0f}%)" in page.sections["Where the time went"][0]
    assert "done, after step" in page.text
    assert "refresh" not in (tuned.folder / "report.html").read_text()


def test_the_scores_stand_beside_the_priors_with_a_bootstraps_margin(tuned):
    actual = np.array([row["label"] for row in read_csv(VALID)])
    given = np.array([row["label"] for row in read_csv(tuned.folder / "predictions/valid.csv")])
    guess = dummy.DummyClassifier().fit(actual, actual).predict(actual)
    standings = {one["metric"]: one for one in tuned.events("appraisal")[-1]["standings"]}
    assert standings["accuracy"]["prior"] == pytest.approx(metrics.accuracy_score(actual, guess))
    prior = metrics.f1_score(actual, guess, average="macro")
    assert standings["f1_macro"]["prior"] == pytest.approx(prior)

    draws = np.random.default_rng(1).integers(len(actual), size=(200, len(actual)))
    spread = np.std([metrics.f1_score(actual[i], given[i], average="macro") for i in draws])
    margin = standings["f1_macro"]["margin"]
    assert margin == pytest.approx(2.09 * spread, rel=0.4)  # Twenty groups tell it only so well.
    score = tuned.summary["valid"]["f1_macro"]
    words = (
        f"learnt from the texts. Its f1_macro is {score:.3f}\xa0±\xa0{margin:.3f}, where the prior"
    )
    assert f"{words} has {prior:.3f}" in page_of(tuned).text


def test_the_plots_of_two_classes_are_scikit_learns(tmp_path):
    rows = [(text, int(label == "billing")) for text, label in samples.messages()]
    data = write_csv(tmp_path / "two.csv", ["text", "label"], rows)
    run = train(TINY, tmp_path / "run", train=data, valid=data, max_steps=12)
    predicted = read_csv(run.folder / "predictions/valid.csv")
    actual, scores = [label for _, label in rows], [float(row["score_1"]) for row in predicted]
    given = [int(row["label"]) for row in predicted]
    appraisal = run.events("appraisal")[-1]
    roc, precision, calibrated = appraisal["plots"]

    curves = [metrics.roc_curve(actual, scores, drop_intermediate=False)[:2]]
    curves.append(metrics.precision_recall_curve(actual, scores)[1::-1])
    curves.append(calibration.calibration_curve(actual, scores, n_bins=10)[::-1])
    for plot, curve in zip((roc, precision, calibrated), curves, strict=True):
        distances = np.abs(np.array(plot["points"])[:, None] - np.transpose(curve)).max(2)
        assert distances.min(1).max() < 1e-4
    area = metrics.auc(*np.transpose(roc["points"]))
    assert area == pytest.approx(metrics.roc_auc_score(actual, scores), abs=0.005)
    chosen = [metrics.recall_score(actual, given), metrics.precision_score(actual, given)]
    assert precision["chosen"] == pytest.approx(chosen, abs=1e-4)
    shown = page_of(run).sections["Its predictions"]
    assert {"ROC of 1", f"the threshold, {appraisal['threshold']:.3g}"} <= set(shown)


def test_numbers_are_drawn_against_the_truth(toy, tmp_path):
    data = samples.write_scored_pairs(tmp_path / "data.csv")
    run = train(toy, tmp_path / "run", train=data, valid=data, max_steps=2)
    actual = [float(row["score"]) for row in read_csv(data)]
    given = [float(row["value"]) for row in read_csv(run.folder / "predictions/valid.csv")]
    appraisal = run.events("appraisal")[-1]
    np.testing.assert_allclose(appraisal["plots"][0]["points"], np.transpose([actual, given]))
    priors = {one["metric"]: one["prior"] for one in appraisal["standings"]}
    assert priors["rmse"] == pytest.approx(np.std(actual))
    assert "no better than a guess" in page_of(run).text


def test_entities_are_marked_in_their_text(toy, tmp_path):
    text = f"😀 {SCRIPT} in Zürich, " + "é" * 170 + " and Oslo"
    spans = [[text.index(word), text.index(word) + len(word), "<i>"] for word in ("Zürich", "Oslo")]
    data = samples.write_lines(tmp_path / "data.jsonl", [{"text": text, "label": spans}] * 8)
    run = train(toy, tmp_path / "run", train=data, valid=data, max_steps=1)
    shown = page_of(run).sections["The most confident mistakes"]
    assert shown[:4] == ["The labels", f"😀 {SCRIPT} in ", "Zürich", "<i>"]
    assert "Oslo" not in shown, "it lies beyond the excerpt"


def test_the_next_steps_follow_from_the_run(toy, tuned, stopped, tmp_path):
    def steps(run):
        return "".join(page_of(run).sections["What to do next"])

    assert "Validate it" in steps(train(toy, tmp_path / "blind", max_steps=1))
    assert "Run the same command again" in steps(stopped)
    assert "Take care when you compare runs. On 60 rows" in steps(tuned)
    job = {"valid": VALID, "schedule": "constant"}
    assert "Train for longer" in steps(train(TINY, tmp_path / "short", epochs=3, **job))
    long = train(toy, tmp_path / "long", epochs=30, learning_rate=0.01, **job)
    assert "More epochs will not help" in steps(long)


def test_a_tagger_that_finds_nothing_yet_is_not_praised(tmp_path):
    job = {"train": TRAIN.with_name("entities.conll"), "valid_fraction": 0.25, "epochs": 3}
    run = train(TINY, tmp_path, **job)
    assert run.summary["valid"]["f1"] == 0
    assert "has begun to learn, but does not yet answer clearly better" in page_of(run).text


def test_folds_have_their_joint_scores(toy, tmp_path):
    run = train(toy, tmp_path, folds=2, max_steps=2)
    written = page_of(run)
    assert f"{run.summary['oof']['accuracy']:.4f}" in written.sections["All rows, out of fold"]
    assert "the margin of f1_macro" in written.sections["The best models, in validation"]
    assert "the prior's f1_macro" in written.sections["The best models, in validation"]
    assert written.text.count("octavo train") == 1
    assert run.summary["warnings"][0] in written.text
    octavo("report", tmp_path)
    assert page_of(run).sections == written.sections


def test_users_text_stays_text_and_the_command_reproduces_the_run(toy, tmp_path):
    rows = [(f"{SCRIPT} {row['text']}", SCRIPT + row["label"], SCRIPT) for row in read_csv(TRAIN)]
    data = write_csv(tmp_path / "it's $(touch x) <b>.csv", ["text", "label", "<i>"], rows)
    (tmp_path / "job.yaml").write_text("max_steps: 3\nseed: 9")
    flags = {"train": data, "valid_fraction": 0.2, "metrics_by": "<i>", "overwrite": True}
    run = train(toy, tmp_path / "<u>run", config=tmp_path / "job.yaml", **flags)
    page = page_of(run)
    assert page.sections["The most confident mistakes"][0].startswith(SCRIPT)
    assert SCRIPT + "billing" in page.sections["Confusion matrix"]
    assert SCRIPT in page.sections["Scores by group"]

    (tmp_path / "job.yaml").unlink()
    line = page.sections["To reproduce it"][1]
    env = guarded({"PATH": BUILD})
    subprocess.run(["/bin/sh", "-c", line], cwd=tmp_path, env=env, check=True, capture_output=True)
    again = Run(tmp_path / "<u>run-again", "")
    assert again.steps("loss") == run.steps("loss")
    assert not (tmp_path / "x").exists()

    octavo("report", run.folder, again.folder, out=tmp_path / "both.html")
    assert "<u>run-again" in Page(tmp_path / "both.html").text


def test_a_mistake_has_the_text_of_its_own_line(toy, tmp_path):
    rows = [(f"{row['text']} {n}", row["label"]) for n, row in enumerate(read_csv(TRAIN))]
    files = [write_csv(tmp_path / f"{n}.csv", ["text", "label"], rows[n::2]) for n in (0, 1)]
    run = train(toy, tmp_path / "run", train=files, valid_fraction=0.3, max_steps=1)
    mistakes = run.events("mistakes")[0]["rows"]
    assert len(mistakes) == 20
    for mistake in mistakes:
        path, line = mistake["where"].split(", line ")
        row = read_csv(tmp_path / path)[int(line) - 2]
        assert (mistake["text"], mistake["actual"]) == (row["text"], row["label"])


@pytest.mark.parametrize(
    ("write", "title"),
    [
        (samples.write_lists, "The most confident mistakes"),
        (samples.write_scored_pairs, "The largest errors"),
        (
            lambda path: samples.write_squad(path, samples.questions(30)),
            "The most confident mistakes",
        ),
    ],
    ids=["multilabel", "regress", "qa"],
)
def test_every_task_has_its_mistakes(toy, tmp_path, write, title):
    data = write(tmp_path / "data")
    run = train(toy, tmp_path / "run", train=data, valid=data, max_steps=2)
    mistakes = run.events("mistakes")[-1]["rows"]
    sizes = [mistake["size"] for mistake in mistakes]
    assert sizes == sorted(sizes, reverse=True)
    assert all(mistake["actual"] != mistake["predicted"] for mistake in mistakes)
    assert page_of(run).sections[title][0] == mistakes[0]["text"]


def test_it_is_readable_during_the_run_and_after_a_kill(toy, clock, tmp_path):
    with Running(toy, tmp_path, **on_fake_tpu(seconds=0.4)) as running:
        running.read_until("checkpoint of step 12")
        page = Page(tmp_path / "report.html")
    assert "running, at step" in page.text
    assert 'http-equiv="refresh"' in (tmp_path / "report.html").read_text()

    with (tmp_path / "events.jsonl").open("a") as log:
        log.write('{"event":"step","ti')
    assert octavo("report", tmp_path).stdout == f"{tmp_path}/report.html\n"
    page = Page(tmp_path / "report.html")
    assert "unfinished, at step" in page.text
    assert "Confusion matrix" in page.sections


def test_a_resumed_run_reports_the_whole(toy, stopped, undisturbed):
    assert "stopped (signal)" in page_of(stopped).text
    resumed, whole = page_of(train_job(toy, stopped.folder, **on_fake_tpu())), page_of(undisturbed)
    for title in ("Curves", "Confusion matrix", "The most confident mistakes"):
        assert resumed.sections[title] == whole.sections[title]


def test_a_long_run_has_a_short_curve(toy, tmp_path):
    run = train(toy, tmp_path, max_steps=1000, batch_size=1)
    assert page_of(run).points == [250] * 3


def test_runs_are_compared(toy, tuned, tmp_path, monkeypatch):
    other = train(toy, tmp_path / "other", valid=VALID, max_steps=5, seed=3)
    monkeypatch.chdir(tmp_path)
    assert octavo("report", tuned.folder, "other/").stdout == "comparison.html\n"
    page = Page(tmp_path / "comparison.html")
    scores = page.sections["The best models, in validation"]
    at = scores.index("mcc")
    assert scores[:2] == [tuned.folder.name, "other"]
    assert scores[at + 1 : at + 3] == [
        f"{run.summary['valid']['mcc']:.4f}" for run in (tuned, other)
    ]
    assert "seed423" in "".join(page.sections["Settings that differ"])
    assert "schedule" not in page.sections["Settings that differ"]
    assert page.points[:2] == [tuned.summary["steps"], 5]


def test_an_earlier_releases_run_has_a_report(tmp_path):
    run = shutil.copytree(ROOT / "tests/stored/checkpoint-1/run", tmp_path / "run")
    octavo("report", run)
    assert "Confusion matrix" in Page(run / "report.html").sections


def test_what_is_no_run_is_refused(tuned, tmp_path):
    assert "holds no run" in octavo("report", tmp_path, status=2).stderr
    assert (
        "end its name in .html"
        in octavo("report", tuned.folder, out=tmp_path / "t.csv", status=2).stderr
    )


def test_a_report_that_cannot_be_written_costs_a_note(toy, stopped):
    (stopped.folder / "report.html").unlink()
    (stopped.folder / "report.html").mkdir()
    shutil.rmtree(stopped.folder / "tensorboard")
    (stopped.folder / "tensorboard").touch()
    run = train_job(toy, stopped.folder, **on_fake_tpu())
    assert run.summary["status"] == "done"
    assert run.stderr.count("is no longer kept up") == 2
