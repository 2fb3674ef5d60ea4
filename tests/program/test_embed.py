"""Embeddings: the forms of their files, their export, and their predictions."""

import json

import numpy as np
import pytest

from harness import TINY, TRAIN, evaluate, inspect, octavo, read_csv, train, write_csv
from samples import matches

ROWS = matches(60)


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ("anchor positive", {}),
        ("query positive", {}),
        ("question answer", {"task": "embed"}),
        ("sentence1 sentence2", {"task": "embed"}),
        ("english french", {"task": "embed"}),
    ],
)
def test_pairs_are_found(tmp_path, header, flags):
    report = inspect(write_csv(tmp_path / "d.csv", header.split(), [r[:2] for r in ROWS]), **flags)
    assert [report[key] for key in ("task", "text", "text_pair")] == ["embed", *header.split()]


def test_a_negative_is_named_and_a_pair_needs_both_texts(tmp_path):
    data = write_csv(tmp_path / "d.csv", ["x", "y", "z"], [ROWS[0], ("a b", " ", "c"), *ROWS])
    flags = {"text": "x", "text_pair": "y", "negative": "z"}
    assert "line 3: a text of the pair is empty" in inspect(data, status=2, **flags)
    report = inspect(data, skip_bad_rows=True, **flags)
    assert (report["task"], report["sample"][0]["negatives"]) == ("embed", [ROWS[0][2]])


def test_labels_are_no_matching_texts(tmp_path):
    error = octavo("plan", model=TINY, train=TRAIN, task="embed", status=2).stderr
    assert "has no columns with usual names for a pair of texts" in error
    rows = [(a, b, i % 2) for i, (a, b, _) in enumerate(ROWS)]
    data = write_csv(tmp_path / "d.csv", ["sentence1", "sentence2", "label"], rows)
    assert "every pair is taken to match" in inspect(data, task="embed")["warnings"][0]


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embed")
    header = ["anchor", "positive", "negative"]
    data = write_csv(folder / "t.csv", header, matches(240, seed=2))
    valid = write_csv(folder / "v.csv", header, ROWS)
    return train(TINY, folder / "run", train=data, valid=valid, test=TRAIN, epochs=6), valid


def test_training_improves_on_the_base_and_leaves_only_its_own_files(embedder):
    run, valid = embedder
    before = evaluate(TINY, valid, task="embed")
    assert run.summary["valid"]["recall_at_10"] > before["recall_at_10"] + 0.05
    assert sum(event["best"] for event in run.events("evaluation")) > 1
    assert "your" not in run.stderr
    assert not (run.folder / "model.saved").exists()
    pooling = json.loads((run.model / "1_Pooling/config.json").read_text())
    assert pooling["pooling_mode_mean_tokens"]


def test_a_matrix_has_a_row_for_each_of_the_input(embedder, tmp_path):
    run, _ = embedder
    first = read_csv(TRAIN)[0]["text"]
    (tmp_path / "d.csv").write_text(f"id,text\n1,bad,row\n2,{first}\n")
    octavo(
        "predict",
        model=run.model,
        data=tmp_path / "d.csv",
        out=tmp_path / "e.npy",
        skip_bad_rows=True,
        header="yes",
    )
    skipped, own = np.load(tmp_path / "e.npy")
    assert np.isnan(skipped).all()
    assert np.linalg.norm(own) == pytest.approx(1)
    tested = json.loads(read_csv(run.folder / "predictions/test.csv")[0]["embedding"])
    np.testing.assert_allclose(own, tested, rtol=0, atol=1e-5)


def test_what_does_not_apply_is_refused(embedder, tuned, tmp_path):
    run, valid = embedder
    for models, out, message in [
        ([run.model, run.model], "e.npy", "cannot be averaged"),
        (tuned.model, "e.npy", "only embeddings can be written as .npy"),
    ]:
        assert (
            message
            in octavo("predict", model=models, data=TRAIN, out=tmp_path / out, status=2).stderr
        )
    assert (
        "choose cls or mean"
        in octavo("plan", model=TINY, train=valid, pooling="mean-max", status=2).stderr
    )


def test_the_export_is_a_base_with_the_usual_head(embedder, tmp_path):
    run = train(embedder[0].model, tmp_path / "run", max_steps=1)
    assert "can load only this model's encoder" not in run.stderr
    assert not (run.model / "modules.json").exists()
