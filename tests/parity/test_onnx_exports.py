"""ONNX exports of every family and head, against transformers, PyTorch and `predict`.

The command itself refuses an export that differs from `predict` by more than 1e-4.
"""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from notebook_modules import CASES
from random_models import FAMILIES, LENGTH, OTHERS, run, save_random
from scipy.special import expit, softmax
from test_embeddings import embeddings, save_sentence_model
from test_modules import Job
from transformers import AutoTokenizer

from exports import assert_close, export, session_of
from harness import ROOT, VALID, predict_lines, write_csv
from samples import messages

TEXTS = [text for text, _ in messages(VALID)[:4]] + ["", "so long " * LENGTH]
TASKS = ["classify", "multilabel", "regress", "qa", "tag", "choice", "mlm"]
QUICK = {"roberta": "tag", "modernbert": "classify", "deberta-v3": "qa", "deberta-v2": "regress"}
QUICK |= {"mpnet": "multilabel", "albert": "mlm", "distilbert": "choice"}


def cases(names, quick):
    return [pytest.param(name, marks=[pytest.mark.slow] * (name not in quick)) for name in names]


def padded(tokenizer, side, *texts, length=LENGTH):
    options = {"truncation": True, "max_length": length, "padding": True, "padding_side": side}
    return dict(tokenizer(*texts, **options, return_tensors="np"))


def assert_rows_match(model, session, inputs, task):
    """Each row of the batch gives what transformers gives for it alone."""
    shape = (-1, 2) if task == "choice" else (-1,)
    outputs = session({name: x.reshape(*shape, x.shape[1]) for name, x in inputs.items()})
    for i, mask in enumerate(inputs["attention_mask"] == 1):
        example = {name: x[i, mask].tolist() for name, x in inputs.items()}
        if task == "choice":
            expected = run(model, {name: [x] for name, x in example.items()})
            assert_close(outputs["logits"][i // 2, i % 2], expected.logits.item())
            continue
        expected = run(model, example)
        for name, x in outputs.items():
            actual = x[i, mask] if task in ("qa", "tag", "mlm") else x[i]
            assert_close(actual, expected[name][0].detach())


@pytest.mark.parametrize(
    ("family", "task"),
    [
        pytest.param(family, task, marks=[pytest.mark.slow] * (QUICK.get(family) != task))
        for family in [*FAMILIES, *OTHERS]
        for task in (TASKS if family in FAMILIES else ["tag"])
    ],
)
def test_every_family_and_task(family, task, tmp_path, record_property):
    model, _ = save_random(family, task, tmp_path / "start")
    result = export(tmp_path / "start", tmp_path / "onnx", task=task, max_length=LENGTH)
    record_property("difference", result["difference"])
    tokenizer, session = (
        AutoTokenizer.from_pretrained(tmp_path / "onnx"),
        session_of(tmp_path / "onnx"),
    )
    assert_rows_match(model, session, padded(tokenizer, "right", TEXTS), task)
    pairs = padded(tokenizer, "left", TEXTS[:4], TEXTS[:1:-1], length=LENGTH - 5)
    assert_rows_match(model, session, pairs, task)
    assert_rows_match(model, session, {name: x[:2, -1:] for name, x in pairs.items()}, task)


@pytest.mark.parametrize("family", cases(["modernbert", "published-deberta"], ["modernbert"]))
def test_a_length_at_which_octavo_attends_in_bands_and_buckets(family, tmp_path):
    model, _ = save_random(family, "tag", tmp_path / "start")
    export(tmp_path / "start", tmp_path / "onnx")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "onnx")
    inputs = padded(tokenizer, "left", [" ".join(TEXTS * 9), " ".join(TEXTS)], length=512)
    assert_rows_match(model, session_of(tmp_path / "onnx"), inputs, "tag")


@pytest.mark.parametrize("family", cases(FAMILIES, ["bert"]))
def test_embeddings(family, tmp_path):
    pooling = ["cls", "mean"][list(FAMILIES).index(family) % 2]
    model = save_sentence_model(family, tmp_path / "start", pooling)
    export(tmp_path / "start", tmp_path / "onnx")
    texts = [text for text in TEXTS if text]
    inputs = padded(AutoTokenizer.from_pretrained(tmp_path / "onnx"), "right", texts)
    outputs = session_of(tmp_path / "onnx")(inputs)
    assert_close(outputs["sentence_embedding"], model.encode(texts))
    assert_close(outputs["sentence_embedding"], embeddings(tmp_path / "start", texts, tmp_path))
    for actual, expected in zip(
        outputs["last_hidden_state"],
        model.encode(texts, output_value="token_embeddings"),
        strict=True,
    ):
        assert_close(actual[: len(expected)], expected)


@pytest.mark.parametrize("name", cases(CASES, ["convolutions", "lstm"]))
def test_a_pytorch_module(name, tmp_path):
    """The units of its targets are no part of its weights, but are of the graph."""
    job = Job(name, tmp_path)
    trained = job.train(max_steps=2)
    export(trained.model, tmp_path / "onnx")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "onnx")
    texts = [[text for text in TEXTS if text]] * (2 if job.case.task == "regress" else 1)
    data = write_csv(
        tmp_path / "new.csv", ["text", "text_pair"][: len(texts)], zip(*texts, strict=True)
    )
    rows = predict_lines(trained.model, data, tmp_path)
    expected = [list(row["scores"].values()) if "scores" in row else [row["value"]] for row in rows]
    activate = {"regress": np.array, "multilabel": expit}.get(
        job.case.task, lambda x: softmax(x, 1)
    )
    for side in ("right", "left"):
        logits = session_of(tmp_path / "onnx")(padded(tokenizer, side, *texts))["logits"]
        assert_close(activate(logits), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*FAMILIES, "lstm", "convolutions"])
def test_int8_stays_near(name, tmp_path):
    """Seven bits round a weight by up to 1%, and a broken graph would be off by all of it."""
    if name in FAMILIES:
        save_random(name, "tag", model := tmp_path / "start")
    else:
        model = Job(name, tmp_path).train(max_steps=1).model
    result = export(model, tmp_path / "onnx", quantize="int8", max_length=LENGTH)
    assert 1e-4 < result["quantized_difference"] < 0.2


IN_OPTIMUM = """
import json, sys
import optimum.onnxruntime, transformers
texts, results = json.loads(sys.argv[1]), {}
for folder, kind in json.loads(sys.argv[2]).items():
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    if kind == "MultipleChoice":
        inputs = {name: x[None] for name, x in inputs.items()}
    model = getattr(optimum.onnxruntime, "ORTModelFor" + kind).from_pretrained(folder)
    results[folder] = {name: x.tolist() for name, x in model(**inputs).items()}
print(json.dumps(results))
"""
OPTIMUM_CLASSES = {
    "classify": "SequenceClassification",
    "qa": "QuestionAnswering",
    "tag": "TokenClassification",
    "choice": "MultipleChoice",
    "mlm": "MaskedLM",
    "embed": "FeatureExtraction",
}


def test_optimum_loads_each_kind(tmp_path):
    """It needs transformers 4, so it runs in a process of its own."""
    texts, expected = TEXTS[:2], {}
    for task in OPTIMUM_CLASSES:
        start, out = tmp_path / f"{task}-start", tmp_path / task
        model, tokenizer = save_random("bert", "qa" if task == "embed" else task, start)
        export(start, out, task=task, external_data=task == "tag" or None)
        inputs = tokenizer(texts, padding=True, return_tensors="pt")
        is_real = inputs["attention_mask"] == 1
        if task == "choice":
            inputs = {name: x[None] for name, x in inputs.items()}
        with torch.no_grad():
            expected[task] = (model.bert if task == "embed" else model)(**inputs)

    kinds = {str(tmp_path / task): kind for task, kind in OPTIMUM_CLASSES.items()}
    words = [sys.executable, "-c", IN_OPTIMUM, json.dumps(texts), json.dumps(kinds)]
    env = os.environ | {"PYTHONPATH": str(ROOT / ".deps/optimum"), "HF_HUB_OFFLINE": "1"}
    results = json.loads(subprocess.check_output(words, env=env))
    for task, outputs in zip(OPTIMUM_CLASSES, results.values(), strict=True):
        assert outputs.keys() == expected[task].keys()
        places = slice(None) if task in ("classify", "choice") else is_real
        for name, values in outputs.items():
            assert_close(torch.tensor(values)[places], expected[task][name][places])
