"""The task mlm against transformers, which is given Octavo's masks."""

import json

import numpy as np
import pytest
import torch
from random_models import LENGTH, family_cases, load_export, run, save_random
from reference import LAYOUTS, STEPS, compare_ten_steps, largest_gradient_error, probe
from transformers import AutoModelForMaskedLM, AutoTokenizer, pipeline

from harness import TINY, TRAIN, evaluate, predict_lines, train, write_csv
from samples import messages

FIRST_EPOCH, SECOND_EPOCH, EVALUATION = range(3)


def probe_masks(folder, **flags):
    ours = probe(folder, task="mlm", **flags)
    return ours, json.loads((folder / "masks.json").read_text())


def guess(model, example, when):
    """transformers' mean loss, and how many of how many tokens it has right."""
    masked, labels = example["masks"][when], np.full(len(example["tokens"]), -100)
    places = masked["places"]
    labels[places] = np.array(example["tokens"])[places]
    output = run(model, {"input_ids": masked["tokens"], "labels": labels.tolist()})
    return output.loss, (output.logits[0].argmax(-1).numpy() == labels).sum(), len(places)


def mean_loss(model, examples, when):
    """As in a padded batch, each masked token counts alike."""
    guesses = [guess(model, example, when) for example in examples]
    return sum(loss * count for loss, _, count in guesses) / sum(count for *_, count in guesses)


@pytest.mark.parametrize(("family", "layout"), family_cases("bert", "bertweet", "albert"))
def test_losses_gradients_and_export(family, layout, tmp_path):
    model, tokenizer = save_random(family, "mlm", tmp_path / "start")
    texts = [text for text, _ in messages()[:11]] + [f"a {tokenizer.pad_token} b Привет 😀"]
    data = write_csv(tmp_path / "d.csv", ["text"], [[text] for text in texts])
    flags = {
        "train": data,
        "batch_size": 9,
        "max_steps": 1,
        "max_length": LENGTH,
        **LAYOUTS[layout],
    }

    ours, examples = probe_masks(tmp_path, model=tmp_path / "start", **flags)
    assert examples[0]["tokens"] == tokenizer(texts[0]).input_ids
    loss = mean_loss(model, [examples[i] for i in ours.batches[0]], FIRST_EPOCH)
    loss.backward()
    largest_gradient_error(ours.gradients, model)

    flags |= {"task": "mlm", "valid": data, "dropout": 0, "warmup": 0, "learning_rate": 0.01}
    trained = train(tmp_path / "start", tmp_path / "run", **flags)
    assert trained.steps("loss") == pytest.approx([loss.item()], abs=1e-5)
    model = load_export(trained.model, "mlm")
    assert model.get_output_embeddings().weight is model.get_input_embeddings().weight
    expected = mean_loss(model, examples, EVALUATION).item()
    assert trained.summary["valid"]["loss"] == pytest.approx(expected, abs=1e-5)


def test_a_published_model_is_scored_as_transformers_does(tmp_path):
    _, examples = probe_masks(tmp_path, model=TINY, train=TRAIN, max_steps=1)
    model = AutoModelForMaskedLM.from_pretrained(TINY).eval()
    with torch.no_grad():
        losses, rights, counts = np.array([guess(model, own, EVALUATION) for own in examples]).T
    loss = np.average(losses, weights=counts)
    expected = {"loss": loss, "perplexity": np.exp(loss), "accuracy": rights.sum() / counts.sum()}
    assert evaluate(TINY, TRAIN, task="mlm") == pytest.approx({"count": 240, **expected}, rel=1e-5)
    lines = predict_lines(TINY, TRAIN, tmp_path, task="mlm")
    np.testing.assert_allclose([line["loss"] for line in lines], losses, rtol=0, atol=1e-4)


def test_masks_are_berts_and_are_drawn_anew_in_training_alone(tmp_path):
    save_random("bert", "mlm", tmp_path / "start")
    (tmp_path / "long.txt").write_text(" ".join(text for text, _ in messages() * 8))
    flags = {"model": tmp_path / "start", "train": tmp_path / "long.txt", "max_steps": 1}
    flags |= {"separator": "none", "max_length": 64, "batch_size": 4}
    first, other = (probe_masks(tmp_path, seed=seed, **flags)[1] for seed in (1, 2))
    tokenizer = AutoTokenizer.from_pretrained(TINY)
    whole = tokenizer((tmp_path / "long.txt").read_text()).input_ids
    inner = [token for own in first for token in own["tokens"][1:-1]]
    assert len(whole) - 2 <= len(inner) < 1.02 * len(whole), "windows should lose no token"

    def masks(examples, when):
        return [own["masks"][when] for own in examples]

    assert masks(first, EVALUATION) == masks(other, EVALUATION)
    for drawn in (masks(first, SECOND_EPOCH), masks(other, FIRST_EPOCH)):
        assert all(a != b for a, b in zip(masks(first, FIRST_EPOCH), drawn, strict=True))
    pairs = []
    for own, masked in zip(first, masks(first, FIRST_EPOCH), strict=True):
        changed = np.flatnonzero(np.not_equal(own["tokens"], masked["tokens"]))
        assert set(changed) <= set(masked["places"]) <= set(range(1, len(own["tokens"]) - 1))
        pairs += [(own["tokens"][i], masked["tokens"][i]) for i in masked["places"]]
    before, after = np.array(pairs).T
    assert len(pairs) / len(inner) == pytest.approx(0.15, abs=0.01)
    shares = np.mean(after == tokenizer.mask_token_id), np.mean(after == before)
    assert shares == pytest.approx((0.8, 0.1), abs=0.025)


@pytest.mark.usefixtures("optimised")
def test_ten_steps_over_two_epochs(tmp_path):
    start = tmp_path / "start"
    model, _ = save_random("bert", "mlm", start)
    data = write_csv(tmp_path / "d.csv", ["text"], [[text] for text, _ in messages()[:15]])
    flags = {"train": data, "batch_size": 3}
    ours, examples = probe_masks(tmp_path, model=start, max_steps=STEPS, **flags)
    losses = (
        mean_loss(model, [examples[i] for i in batch], step // 5)
        for step, batch in enumerate(ours.batches)
    )
    trained, _ = compare_ten_steps(model, losses, start, tmp_path, task="mlm", **flags)
    assert len(pipeline("fill-mask", str(trained.model))("my [MASK] is late")) == 5
    tuned = train(trained.model, tmp_path / "classify", max_steps=1, learning_rate=0)
    table = "bert.embeddings.word_embeddings.weight"
    np.testing.assert_equal(tuned.weights[table], trained.weights[table])
