"""The task tag against transformers and seqeval."""

import random

import numpy as np
import pytest
import torch
from random_models import LENGTH, TAGS, family_cases, run, save_random, train_and_load
from reference import LAYOUTS, largest_gradient_error, probe
from seqeval import metrics as seqeval
from transformers import pipeline

from harness import evaluate, predict_lines, train
from samples import tagged, write_conll, write_lines

ROWS = tagged(20)


def encode(tokenizer, words, tags):
    """Octavo gives a model the words with spaces between them, as it will meet them in use."""
    inputs = tokenizer(" ".join(words), return_offsets_mapping=True)
    ends = np.cumsum([len(word) + 1 for word in words]) - 1
    owners = [
        None if inputs.token_to_sequence(i) is None else int(np.searchsorted(ends, start, "right"))
        for i, (start, _) in enumerate(inputs.pop("offset_mapping"))
    ]
    firsts = [owners.index(word) for word in range(len(words))]
    labels = np.full(len(owners), -100)
    labels[firsts] = [TAGS.index(tag) for tag in tags]
    return {**inputs, "labels": labels.tolist()}, firsts


@pytest.mark.parametrize(
    ("family", "layout"), family_cases("bert", "roberta", "modernbert", without=["bertweet"])
)
def test_logits_gradients_and_export(family, layout, tmp_path):
    model, tokenizer = save_random(family, "tag", tmp_path / "start")
    rows = [row for row in ROWS if len(encode(tokenizer, *row)[0]["labels"]) <= LENGTH]
    data = write_conll(tmp_path / "d.conll", rows)
    examples = [encode(tokenizer, *row)[0] for row in rows]
    flags = {
        "train": data,
        "batch_size": 12,
        "max_steps": 1,
        "max_length": LENGTH,
        **LAYOUTS[layout],
    }

    ours = probe(tmp_path, model=tmp_path / "start", **flags)
    outputs = [run(model, example) for example in examples]
    logits = torch.cat([output.logits[0] for output in outputs]).detach()
    np.testing.assert_allclose(ours.logits, logits, rtol=0, atol=1e-5)
    # As in a padded batch, each word counts alike.
    words = {i: len(rows[i][0]) for i in ours.batches[0]}
    loss = sum(outputs[i].loss * count for i, count in words.items()) / sum(words.values())
    loss.backward()
    largest_gradient_error(ours.gradients, model)

    trained, model, tokenizer = train_and_load(tmp_path, "tag", loss, **flags)
    for row, line in zip(rows, predict_lines(trained.model, data, tmp_path), strict=True):
        example, firsts = encode(tokenizer, *row)
        assert line["tags"] == [TAGS[i] for i in run(model, example).logits[0, firsts].argmax(-1)]


def test_each_word_of_a_long_text_is_learnt_once(tmp_path):
    """Without attention or positions, a word's loss is the same in any window."""
    model, tokenizer = save_random("bert", "tag", tmp_path / "start")
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "position" in name or ".value." in name:
                weight.zero_()
    model.save_pretrained(tmp_path / "start")
    whole = [[item for row in ROWS for item in row[i]] for i in (0, 1)]
    data = write_conll(tmp_path / "d.conll", [whole])
    flags = {"max_length": 20, "max_steps": 1, "batch_size": 100, "dropout": 0}
    trained = train(tmp_path / "start", tmp_path / "run", train=data, **flags)
    assert trained.events("data")[0]["windows"] > 10
    expected = run(model, encode(tokenizer, *whole)[0]).loss.item()
    assert trained.steps("loss") == pytest.approx([expected], abs=1e-5)


@pytest.mark.parametrize("prefixes", ["BI", "BIES"])
def test_scores_equal_seqevals(prefixes, tmp_path):
    """Both sides' tags are random, so they hold every ill-formed sequence too."""
    names = ["O", *(f"{prefix}-{kind}" for kind in ("LOC", "PER") for prefix in prefixes)]
    save_random("bert", "tag", tmp_path / "model", id2label=dict(enumerate(names)))
    rows, rng = tagged(150), random.Random(1)
    data = write_conll(tmp_path / "d.conll", rows)
    guessed = [line["tags"] for line in predict_lines(tmp_path / "model", data, tmp_path)]
    actual = [[tag if rng.random() < 0.7 else rng.choice(names) for tag in row] for row in guessed]
    write_conll(data, [(words, tags) for (words, _), tags in zip(rows, actual, strict=True)])

    scores = evaluate(tmp_path / "model", data)
    assert 0.2 < scores["f1"] < 0.9
    for name in ("f1", "precision", "recall", "accuracy"):
        assert scores[name] == pytest.approx(getattr(seqeval, f"{name}_score")(actual, guessed))
    report = seqeval.classification_report(actual, guessed, output_dict=True)
    for kind, own in scores["classes"].items():
        expected = [report[kind][key] for key in ("support", "precision", "recall", "f1-score")]
        assert [value or 0 for value in own.values()] == pytest.approx(expected)


@pytest.mark.slow
def test_a_published_model_finds_its_pipelines_entities(tmp_path):
    name = "dslim/bert-base-NER"
    texts = [" ".join(words) for words, _ in ROWS]
    texts += ["Wolfgang Schäuble (of Baden-Württemberg) met  Hugging Face, Inc. in Zürich 😀."]
    lines = predict_lines(
        name, write_lines(tmp_path / "d.jsonl", [{"text": t} for t in texts]), tmp_path
    )
    theirs = pipeline("token-classification", name, aggregation_strategy="first")(texts)
    assert sum(map(len, theirs)) > 20
    for line, expected in zip(lines, theirs, strict=True):
        assert [(e["start"], e["end"], e["label"], e["score"]) for e in line["entities"]] == [
            (e["start"], e["end"], e["entity_group"], pytest.approx(e["score"], abs=1e-4))
            for e in expected
        ]
