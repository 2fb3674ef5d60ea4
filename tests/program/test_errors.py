"""Each mistake ends the run with its cause and its cure, and leaves the user's files alone."""

import fcntl
import json
import os

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from harness import TRAIN, VALID, edit_json, octavo, train, write_csv


@pytest.fixture
def refused(toy, tmp_path):
    def check(cause, cure, **flags):
        flags = {"model": toy, "train": TRAIN, "out": tmp_path / "out", **flags}
        result = octavo("train", status=2, **flags)
        first, *rest = result.stderr[result.stderr.index("error: ") :].splitlines()
        assert cause in first
        assert cure in "\n".join(rest)
        assert "compiling" not in result.stderr
        assert result.stdout == ""
        assert not (tmp_path / "out").exists()

    return check


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("flags", "cause", "cure"),
    [
        ({"train": "absent.csv"}, "absent.csv: No such file", "check the path"),
        ({"valid": "absent.csv"}, "absent.csv: No such file", "check the path"),
        ({"train": TRAIN.parent}, "may be different splits", "name one"),
        ({"text": "body"}, 'has no column "body"', 'its columns are "text", "label"'),
        ({"model": "./absent"}, "is not a folder", "give a folder that exists"),
        ({"max_length": 65}, "has 64 positions", "--max-length 64"),
        ({"max_length": 2}, "no room for text", "--max-length 3"),
        ({"task": "ner"}, "ner not in", "--help"),
        ({"task": "qa"}, "no column with a usual name for the text", "--text"),
        ({"task": "regress"}, 'line 2: the label "', "--label"),
        ({"stride": 8}, "applies to question answering, tagging and", "leave it out"),
        ({"freeze": 3}, "more than the model's 2 layers", "--freeze 2"),
        ({"best_by": "rmse"}, "not a metric of this task", "f1_macro"),
        ({"weight": "text"}, "line 2: the weight is", "0 or more"),
        ({"metrics_by": "label"}, "nothing to score", "--valid"),
        ({"metrics_by": "lang", "valid": VALID}, 'no column "lang"', "--metrics-by"),
        ({"positive_label": "account"}, "needs a task with two classes", "leave it out"),
        ({"normalize_tweets": "on"}, "--normalize-tweets", ""),
        ({"batch_size": 0}, "--batch-size: expected a whole number", "--help"),
        ({"learning_rate": "nan"}, "--learning-rate: expected", "--help"),
        ({"valid": ""}, "the value is empty", "--help"),
        ({"valid_text": "text"}, "requires --valid", "--help"),
        ({"patience": 2}, "requires --valid or --valid-fraction", "--help"),
        ({"valid_fraction": 0.1, "valid": VALID}, "excludes", "--help"),
        ({"task": "multilabel", "balance": "weights"}, "does not apply", "leave it out"),
        ({"separator": "::"}, "expected one character", "--help"),
        ({"encoding": "klingon"}, 'the encoding "klingon" is not known', "iconv -l"),
        ({"dropout": 1}, "--dropout: expected", "--help"),
        ({"batch_size": 8, "per_device_batch_size": 8}, "excludes", "--help"),
        ({"platform": "tpu"}, "this machine has no TPU", "leave out --platform"),
        ({"plugin": TRAIN}, "cannot load the plugin", "--plugin"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_wrong_flag(refused, flags, cause, cure):
    refused(cause, cure, **flags)


@pytest.mark.parametrize(
    ("texts", "labels", "cause", "cure"),
    [
        ("abcd", "wxyz", "one row of each class", "--label"),
        ("aaaa", "xxyy", "too few different texts", "add more"),
    ],
)
def test_no_row_can_be_set_aside(refused, tmp_path, texts, labels, cause, cure):
    data = write_csv(tmp_path / "d.csv", ["text", "label"], zip(texts, labels, strict=True))
    refused(cause, cure, train=data, valid_fraction=0.25)


def test_more_devices_than_exist(refused):
    most = json.loads(octavo("devices", json=True).stdout)["available"]
    cause = f"--devices 4096 is more than the {most}"
    refused(cause, f"--devices {most} --batch-size 8192", devices=4096, per_device_batch_size=2)
    refused(cause, f"--devices {most} --batch-size 32", devices=4096)


@pytest.mark.parametrize(
    ("split", "labels", "cause", "cure"),
    [
        ("train", ["1", "1.0"], 'a single class, "1"', "another class"),
        ("train", ["a", " ", "b"], "line 3: the label is empty", "fill it in"),
        ("train", ["0", "0,1"], 'lists such as "0,1", or else numbers', "--task multilabel"),
        ("train", ["0", "0.3"], "the task is not clear", "--task classify"),
        ("train", ["2.5", "3", ""], "line 4: the label is empty", "fill it in"),
        ("test", ["account", "weather"], 'line 3: the label "weather"', '"account", "billing"'),
        ("valid", ["1", "2"], 'line 2: the label "1"', '"account", "billing"'),
        ("train", [], "no rows", "add a row"),
        ("valid", ["account", "weather"], 'line 3: the label "weather"', '"account", "billing"'),
    ],
)
def test_wrong_labels(refused, tmp_path, split, labels, cause, cure):
    data = write_csv(tmp_path / "d.csv", ["text", "label"], [("hi", label) for label in labels])
    refused(cause, cure, **{split: data})


@pytest.mark.parametrize(
    ("change", "cause", "cure"),
    [
        ({"model_type": "gpt2"}, 'its model_type is "gpt2"', "choose another, such as"),
        ({"position_embedding_type": "relative_key"}, "relative_key", "choose another, such as"),
        ({"hidden_size": "wide"}, "config.json of", "save the model again"),
        ({"intermediate_size": 40}, "is [48, 32], where config.json needs [40, 32]", "again"),
        ({"num_hidden_layers": 3}, "layer.2.attention.self.query.weight is missing", "again"),
    ],
)
def test_a_wrong_config(refused, toy_copy, change, cause, cure):
    edit_json(toy_copy / "config.json", **change)
    refused(cause, cure, model=toy_copy)


def test_the_length_limit_counts_from_the_first_position(refused, toy_copy):
    edit_json(toy_copy / "config.json", model_type="roberta", pad_token_id=1)
    refused("has 62 positions", "--max-length 62", model=toy_copy, max_length=63)


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:100], lambda b: b[:-1], lambda b: b[:9] + b"]" + b[10:]],
    ids=["empty", "no header", "short", "garbled"],
)
def test_damaged_weights(refused, toy_copy, damage):
    file = toy_copy / "model.safetensors"
    file.write_bytes(damage(file.read_bytes()))
    refused("model.safetensors is damaged", "fetch or save the model again", model=toy_copy)


def test_weights_that_are_not_finite(refused, toy_copy):
    weights = load_file(toy_copy / "model.safetensors")
    weights["pooler.dense.bias"][3] = np.nan
    save_file(weights, toy_copy / "model.safetensors")
    refused("pooler.dense.bias holds a value that is not finite", "again", model=toy_copy)


@pytest.mark.parametrize("devices", [1, 2])
def test_a_loss_that_is_not_finite(toy, tmp_path, devices):
    flags = {"devices": devices, "warmup": 0, "max_steps": 5}
    run = train(toy, tmp_path, status=1, learning_rate=1e30, **flags)
    assert "error: the loss is not finite at step 2" in run.stderr
    assert "--learning-rate below" in run.stderr
    assert (run.summary["status"], run.steps("step")) == ("failed", [1])
    assert not run.model.exists()
    assert train(toy, tmp_path, **flags).steps("step") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("name", ["notes.txt", "run.json", "summary.json", "model"])
@pytest.mark.parametrize("overwrite", [None, True])
def test_a_folder_that_holds_something_else(refused, tmp_path, name, overwrite):
    (tmp_path / name).write_text("{}")
    for out in (tmp_path, tmp_path / name):
        refused("not an Octavo run", "new or empty folder", out=out, overwrite=overwrite)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_a_finished_run_is_replaced_only_on_request(refused, toy, tmp_path):
    out = train(toy, tmp_path / "run", max_steps=1, valid=VALID).folder
    (out / "predictions/mine.csv").write_text("mine")
    before = contents(out)
    refused("holds a run with other data or settings", "--overwrite", out=out)
    refused(
        "which it would overwrite", "another --out", out=out, overwrite=True, model=out / "model"
    )
    refused("no column", "--text", out=out, overwrite=True, text="absent")
    lock = os.open(out, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    refused("another run is using", "another --out", out=out, overwrite=True)
    os.close(lock)
    assert contents(out) == before

    assert train(toy, out, max_steps=2, overwrite=True).steps("step") == [1, 2]
    assert [path.name for path in (out / "predictions").iterdir()] == ["mine.csv"]


def test_prediction_needs_a_head_and_loses_nothing(toy, tuned, tmp_path):
    data = write_csv(tmp_path / "d.csv", ["text"], [["hi"]])
    old = write_csv(tmp_path / "p.csv", ["old"], [])
    before = contents(tmp_path)
    for model, out, message in [
        (toy, old, "has no head"),
        (tuned.folder, old, f"its model is in {tuned.model}"),
        (tuned.model, tmp_path / "p.json", "end the name in .csv or .jsonl"),
        (tuned.model, data, "would overwrite the data"),
        (tuned.model, tmp_path / "absent/p.csv", "cannot write in"),
    ]:
        assert message in octavo("predict", model=model, data=data, out=out, status=2).stderr
    assert contents(tmp_path) == before


def test_a_missing_header(refused, tmp_path):
    data = write_csv(tmp_path / "d.csv", ["bad", "0"], [("good", "1"), ("poor", "0")])
    refused("has no header to name its text", "by its number", train=data)


def test_weights_that_the_last_step_ruins_are_not_exported(toy, tmp_path):
    run = train(toy, tmp_path, status=1, learning_rate=1e39, warmup=0, max_steps=1)
    assert "error: a weight is not finite at step 1" in run.stderr
    assert not list(tmp_path.glob("model*"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"label": "label"}, "learns from texts alone"),
        ({"stride": 4}, "windows do not overlap"),
        ({}, "has no token [MASK] or <mask>"),
    ],
)
def test_what_masked_language_modelling_cannot_do(toy, flags, cause):
    assert cause in octavo("plan", model=toy, train=TRAIN, task="mlm", status=2, **flags).stderr
