"""Each task's frames, on their way in and on their way out."""

import numpy as np
import pandas

import octavo
import samples
from harness import TINY, TRAIN
from octavo._predictions import read_csv


def predictions(folder, frame, **options):
    """As `predict` gives them, which must be as the run's own file does."""
    frame.index = frame.index + 100
    run = octavo.train(model=TINY, train=frame, test=frame, max_steps=1, out=folder, **options)
    rows = octavo.predict(model=run.model, data=frame)
    assert rows.index.equals(frame.index)
    stored = read_csv(run.model.with_name("predictions") / "test.csv").set_index(rows.index)
    assert list(stored.columns) == list(rows.columns)
    assert stored.map(type).equals(rows.map(type))
    return rows


def test_tags(tmp_path):
    frame = pandas.DataFrame(samples.tagged(12), columns=["tokens", "ner_tags"])
    rows = predictions(tmp_path, frame)
    assert list(rows.columns) == ["entities", "tags"]
    assert rows["tags"].map(len).equals(frame["tokens"].map(len))


def test_several_numbers(tmp_path):
    frame = pandas.DataFrame(samples.rated(12), columns=["text", "stars", "age"])
    frame["age"] = pandas.to_numeric(frame["age"], errors="coerce")
    rows = predictions(tmp_path, frame, label=["stars", "age"])
    assert list(rows.columns) == ["value_stars", "value_age", "grade_stars", "grade_age"]
    assert rows["value_age"].between(40, 70).all()


def test_choices_by_index_and_by_text(tmp_path):
    frame = pandas.DataFrame(samples.quizzes(12), columns=["prompt", "choices", "label"])
    rows = predictions(tmp_path / "index", frame)
    scores = rows.filter(like="score_")
    assert rows["label"].tolist() == np.nanargmax(scores, axis=1).tolist()
    assert scores.count(axis=1).equals(frame["choices"].map(len))

    frame["label"] = [own[i] for own, i in zip(frame["choices"], frame["label"], strict=True)]
    texts = predictions(tmp_path / "text", frame)["label"]
    assert texts.tolist() == [
        own[i] for own, i in zip(frame["choices"], rows["label"], strict=True)
    ]


def test_choices_may_be_a_list_of_columns():
    found = octavo.inspect(TRAIN.with_name("replies.csv"), choices=["A", "B", "C"])
    assert found["task"] == "choice"


def test_masked_texts(tmp_path):
    frame = pandas.DataFrame({"text": [text for text, _ in samples.messages()[:12]]})
    assert (predictions(tmp_path, frame, task="mlm")["loss"] > 0).all()


def test_embeddings(tmp_path):
    frame = pandas.DataFrame(samples.matches(12), columns=["anchor", "positive", "wrong"])
    rows = predictions(tmp_path, frame, negative="wrong")
    assert np.stack(rows["embedding"]).shape == (12, 128)
