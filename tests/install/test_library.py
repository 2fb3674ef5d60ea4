"""The C++ examples, built against the installed package after it has been moved."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file

import samples
from harness import BUILD, ROOT, TINY, TRAIN, VALID, Run, evaluate, octavo, predict, train


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True)
    (folder / "first").rename(folder / "prefix")
    shutil.copytree(ROOT / "examples/library", folder / "source")
    words = ["cmake", "-G", "Ninja", "source", f"-DCMAKE_PREFIX_PATH={folder / 'prefix'}"]
    subprocess.run(words, cwd=folder, check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def own(built, tmp_path_factory):
    return train(
        TINY, tmp_path_factory.mktemp("own"), valid=VALID, epochs=12, program=built / "own_head"
    )


def test_the_installed_program_runs(built):
    found = json.loads(octavo("devices", json=True, program=built / "prefix/bin/octavo").stdout)
    assert found["plugin"].startswith(str(built / "prefix"))


def test_a_custom_head_learns_and_predicts(built, own, tmp_path):
    assert own.summary["valid"]["accuracy"] > 0.7
    assert "step 96/96" in own.stderr
    assert "custom_head.score.weight" in own.weights
    scores = evaluate(own.model, VALID, program=built / "own_head")
    assert scores["loss"] == pytest.approx(own.summary["valid"]["loss"], rel=1e-5)
    # Packed with other neighbours, a text gives the same.
    together = predict(own.model, VALID, tmp_path / "a.csv", program=built / "own_head")
    apart = predict(
        own.model, VALID, tmp_path / "b.csv", program=built / "own_head", micro_batch_tokens=32
    )
    np.testing.assert_allclose(together, apart, atol=1e-5)


def test_the_custom_loss_is_the_one_that_is_trained_on(built, tmp_path):
    """A new head gives each of the four classes about a quarter."""
    run = train(TINY, tmp_path, max_steps=1, batch_size=240, program=built / "own_head")
    assert run.steps("loss")[0] == pytest.approx(0.75**2 * np.log(4), abs=0.08)


def test_a_custom_head_has_all_devices_and_checkpoints(built, tmp_path):
    job = {"program": built / "own_head", "schedule": "constant", "warmup": 0}
    whole = train(TINY, tmp_path / "whole", max_steps=8, **job)
    shared = train(TINY, tmp_path / "shared", max_steps=8, devices=3, **job)
    np.testing.assert_allclose(shared.steps("loss"), whole.steps("loss"), rtol=1e-4)
    train(TINY, tmp_path / "parts", max_steps=3, **job)
    parts = train(TINY, tmp_path / "parts", max_steps=8, **job)
    assert "resuming after step 3" in parts.stderr
    assert all((value == whole.weights[name]).all() for name, value in parts.weights.items())


def test_no_other_program_takes_a_custom_head_for_its_own(built, own, tmp_path):
    error = octavo("evaluate", model=own.model, data=VALID, status=2).stderr
    assert 'has the custom head "attention-focal"' in error
    assert "custom was" in train(TINY, own.folder, valid=VALID, epochs=12, status=2).stderr
    squad = samples.write_squad(tmp_path / "squad.json", samples.questions(8))
    refused = train(TINY, tmp_path / "qa", train=squad, program=built / "own_head", status=2)
    assert "does not apply to the task qa" in refused.stderr


def test_a_loop_of_ones_own_takes_trains_steps(built, tmp_path):
    def own_loop(out, *words):
        words = ["--model", TINY, "--train", TRAIN, "--valid", VALID, "--out", out, *words]
        return subprocess.run([built / "own_loop", *words], capture_output=True, text=True)

    result = own_loop(tmp_path / "model", "--epochs", "2", "--learning-rate", "5e-4")
    assert result.returncode == 0, result.stderr
    run = train(
        TINY,
        tmp_path / "run",
        valid=VALID,
        epochs=2,
        learning_rate=5e-4,
        schedule="constant",
        warmup=0,
        best_by="loss",
    )
    losses = [float(loss) for loss in re.findall(r"validation loss (\S+)", result.stdout)]
    assert losses == [event["valid"]["loss"] for event in run.events("evaluation")]
    saved = load_file(tmp_path / "model/model.safetensors")
    assert all((value == run.weights[name]).all() for name, value in saved.items())

    assert "not a model of Octavo's" in own_loop(run.folder, "--max-steps", "1").stderr
    assert Run(run.folder, "").summary["status"] == "done"
    assert "has diverged" in own_loop(tmp_path / "nan", "--learning-rate", "1e30").stderr


def test_a_loaded_model_gives_what_predict_does(built, tmp_path):
    run = train(TINY, tmp_path / "run", max_steps=1)
    texts = "".join(text + "\n" for text, _ in samples.messages(VALID))
    output = subprocess.check_output([built / "own_service", run.model], input=texts, text=True)
    scores = [list(json.loads(line)["scores"].values()) for line in output.splitlines()]
    np.testing.assert_allclose(scores, predict(run.model, VALID, tmp_path / "p.csv"), atol=1e-5)
