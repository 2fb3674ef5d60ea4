"""Runs that a test disturbs, and how it compares them with one that was left alone."""

import fcntl
import json
import os
import signal
import subprocess

from harness import BUILD, FAKE_TPU, TRAIN, VALID, Run, command, guarded, train

# Evaluations and checkpoints fall on different steps, and the best models are not the last.
JOB = {"train": TRAIN, "valid": VALID, "test": VALID, "max_steps": 40, "learning_rate": 0.03}
JOB |= {"eval_every": 3, "save_every": 4, "keep": 3, "best_by": "loss"}


def train_job(model, out, **flags):
    return train(model, out, **JOB | flags)


def on_fake_tpu(**settings):
    """The flags for two of its devices. fail_at=3 is FAKE_TPU_FAIL_AT=3."""
    env = {f"FAKE_TPU_{name.upper()}": value for name, value in settings.items()}
    return {"plugin": FAKE_TPU, "env": {"FAKE_TPU_DEVICES": 2} | env}


def on_fake_gpu(name="Tesla T4", **settings):
    """The same for a GPU. With kernels=1, the emulator runs its kernels, and else they are off."""
    capability = 7.5 if name == "Tesla T4" else 8.9
    flags = on_fake_tpu(**{"gpu": name, "capability": capability, "devices": 1} | settings)
    flags["env"] |= {"LD_LIBRARY_PATH": BUILD / "emulator", "PATH": os.environ["PATH"]}
    return flags | ({} if "kernels" in settings else {"kernels": "off"})


class Running(subprocess.Popen):
    """The job, in a process group of its own that must be empty when the test is done.

    Its standard error holds one line, so it waits for the test to read, and cannot end too soon.
    """

    def __init__(self, model, out, *, env=None, via=(), **flags):
        self.out, self.seen = out, ""
        ours, theirs = os.pipe2(os.O_DIRECT | os.O_CLOEXEC)  # Each write takes a page.
        fcntl.fcntl(ours, fcntl.F_SETPIPE_SZ, 1)
        super().__init__(
            [*via, *command("train", model=model, out=out, **JOB | flags)],
            env=guarded(env),
            stdout=subprocess.DEVNULL,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)
        self.stderr = os.fdopen(ours)

    def let_go(self):
        """From here on it does not wait to be read."""
        fcntl.fcntl(self.stderr, fcntl.F_SETPIPE_SZ, 1 << 20)

    def read_until(self, words):
        for line in self.stderr:
            self.seen += line
            if words in line:
                return
        raise AssertionError(self.seen)

    def finish(self, status):
        for line in [] if self.stderr.closed else self.stderr:
            self.seen += line
        assert self.wait(500) == status, self.seen
        return Run(self.out, self.seen)

    def __exit__(self, error, *args):
        self.kill()
        super().__exit__(error, *args)
        try:
            os.killpg(self.pid, signal.SIGKILL)
        except ProcessLookupError:
            return
        raise AssertionError("the run has left a process behind")


def stopped_job(model, out, after="checkpoint of step 8", **flags):
    """Stopped by SIGTERM."""
    with Running(model, out, **on_fake_tpu() | flags) as running:
        running.read_until(after)
        running.terminate()
        return running.finish(75)


def files_of(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def results_of(run):
    """All that folds or a sweep hold, and that must not depend on how the commands went."""
    files = files_of(run.folder)
    endings = (".csv", ".estimates.jsonl", "model/model.safetensors")
    kept = {n: files[n] for n in files if n.endswith(endings) and "checkpoints" not in n}
    keys = ("valid", "test", "spread", "thresholds", "trials")
    return kept | {key: run.summary.get(key) for key in keys}


def checkpoints_of(run):
    return sorted(int(path.name[5:]) for path in run.folder.glob("checkpoints/step-*"))


def outcome(run):
    """All that a finished run holds, but for its times and paths."""
    timed = ("events.jsonl", "summary.json", "run.json", "state.json", "checksums")
    timed += ("report.html",)
    files = {name: name.endswith(timed) or data for name, data in files_of(run.folder).items()}
    files["curves"] = sum(files.pop(name) != b"" for name in list(files) if "tfevents" in name)
    state = run.folder / f"checkpoints/step-{run.summary['steps']}/state.json"
    return files | {
        "state": json.loads(state.read_text())["state"],
        "steps": [(e["step"], e["loss"], e["learning_rate"]) for e in run.events("step")],
        "evaluations": [(e["step"], e["best"], e["valid"]) for e in run.events("evaluation")],
        "mistakes": [
            (e["step"], [row["size"] for row in e["rows"]]) for e in run.events("mistakes")
        ],
        "summary": [run.summary[key] for key in ("status", "steps", "examples", "valid", "test")],
    }


def assert_same(run, undisturbed):
    actual, expected = outcome(run), outcome(undisturbed)
    assert [key for key in actual | expected if actual.get(key) != expected.get(key)] == []
