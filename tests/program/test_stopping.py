"""Signals, the time limit, and devices that hang, fail or crash."""

import os
import re
import signal
import time

import pytest

from harness import VALID, evaluate, octavo, predict, read_csv
from runs import Running, assert_same, checkpoints_of, files_of, on_fake_tpu, train_job
from waiting import has_begun

TPU = on_fake_tpu()
HANGS = "the test plugin hangs"
DEVICES = "on 2 tpu devices (TPU v5 lite) in bf16"
PLAIN = {"valid": None, "test": None, "eval_every": None, "keep": None}  # An Execute is a step.


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_saves_the_last_step(toy, undisturbed, tmp_path, number):
    with Running(toy, tmp_path, save_every=None, **TPU) as running:
        running.read_until("epoch 0.75")
        running.send_signal(number)
        run = running.finish(75)
    assert checkpoints_of(run) == run.steps("step")[-1:]
    assert_same(train_job(toy, tmp_path, **TPU), undisturbed)


def test_a_signal_drops_an_evaluation_for_the_next_command(toy, tmp_path):
    flags = {"micro_batch_tokens": 32, "batch_size": 2, "max_steps": 2, "eval_every": 1}
    whole = train_job(toy, tmp_path / "whole", **flags, **TPU)
    in_the_evaluation = on_fake_tpu(fail_at=3, fail_with="sigterm")
    run = train_job(toy, tmp_path / "run", status=75, **flags, **in_the_evaluation)
    assert (checkpoints_of(run), run.events("evaluation")) == ([1], [])
    assert_same(train_job(toy, run.folder, **flags, **TPU), whole)


def test_a_second_ctrl_c_exits_at_once(toy, tmp_path):
    with Running(toy, tmp_path, **PLAIN, **on_fake_tpu(fail_at=7, fail_with="hang")) as running:
        running.read_until(HANGS)
        running.send_signal(signal.SIGINT)
        running.read_until("Ctrl-C again exits at once")
        time.sleep(0.1)  # At least, since one that comes at once is taken for an echo.
        running.send_signal(signal.SIGINT)
        assert checkpoints_of(running.finish(130)) == [4]


def test_a_signal_does_not_wait_for_a_compile(toy, tmp_path):
    flags = {"compile_cache": "off", **on_fake_tpu(stuck="compile")}
    with Running(toy, tmp_path / "run", **flags) as running:
        running.read_until("compiling the train program")
        running.terminate()
        assert "stopped before training began" in running.finish(75).stderr


def test_a_run_out_of_time_leaves_a_model_and_resumes_as_if_undisturbed(toy, clock, tmp_path):
    flags = {"eval_every": 60, "max_steps": 80, "keep": 1, "save_every": None}
    whole = train_job(toy, tmp_path / "whole", **flags, **TPU)
    slow = on_fake_tpu(seconds=0.125)
    run = train_job(toy, tmp_path / "run", time_limit="5s", status=75, **flags, **slow)
    assert [run.summary[key] for key in ("status", "stopped_by")] == ["stopped", "time_limit"]
    assert run.summary["model_step"] == run.summary["steps"] == checkpoints_of(run)[-1] < 60
    assert 3 < clock.seconds() <= 5
    assert "the run will not fit in the time limit" in run.stderr
    tested = read_csv(run.folder / "predictions/test.csv")
    predict(run.model, VALID, tmp_path / "p.csv", **TPU)
    assert tested == read_csv(tmp_path / "p.csv")
    assert train_job(toy, run.folder, **flags, **TPU).steps("loss") == whole.steps("loss")


def test_each_command_takes_a_step_however_short_its_limit(toy, undisturbed, tmp_path):
    for step in range(1, 9):
        run = train_job(toy, tmp_path, time_limit="0.001s", status=75, **TPU)
        assert run.summary["steps"] == step
    assert evaluate(run.model, VALID, **TPU)["loss"] == run.summary["valid"]["loss"]
    run = train_job(toy, tmp_path, **TPU)
    assert run.steps("loss") == undisturbed.steps("loss")
    assert files_of(run.model) == files_of(undisturbed.model)


@pytest.fixture
def broken(toy, clock, tmp_path):
    """The run's folder and its last lines. It ends with status 1, and leaves no process."""

    def run(**settings):
        with Running(toy, tmp_path, step_timeout=2, **PLAIN, **on_fake_tpu(**settings)) as running:
            clock.run(once=lambda: HANGS in running.seen)
            run = running.finish(1)
        return run, run.stderr[run.stderr.index("error: ") :]

    return run


def test_a_device_that_hangs(toy, undisturbed, broken, tmp_path):
    run, error = broken(fail_at=8, fail_with="hang")
    assert f"after 1s, still training, at step 7 of 40, {DEVICES}" in run.stderr
    assert f"no progress for 2s while training, at step 7 of 40, {DEVICES}" in error
    assert error.endswith(f"resumes from {tmp_path}/checkpoints/step-4\n")
    assert run.summary["status"] == "failed"
    assert set(run.summary) == set(undisturbed.summary)
    assert train_job(toy, tmp_path, **PLAIN, **TPU).steps("step") == list(range(1, 41))


@pytest.mark.parametrize("how", ["", "lone"])
def test_a_device_that_fails(broken, tmp_path, how):
    """Even while the other waits for it."""
    run, error = broken(fail_at=8, fail_with=how)
    assert error == "error: cannot run the program: Core halted\n"
    assert f"failed while training, at step 7 of 40, {DEVICES}; " in run.stderr
    assert f"resumes from {tmp_path}/checkpoints/step-4" in run.stderr
    assert (run.summary["status"], run.summary["steps"]) == ("failed", 6)


def test_devices_that_do_not_close_hide_no_cause(broken):
    _, error = broken(fail_at=8, stuck="close")
    assert error == "error: cannot run the program: Core halted\n"


@pytest.mark.parametrize(
    ("how", "words"),
    [("abort", "aborted"), ("segfault", "crashed"), ("exit", "a library ended the process")],
)
def test_a_plugin_that_ends_the_process(broken, tmp_path, how, words):
    _, error = broken(fail_at=6, fail_with=how)
    assert error.startswith(f"error: {words} while training, at step 5 of 40, {DEVICES}; ")
    assert error.endswith(f"resumes from {tmp_path}/checkpoints/step-4\n")


def test_a_save_that_hangs(broken):
    _, error = broken(stuck="download")
    assert re.search(r"no progress for \w+ while saving a checkpoint, after step 4 of 40", error)


@pytest.mark.parametrize(
    ("settings", "doing"),
    [
        ({"stuck": "compile"}, "compiling the predict program"),
        ({"fail_at": 1, "fail_with": "hang"}, "evaluating"),
    ],
)
def test_a_compile_or_an_evaluation_that_hangs(undisturbed, clock, tmp_path, settings, doing):
    flags = {"model": undisturbed.model, "data": VALID, "step_timeout": 2, "compile_cache": "off"}
    clock.run(once=lambda: has_begun(doing, tmp_path / "events"))
    flags |= {"events": tmp_path / "events", **on_fake_tpu(**settings)}
    error = octavo("evaluate", status=1, **flags).stderr
    assert re.search(rf"no progress for \w+ while {doing}, {re.escape(DEVICES)}", error), error


def test_a_suspended_run_is_not_a_stuck_one(toy, undisturbed, clock, tmp_path):
    with Running(toy, tmp_path, step_timeout=2, **TPU) as running:
        running.read_until("checkpoint of step 4")
        running.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, running.pid, os.WSTOPPED)
        clock.advance(3600)
        time.sleep(0.2)  # At least, so that the watchdog is due as soon as the run goes on.
        running.send_signal(signal.SIGCONT)
        assert_same(running.finish(0), undisturbed)
