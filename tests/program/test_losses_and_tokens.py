"""What --loss and --add-tokens record, note and refuse. tests/parity has their arithmetic."""

import json

import numpy as np
import pytest

from harness import tokenize, train, write_csv
from samples import messages, write_scored_pairs


def test_a_run_records_them_only_where_they_are_used(undisturbed, toy, tmp_path):
    names = ["loss", "focal_gamma", "huber_delta", "add_tokens"]
    names += ["teacher", "teacher_temperature", "teacher_weight"]
    focal = train(toy, tmp_path / "run", loss="focal", max_steps=1)
    for run, expected in [(undisturbed, [None, None]), (focal, ["focal", 2])]:
        settings = json.loads((run.folder / "run.json").read_text())["settings"]
        assert [settings[name] for name in names] == expected + [None] * 5
    assert "loss was" in train(toy, focal.folder, max_steps=1, status=2).stderr


def test_new_tokens_are_learnt_and_exported(toy, tmp_path):
    """The first run leaves the file's tokens in the cache."""
    rows = [(f"{text} [A,B]", label) for text, label in messages()]
    flags = {"train": write_csv(tmp_path / "d.csv", ["text", "label"], rows), "weight_decay": 0}
    before = train(toy, tmp_path / "plain", max_steps=1, learning_rate=0, **flags)
    tokens = ["[A,B]", "<unused>", "[A,B]", "order", "[SEP]"]
    run = train(toy, tmp_path / "run", add_tokens=tokens, max_steps=3, **flags)
    assert 'the tokenizer has "[SEP]", "order" already' in run.stderr
    assert 'no training text has "<unused>"' in run.stderr

    old, new = (own.weights["bert.embeddings.word_embeddings.weight"] for own in (before, run))
    assert len(new) == len(old) + 2
    assert tokenize(run.model, ["[a,b]<unused>"])[0]["ids"][1:-1] == [len(old), len(old) + 1]
    np.testing.assert_allclose(new[-1], old.mean(0), rtol=0, atol=1e-6)
    assert np.abs(new[-2] - new[-1]).max() > 1e-4


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"loss": "huber"}, "--loss huber does not apply to the task classify"),
        ({"loss": "focal", "train": write_scored_pairs}, "or choose huber or l1"),
        ({"focal_gamma": 1}, "--focal-gamma applies to --loss focal"),
        ({"loss": "l1", "huber_delta": 1, "train": write_scored_pairs}, "applies to --loss huber"),
        ({"add_tokens": "<x>", "freeze": 0}, "--add-tokens does not go with --freeze"),
        ({"add_tokens": "<x>", "lora": 4}, "--add-tokens does not go with --lora"),
        ({"add_tokens": ["<x>", "<X>"]}, "would never be read"),
        ({"add_tokens": " "}, "is blank"),
    ],
)
def test_what_makes_no_sense_is_refused(toy, flags, words, tmp_path):
    data = {"train": flags["train"](tmp_path / "d.csv")} if "train" in flags else {}
    assert words in train(toy, tmp_path / "run", status=2, **flags | data).stderr
