"""The recipes in PyTorch, as a notebook has them, and a job that compares ten steps of theirs."""

import copy
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch
from random_models import run, save_random
from reference import CLIP, DECAY, RATE, STEPS, WARMUP, has_no_gradient, probe
from test_families import fitting, make_examples
from transformers import get_linear_schedule_with_warmup

from harness import train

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
        before = exported(copy.deepcopy(notebook.model)).state_dict()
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
