"""What every task must have, tried on those that no other file takes through it all."""

import pytest

from clusters import train_on
from harness import evaluate, inspect, numbers, octavo, read_csv, train
from runs import assert_same, on_fake_tpu, stopped_job, train_job
from samples import FILES, FLAGS

pytestmark = pytest.mark.parametrize("kind", FILES)


@pytest.fixture
def job(kind, tmp_path):
    """A kind is a task, perhaps with a word on its labels after a hyphen."""
    data, valid = (FILES[kind](tmp_path, 60, seed) for seed in (1, 2))
    return {"train": data, "valid": valid, "batch_size": 14, **FLAGS.get(kind, {})}


def test_it_is_detected(kind, job):
    report = inspect(job["train"], **FLAGS.get(kind, {}))
    assert (report["task"], report["rows"]) == (kind.partition("-")[0], 60)


def test_the_run_is_the_same_on_one_device_and_on_three(masking, job, tmp_path):
    """With dropout, into a second epoch, and in several micro-batches."""
    job |= {"max_steps": 7, "learning_rate": 3e-3}
    one = train(masking, tmp_path / "one", **job)
    three = train(masking, tmp_path / "three", devices=3, micro_batch_tokens=48, **job)
    assert "micro-batches" in three.stderr
    assert three.steps("loss") == pytest.approx(one.steps("loss"), rel=1e-5)
    assert three.steps("grad_norm") == pytest.approx(one.steps("grad_norm"), rel=1e-4)
    scores = numbers(evaluate(one.model, job["valid"]))
    assert numbers(evaluate(three.model, job["valid"])) == pytest.approx(scores, rel=1e-3, abs=1e-4)
    assert scores["loss"] == pytest.approx(one.summary["valid"]["loss"], rel=1e-5)
    assert "Curves" in (one.folder / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_a_narrow_precision_gives_nearly_the_same_step(masking, job, tmp_path, precision):
    job |= {"max_steps": 1, "kernels": "off"}  # As on an accelerator.
    wide, narrow = (train(masking, tmp_path / p, precision=p, **job) for p in ("fp32", precision))
    assert narrow.steps("loss") == pytest.approx(wide.steps("loss"), rel=2**-5)
    assert narrow.steps("grad_norm") == pytest.approx(wide.steps("grad_norm"), rel=2**-4)


@pytest.mark.slow
@pytest.mark.parametrize("cluster", ["cpu", "pod"])
def test_the_run_is_the_same_on_two_hosts(masking, job, tmp_path, cluster):
    job |= {"max_steps": 3, "learning_rate": 3e-3, "precision": "fp32"}
    job["test"] = job["valid"]
    alone = train_job(masking, tmp_path / "alone", **job)
    together = train_on(cluster, 2, masking, tmp_path, **job)
    assert together.steps("loss") == pytest.approx(alone.steps("loss"), rel=1e-5)


def test_a_stopped_run_resumes_to_the_same_bytes(masking, job, tmp_path):
    job |= {"test": job["valid"], "max_steps": 24, "eval_every": 6}
    whole = train_job(masking, tmp_path / "whole", **job, **on_fake_tpu())
    assert stopped_job(masking, tmp_path / "run", **job).summary["steps"] < 24
    assert_same(train_job(masking, tmp_path / "run", **job, **on_fake_tpu()), whole)


def test_folds_hold_out_every_row_and_blend(kind, masking, job, tmp_path):
    job |= {"test": job.pop("valid"), "folds": 2, "max_steps": 3}
    runs = [
        train(masking, tmp_path / str(rate), learning_rate=rate, **job) for rate in (1e-3, 1e-2)
    ]
    summary = runs[0].summary
    rows = read_csv(runs[0].folder / "predictions/oof.csv")
    assert (len(rows), summary["oof"]["count"]) == (60, 60)
    assert {row["fold"] for row in rows} == {"1", "2"}
    losses = sorted(fold["valid"]["loss"] for fold in summary["folds"])
    assert 0.98 * losses[0] < summary["oof"]["loss"] < 1.02 * losses[1]
    again = evaluate(runs[0].folder, job["test"])
    assert numbers(again) == pytest.approx(numbers(summary["test"]), abs=1e-5)

    blend = "blend", *(run.folder for run in runs)
    if kind == "embed":
        assert "cannot be blended" in octavo(*blend, out=tmp_path / "blend", status=2).stderr
    else:
        octavo(*blend, out=tmp_path / "blend")
        assert len(read_csv(tmp_path / "blend/predictions/test.csv")) == 60
