"""Several hosts give the run that one gives, and refuse to start unless they agree."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import samples
from clusters import MPIRUN, Cluster, on_loopback_alone, train_on
from harness import (
    BUILD,
    FAKE_TPU,
    TRAIN,
    VALID,
    Run,
    command,
    edit_json,
    numbers,
    octavo,
    read_csv,
    write_csv,
)
from runs import JOB, train_job

# Each step is a whole number of neither 2 nor 3 shares, and the last of an epoch has two examples.
SHORT = {"max_steps": 12, "batch_size": 34, "learning_rate": 2e-3, "dropout": 0.1}


@pytest.fixture(scope="module")
def alone(shallow, tmp_path_factory):
    return train_job(shallow, tmp_path_factory.mktemp("alone"), **SHORT)


def assert_same_but_for_rounding(run, other, inert=("key.bias",)):
    """A softmax cancels the `inert` weights. Their gradient is rounding, which Adam magnifies."""
    assert run.steps("examples") == other.steps("examples")
    assert run.steps("loss") == pytest.approx(other.steps("loss"), abs=1e-5)
    assert run.steps("grad_norm") == pytest.approx(other.steps("grad_norm"), rel=1e-4)
    for split in ("valid", "test"):
        expected = numbers(other.summary[split])
        assert numbers(run.summary[split]) == pytest.approx(expected, abs=1e-5)
        assert run.summary[split]["count"] == expected["count"] > 0
    for name, weight in other.weights.items():
        if not name.endswith(inert):
            np.testing.assert_allclose(run.weights[name], weight, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(
    ("kind", "hosts", "flags", "devices"),
    [
        ("cpu", 2, {}, 2),
        pytest.param("cpu", 3, {}, 3, marks=pytest.mark.slow),
        ("cpu", 2, {"devices": 2, "micro_batch_tokens": 64}, 4),
        ("gpu", 2, {}, 4),
        ("pod", 3, {}, 6),
        pytest.param(
            "pod", 2, {"devices": 1, "micro_batch_tokens": 128}, 2, marks=pytest.mark.slow
        ),
    ],
)
def test_hosts_give_the_run_of_one(shallow, alone, tmp_path, kind, hosts, flags, devices):
    with Cluster(kind, hosts, shallow, tmp_path, **SHORT, **flags) as cluster:
        run = cluster.finish(0)
    assert_same_but_for_rounding(run, alone)
    assert (run.summary["devices"], run.summary["hosts"]) == (devices, hosts)

    # One writes and reports.
    assert json.loads(cluster.stdout) == run.summary
    assert run.stderr.count("done: ") == run.stderr.count("using ") == 1
    assert run.stderr.count(" follows host 0 ") == hosts - 1
    assert [list(folder.iterdir()) for folder in cluster.folders[1:]] == [[]] * (hosts - 1)


def test_answers_are_scored_over_all_hosts(shallow, tmp_path):
    data = samples.write_squad(tmp_path / "squad.json", samples.questions(40))
    flags = SHORT | dict.fromkeys(["train", "valid", "test"], data) | {"max_steps": 4}
    run = train_on("cpu", 2, shallow, tmp_path, **flags)
    inert = ("key.bias", "layer.0.output.LayerNorm.bias", "qa_outputs.bias")
    assert_same_but_for_rounding(run, train_job(shallow, tmp_path / "alone", **flags), inert)


def test_hosts_run_a_teacher_together(shallow, alone, tmp_path):
    flags = SHORT | {"teacher": alone.model, "max_steps": 4}
    run = train_on("cpu", 2, shallow, tmp_path, **flags)
    assert_same_but_for_rounding(run, train_job(shallow, tmp_path / "alone", **flags))


def test_a_checkpoint_moves_between_hosts_and_their_number(shallow, tmp_path):
    flags = SHORT | {"schedule": "constant", "warmup": 0, "batch_size": None, "keep": 1}
    doubled = {"per_device_batch_size": 34, "learning_rate": 2e-3}
    expected = train_job(shallow, tmp_path / "alone", **flags | doubled)
    flags |= {"per_device_batch_size": 17, "learning_rate": 1e-3, "scale_learning_rate": "linear"}

    train_on("cpu", 2, shallow, tmp_path, **flags | {"max_steps": 3})
    shutil.move(tmp_path / "host-0/run", tmp_path / "run")
    train_job(shallow, tmp_path / "run", **flags | {"max_steps": 6})
    shutil.move(tmp_path / "run", tmp_path / "host-1/run")
    train_on("pod", 2, shallow, tmp_path, leader=1, **flags | {"max_steps": 9})
    run = train_on("cpu", 3, shallow, tmp_path, leader=1, **flags)
    assert "resuming after step 9" in run.stderr
    assert run.stderr.count(" follows host 1 ") == 2
    assert not (tmp_path / "host-0/run").exists()
    assert_same_but_for_rounding(run, expected)


def test_hosts_may_share_a_folder_and_find_the_run_finished(shallow, alone, tmp_path):
    (tmp_path / "host-0/run").mkdir(parents=True)
    events = tmp_path / "events.jsonl"
    run = train_on("cpu", 2, shallow, tmp_path, shared=True, events=events, **SHORT)
    assert_same_but_for_rounding(run, alone)
    assert events.read_text().count('"event":"step"') == SHORT["max_steps"]
    assert "is finished" in train_on("cpu", 2, shallow, tmp_path, shared=True, **SHORT).stderr


@pytest.mark.skipif(not on_loopback_alone(), reason="this system allows no network namespace")
def test_across_a_network_with_separate_folders(shallow, alone, tmp_path):
    for host in ("host-1", "host-2"):
        shutil.copytree(shallow, tmp_path / host / "model")
        shutil.copy(TRAIN, tmp_path / host / "train.csv")
    flags = JOB | SHORT | {"model": "model", "train": "train.csv", "out": "run"}
    words = [Path(__file__).parent / "two_hosts.sh", tmp_path, *command("train", **flags)]
    result = subprocess.run(words, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert "host 1 (host-2) follows host 0 (host-1)" in result.stderr
    assert_same_but_for_rounding(Run(tmp_path / "host-1/run", ""), alone)
    assert not (tmp_path / "host-2/run").exists()
    layers = sum(weight.nbytes for name, weight in alone.weights.items() if ".layer." in name)
    assert int((tmp_path / "sent").read_text()) > SHORT["max_steps"] * layers


def other_data(shallow, folder):
    rows = [list(row.values()) for row in read_csv(TRAIN)]
    rows[100][0] += " again"
    return {"train": write_csv(folder / "other.csv", read_csv(TRAIN)[0], rows)}


def other_weight(name):
    def change(shallow, folder):
        path = shutil.copytree(shallow, folder / "other") / "model.safetensors"
        weights = load_file(path)
        save_file(weights | {name: weights[name] + 1}, path)
        return {"model": path.parent}

    return change


def other_release(shallow, folder):
    version = subprocess.check_output([BUILD / "octavo", "--version"]).split()[1]
    program = Path(shutil.copy(BUILD / "octavo", folder))
    program.write_bytes(program.read_bytes().replace(version + b"\0", b"9" + version[1:] + b"\0"))
    (folder / "plugins").symlink_to(BUILD / "plugins")
    return {"program": program}


@pytest.mark.parametrize(
    ("kind", "change", "words"),
    [
        ("cpu", lambda *_: {"seed": 7}, "seed is 7 there, against 42"),
        ("cpu", other_data, 'train is "240 rows with the hash'),
        ("cpu", other_weight("embeddings.LayerNorm.bias"), 'model is "bert, 1 layer'),
        ("cpu", other_weight("pooler.dense.bias"), 'head is "weights with the hash'),
        ("cpu", other_release, 'version is "9.'),
        ("pod", lambda *_: {"devices": 1}, "devices is 1 there, against 2"),
    ],
)
def test_a_mismatch_names_the_host_and_the_difference(shallow, tmp_path, kind, change, words):
    run = train_on(kind, 3, shallow, tmp_path, status=2, own={2: change(shallow, tmp_path)})
    assert "error: host 2 (" in run.stderr
    assert ") differs from host 0 (" in run.stderr
    assert words in run.stderr
    assert not run.folder.exists()


@pytest.mark.parametrize("flag", ["train", "model"])
def test_one_hosts_error_ends_all_and_names_it(shallow, tmp_path, flag):
    own = {1: {flag: "/absent"}}
    run = train_on(
        "pod", 2, shallow, tmp_path, status=2, own=own, env={"TPU_WORKER_HOSTNAMES": "a,b"}
    )
    assert run.stderr.count("error: on host 1 (") == 2
    assert "absent" in run.stderr


@pytest.mark.slow
def test_the_host_with_least_memory_sets_the_step_for_all(shallow, tmp_path):
    flags = {"max_steps": 2, "batch_size": 240, "valid": None, "test": None, "keep": 1}
    flags |= {"eval_every": None, "best_by": None}
    roomy = train_on("pod", 2, shallow, tmp_path / "roomy", **flags)
    limit = {"FAKE_TPU_MEMORY": roomy.events("start")[0]["device_memory_bytes"] // 2}
    tight = train_on("pod", 2, shallow, tmp_path / "tight", own={1: {"env": limit}}, **flags)
    assert [run.events("start")[0]["micro_batches"] > 1 for run in (roomy, tight)] == [False, True]
    assert tight.steps("loss") == pytest.approx(roomy.steps("loss"), abs=1e-5)


def test_processes_that_would_share_gpus_are_refused(shallow, tmp_path):
    run = train_on("gpu", 2, shallow, tmp_path, status=2, env={"CUDA_VISIBLE_DEVICES": "0,1"})
    assert "2 processes would share the GPUs" in run.stderr


def test_a_host_that_has_lost_its_gpus_is_named(shallow, tmp_path):
    own = {1: {"plugin": None, "platform": None}}
    run = train_on("gpu", 2, shallow, tmp_path, status=2, own=own)
    assert re.search(r"host 1 \(.*\) has no GPU to use, unlike host 0", run.stderr)


def test_overwrite_tells_of_a_run_on_another_host(shallow, alone, tmp_path):
    for host in (0, 1):
        shutil.copytree(alone.folder, tmp_path / f"host-{host}/run")
    edit_json(tmp_path / "host-1/run/summary.json", steps=4)
    run = train_on("cpu", 2, shallow, tmp_path, overwrite=True, **SHORT)
    assert "--overwrite leaves the run on host 1" in run.stderr


def test_devices_counts_all_hosts():
    via = [*on_loopback_alone(), *MPIRUN, "-n", "2"]
    lines = octavo("devices", json=True, devices=3, via=via).stdout.splitlines()
    assert [(found["devices"], found["hosts"]) for found in map(json.loads, lines)] == [(6, 2)] * 2


def test_mpi_is_loaded_only_under_a_launcher(tmp_path):
    (tmp_path / "libmpi.so.40").write_text("no library")
    broken = {"LD_LIBRARY_PATH": tmp_path, "SLURM_NTASKS": 4}
    assert json.loads(octavo("devices", json=True, env=broken).stdout)["hosts"] == 1
    launched = broken | {"SLURM_STEP_NUM_TASKS": 4}
    error = octavo("devices", env=launched, status=2).stderr
    assert "srun has started 4 processes, but Open MPI cannot be loaded" in error
    assert json.loads(octavo("devices", json=True, hosts=1, env=launched).stdout)["hosts"] == 1


def test_processes_that_have_not_found_each_other_do_not_train_alone(shallow, tmp_path):
    flags = {"model": shallow, "train": TRAIN, "out": tmp_path / "run", "status": 2}
    assert "--hosts is 2, but this run has 1" in octavo("train", hosts=2, **flags).stderr
    via = [*on_loopback_alone(), "env", "SLURM_STEP_NUM_TASKS=2"]
    error = octavo("train", via=via, **flags).stderr
    assert "but Open MPI knows of 1" in error
    assert "--mpi=pmix" in error


def test_other_commands_use_their_own_host_of_a_pod(alone, tmp_path):
    env = {"FAKE_TPU_POD": tmp_path, "FAKE_TPU_HOST": "1/2", "FAKE_TPU_DEVICES": 2}
    result = octavo(
        "evaluate", model=alone.model, data=VALID, plugin=FAKE_TPU, precision="fp32", env=env
    )
    assert "using 2 tpu devices" in result.stderr
    assert json.loads(result.stdout)["loss"] == pytest.approx(alone.summary["valid"]["loss"], 1e-5)


@pytest.mark.parametrize(("target", "hosts"), [("v5e-8", 1), ("v5e-256", 64)])
def test_a_plan_takes_a_pod_and_shows_the_other_slices(shallow, target, hosts):
    """The test plugin stands in for the compiler. tests/tpu has the real one."""
    flags = {"model": shallow, "train": TRAIN, "target": target, "plugin": FAKE_TPU, "freeze": 1}
    plan = json.loads(octavo("plan", json=True, **flags).stdout)
    assert (plan["devices"], plan["hosts"]) == (int(target[4:]), hosts)
    slices = {row["target"]: row for row in plan["scaling"]}
    assert list(slices) == [f"v5e-{chips}" for chips in (1, 4, 8, 16, 32, 64, 128, 256)]
    assert slices[target]["estimated_seconds"] == pytest.approx(plan["estimated_seconds"])
    if hosts == 1:
        (line,) = [s for s in octavo("plan", **flags).stdout.splitlines() if "stop paying" in s]
        assert line.split()[0] == plan["best_target"]
