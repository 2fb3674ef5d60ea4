"""Each recipe over ten steps, against PyTorch code as a notebook has it."""

import copy
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch
from random_models import load_export, run, save_random
from reference import CLIP, DECAY, LAYOUTS, RATE, STEPS, WARMUP, has_no_gradient, probe
from safetensors.numpy import load_file
from safetensors.torch import load_file as load_tensors
from test_families import fitting, make_examples
from transformers import get_linear_schedule_with_warmup

from harness import predict, train

WORDS = "word_embeddings"


@dataclass
class Notebook:
    """AdamW as Trainer sets it up, and the recipes as they are usually written."""

    model: torch.nn.Module
    head_rate: float = RATE
    adam: dict = field(default_factory=dict)
    ema: float = 0
    adversarial: str = ""
    size: float = 0
    start: int = 0
    rate: float = RATE

    def trained(self):
        return {name: w for name, w in self.model.named_parameters() if w.requires_grad}

    def optimiser(self):
        groups = [
            {
                "params": [weight],
                "weight_decay": DECAY
                * (weight.dim() > 1 and "relative_attention_bias" not in name),
                "lr": self.head_rate if "pooler" in name or "classifier" in name else self.rate,
            }
            for name, weight in self.trained().items()
        ]
        return torch.optim.AdamW(groups, **self.adam)

    def attack(self, loss_of):
        if self.adversarial == "fgm":
            targets = [w for name, w in self.model.named_parameters() if WORDS in name]
        else:
            targets = [w for name, w in self.trained().items() if w.dim() > 1 and WORDS not in name]
        backup = [weight.detach().clone() for weight in targets]
        with torch.no_grad():
            for weight in (w for w in targets if w.grad.norm() > 0):
                length = self.size * (1 if self.adversarial == "fgm" else weight.norm())
                weight += length * weight.grad / weight.grad.norm()
        loss_of().backward()
        for weight, old in zip(targets, backup, strict=True):
            weight.data = old

    def fit(self, batches):
        """The losses and the norms. The model ends with the weights that are to be exported."""
        trained, optimiser = self.trained(), self.optimiser()
        if self.adversarial == "fgm":  # Even a frozen table has a gradient to be moved by.
            self.model.get_input_embeddings().requires_grad_()
        schedule = get_linear_schedule_with_warmup(optimiser, WARMUP, STEPS)
        average = {name: weight.detach().clone() for name, weight in trained.items()}
        losses, norms = [], []
        for step, batch in enumerate(batches, start=1):

            def loss_of(batch=batch):
                return torch.stack([run(self.model, example).loss for example in batch]).mean()

            self.model.zero_grad()
            (loss := loss_of()).backward()
            if self.adversarial and step > self.start:
                self.attack(loss_of)
            losses.append(loss.item())
            norms.append(torch.nn.utils.clip_grad_norm_(trained.values(), CLIP).item())
            optimiser.step()
            schedule.step()
            for name, weight in trained.items():
                average[name].lerp_(weight.detach(), 1 - min(self.ema, (1 + step) / (10 + step)))
        self.model.load_state_dict(average, strict=False)
        return losses, norms


class Job:
    def __init__(self, folder, family="bert", task="classify"):
        self.folder, self.start, self.task = folder, folder / "start", task
        self.model, tokenizer = save_random(family, task, self.start)
        self.data, self.examples = make_examples(task, tokenizer, folder)
        self.flags = {"train": self.data, "batch_size": 6, "max_steps": STEPS, **fitting(task)}
        batches = probe(folder, model=self.start, **self.flags).batches
        self.batches = [[self.examples[i] for i in batch] for batch in batches]

    def untrained(self, **flags):
        """A run whose export has the weights that Octavo starts from."""
        flags |= self.flags | {"max_steps": 1, "learning_rate": 0}
        return train(self.start, self.folder / "untrained", overwrite=True, **flags)

    def compare(self, notebook, exported=lambda model: model, **flags):
        before = copy.deepcopy(exported(copy.deepcopy(notebook.model)).state_dict())
        losses, norms = notebook.fit(self.batches)
        flags |= {"learning_rate": notebook.rate, "weight_decay": DECAY, "warmup": WARMUP}
        flags |= {"max_grad_norm": CLIP, "dropout": 0, "overwrite": True, **self.flags}
        ours = train(self.start, self.folder / "ours", **flags)
        assert ours.steps("loss") == pytest.approx(losses, abs=1e-5)
        assert ours.steps("grad_norm") == pytest.approx(norms, rel=1e-4)
        weights = ours.weights
        for name, weight in exported(copy.deepcopy(notebook.model)).state_dict().items():
            error = np.linalg.norm(weights[name] - weight.numpy())
            assert has_no_gradient(name) or error <= 1e-3 * (weight - before[name]).norm(), name
        return ours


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
