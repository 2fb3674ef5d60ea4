"""Checkpoints, the models that are kept, and what a resumed run may change."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import samples
from harness import (
    ROOT,
    TRAIN,
    VALID,
    edit_json,
    evaluate,
    numbers,
    predict_lines,
    read_csv,
    train,
    write_csv,
)
from runs import (
    Running,
    assert_same,
    checkpoints_of,
    files_of,
    on_fake_tpu,
    stopped_job,
    train_job,
)

TPU = on_fake_tpu()
CONSTANT = {"schedule": "constant", "warmup": 2}


def test_the_best_models_are_kept_and_the_very_best_is_tested(undisturbed):
    losses = {e["step"]: e["valid"]["loss"] for e in undisturbed.events("evaluation")}
    assert list(losses) == [*range(3, 40, 3), 40]
    best, *others = sorted(losses, key=losses.get)[:3]
    assert best == undisturbed.summary["model_step"] != 40
    folders = {best: undisturbed.model} | {s: undisturbed.folder / f"best/step-{s}" for s in others}
    assert set(undisturbed.folder.glob("best/*")) == {folders[step] for step in others}
    for step, folder in folders.items():
        assert evaluate(folder, VALID, **TPU)["loss"] == pytest.approx(losses[step], abs=1e-6)
    assert undisturbed.summary["test"]["loss"] == pytest.approx(losses[best], abs=1e-6)
    assert checkpoints_of(undisturbed) == [40]
    assert not any(undisturbed.folder.glob("checkpoints/models/*/"))


def test_patience_ends_a_run_for_good(toy, undisturbed, tmp_path):
    marks = "".join("B" if e["best"] else "-" for e in undisturbed.events("evaluation"))
    last = 3 * (marks.index("--") + 2)
    run = train_job(toy, tmp_path, patience=2, **TPU)
    assert [run.summary[key] for key in ("status", "stopped_by")] == ["done", "patience"]
    assert run.summary["steps"] == last < 39
    again = train_job(toy, tmp_path, patience=2, max_steps=80, **TPU)
    assert "is finished, since --patience ran out" in again.stderr


@pytest.mark.parametrize(
    ("every", "steps"),
    [("5", [5, 10, 12]), ("epoch", [8, 12]), ("0.4epoch", [4, 7, 10, 12]), ("1h", [12])]
    + [("0.000001s", list(range(1, 13)))],
)
def test_intervals(toy, tmp_path, every, steps):
    run = train(toy, tmp_path, valid=VALID, max_steps=12, eval_every=every, save_every=every)
    assert [event["step"] for event in run.events("evaluation")] == steps
    assert [event["step"] for event in run.events("checkpoint")] == steps


def test_a_stopped_run_resumes_with_other_paths_and_times(toy_copy, stopped, undisturbed, tmp_path):
    step = stopped.summary["steps"]
    assert [stopped.summary[key] for key in ("status", "stopped_by")] == ["stopped", "signal"]
    assert checkpoints_of(stopped)[1:] == [step]
    (tmp_path / "moved").mkdir()
    paths = {"train": shutil.copy(TRAIN, tmp_path / "moved")}
    times = {"save_every": "1h", "time_limit": "8h30m", "step_timeout": "1h"}
    run = train_job(toy_copy, stopped.folder, **paths, **times, **TPU)
    assert f"resuming after step {step}" in run.stderr
    assert_same(run, undisturbed)


def test_a_finished_run_does_nothing(toy, undisturbed):
    before = files_of(undisturbed.folder)
    again = train_job(toy, undisturbed.folder)
    assert "is finished" in again.stderr
    assert "program" not in again.stderr
    assert files_of(undisturbed.folder) == before


def test_resume_from_only_reads(toy, stopped, undisturbed, tmp_path):
    before = files_of(stopped.folder)
    subprocess.run(["chmod", "-R", "a-w", stopped.folder], check=True)
    flags = {"resume_from": stopped.folder}
    second = stopped_job(toy, tmp_path / "second", after="saved the checkpoint", **flags)
    assert files_of(stopped.folder) == before
    assert all(path.stat().st_mode & 0o200 for path in second.folder.rglob("*"))

    step = second.summary["steps"]
    third = train_job(toy, second.folder, **flags, **TPU)  # The same command goes on from --out.
    assert f"resuming after step {step}" in third.stderr
    assert_same(third, undisturbed)
    fourth = train_job(toy, tmp_path / "fourth", resume_from=third.folder, **TPU)
    assert "is finished" in fourth.stderr
    assert fourth.summary["model"] == str(fourth.model)
    assert_same(fourth, undisturbed)


def test_resume_from_needs_a_checkpoint(toy, tmp_path):
    run = train_job(toy, tmp_path / "run", resume_from=toy, status=2)
    assert "has no checkpoint" in run.stderr
    assert not run.folder.exists()


@pytest.mark.parametrize(
    "flags",
    [{"devices": 3, "layers": "loop"}, {"micro_batch_tokens": 64}, {**TPU, "precision": "fp32"}],
    ids=["loop", "micro-batches", "tpu"],
)
def test_a_run_moves_to_other_devices(deep, tmp_path, flags):
    """The batch that --per-device-batch-size first gave stays."""
    job = {"per_device_batch_size": 32, "learning_rate": 1e-3, **CONSTANT}
    whole = train(deep, tmp_path / "whole", max_steps=8, **job)
    train(deep, tmp_path / "run", max_steps=4, **job)
    moved = train(deep, tmp_path / "run", max_steps=8, **job, **flags)
    assert moved.steps("examples") == whole.steps("examples")
    assert moved.steps("loss") == pytest.approx(whole.steps("loss"), abs=1e-5)
    for name, weight in whole.weights.items():
        if not name.endswith("key.bias"):  # Its gradient is rounding noise.
            np.testing.assert_allclose(moved.weights[name], weight, rtol=0, atol=1e-5)


@pytest.mark.parametrize(("scaling", "factor"), [("linear", 4), ("sqrt", 2)])
def test_a_rate_is_scaled_for_the_devices_that_a_run_begins_on(toy, tmp_path, scaling, factor):
    job = {
        "learning_rate": 1e-3,
        "scale_learning_rate": scaling,
        "schedule": "constant",
        "warmup": 0,
    }
    train(toy, tmp_path, max_steps=1, **job, **on_fake_tpu(devices=4))
    moved = train(toy, tmp_path, max_steps=2, **job)
    assert moved.steps("learning_rate") == pytest.approx([factor * 1e-3] * 2)
    assert "which is 0.001 scaled for 4 devices" in moved.stderr


@pytest.mark.parametrize(
    "flags",
    [
        {"freeze": 1, "layer_decay": 0.5},
        {"layers": "loop", "micro_batch_tokens": 128, "batch_size": 64, **TPU},
        {"task": "qa", "max_length": 48, "stride": 8},
    ],
    ids=["frozen", "bf16-loop-micro-batches", "qa"],
)
def test_more_epochs_continue_a_run(deep, tmp_path, flags):
    flags = flags | CONSTANT
    if "task" in flags:
        flags["train"] = samples.write_squad(tmp_path / "qa.json", samples.questions(24))
    whole = train(deep, tmp_path / "whole", epochs=2, **flags)
    train(deep, tmp_path / "run", epochs=1, **flags)
    run = train(deep, tmp_path / "run", epochs=2, **flags)
    assert_same(run, whole)


def test_a_longer_run_prints_and_follows_its_new_schedule(toy, tmp_path):
    train(toy, tmp_path, epochs=1, warmup=0, learning_rate=0.01)
    run = train(toy, tmp_path, epochs=2, warmup=0, learning_rate=0.01)
    assert "grows from 8 to 16 steps" in run.stderr
    assert "goes on from 0.005 and ends at 0.000625" in run.stderr
    rates = [0.01 * (1 - i / 8) for i in range(8)] + [0.01 * (1 - i / 16) for i in range(8, 16)]
    assert run.steps("learning_rate") == pytest.approx(rates)


def test_a_finished_run_without_its_checkpoint_is_not_replaced(toy, tmp_path):
    run = train(toy, tmp_path, max_steps=2)
    shutil.rmtree(tmp_path / "checkpoints")
    before = files_of(tmp_path)
    assert "is finished" in train(toy, tmp_path, max_steps=2).stderr
    assert f"pass --model {run.model}" in train(toy, tmp_path, max_steps=4, status=2).stderr
    assert files_of(tmp_path) == before


def test_other_changes_are_refused_with_the_difference(toy_copy, stopped, tmp_path):
    def refusal(**flags):
        stderr = train_job(toy_copy, stopped.folder, status=2, **flags).stderr
        assert "or pass --overwrite" in stderr
        return [line.strip() for line in stderr.splitlines() if ", and is now " in line]

    before = files_of(stopped.folder)
    assert refusal(max_steps=39) == ["steps was 40, and is now 39"]
    assert refusal(learning_rate=0.02, eval_every="epoch") == [
        "learning_rate was 0.03, and is now 0.02",
        'eval_every was "3", and is now "1epoch"',
    ]
    rows = [list(row.values()) for row in read_csv(TRAIN)]
    for column in (0, 1):
        changed = [row.copy() for row in rows]
        changed[0][column] = next(row[column] for row in rows if row[1] != rows[0][1])
        (line,) = refusal(train=write_csv(tmp_path / "train.csv", ["text", "label"], changed))
        assert line.startswith('train was "240 rows with the hash')
    weights = load_file(toy_copy / "model.safetensors")
    weights["embeddings.word_embeddings.weight"][-1, 0] += 1
    save_file(weights, toy_copy / "model.safetensors")
    edit_json(toy_copy / "config.json", hidden_dropout_prob=0.2)
    assert [line.split()[0] for line in refusal()] == ["model", "dropout_rates"]
    assert files_of(stopped.folder) == before

    fresh = train_job(toy_copy, stopped.folder, max_steps=2, overwrite=True)
    assert "--overwrite will remove the run" in fresh.stderr
    assert fresh.steps("step") == [1, 2]
    assert checkpoints_of(fresh) == [2]
    assert not (fresh.folder / "best").exists()


def test_two_runs_cannot_share_a_folder(toy, tmp_path):
    with Running(toy, tmp_path / "run", **TPU) as first:
        first.read_until("saved the checkpoint")
        assert "another run is using" in train_job(toy, first.out, status=2).stderr
        reader = train_job(toy, tmp_path / "other", resume_from=first.out, status=2)
        assert "another run is using" in reader.stderr


def cut_weights(model):
    os.truncate(model / "model.safetensors", 1000)


@pytest.mark.parametrize("harm", [shutil.rmtree, cut_weights])
def test_a_lost_model_is_noticed(toy, stopped, harm):
    harm(stopped.model)
    run = train_job(toy, stopped.folder, **TPU)
    assert "is missing or damaged, and is left out" in run.stderr
    assert evaluate(run.model, VALID, **TPU)["loss"] == pytest.approx(run.summary["valid"]["loss"])
    harm(run.model)
    assert "is finished, but" in train_job(toy, run.folder, status=2).stderr


def test_a_stopped_run_without_its_checkpoints_is_not_replaced(toy, stopped):
    shutil.rmtree(stopped.folder / "checkpoints")
    before = files_of(stopped.folder)
    assert "no longer a checkpoint" in train_job(toy, stopped.folder, status=2).stderr
    assert files_of(stopped.folder) == before


def test_the_run_that_is_further_on_is_used(toy, stopped, undisturbed):
    run = train_job(toy, stopped.folder, resume_from=undisturbed.folder)
    assert f"the run in {undisturbed.folder} is finished" in run.stderr
    assert_same(run, undisturbed)
    assert "is not used" in train_job(toy, run.folder, resume_from=undisturbed.folder).stderr


def test_a_longer_schedule_that_saved_nothing_can_be_taken_back(toy, undisturbed, tmp_path):
    out = shutil.copytree(undisturbed.folder, tmp_path / "run")
    train_job(toy, out, max_steps=4000, status=1, **on_fake_tpu(fail_at=3))
    assert_same(train_job(toy, out, **TPU), undisturbed)


def test_only_the_runs_own_drafts_are_removed(toy, stopped):
    ours = ["model.tmp", "model.old.tmp", "summary.json.12.tmp"]
    for name in [*ours, "model.notes.tmp", "mine.tmp"]:
        (stopped.folder / name).touch()
    train_job(toy, stopped.folder, **TPU)
    assert {path.name for path in stopped.folder.glob("*.tmp")} == {"model.notes.tmp", "mine.tmp"}


def test_a_checkpoint_of_version_1_resumes(tmp_path):
    """Never make these files again: they stand for what users have stored."""
    kept = ROOT / "tests/stored/checkpoint-1"
    expected = json.loads((kept / "expected.json").read_text())
    flags = {"train": kept / "train.csv", "valid": kept / "train.csv", **expected["flags"]}
    run = train(kept / "base", tmp_path, resume_from=kept / "run", **flags)
    assert run.events("resuming")[-1]["step"] == 4
    assert run.steps("loss") == pytest.approx(expected["losses"], abs=1e-5)
    assert run.summary["valid"]["loss"] == pytest.approx(expected["valid_loss"], abs=1e-5)
    assert sorted(path.name for path in tmp_path.glob("best/*")) == expected["runners_up"]


@pytest.mark.parametrize("name", ["ratings", "two-classes", "labels", "no-schedule"])
def test_a_run_of_version_1_keeps_the_defaults_that_it_began_with(tmp_path, name):
    """Each was stopped by its time limit. Never make these files again either."""
    kept, base = ROOT / "tests/stored/defaults-1" / name, ROOT / "tests/stored/checkpoint-1/base"
    expected, data = json.loads((kept / "expected.json").read_text()), kept / "train.csv"

    def check(model, predictions):
        for line, wanted in zip(predict_lines(model, data, tmp_path), predictions, strict=False):
            assert line.pop("scores", {}) == pytest.approx(wanted.pop("scores", {}), abs=1e-5)
            assert line.pop("value", 0) == pytest.approx(wanted.pop("value", 0), abs=1e-5)
            assert line == wanted

    check(kept / "run/model", expected["stored"])
    flags = {"train": data, "resume_from": kept / "run", **expected["flags"]}
    train(base, tmp_path / "run", time_limit="0.001s", status=75, **flags)
    run = train(base, tmp_path / "run", **flags)
    assert run.summary["model_step"] == expected["model_step"]
    assert numbers(run.summary["valid"]) == pytest.approx(expected["valid"])
    check(run.model, expected["final"])


def test_a_run_of_version_1_still_ignores_the_arguments_that_it_did(tmp_path):
    kept = ROOT / "tests/stored/defaults-1/two-classes"
    expected = json.loads((kept / "expected.json").read_text())
    flags = {"train": kept / "train.csv", "resume_from": kept / "run", **expected["flags"]}
    base = ROOT / "tests/stored/checkpoint-1/base"
    logging = {"eval_every": None, "eval_strategy": "steps", "logging_steps": 3}
    assert "500" in train(base, tmp_path, status=2, **flags | logging).stderr.split("error:")[1]
    run = train(base, tmp_path, load_best_model_at_end=True, **flags)
    assert numbers(run.summary["valid"]) == pytest.approx(expected["valid"])
