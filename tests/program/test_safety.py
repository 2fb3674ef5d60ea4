"""Nothing of the user's is lost or leaked."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from fake_hub import FakeHub
from harness import TRAIN, VALID, command, guarded, octavo, predict, train, write_csv
from runs import files_of, on_fake_tpu, train_job

TPU = on_fake_tpu()
MINE = {"model.onnx": b"graph", ".git/HEAD": b"ref", "README.md": b"my card"}


def add_files(folder, files=MINE):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def test_overwrite_keeps_the_old_model_until_there_is_a_new_one(toy, tmp_path):
    old = files_of(train(toy, tmp_path / "run", max_steps=2).model)
    failed = train(toy, tmp_path / "run", learning_rate=1e30, overwrite=True, status=1)
    assert (files_of(failed.model), failed.summary["model"]) == (old, None)
    add_files(failed.model)
    job = {"max_steps": 2, "seed": 7}  # The old model is of that step too.
    run, fresh = train(toy, tmp_path / "run", **job), train(toy, tmp_path / "fresh", **job)
    card = {"README.octavo.md": (fresh.model / "README.md").read_bytes()}
    assert files_of(run.model) == files_of(fresh.model) | MINE | card
    assert {path.name for path in run.folder.glob("model*")} == {"model"}


def test_more_epochs_keep_what_the_user_put_in_the_model(toy, tmp_path):
    run = train(toy, tmp_path, epochs=1)
    add_files(run.model)
    config = (run.model / "config.json").read_text().replace('"account"', '"Konto"')
    (run.model / "config.json").write_text(config)
    run.model.chmod(0o700)
    for epochs in (2, 3):
        run = train(toy, tmp_path, epochs=epochs)
        assert run.summary["model_step"] == 8 * epochs
        assert files_of(run.model).items() >= MINE.items()
        assert 'still has your ".git", "README.md", "model.onnx"' in run.stderr
    assert files_of(tmp_path / "model.saved") == {"step-8/config.json": config.encode()}
    assert {folder.stat().st_mode & 0o777 for folder in tmp_path.glob("model*")} == {0o700}


def test_files_that_a_kill_has_left_outside_the_model_come_back(toy, stopped):
    (stopped.folder / "model.yours").mkdir()
    add_files(stopped.folder / "model.yours")
    assert files_of(train_job(toy, stopped.folder, **TPU).model).items() >= MINE.items()


def test_overwrite_removes_only_what_octavo_wrote(toy, undisturbed, tmp_path):
    out = shutil.copytree(undisturbed.folder, tmp_path / "run")
    mine = {f"{name}/notes.tmp": b"mine" for name in ("best", "checkpoints", "tensorboard")}
    add_files(out, mine)
    runner_up = min(out.glob("best/step-*"))
    add_files(runner_up)
    train(toy, out, max_steps=1, overwrite=True)
    assert files_of(out).items() >= mine.items()
    assert files_of(out / "model.saved" / runner_up.name) == MINE
    assert not runner_up.exists()


def test_the_model_of_a_time_limit_competes(toy, undisturbed, tmp_path):
    """The job's best step is one that this run has no plan to evaluate."""
    best, flags = undisturbed.summary["model_step"], {"eval_every": 100, "keep": 1}
    stop = on_fake_tpu(fail_at=best, fail_with="sigterm")
    run = train_job(toy, tmp_path, save_every=1, status=75, **flags, **stop)
    while run.summary["steps"] < best:
        run = train_job(toy, tmp_path, time_limit="0.001s", status=75, **flags, **TPU)
    exported = files_of(run.model)
    kill = on_fake_tpu(fail_at=6, fail_with="abort")
    run = train_job(toy, tmp_path, save_every=100, status=1, **flags, **kill)
    state = json.loads((tmp_path / f"checkpoints/step-{best}/state.json").read_text())
    assert [model["step"] for model in state["state"]["kept"]] == [best]
    run = train_job(toy, tmp_path, **flags, **TPU)
    assert (run.summary["steps"], run.summary["model_step"]) == (40, best)
    assert files_of(run.model) == exported


@pytest.mark.parametrize("url", ["gs://b/x", "gs:/b/x", "s3://me:secret@b/x"])
def test_a_url_is_refused(toy, tuned, tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    for error in [
        train(toy, url, status=2).stderr,
        train(toy, "run", train=url, status=2).stderr,
        octavo("predict", model=tuned.model, data=VALID, out=url, status=2).stderr,
        octavo("report", tuned.folder, out=url, status=2).stderr,
    ]:
        assert "is a URL" in error
        assert "secret" not in error
    assert list(tmp_path.iterdir()) == []


def test_a_tilde_is_the_home_folder(toy, tmp_path, monkeypatch):
    home = tmp_path / "home"
    shutil.copytree(toy, home / "toy")
    shutil.copy(TRAIN, home)
    (home / "job.yaml").write_text("model: ~/toy\ntrain: ~/train.csv\nout: ~/run\nmax_steps: 1\n")
    monkeypatch.chdir(tmp_path)
    octavo("train", "--config=~/job.yaml", env={"HOME": home})
    assert (home / "run/model").exists()
    assert list(tmp_path.iterdir()) == [home]


def test_a_file_that_is_replaced_keeps_its_permissions(tuned, tmp_path):
    (out := tmp_path / "p.csv").touch(0o600)
    predict(tuned.model, VALID, out)
    assert out.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_draft_and_no_copy_of_standard_input(tuned, tmp_path, number):
    own = tmp_path / "own"
    own.mkdir()
    (out := own / "p.csv").write_text("earlier")
    words = command("predict", model=tuned.model, data="-", out=out)
    env = guarded({"OCTAVO_CACHE": own, "TMPDIR": own})
    with subprocess.Popen(words, stdin=subprocess.PIPE, env=env) as process:
        process.stdin.write(b"text\n" + b"where is my parcel?\n" * 1_000_000)
        process.stdin.flush()
        copies = [
            link.stat().st_mode & 0o777
            for link in Path(f"/proc/{process.pid}/fd").iterdir()
            if ".scratch" in str(link.readlink())
        ]
        assert copies == [0o600]
        process.send_signal(number)
        assert process.wait() == -number
    assert files_of(own) == {"p.csv": b"earlier"}


def test_the_endpoints_password_is_masked(tmp_path):
    """The mock has no such model."""
    with FakeHub(tmp_path) as hub:
        env = {"HF_ENDPOINT": hub.url.replace("//", "//me:hunter2@"), "HF_HOME": tmp_path}
        run = train("org/absent", tmp_path / "run", env=env, events=tmp_path / "e", status=2)
    said = run.stderr + (tmp_path / "e").read_text()
    assert "hunter2" not in said
    assert "://***@127.0.0.1" in said


def test_memory_does_not_grow_with_rows_times_classes(toy, tmp_path):
    def peak(rows):
        data = write_csv(
            tmp_path / "t.csv", ["text", "label"], [("a", f"c{i % 4000}") for i in range(8000)]
        )
        valid = write_csv(
            tmp_path / "v.csv", ["text", "label"], [("a", f"c{i}") for i in range(rows)]
        )
        flags = {"train": data, "valid": valid, "max_steps": 1, "overwrite": True}
        train(toy, tmp_path / "run", **flags)  # So that the compiler's memory does not count.
        return train(toy, tmp_path / "run", **flags).summary["peak_rss_mb"]

    # One class is missing, so there is no AUC, which reads every score back.
    assert peak(3999) < peak(1000) + 50  # Their logits and probabilities differ by 144 MB.
