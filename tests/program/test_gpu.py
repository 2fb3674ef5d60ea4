"""What a GPU gets, through the test plugin. tests/emulator runs the kernels on the CPU."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from harness import TINY, VALID, predict, train
from runs import on_fake_gpu, train_job

FEW_STEPS = {"max_steps": 2, "batch_size": 12, "layers": "unrolled", "dropout": 0.3}
WITHOUT = "the GPU works without Octavo's kernels: "


@pytest.fixture(scope="module")
def on_cpu(tmp_path_factory):
    return train(TINY, tmp_path_factory.mktemp("cpu"), **FEW_STEPS)


def expect_the_same_gradients(run, exact, limit):
    assert run.steps("loss") == pytest.approx(exact.steps("loss"), abs=limit / 5)
    ours, theirs = (
        load_file(r.folder / "checkpoints/step-2/state.safetensors") for r in (run, exact)
    )
    assert set(ours) == set(theirs)
    for name, mean in theirs.items():
        if name.startswith("means/") and not name.endswith("key.bias"):
            assert np.linalg.norm(ours[name] - mean) < limit * np.linalg.norm(mean), name


@pytest.mark.parametrize(("gpu", "limit"), [("Tesla T4", 0.01), ("NVIDIA L4", 0.08)])
def test_the_kernels_drop_what_the_cpu_does(on_cpu, tmp_path, gpu, limit):
    run = train(TINY, tmp_path / "run", **FEW_STEPS, **on_fake_gpu(gpu, kernels=1))
    assert run.events("devices")[0]["kernels"]
    assert run.events("start")[0]["rows"] == 1
    expect_the_same_gradients(run, on_cpu, limit)


def test_the_kernels_predict_what_the_cpu_does(tuned, tmp_path):
    scores = predict(tuned.model, VALID, tmp_path / "p.csv", **on_fake_gpu(kernels=1))
    assert scores == pytest.approx(predict(tuned.model, VALID, tmp_path / "p.csv"), abs=2e-3)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"FAKE_CUDA_MISTAKE": "other < end=>other <= end"}, "in a trial they were off by"),
        ({"FAKE_CUDA_MISTAKE": "d_shift + dy=>dy"}, "in a trial they were off by"),
        (
            {"FAKE_CUDA_MISTAKE": "terms, other, token=>terms, token, other"},
            "in a trial they were off by",
        ),
        ({"FAKE_CUDA_MISTAKE": "struct Normal=>struct"}, "NVRTC has failed"),
    ],
    ids=["forward", "gradient", "distances", "compiler"],
)
def test_kernels_that_fail_their_trial_are_not_used(on_cpu, tmp_path, env, cause):
    flags = on_fake_gpu(kernels=1)
    flags["env"] |= env | {"OCTAVO_CACHE": tmp_path / "cache"}
    run = train(TINY, tmp_path / "run", **FEW_STEPS, **flags)
    assert WITHOUT in run.stderr
    assert cause in run.stderr
    assert not run.events("devices")[0]["kernels"]
    expect_the_same_gradients(run, on_cpu, 0.01)


def test_kernels_that_cannot_run_say_so_only_if_they_were_asked_for(toy, tmp_path):
    flags = on_fake_gpu(kernels=1) | {"max_steps": 1, "batch_size": 2, "precision": "fp32"}
    unasked = train(toy, tmp_path / "unasked", **flags)
    assert unasked.stderr.startswith("using 1 cuda device (Tesla T4) in fp32\n")
    assert WITHOUT not in unasked.stderr
    asked = train(toy, tmp_path / "asked", kernels="on", **flags)
    assert WITHOUT + "they need compute capability 7.5, and bf16 or fp16" in asked.stderr


def test_a_gpu_that_runs_out_in_its_first_step_takes_smaller_micro_batches(deep, tmp_path):
    flags = {"max_steps": 4, "batch_size": 240, "precision": "fp32", "learning_rate": 2e-3}
    roomy = train(deep, tmp_path / "roomy", **flags, **on_fake_gpu())
    tight = train(deep, tmp_path / "tight", **flags, **on_fake_gpu(fail_at=1, fail_with="oom-once"))
    assert "Error allocating device buffer" in tight.stderr
    assert "tokens do not fit in a device's memory; trying" in tight.stderr
    assert tight.events("start")[0]["micro_batches"] > roomy.events("start")[0]["micro_batches"]
    assert tight.steps("loss") == pytest.approx(roomy.steps("loss"), abs=1e-5)
    assert tight.steps("grad_norm") == pytest.approx(roomy.steps("grad_norm"), rel=1e-4)


def test_a_gpu_that_always_runs_out_is_refused(toy, tmp_path):
    flags = on_fake_gpu(fail_at=1, fail_with="oom") | {"batch_size": 2, "recompute": "off"}
    assert "even one row of" in train_job(toy, tmp_path / "run", status=2, **flags).stderr
    assert not (tmp_path / "run").exists()
