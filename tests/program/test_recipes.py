"""The recipes together, on other devices, through a resume, and where they make no sense."""

import json
import re
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from clusters import train_on
from fake_hub import NAME, FakeHub
from harness import TRAIN, VALID, evaluate, numbers, octavo, predict, train
from runs import assert_same, files_of, on_fake_gpu, on_fake_tpu, stopped_job, train_job
from samples import FILES, FLAGS, RECIPES


@pytest.fixture(params=RECIPES)
def mix(request, undisturbed):
    return RECIPES[request.param] | {"teacher": undisturbed.model}


def test_the_run_is_the_same_on_one_device_and_on_three(deep, mix, tmp_path):
    job = mix | {"valid": VALID, "max_steps": 6, "learning_rate": 1e-3}
    one = train(deep, tmp_path / "one", **job)
    three = train(deep, tmp_path / "three", devices=3, micro_batch_tokens=64, layers="loop", **job)
    assert "micro-batches" in three.stderr
    assert three.steps("loss") == pytest.approx(one.steps("loss"), rel=1e-5)
    assert three.steps("grad_norm") == pytest.approx(one.steps("grad_norm"), rel=1e-4)
    assert three.summary["valid"]["loss"] == pytest.approx(one.summary["valid"]["loss"], rel=1e-5)
    assert evaluate(one.model, VALID)["loss"] == pytest.approx(one.summary["valid"]["loss"], 1e-5)


def test_a_stopped_run_resumes_to_the_same_bytes(toy, mix, tmp_path):
    job = mix | {"max_steps": 24, "precision": "fp16"} | on_fake_gpu(devices=2)
    whole = train_job(toy, tmp_path / "whole", **job)
    assert stopped_job(toy, tmp_path / "run", **job).summary["steps"] < 24
    assert_same(train_job(toy, tmp_path / "run", **job), whole)


@pytest.mark.parametrize("cluster", ["cpu", pytest.param("pod", marks=pytest.mark.slow)])
def test_the_run_is_the_same_on_two_hosts(shallow, mix, cluster, tmp_path):
    job = mix | {"max_steps": 4, "learning_rate": 1e-3, "precision": "fp32"}
    alone = train_job(shallow, tmp_path / "alone", **job)
    together = train_on(cluster, 2, shallow, tmp_path, **job)
    assert together.steps("grad_norm") == pytest.approx(alone.steps("grad_norm"), rel=1e-4)
    assert together.summary["test"]["loss"] == pytest.approx(alone.summary["test"]["loss"], 1e-5)


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[pytest.mark.slow] * (kind != "choice")) for kind in FILES]
)
def test_the_other_tasks_take_them_with_folds(masking, kind, tmp_path):
    """A loss over groups needs a survey of the step, and at the perturbed weights another."""
    job = {"train": FILES[kind](tmp_path, 60, 1), "folds": 2, "max_steps": 3, "warmup": 0}
    job |= {"lora": 2, "adversarial": "fgm", "ema": 0.9, **FLAGS.get(kind, {})}
    one, split = (
        train(masking, tmp_path / str(tokens), micro_batch_tokens=tokens, **job)
        for tokens in (4096, 48)
    )
    assert numbers(split.summary["oof"]) == pytest.approx(numbers(one.summary["oof"]), rel=1e-4)
    assert (one.folder / "fold-2/adapter/adapter_model.safetensors").exists()


def test_an_overflow_in_fp16_leaves_the_average_alone(toy, tmp_path):
    job = {"max_steps": 1, "warmup": 0, "learning_rate": 0.1, "precision": "fp16", "ema": 0.9}
    run = train(toy, tmp_path / "run", adversarial="fgm", adversarial_size=1e9, **job)
    assert run.summary["skipped_steps"] == 1
    for name, weight in load_file(toy / "model.safetensors").items():
        np.testing.assert_array_equal(run.weights["bert." + name], weight)


def test_adapter_dropout_is_for_training_alone(toy, tmp_path):
    job = {"lora": 4, "max_steps": 3, "warmup": 0, "dropout": 0, "valid": VALID}
    kept, dropped = (train(toy, tmp_path / str(p), lora_dropout=p, **job) for p in (0, 0.5))
    assert dropped.steps("loss")[0] == kept.steps("loss")[0]  # A new adapter adds nothing.
    assert dropped.steps("loss")[1] != kept.steps("loss")[1]
    scores = evaluate(dropped.model, VALID)
    assert scores["loss"] == pytest.approx(dropped.summary["valid"]["loss"], rel=1e-5)


def test_lora_keeps_no_state_of_frozen_weights(toy, tmp_path):
    run = train(toy, tmp_path / "run", lora_r=4, target_modules=["key", "dense"], max_steps=1)
    state = load_file(run.folder / "checkpoints/step-1/state.safetensors")
    layers = {name.split(".")[-3] for name in state if "lora_" in name}
    others = {name.partition("/")[2].rpartition(".")[0] for name in state if "lora_" not in name}
    assert (layers, others) == ({"key", "dense"}, {"bert.pooler.dense", "classifier"})


def test_the_adapter_follows_the_best_model_and_nothing_of_the_users_is_lost(toy, tmp_path):
    run = train_job(toy, tmp_path / "run", lora=2, max_steps=6)
    adapter = run.folder / "adapter"
    assert not any(str(toy).encode() in data for data in files_of(run.model).values())
    assert evaluate(adapter, VALID) == evaluate(run.model, VALID)
    assert not (run.folder / "model.saved").exists()

    (adapter / "notes.txt").write_text("mine")
    train_job(toy, run.folder, lora=3, max_steps=6, overwrite=True)
    assert json.loads((adapter / "adapter_config.json").read_text())["r"] == 3
    assert [p.read_text() for p in run.folder.glob("model.saved/*/adapter/notes.txt")] == ["mine"]

    train_job(toy, run.folder, max_steps=1, overwrite=True)
    assert not adapter.exists()
    assert len(list(run.folder.glob("model.saved/*/adapter"))) == 1
    adapter.mkdir()
    train_job(toy, run.folder, max_steps=1, overwrite=True)
    assert adapter.exists()


def test_a_copy_of_the_run_has_the_adapter(toy, tmp_path):
    run = train_job(toy, tmp_path / "run", lora=2, max_steps=6)
    copy = train_job(toy, tmp_path / "copy", lora=2, max_steps=6, resume_from=run.folder)
    assert files_of(copy.folder / "adapter") == files_of(run.folder / "adapter") != {}


def test_an_adapter_is_not_put_on_a_base_that_has_changed(toy, tmp_path):
    job = {"max_steps": 2, "warmup": 0}
    base = train(toy, tmp_path / "base", lora=2, **job)
    adapter = train(base.model, tmp_path / "run", lora=2, **job).folder / "adapter"
    assert "would overwrite" in train(adapter, base.folder, overwrite=True, status=2).stderr
    train(toy, base.folder, lora=2, max_steps=4, warmup=0)
    assert "has changed since" in octavo("evaluate", model=adapter, data=VALID, status=2).stderr


def test_a_recipe_is_swept_while_its_own_flags_are_fixed(shallow, tmp_path):
    job = {"valid": VALID, "max_steps": 1, "lora_alpha": 16, "focal_gamma": 1}
    run = train(shallow, tmp_path / "run", sweep=["lora=0,2", "loss=auto,focal"], **job)
    assert len(list(run.folder.glob("trial-*/adapter"))) == 2


def test_adams_constants_are_ignored_where_nothing_is_trained(tuned):
    result = octavo("evaluate", model=tuned.model, data=VALID, adam_beta1=0.9)
    assert "ignoring Trainer's adam_beta1" in result.stderr


def test_an_adapter_on_the_hub(toy, tmp_path):
    run = train(toy, tmp_path / "run", lora=2, max_steps=2, warmup=0)
    expected = predict(run.model, VALID, tmp_path / "p.csv")
    with FakeHub(run.folder / "adapter") as hub:
        env = {"HF_ENDPOINT": hub.url, "HF_HOME": tmp_path / "home"}
        np.testing.assert_array_equal(predict(NAME, VALID, tmp_path / "p.csv", env=env), expected)
    shutil.rmtree(run.folder)
    env["HF_HUB_OFFLINE"] = 1
    np.testing.assert_array_equal(predict(NAME, VALID, tmp_path / "p.csv", env=env), expected)


def test_a_resume_refuses_another_recipe(toy, stopped):
    for flags in [{"ema": 0.9}, {"lora": 2}, {"adversarial": "fgm"}, {"adam_beta2": 0.9}]:
        stderr = train_job(toy, stopped.folder, status=2, **flags, **on_fake_tpu()).stderr
        [(name, value)] = flags.items()
        assert re.search(f"{name} was .*, and is now .?{value}", stderr.replace("-", "_"))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"lora": 2, "reinit_layers": 1}, "--reinit-layers 1 would draw weights that --lora keeps"),
        ({"freeze": 1, "reinit_layers": 2}, "would draw weights that --freeze keeps"),
        ({"reinit_layers": 3}, "is more than the model's 2 layers"),
        ({"lora": 33}, "more than the model's width of 32"),
        ({"lora": 2, "lora_targets": "query,q_proj"}, "attention.self.query, attention.self.key"),
        ({"lora": 0, "lora_alpha": 2}, "--lora-alpha applies to --lora"),
        ({"adversarial_size": 2}, "--adversarial-size applies to --adversarial"),
        ({"head_learning_rate": 0.1, "learning_rate": 0}, "pass --freeze 2"),
        ({"head_learning_rate": 0.1, "task": "embed"}, "which has no head"),
        ({"pooling": "attention", "task": "embed"}, "--pooling attention does not apply"),
        ({"ema": 1}, "from 0 to below 1"),
        ({"adam_epsilon": 0}, "a number above 0"),
    ],
    ids=str,
)
def test_what_makes_no_sense_is_refused_by_name(toy, flags, words, tmp_path):
    data = FILES["embed"](tmp_path, 20, 1) if "task" in flags else TRAIN
    result = octavo("train", model=toy, train=data, out=tmp_path / "run", status=2, **flags)
    assert words in result.stderr
    assert not (tmp_path / "run").exists()
