"""Each recipe over ten steps, against PyTorch code as a notebook has it."""

import copy

import numpy as np
import pytest
import torch
from notebook_training import Job, Notebook
from random_models import load_export, run
from reference import LAYOUTS, STEPS
from safetensors.numpy import load_file
from safetensors.torch import load_file as load_tensors

from harness import predict


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return Job(tmp_path_factory.mktemp("recipes"))


@pytest.fixture
def model(job):
    return copy.deepcopy(job.model)


def test_adams_constants_and_the_heads_rate(job, model):
    notebook = Notebook(model, head_rate=5e-3, adam={"betas": (0.8, 0.95), "eps": 1e-4})
    job.compare(
        notebook, head_learning_rate=5e-3, adam_beta1=0.8, adam_beta2=0.95, adam_epsilon=1e-4
    )


@pytest.mark.parametrize("layout", ["kernels", "split"])
def test_the_average_is_validated_and_exported(job, model, layout):
    """Its decay is reached in the sixth step. The word table's unused rows are averaged too."""
    flags = {"ema": 0.42, "valid": job.data, "eval_every": STEPS, "calibrate": "off"}
    ours = job.compare(Notebook(model, ema=0.42), **flags, **LAYOUTS[layout])
    loss = torch.stack([run(model, example).loss for example in job.examples]).mean()
    assert ours.summary["valid"]["loss"] == pytest.approx(loss.item(), abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "size", "start", "flags"),
    [
        ("fgm", 0.5, 0, LAYOUTS["kernels"]),
        ("fgm", 0.5, 3, LAYOUTS["split"] | {"adversarial_start": 0.3}),
        ("awp", 0.02, 2, LAYOUTS["plain"] | {"adversarial_start": 2}),
        ("awp", 0.02, 5, LAYOUTS["split"] | {"layers": "loop"}),
    ],
    ids=str,
)
def test_an_adversary(job, model, kind, size, start, flags):
    notebook = Notebook(model, adversarial=kind, size=size, start=start)
    job.compare(notebook, adversarial=kind, adversarial_size=size, **flags)


def test_new_top_layers(job):
    drawn = job.untrained(reinit_layers=2)
    for name, old in load_file(job.start / "model.safetensors").items():
        new = drawn.weights[name]
        if "layer.1." not in name and "layer.2." not in name:
            np.testing.assert_array_equal(new, old)
        elif new.ndim == 2:
            assert (new.mean(), new.std()) == pytest.approx((0, 0.02), abs=0.002)
        else:
            assert set(new) == {float(name.endswith("LayerNorm.weight"))}
    job.compare(Notebook(load_export(drawn.model, "classify")), reinit_layers=2)


class AttentionPooling(torch.nn.Module):
    def __init__(self, encoder, classes):
        super().__init__()
        width = encoder.config.hidden_size
        self.bert, encoder.pooler = encoder, None
        self.pooled_classifier = torch.nn.Linear(width, classes)
        self.pooled_classifier.attention = torch.nn.Sequential()
        self.pooled_classifier.attention.dense = torch.nn.Linear(width, width)
        self.pooled_classifier.attention.tanh = torch.nn.Tanh()
        self.pooled_classifier.attention.score = torch.nn.Linear(width, 1, bias=False)

    def forward(self, labels, **inputs):
        states = self.bert(**inputs).last_hidden_state
        weights = self.pooled_classifier.attention(states).softmax(1)
        logits = self.pooled_classifier((weights * states).sum(1))
        loss = torch.nn.functional.cross_entropy(logits, labels)
        return type("Output", (), {"logits": logits, "loss": loss})


def test_attention_pooling(job, model):
    module = AttentionPooling(model.bert, 4)
    start = load_tensors(job.untrained(pooling="attention").model / "model.safetensors")
    assert module.load_state_dict(start, strict=False).missing_keys == []
    notebook = Notebook(module, rate=1e-3, head_rate=1e-3)
    ours = job.compare(notebook, pooling="attention", **LAYOUTS["split"])
    scores = torch.cat([run(module, example).logits for example in job.examples]).softmax(1)
    actual = predict(ours.model, job.data, job.folder / "p.csv")
    np.testing.assert_allclose(actual, scores.detach(), atol=1e-5)
