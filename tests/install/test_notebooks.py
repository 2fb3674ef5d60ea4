"""The notebooks of examples/notebook, from data to submission, with the wheel in a new kernel."""

import json
import os
from importlib import metadata

import nbclient
import nbformat
import pandas
import pytest

from environments import new_environment, sh
from harness import ROOT, TINY, TRAIN, VALID, offline_wandb


def as_kaggle(path):
    rows = pandas.read_csv(path).assign(keyword=None, location="here").rename_axis("id")
    return rows.assign(target=(rows.pop("label") == "billing").astype(int))


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """It has what the notebooks find installed, and not Octavo."""
    commands = new_environment(tmp_path_factory.mktemp("image"))
    packages = [f"{name}=={metadata.version(name)}" for name in ("ipykernel", "wandb")]
    sh(commands / "pip", "install", "--no-compile", *packages)
    sh(commands / "python", "-m", "ipykernel", "install", "--sys-prefix", "--name", "image")
    return commands


@pytest.fixture
def execute(image, wheels, tmp_path, monkeypatch):
    """Runs a notebook, checks its submission, and gives what it has printed and shown."""
    variables = {
        "JUPYTER_PATH": image.parent / "share/jupyter",
        "PATH": f"{image}:{os.environ['PATH']}",
    }
    for name, value in (variables | offline_wandb(tmp_path)).items():
        monkeypatch.setenv(name, str(value))
    test = as_kaggle(VALID)
    as_kaggle(TRAIN).to_csv(tmp_path / "train.csv")
    test.drop(columns="target").to_csv(tmp_path / "test.csv")
    test[[]].assign(target=0).to_csv(tmp_path / "sample_submission.csv")

    def run(name):
        notebook = nbformat.read(ROOT / f"examples/notebook/{name}.ipynb", as_version=4)
        [parameters] = [c for c in notebook.cells if "parameters" in c.metadata.get("tags", [])]
        parameters.source = f"WHEELS, DATA, MODEL = {str(wheels)!r}, '.', {TINY!r}"
        client = nbclient.NotebookClient(
            notebook, kernel_name="image", timeout=500, resources={"metadata": {"path": tmp_path}}
        )
        contents, take = [], client.process_message

        def watch(message, *others):
            contents.append(message["content"])
            return take(message, *others)

        client.process_message = watch
        client.execute()
        printed = "".join(content.get("text", "") for content in contents)
        assert printed.count(" ok: ") == 5
        submission = pandas.read_csv(tmp_path / "submission.csv")
        assert (list(submission), list(submission["id"])) == (["id", "target"], list(range(60)))
        assert (submission["target"] == test["target"]).mean() > 1 - test["target"].mean()
        return printed, [content.get("data", {}).get("text/html", "") for content in contents]

    return run


def test_kaggles_tpu(execute):
    printed, shown = execute("kaggle-tpu")
    assert "done: " in printed
    assert any("<progress" in page and " left" in page and "<polyline" in page for page in shown)
    assert any("validation loss" in page for page in shown)


def test_kaggles_two_t4s(execute, tmp_path):
    execute("kaggle-t4x2")
    assert json.loads((tmp_path / "run/summary.json").read_text())["oof"]["count"] == 240


def test_colab(execute, tmp_path):
    printed, _ = execute("colab")
    assert (printed.count("done: "), printed.count("has diverged")) == (2, 1)
    assert len(list(tmp_path.glob("*/wandb/**/run-*.wandb"))) == 2
    assert "2 runs compared" in (tmp_path / "comparison.html").read_text()
