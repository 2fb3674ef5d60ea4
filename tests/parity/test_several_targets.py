"""Several numbers, and a probability for each class, against transformers and PyTorch."""

import numpy as np
import pytest
import torch
from random_models import load_export, run, save_random
from reference import LAYOUTS, largest_gradient_error, probe

import octavo
from harness import CLASSES, Run, predict_lines, train, write_csv
from samples import FLAGS, rated, voted


def test_several_numbers_of_which_some_are_missing(tmp_path):
    """They are learnt as standard scores, so the stored head is given in those."""
    rows = rated(24)
    numbers = np.array([[stars, age if isinstance(age, int) else np.nan] for _, stars, age in rows])
    standard = (numbers - np.nanmean(numbers, 0)) / np.nanstd(numbers, 0)
    written = [(row[0], *own) for row, own in zip(rows, standard, strict=True)]
    data = write_csv(tmp_path / "d.csv", ["text", "stars", "age"], written)
    head = {"num_labels": 2, "id2label": {0: "stars", 1: "age"}, "problem_type": "regression"}
    model, tokenizer = save_random("bert", "regress", tmp_path / "start", **head)
    flags = {
        "train": data,
        "label": "age,stars",
        "batch_size": 16,
        "max_steps": 1,
        **LAYOUTS["split"],
    }

    def logits_by(model):
        return torch.cat([run(model, tokenizer(text)).logits for text, *_ in rows])

    ours = probe(tmp_path, model=tmp_path / "start", **flags)
    logits, wanted = (
        x[ours.batches[0]] for x in (logits_by(model), torch.tensor(standard).float())
    )
    loss = torch.nn.functional.mse_loss(logits[~wanted.isnan()], wanted[~wanted.isnan()])
    loss.backward()
    largest_gradient_error(ours.gradients, model)
    trained = train(tmp_path / "start", tmp_path / "run", dropout=0, **flags)
    assert trained.steps("loss") == pytest.approx([loss.item()], abs=1e-5)

    flags["train"] = write_csv(tmp_path / "raw.csv", ["text", "stars", "age"], rows)
    trained = train(tmp_path / "start", tmp_path / "raw", warmup=0, learning_rate=0.01, **flags)
    values = [
        list(line["values"].values()) for line in predict_lines(trained.model, data, tmp_path)
    ]
    np.testing.assert_allclose(
        values, logits_by(load_export(trained.model, "regress")).detach(), rtol=1e-5
    )


def test_a_probability_for_each_class(tmp_path):
    rows = voted(24)
    data = write_csv(tmp_path / "d.csv", ["text", *CLASSES], rows)
    model, tokenizer = save_random("bert", "classify", tmp_path / "start")
    flags = {"train": data, "batch_size": 16, "max_steps": 1, **FLAGS["classify-soft"]}
    ours = probe(
        tmp_path, model=tmp_path / "start", label_smoothing=0.1, **flags, **LAYOUTS["split"]
    )
    logits = torch.cat([run(model, tokenizer(rows[i][0])).logits for i in ours.batches[0]])
    wanted = torch.tensor([rows[i][1:] for i in ours.batches[0]])
    loss = torch.nn.CrossEntropyLoss(label_smoothing=0.1)
    expected = loss(logits, wanted / wanted.sum(1, keepdim=True))
    expected.backward()
    largest_gradient_error(ours.gradients, model)

    def shape(labels, scores):
        return {"columns": labels.shape[1] + scores.shape[1]}

    own = {"loss": loss, "metric": shape, "valid": data, "dropout": 0, **flags}
    trained = octavo.train(model=tmp_path / "start", out=tmp_path / "run", **own)
    assert trained.summary["valid"]["columns"] == 8
    assert Run(tmp_path / "run", "").steps("loss") == pytest.approx([expected.item()], abs=1e-5)
