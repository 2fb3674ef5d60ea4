"""The programs that an accelerator gets, run through the test plugin."""

import json
import re

import numpy as np
import pytest

from harness import (
    FAKE_TPU,
    TINY,
    TRAIN,
    VALID,
    edit_json,
    evaluate,
    numbers,
    octavo,
    predict,
    train,
)

ON_TPU = {"plugin": FAKE_TPU}
FEW_STEPS = {"max_steps": 4, "batch_size": 240, "learning_rate": 2e-3, "precision": "fp32"}


def plan(model, env=None, **flags):
    return json.loads(octavo("plan", model=model, train=TRAIN, json=True, env=env, **flags).stdout)


def test_the_cpus_kernels_in_bf16_learn_as_they_do_in_fp32(tuned, tmp_path):
    run = train(TINY, tmp_path, valid=VALID, precision="bf16")
    assert re.match("using 1 cpu device .*in bf16, with Octavo's kernels", run.stderr)
    ours, exact = run.steps("loss"), tuned.steps("loss")
    assert ours[:20] != pytest.approx(exact[:20], abs=1e-5), "bf16 should be in play"
    assert ours[:20] == pytest.approx(exact[:20], abs=0.01)
    assert run.summary["valid"]["accuracy"] >= tuned.summary["valid"]["accuracy"] - 0.04


def test_eight_chips_in_bf16_learn_as_the_cpu_does_in_fp32(tuned, optimised, tmp_path):
    run = train(TINY, tmp_path / "run", valid=VALID, **ON_TPU)
    assert run.stderr.startswith("using 8 tpu devices (TPU v5 lite) in bf16")
    ours, exact = run.steps("loss"), tuned.steps("loss")
    assert ours[:20] != pytest.approx(exact[:20], abs=1e-5), "bf16 should be in play"
    assert ours[:20] == pytest.approx(exact[:20], abs=5e-3)
    assert np.mean(ours[-40:]) == pytest.approx(np.mean(exact[-40:]), abs=0.01)
    scores = run.summary["valid"]
    assert scores["accuracy"] == pytest.approx(tuned.summary["valid"]["accuracy"], abs=0.05)

    # The master weights are exported, whole, and any device can read them.
    assert {k: w.shape for k, w in run.weights.items()} == {
        k: w.shape for k, w in tuned.weights.items()
    }
    assert (run.weights["classifier.weight"].view(np.uint32) & 0xFFFF).any()
    assert evaluate(run.model, VALID)["loss"] == pytest.approx(scores["loss"], abs=0.01)
    on_cpu = predict(run.model, VALID, tmp_path / "p.csv")
    on_tpu = predict(run.model, VALID, tmp_path / "p.csv", **ON_TPU)
    assert on_tpu == pytest.approx(on_cpu, abs=0.03)


@pytest.fixture(scope="module")
def roomy(deep, tmp_path_factory):
    return train(deep, tmp_path_factory.mktemp("roomy"), devices=2, **ON_TPU, **FEW_STEPS)


def expect_the_same_run(run, other):
    assert run.steps("loss") == pytest.approx(other.steps("loss"), abs=1e-5)
    assert run.steps("grad_norm") == pytest.approx(other.steps("grad_norm"), rel=1e-4)


def strategy(run):
    return json.loads((run.folder / "run.json").read_text())["strategy"]


@pytest.mark.parametrize(
    "flags", [{"layers": "unrolled"}, {"recompute": "off"}, {"platform": "cpu"}], ids=str
)
@pytest.mark.slow
def test_the_form_of_the_layers_changes_nothing(roomy, deep, tmp_path, flags):
    place = {"layers": "loop"} if "platform" in flags else {"devices": 2, **ON_TPU}
    run = train(deep, tmp_path, **place, **FEW_STEPS, **flags)
    assert strategy(run) != strategy(roomy)
    expect_the_same_run(run, roomy)


def test_a_short_run_gets_a_loop_and_a_long_one_is_unrolled(roomy, toy_copy):
    assert (strategy(roomy)["layers"], strategy(roomy)["recompute"]) == ("loop", True)
    edit_json(toy_copy / "config.json", hidden_size=768, intermediate_size=3072)
    assert plan(toy_copy, {"FAKE_TPU_DEVICES": 1}, epochs=20_000, **ON_TPU)["layers"] == "unrolled"


def with_memory(model, out, memory, env=None, **flags):
    env = {"FAKE_TPU_MEMORY": int(memory)} | (env or {})
    return train(model, out, env=env, devices=2, **ON_TPU, **FEW_STEPS, **flags)


def test_a_batch_too_large_for_the_device_still_trains(roomy, deep, tmp_path):
    memory = roomy.events("start")[0]["device_memory_bytes"] / 2
    run = with_memory(deep, tmp_path, memory, valid=VALID)
    assert strategy(run)["micro_batches"] > 1 == strategy(roomy)["micro_batches"]
    assert run.events("start")[0]["device_memory_bytes"] <= memory
    expect_the_same_run(run, roomy)


def test_a_step_is_not_planned_to_the_last_byte(roomy, deep):
    memory = roomy.events("start")[0]["device_memory_bytes"]
    figures = plan(deep, {"FAKE_TPU_MEMORY": memory}, devices=2, **ON_TPU, **FEW_STEPS)
    assert figures["fits"]
    assert figures["device_memory_bytes"] <= 0.951 * memory


@pytest.mark.slow
def test_layers_are_recomputed_if_one_row_is_too_much(roomy, deep, tmp_path):
    flags = {"devices": 2, "layers": "loop", **ON_TPU, **FEW_STEPS}
    one_row = plan(deep, micro_batch_tokens=128, recompute="off", **flags)["device_memory_bytes"]
    run = with_memory(deep, tmp_path / "run", one_row, {"FAKE_TPU_GPU": "NVIDIA L4"}, layers="loop")
    assert strategy(run)["recompute"]
    assert "with each layer computed twice" in run.stderr
    expect_the_same_run(run, roomy)


@pytest.mark.parametrize(
    ("memory", "cause"), [(600_000, "even one row of 128 tokens"), (99_000, "optimiser alone")]
)
def test_a_job_that_cannot_fit_is_refused(toy, tmp_path, memory, cause):
    assert cause in with_memory(toy, tmp_path / "run", memory, status=2).stderr
    assert not (tmp_path / "run").exists()
    figures = plan(toy, {"FAKE_TPU_MEMORY": memory}, devices=2, **ON_TPU, **FEW_STEPS)
    assert not figures["fits"]
    assert cause in figures["advice"][0]


@pytest.mark.slow
def test_prediction_shrinks_to_fit(toy, tmp_path):
    flags = {"devices": 1, "batch_size": 4, "max_steps": 2, "valid": TRAIN, **ON_TPU}
    roomy = train(toy, tmp_path / "roomy", **flags)
    memory = {"FAKE_TPU_MEMORY": roomy.events("start")[0]["device_memory_bytes"] * 20 // 19 + 1}
    assert roomy.events("compiled")[-1]["temporary_bytes"] > memory["FAKE_TPU_MEMORY"]
    tight = train(toy, tmp_path / "tight", env=memory, **flags)
    assert numbers(tight.summary["valid"]) == pytest.approx(
        numbers(roomy.summary["valid"]), abs=1e-3
    )
    assert plan(toy, memory, **flags)["fits"]


def test_a_plan_needs_no_weights_and_foretells_the_run(toy, toy_copy, tmp_path):
    (toy_copy / "model.safetensors").unlink()
    env = {"OCTAVO_CACHE": tmp_path / "cache"}
    figures = plan(toy_copy, env, valid=VALID, test=TRAIN, max_steps=9)
    run = train(toy, tmp_path / "run", env=env, valid=VALID, test=TRAIN, max_steps=9)
    for key in ("devices", "steps", "token_fill"):
        assert figures[key] == run.summary[key]
    assert figures["device_memory_bytes"] == run.events("start")[0]["device_memory_bytes"]
    assert "estimated_cycles" not in figures
    assert run.summary["compiles"] == 0
    assert run.summary["bottleneck"]["name"] != "compiling"


@pytest.mark.slow
def test_a_batch_too_small_for_the_chips_is_named(toy, tmp_path):
    rows = TRAIN.read_text().splitlines(keepends=True)
    (tmp_path / "data.csv").write_text("".join(rows[:1] + 20 * rows[1:]))
    result = octavo("plan", model=toy, train=tmp_path / "data.csv", **ON_TPU)
    assert "too few to keep 8 devices busy; --batch-size 2048" in result.stdout


@pytest.mark.parametrize("target", ["v5e", "v5e-3", "v9-8", "v3-2", "-8", "a1000"])
def test_an_unknown_target(toy, target):
    result = octavo("plan", model=toy, train=TRAIN, status=2, **{f"target={target}": True})
    assert "give one such as v5e-8" in result.stderr


def test_a_run_tells_its_rates_and_its_bottleneck(tuned):
    summary = tuned.summary
    seconds = summary["examples"] / summary["examples_per_second"]
    assert summary["tokens_per_second"] == pytest.approx(sum(tuned.steps("tokens")) / seconds)
    peak = tuned.events("start")[0]["peak_flops"]
    assert summary["utilisation"] == pytest.approx(sum(tuned.steps("flops")) / seconds / peak)
    assert summary["host_wait_seconds"] == pytest.approx(sum(tuned.steps("host_wait_seconds")))
    assert all(words in tuned.stderr for words in ("tokens/s", "% of peak", "host wait"))
    last = tuned.stderr.splitlines()[-1]
    assert last.startswith("the bottleneck was " + summary["bottleneck"]["name"])
    assert "--" in last
