"""The task choice against transformers."""

import numpy as np
import pytest
import torch
from random_models import LENGTH, family_cases, run, save_random, train_and_load
from reference import LAYOUTS, largest_gradient_error, probe

from harness import predict_lines
from samples import quizzes, write_lines

ROWS = quizzes(14)
ROWS[2] = ("long " * 60, ["Привет 😀", "longer " * 60], 1)


def logits_of(model, tokenizer, prompt, endings):
    """One ending at a time, so that there is no padding."""
    pairs = (tokenizer(prompt, ending, truncation=True, max_length=LENGTH) for ending in endings)
    return torch.cat([run(model, {k: [v] for k, v in pair.items()}).logits[0] for pair in pairs])


@pytest.mark.parametrize(("family", "layout"), family_cases("bert", "roberta", "electra"))
def test_logits_gradients_and_export(family, layout, tmp_path):
    """The split layout parts a question's endings, over devices and micro-batches."""
    model, tokenizer = save_random(family, "choice", tmp_path / "start")
    records = [{"prompt": p, "choices": own, "label": i, "w": len(p) % 3} for p, own, i in ROWS]
    data = write_lines(tmp_path / "d.jsonl", records)
    flags = {
        "train": data,
        "batch_size": 11,
        "max_steps": 1,
        "max_length": LENGTH,
        **LAYOUTS[layout],
    }
    flags |= {"weight": "w", "label_smoothing": 0.1}

    ours = probe(tmp_path, model=tmp_path / "start", **flags)
    logits = [logits_of(model, tokenizer, prompt, own) for prompt, own, _ in ROWS]
    np.testing.assert_allclose(ours.logits[:, 0], torch.cat(logits).detach(), rtol=0, atol=1e-5)
    owners = [row for row, (_, own, _) in enumerate(ROWS) for _ in own]
    weights = {owners[example]: records[owners[example]]["w"] for example in ours.batches[0]}
    assert len(weights) == 11
    criterion = torch.nn.CrossEntropyLoss(label_smoothing=0.1)
    loss = sum(w * criterion(logits[i], torch.tensor(ROWS[i][2])) for i, w in weights.items())
    loss /= sum(weights.values())
    loss.backward()
    # A shift of every ending's logit is one that the softmax ignores.
    largest_gradient_error(ours.gradients, model, zero=("classifier.bias", "head.norm.bias"))

    trained, model, tokenizer = train_and_load(tmp_path, "choice", loss, **flags)
    for (prompt, own, _), line in zip(
        ROWS, predict_lines(trained.model, data, tmp_path), strict=True
    ):
        expected = logits_of(model, tokenizer, prompt, own).softmax(-1).tolist()
        assert list(line["scores"].values()) == pytest.approx(expected, abs=1e-5)
