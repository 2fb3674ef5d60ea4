"""The task embed against sentence-transformers."""

import numpy as np
import pytest
import torch
from random_models import LENGTH, family_cases, save_random
from reference import LAYOUTS, largest_gradient_error, probe
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import evaluation, losses, modules
from transformers import AutoModel

from harness import MINILM, awkward_texts, evaluate, octavo, predict_lines, train, write_csv
from samples import messages, write_lines

TEXTS = sorted({text for text, _ in messages()})


def save_sentence_model(family, folder, pooling="mean", *more):
    save_random(family, "qa", folder.with_name("encoder"))
    encoder = modules.Transformer(str(folder.with_name("encoder")), max_seq_length=LENGTH)
    model = SentenceTransformer(
        modules=[encoder, modules.Pooling(32, pooling), *more], device="cpu"
    )
    model.save(str(folder), create_model_card=False)
    return model.eval()


def ranking_loss(model, rows):
    columns = [model.preprocess(list(column)) for column in zip(*rows, strict=True)]
    return losses.MultipleNegativesRankingLoss(model)(columns, None)


def embeddings(model, texts, folder):
    data = write_lines(folder / "texts.jsonl", [{"text": text} for text in texts])
    octavo("predict", model=model, data=data, out=folder / "e.npy")
    return np.load(folder / "e.npy")


@pytest.mark.parametrize(("family", "layout"), family_cases("bert", "roberta", "mpnet"))
def test_loss_gradients_and_export(family, layout, tmp_path):
    """The split layout has triplets, whose rivals lie on other devices and micro-batches."""
    size, pooling = (
        (3, "mean") if layout == "split" else (2, "cls" if layout == "kernels" else "mean")
    )
    model = save_sentence_model(
        family, tmp_path / "start", pooling, *[modules.Normalize()] * (size - 2)
    )
    rows = [TEXTS[i : i + size] for i in range(0, 14 * size, size)]
    rows[2][1] = "long " * 60
    data = write_csv(tmp_path / "d.csv", ["anchor", "positive", "negative"][:size], rows)
    flags = {"train": data, "batch_size": 11, "max_steps": 1, **LAYOUTS[layout]}

    ours = probe(tmp_path, model=tmp_path / "start", **flags)
    texts = [text for row in rows for text in row]
    np.testing.assert_allclose(ours.logits, model.encode(texts), rtol=0, atol=1e-5)
    loss = ranking_loss(model, [rows[example // size] for example in ours.batches[0][::size]])
    loss.backward()
    encoder = model[0].auto_model
    if getattr(encoder, "pooler", None):
        encoder.pooler.requires_grad_(False)
    gradients = {name.partition(".")[2]: own for name, own in ours.gradients.items()}
    largest_gradient_error(gradients, encoder)

    trained = train(
        tmp_path / "start", tmp_path / "run", dropout=0, warmup=0, learning_rate=0.01, **flags
    )
    assert trained.steps("loss") == pytest.approx([loss.item()], abs=1e-5)
    _, report = AutoModel.from_pretrained(trained.model, output_loading_info=True)
    assert not any(report.values()), report
    expected = SentenceTransformer(str(trained.model), device="cpu").encode(texts)
    np.testing.assert_allclose(
        embeddings(trained.model, texts, tmp_path), expected, rtol=0, atol=1e-5
    )
    assert np.allclose(np.linalg.norm(expected, axis=1), 1) == (size == 3)


def test_what_matches_an_anchor_is_no_rival_to_its_positive(tmp_path):
    model = save_sentence_model("bert", tmp_path / "start")
    a, b, c, d, e, f, g, h = TEXTS[:8]
    rows = [(a, b, h), (c, b.upper(), ""), (a, d, ""), (e, f, ""), (g, e, "")]
    rivals = [[f, e, h], [d, f, e, h], [f, e, h], [b, b, d, h], [b, b, d, f, h]]
    data = write_csv(tmp_path / "d.csv", ["anchor", "positive", "negative"], rows)
    run = train(
        tmp_path / "start", tmp_path / "run", train=data, max_steps=1, dropout=0, batch_size=8
    )
    with torch.no_grad():
        each = [
            ranking_loss(model, [(*row[:2], *own)]) for row, own in zip(rows, rivals, strict=True)
        ]
    assert run.steps("loss") == pytest.approx([np.mean(each)], abs=1e-5)


def test_a_published_model_gives_its_embeddings_and_its_scores(tmp_path, record_property):
    model = SentenceTransformer(MINILM, device="cpu")
    texts = [*TEXTS[:20], *awkward_texts(14), " ".join(TEXTS[:60])]
    error = np.abs(embeddings(MINILM, texts, tmp_path) - model.encode(texts)).max()
    record_property("embeddings", float(error))
    assert error < 1e-5
    [line, *_] = predict_lines(MINILM, tmp_path / "texts.jsonl", tmp_path)
    assert line["embedding"] == np.load(tmp_path / "e.npy")[0].tolist()

    anchors, positives = TEXTS[0:120:2], TEXTS[1:120:2]
    data = write_csv(
        tmp_path / "d.csv", ["anchor", "positive"], zip(anchors, positives, strict=True)
    )
    queries, corpus = ({str(i): text for i, text in enumerate(own)} for own in (anchors, positives))
    theirs = evaluation.InformationRetrievalEvaluator(
        queries,
        corpus,
        {key: {key} for key in queries},
        mrr_at_k=[60],
        precision_recall_at_k=[1, 10],
    )(model)
    with torch.no_grad():
        loss = ranking_loss(model, list(zip(anchors, positives, strict=True))).item()
    expected = {"count": 60, "loss": loss, "mrr": theirs["cosine_mrr@60"]}
    expected |= {f"recall_at_{k}": theirs[f"cosine_recall@{k}"] for k in (1, 10)}
    assert 0 < expected["recall_at_1"] < expected["recall_at_10"] < 1
    assert evaluate(MINILM, data) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("pooling", "more", "message"),
    [("max", [], 'its pooling is ["max"]'), ("mean", [modules.Dense(32, 8)], 'the module "Dense"')],
)
def test_modules_that_octavo_lacks_are_refused_by_name(pooling, more, message, tmp_path):
    save_sentence_model("bert", tmp_path / "model", pooling, *more)
    data = write_csv(tmp_path / "d.csv", ["text"], [["a text"]])
    assert (
        message in octavo("predict", model=tmp_path / "model", data=data, out="-", status=2).stderr
    )
