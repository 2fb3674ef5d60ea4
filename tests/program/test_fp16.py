"""fp16 and its loss scale, on CPU devices and on the test plugin's T4."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from harness import TINY, TRAIN, VALID, octavo, read_csv, train, write_csv
from runs import assert_same, on_fake_gpu, on_fake_tpu, stopped_job, train_job

RATE, DECAY = 1e-6, 1e3
JOB = {"batch_size": 8, "max_steps": 40, "precision": "fp16", "schedule": "constant", "warmup": 0}
JOB |= {"learning_rate": RATE, "weight_decay": DECAY}


@pytest.fixture(scope="module")
def steep(toy, tmp_path_factory):
    """Its embeddings are so small that their gradients overflow, until the scale has fallen."""
    folder = shutil.copytree(toy, tmp_path_factory.mktemp("steep") / "model")
    weights = load_file(folder / "model.safetensors")
    for name in weights:
        weights[name] *= 2e-3 if "_embeddings" in name else 1
    save_file(weights, folder / "model.safetensors")
    return folder


def skipped(run):
    return [event["step"] for event in run.events("step") if event["grad_norm"] is None]


def checkpoint(run):
    folder = run.folder / f"checkpoints/step-{run.summary['steps']}"
    state = json.loads((folder / "state.json").read_text())["state"]
    return state, load_file(folder / "state.safetensors")


def test_a_t4_learns_in_fp16_as_the_cpu_does_in_fp32(tuned, optimised, tmp_path):
    run = train(TINY, tmp_path, valid=VALID, **on_fake_gpu())
    assert run.stderr.startswith("using 1 cuda device (Tesla T4) in fp16")
    ours, exact = run.steps("loss"), tuned.steps("loss")
    assert ours[:20] != pytest.approx(exact[:20], abs=1e-6), "fp16 should be in play"
    assert ours[:20] == pytest.approx(exact[:20], abs=6e-4)
    assert run.summary["valid"]["loss"] == pytest.approx(tuned.summary["valid"]["loss"], abs=0.01)
    assert run.summary["skipped_steps"] == 0


@pytest.fixture(scope="module")
def whole(steep, tmp_path_factory):
    return train(steep, tmp_path_factory.mktemp("whole"), **JOB)


def test_an_overflow_skips_the_update_and_halves_the_scale(steep, whole, tmp_path):
    count = len(skipped(whole))
    assert whole.summary["skipped_steps"] == count > 4
    assert f"{count} of the 40 steps changed nothing" in whole.summary["warnings"][-1]
    assert checkpoint(whole)[0]["loss_scale"]["factor"] == 2**15 / 2**count

    # Adam's corrections count the updates, so the first one moves each weight by the rate.
    first = min(set(range(1, 41)) - set(skipped(whole)))
    before, after = (
        train(steep, tmp_path / str(steps), **JOB | {"max_steps": steps})
        for steps in (first - 1, first)
    )
    for name, value in load_file(steep / "model.safetensors").items():
        np.testing.assert_allclose(before.weights[f"bert.{name}"], value, rtol=1e-6)
    assert not any(x.any() for name, x in checkpoint(before)[1].items() if "weights/" not in name)
    moved = after.weights["bert.embeddings.token_type_embeddings.weight"][0]
    start = before.weights["bert.embeddings.token_type_embeddings.weight"][0] * (1 - RATE * DECAY)
    assert np.abs(moved - start) == pytest.approx(RATE, rel=1e-3)


@pytest.mark.parametrize("layout", [{"devices": 4}, {"micro_batch_tokens": 1}], ids=str)
def test_the_run_is_the_same_however_it_is_divided(steep, tmp_path, layout):
    flags = JOB | {"batch_size": 16}
    one = train(steep, tmp_path / "one", **flags)
    several = train(steep, tmp_path / "several", **flags, **layout)
    assert skipped(several) == skipped(one) != []
    assert several.steps("loss") == pytest.approx(one.steps("loss"), abs=2e-3)


def test_a_resume_is_exact(steep, tmp_path):
    flags = JOB | on_fake_gpu(devices=2)
    undisturbed = train_job(steep, tmp_path / "whole", **flags)
    stopped = stopped_job(steep, tmp_path / "run", **flags)
    assert stopped.summary["skipped_steps"] > 0
    assert_same(train_job(steep, tmp_path / "run", **flags), undisturbed)


def test_a_resume_in_fp32_still_knows_of_the_skipped_steps(steep, whole, tmp_path):
    flags = {"max_steps": 42, "precision": "fp32", "resume_from": whole.folder}
    run = train(steep, tmp_path, **JOB | flags)
    assert run.summary["skipped_steps"] == len(skipped(whole))
    table = "embeddings.word_embeddings.weight"  # No text has the unknown word.
    decay = run.weights[f"bert.{table}"][1] / load_file(steep / "model.safetensors")[table][1]
    assert decay == pytest.approx((1 - RATE * DECAY) ** (42 - len(skipped(whole))), rel=1e-5)


def test_the_size_of_the_examples_weights_does_not_matter(tmp_path):
    rows = [(*row.values(), 10.0 ** (i % 25 - 12)) for i, row in enumerate(read_csv(TRAIN))]
    flags = {"train": write_csv(tmp_path / "d.csv", ["text", "label", "w"], rows), "weight": "w"}
    flags |= {"batch_size": 2, "max_steps": 20, "learning_rate": 1e-9}
    ours, exact = (train(TINY, tmp_path / p, precision=p, **flags) for p in ("fp16", "fp32"))
    norms = [
        (a, b) for a, b in zip(*(r.steps("grad_norm") for r in (ours, exact)), strict=True) if a
    ]
    assert len(norms) > 15
    assert [a for a, _ in norms] == pytest.approx([b for _, b in norms], rel=0.01)


def test_the_scale_doubles_after_2000_calm_steps(shallow, tmp_path):
    flags = {"max_steps": 2003, "batch_size": 8, "freeze": 1, "learning_rate": 1e-9}
    scale = checkpoint(train(shallow, tmp_path, precision="fp16", **flags))[0]["loss_scale"]
    assert (scale["factor"], scale["calm_steps"], scale["skipped"]) == (2**16, 3, 0)


def test_a_model_past_the_range_of_fp16_is_told_to_use_fp32(toy_copy, tmp_path):
    weights = load_file(toy_copy / "model.safetensors")
    weights["embeddings.LayerNorm.weight"] *= 1e6
    save_file(weights, toy_copy / "model.safetensors")
    words = train(toy_copy, tmp_path / "run", precision="fp16", max_steps=2, status=1).stderr
    assert "the loss is not finite at step 1" in words
    assert "pass --precision fp32" in words
    train(toy_copy, tmp_path / "run", max_steps=2, overwrite=True)


def test_a_tpu_refuses_it():
    assert "no fp16" in octavo("devices", precision="fp16", status=2, **on_fake_tpu()).stderr
