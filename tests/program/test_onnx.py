"""`octavo export`, where there is no PyTorch. tests/parity has every family."""

import json
import shutil

import numpy as np
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from scipy.special import softmax
from tokenizers import Tokenizer

from exports import assert_close, export, session_of
from harness import (
    TRAIN,
    VALID,
    as_published,
    edit_json,
    evaluate,
    numbers,
    octavo,
    predict,
    predict_lines,
    read_csv,
    train,
    write_csv,
)
from samples import FILES, FLAGS, couples, messages

TEXTS = [text for text, _ in messages(VALID)]
QUICKLY = {"max_steps": 4, "learning_rate": 3e-3}


@pytest.fixture(scope="module")
def model(toy, tmp_path_factory):
    return train(toy, tmp_path_factory.mktemp("run"), valid=VALID, **QUICKLY).model


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnx")
    export(model, folder)
    return folder


def settings_of(folder):
    return json.loads((folder / "config.json").read_text())


def logits_of(folder, texts=TEXTS, side="right"):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(settings_of(folder)["octavo"]["max_length"])
    tokenizer.enable_padding(direction=side)
    rows = tokenizer.encode_batch(texts)
    fields = {"input_ids": "ids", "token_type_ids": "type_ids", "attention_mask": "attention_mask"}
    inputs = {name: np.array([getattr(row, key) for row in rows]) for name, key in fields.items()}
    return session_of(folder)(inputs)["logits"]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def with_module(folder, name, source):
    """Variables with which Python finds this source in place of a package."""
    folder.mkdir()
    (folder / f"{name}.py").write_text(source)
    return {"PYTHONPATH": folder}


def test_it_gives_predicts_probabilities_with_padding_on_either_side(model, exported, tmp_path):
    expected = predict(model, VALID, tmp_path / "p.csv")
    for side in ("right", "left"):
        assert_close(softmax(logits_of(exported, side=side), 1), expected)
    assert_close(softmax(logits_of(exported, TEXTS[:1]), 1), expected[:1])
    onnx.checker.check_model(exported / "model.onnx", full_check=True)


def test_a_text_past_the_models_positions_is_refused_and_not_misread(exported):
    ones = np.ones((1, 65), np.int64)
    with pytest.raises(InvalidArgument, match="out of data bounds"):
        session_of(exported)({"input_ids": ones, "token_type_ids": ones, "attention_mask": ones})


@pytest.mark.parametrize(
    "flags",
    [{"pooling": "mean-max"}, {"pooling": "attention"}, {"pooling": "mean", "lora": 2}],
    ids=lambda flags: flags["pooling"],
)
def test_heads_that_transformers_lacks_and_an_adapter(toy, tmp_path, flags):
    run = train(toy, tmp_path / "run", **QUICKLY, **flags)
    export(run.folder / "adapter" if "lora" in flags else run.model, tmp_path / "onnx")
    expected = predict(run.model, VALID, tmp_path / "p.csv")
    assert_close(softmax(logits_of(tmp_path / "onnx", side="left"), 1), expected)


def test_the_config_has_what_gives_predicts_labels(shallow, tmp_path):
    rows = [(text, "yes" if label == "billing" else "no") for text, label in messages()]
    data = write_csv(tmp_path / "two.csv", ["text", "label"], rows)
    run = train(shallow, tmp_path / "run", train=data, valid=data, max_length=12, **QUICKLY)
    assert "octavo.thresholds" in export(run.model, tmp_path / "onnx")["said"]

    config = settings_of(tmp_path / "onnx")
    [least], positive = config["octavo"]["thresholds"], config["octavo"]["positive"]
    scores = softmax(logits_of(tmp_path / "onnx", [text for text, _ in rows]), 1)
    chosen = np.where(scores[:, positive] >= least, positive, 1 - positive)
    expected = [row["label"] for row in predict_lines(run.model, data, tmp_path)]
    assert [config["id2label"][str(index)] for index in chosen] == expected
    assert any(chosen != scores.argmax(1)), "the threshold should be in play"


@pytest.mark.parametrize(
    "kind",
    [pytest.param(k, marks=[pytest.mark.slow] * (k not in ("mlm", "choice"))) for k in FILES],
)
def test_every_task_has_evaluates_metrics(masking, tmp_path, kind):
    data = FILES[kind](tmp_path, 40, 1)
    run = train(masking, tmp_path / "run", train=data, **QUICKLY, **FLAGS.get(kind, {}))
    assert_has_metrics(export(run.model, tmp_path / "onnx", data=data), evaluate(run.model, data))


def assert_has_metrics(result, expected):
    metrics, expected = result["metrics"], numbers(expected)
    assert metrics.pop("count") == expected.pop("count")
    for when in ("before", "after"):
        actual = {name: values[when] for name, values in metrics.items()}
        assert actual == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_windows_are_left_to_the_user_who_is_told(shallow, tmp_path):
    rows = [(f"{a} {b}", labels[0]) for a, b, labels in couples(VALID)]
    data = write_csv(tmp_path / "long.csv", ["text", "label"], rows)
    flags = {"long_texts": "windows", "max_length": 12}
    run = train(shallow, tmp_path / "run", train=data, **flags, **QUICKLY)
    result = export(run.model, tmp_path / "onnx", data=data)
    for text in (result["said"], (tmp_path / "onnx/README.md").read_text()):
        assert "the graph reads one window" in text
    assert_has_metrics(result, evaluate(run.model, data))


def test_int8_is_smaller_and_its_metrics_are_those_of_its_file(tuned, tmp_path):
    result = export(tuned.model, tmp_path, quantize="int8", data=VALID)
    assert result["bytes"] < 0.3 * (tuned.model / "model.safetensors").stat().st_size
    graph = onnx.load(tmp_path / "model.onnx").graph
    constants = {tensor.name for tensor in graph.initializer}
    assert not [n for n in graph.node if n.op_type == "MatMul" and n.input[1] in constants]

    loss, classes = result["metrics"]["loss"], settings_of(tmp_path)["label2id"]
    right = [classes[row["label"]] for row in read_csv(VALID)]
    own = -np.log(softmax(logits_of(tmp_path), 1)[range(len(right)), right]).mean()
    assert loss["before"] == pytest.approx(tuned.summary["valid"]["loss"], rel=1e-5)
    assert loss["after"] == pytest.approx(own, rel=0.03)  # Rounding depends on the batch.
    assert loss["change"] == pytest.approx(loss["after"] - loss["before"])
    assert 1e-5 < abs(loss["change"]) < 0.1 * loss["before"]


@pytest.mark.parametrize("quantize", ["none", "int8"])
def test_weights_in_a_second_file_give_the_same(model, tmp_path, quantize):
    export(model, tmp_path / "one", quantize=quantize)
    export(model, tmp_path / "two", quantize=quantize, external_data=True)
    moved = (tmp_path / "two").rename(tmp_path / "moved")
    assert {path.name for path in moved.glob("model*")} == {"model.onnx", "model.onnx_data"}
    assert np.array_equal(logits_of(moved), logits_of(tmp_path / "one"))
    assert str(tmp_path).encode() not in (moved / "model.onnx").read_bytes()


def test_no_file_names_a_local_path(model, tmp_path):
    source = as_published(model, tmp_path / "source", _name_or_path=str(tmp_path))
    edit_json(source / "tokenizer_config.json", vocab_file=str(tmp_path / "vocab.txt"))
    (source / "README.md").write_text(f"Trained on {tmp_path}/train.csv")
    export(source, tmp_path / "onnx")
    for path, content in contents(tmp_path / "onnx").items():
        assert str(tmp_path).encode() not in content, path


WRONG_RUNTIME = """
import os, sys
sys.path.remove(os.environ["PYTHONPATH"])
del sys.modules["onnxruntime"]
import onnxruntime
right = onnxruntime.InferenceSession.run
onnxruntime.InferenceSession.run = lambda *given: [x * {} for x in right(*given)]
"""


@pytest.mark.parametrize("factor", ["1.001", "float('nan')"])
def test_a_check_that_fails_leaves_the_folder_as_it_was(model, exported, tmp_path, factor):
    env = with_module(tmp_path / "packages", "onnxruntime", WRONG_RUNTIME.format(factor))
    assert "differs from `predict`" in export(model, tmp_path / "new", 1, env)["said"]
    assert not (tmp_path / "new").exists()
    before = contents(shutil.copytree(exported, tmp_path / "old"))
    export(model, tmp_path / "old", 1, env, overwrite=True)
    assert contents(tmp_path / "old") == before


def test_a_missing_package_is_named(model, tmp_path):
    env = with_module(tmp_path / "packages", "onnxruntime", "import not_installed")
    assert "pip install onnxruntime" in export(model, tmp_path / "onnx", 2, env)["said"]
    assert not (tmp_path / "onnx").exists()


def test_only_an_export_is_overwritten_and_what_was_added_stays(model, tmp_path):
    before = contents(model)
    assert "has files of its own" in export(model, model, 2, overwrite=True)["said"]
    assert "cannot be a folder" in export(model, model / "config.json", 2)["said"]
    assert contents(model) == before

    export(model, tmp_path, external_data=True)
    (tmp_path / "notes.txt").write_text("mine")
    assert "pass --overwrite" in export(model, tmp_path, 2)["said"]
    export(model, f"{tmp_path}/", overwrite=True)
    listed = settings_of(tmp_path)["octavo"]["onnx"]["files"]
    assert {path.name for path in tmp_path.iterdir()} == {*listed, "notes.txt"}
    assert "model.onnx_data" not in listed


def test_what_is_not_one_trained_model_is_refused_with_the_cure(toy, model, exported, tmp_path):
    def error(source, **flags):
        return export(source, tmp_path / "onnx", 2, **flags)["said"]

    assert "fine-tune it" in error(toy)
    assert f"its model is in {model}" in error(model.parent)
    assert "the model that it was exported from" in error(exported)
    assert "label" in error(model, data=TRAIN.with_name("new.csv"))
    assert not (tmp_path / "onnx").exists()


def test_a_sweep_stands_for_its_best_trial_and_folds_are_refused(shallow, tmp_path):
    sweep = train(shallow, tmp_path / "sweep", valid=VALID, max_steps=2, sweep="seed=1,2").folder
    export(sweep, tmp_path / "onnx")
    expected = predict(sweep, VALID, tmp_path / "p.csv")
    assert_close(softmax(logits_of(tmp_path / "onnx"), 1), expected)

    folds = train(shallow, tmp_path / "folds", max_steps=2, folds=2).folder
    assert "fold-1/model" in export(folds, tmp_path / "other", 2)["said"]
    refused = octavo("push", model=folds, repo="me/model", dry_run=True, status=2)
    assert "fold-1/model" in refused.stderr
