"""Texts that are longer than --max-length. tests/parity has the arithmetic."""

import json
import random

import numpy as np
import pytest

import samples
from harness import TINY, TRAIN, evaluate, inspect, octavo, predict, train, write_csv

FILLER = ["the", "a", "of", "and", "to", "in", "is", "it", "for", "on", "with", "that"]


def write_late_verdicts(path, count, seed):
    """Each word is one token. Only those after the 512th say anything."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        verdict = ["terrible", "wonderful"][number % 2]
        words = rng.choices(FILLER, k=rng.randrange(560, 700))
        for place in rng.sample(range(520, len(words)), 8):
            words[place] = verdict
        rows.append((" ".join(words), verdict))
    return write_csv(path, ["text", "label"], rows)


@pytest.mark.usefixtures("optimised")
def test_windows_learn_what_truncation_cannot(tmp_path):
    data = {
        name: write_late_verdicts(tmp_path / f"{name}.csv", count, seed=count)
        for name, count in [("train", 96), ("test", 60)]
    }
    flags = {"batch_size": 8, "epochs": 4, **data}
    cut = train(TINY, tmp_path / "cut", **flags)
    assert cut.summary["test"]["accuracy"] < 0.7
    assert "--long-texts windows" in cut.stderr

    whole = train(TINY, tmp_path / "whole", long_texts="windows", **flags)
    assert whole.summary["test"]["accuracy"] > 0.95
    assert "96 rows in 192 windows" in whole.stderr
    assert evaluate(whole.model, data["test"])["loss"] == pytest.approx(
        whole.summary["test"]["loss"]
    )
    assert evaluate(whole.model, data["test"], long_texts="truncate")["accuracy"] < 0.7


@pytest.fixture
def lists(tmp_path):
    return samples.write_lists(tmp_path / "lists.csv")


def test_windows_give_the_same_run_on_any_devices_and_their_model_remembers(toy, lists, tmp_path):
    flags = {"train": lists, "max_steps": 3, "max_length": 12, "long_texts": "windows"}
    flags["stride"] = 2
    one = train(toy, tmp_path / "one", **flags)
    three = train(
        toy, tmp_path / "three", devices=3, kernels="off", micro_batch_tokens=128, **flags
    )
    assert three.steps("loss") == pytest.approx(one.steps("loss"), abs=1e-5)
    assert three.steps("grad_norm") == pytest.approx(one.steps("grad_norm"), rel=1e-4)
    assert one.steps("examples") == [32] * 3

    ours = json.loads((one.model / "config.json").read_text())["octavo"]
    assert (ours["long_texts"], ours["stride"]) == ("windows", 2)
    assert "read in windows" in (one.model / "README.md").read_text()
    further = train(one.model, tmp_path / "further", train=lists, max_steps=1)
    assert further.events("data")[0]["windows"] == one.events("data")[0]["windows"] > 240


@pytest.mark.parametrize("cut", ["end", "start", "middle"])
def test_a_huge_text_is_cut_as_a_short_one_is(tuned, tmp_path, cut):
    start, end = "where is my parcel " * 5, "refund my card now " * 5
    texts = [[start + "the " * count + end] for count in (50, 400_000)]
    data = write_csv(tmp_path / "d.csv", ["text"], [*texts, [start], [end]])
    short, huge, first, last = predict(
        tuned.model, data, tmp_path / "p.csv", truncate=cut, max_length=22
    )
    np.testing.assert_allclose(huge, short, atol=1e-6)
    assert np.allclose(short, first, atol=1e-6) == (cut == "end")
    assert np.allclose(short, last, atol=1e-6) == (cut == "start")


def test_one_huge_text_is_cut_to_its_windows_and_the_run_says_what_it_costs(toy, tmp_path):
    rows = [("my " * 99_000, "a")] + [("my parcel", "b")] * 99
    data = write_csv(tmp_path / "d.csv", ["text", "label"], rows)
    lengths = inspect(data, model=toy, long_texts="windows")["lengths"]
    assert [lengths[key] for key in ("examples", "max", "truncated")] == [32_768 / 64 + 99, 64, 1]

    flags = {"train": data, "long_texts": "windows", "max_windows": 20, "batch_size": 4}
    run = train(toy, tmp_path / "run", epochs=1, **flags)
    assert "100 rows in 119 windows" in run.stderr
    assert "room for the 20 windows of the longest text" in run.stderr
    assert "in 119 windows" in octavo("evaluate", model=run.model, data=data).stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"long_texts": "windows", "max_length": 22, "stride": 11}, "pass --stride 10 or less"),
        ({"stride": 3}, "--stride applies to question answering, tagging and --long-texts windows"),
        ({"max_windows": 3}, "--max-windows applies to --long-texts windows"),
        ({"truncate": "start", "task": "qa"}, "--truncate does not apply to questions"),
    ],
)
def test_what_cannot_be_is_refused(toy, tmp_path, flags, words):
    questions = samples.write_squad(tmp_path / "q.json", samples.questions(4))
    data = questions if "task" in flags else TRAIN
    assert words in octavo("plan", model=toy, train=data, status=2, **flags).stderr
