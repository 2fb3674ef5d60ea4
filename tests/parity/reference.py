"""What the parity tests share: the probe, and the comparisons of gradients and of steps."""

import json
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from transformers import Trainer, TrainingArguments

from harness import BUILD, command, train

STEPS, RATE, DECAY, WARMUP, CLIP = 10, 2e-4, 0.5, 2, 0.5
LAYOUTS = {
    "kernels": {"devices": 1, "kernels": "on"},
    "plain": {"devices": 1, "kernels": "off"},
    "split": {"devices": 3, "micro_batch_tokens": 64, "kernels": "on"},
}


@dataclass
class Probed:
    logits: np.ndarray  # A row for each example, or for each token of each.
    batches: list[list[int]]
    gradients: dict[str, np.ndarray]  # On the first batch.


def probe(out, **flags):
    words = command("train", out=out, dropout=0, **flags)
    subprocess.run([BUILD / "parity_probe", *words[2:]], check=True)
    logits, batches = (json.loads((out / f"{n}.json").read_text()) for n in ("logits", "batches"))
    return Probed(np.array(logits), batches, load_file(out / "gradients.safetensors"))


def has_no_gradient(name):
    """A softmax ignores a shift, so both sides hold rounding noise alone."""
    return name.endswith(("key.bias", "k_lin.bias", "attn.k.bias", "pos_key_proj.bias"))


def largest_gradient_error(gradients, model, zero=()):
    """Each error is measured against its tensor's norm. The tensors named `zero` have none."""
    tied = getattr(model, "all_tied_weights_keys", {})
    weights = model.named_parameters(remove_duplicate=not tied)
    trained = {name: w.grad for name, w in weights if w.requires_grad and name not in tied}
    assert set(gradients) == set(trained)
    errors = {}
    for name, expected in trained.items():
        error = np.linalg.norm(gradients[name] - expected.numpy())
        if has_no_gradient(name) or name.endswith(zero):
            assert error < 1e-6, name
        else:
            errors[name] = error / expected.norm().item()
    assert {name: error for name, error in errors.items() if not error < 1e-4} == {}
    return float(max(errors.values()))


def compare_ten_steps(model, losses, start, folder, *, still=(), before=None, **flags):
    """Trains `model` with Trainer's optimiser on `losses`, each computed when it is taken,
    and Octavo from `start`. Returns that run, and the largest error in its weights. The
    loss does not depend on the weights in `still`. `before` has the model's, if `start` has not."""
    arguments = TrainingArguments(
        folder / "theirs", learning_rate=RATE, weight_decay=DECAY, warmup_steps=WARMUP, use_cpu=True
    )
    trainer = Trainer(model, arguments)
    trainer.create_optimizer_and_scheduler(STEPS)
    model.eval().zero_grad()
    expected, norms = [], []
    for loss in losses:
        loss.backward()
        expected.append(loss.item())
        norms.append(torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP).item())
        trainer.optimizer.step()
        trainer.lr_scheduler.step()
        model.zero_grad()
    assert max(norms) > CLIP, "clipping should be in play"

    flags |= {"learning_rate": RATE, "weight_decay": DECAY, "warmup": WARMUP, "max_grad_norm": CLIP}
    run = train(start, folder / "ours", dropout=0, max_steps=STEPS, **flags)
    assert run.steps("loss") == pytest.approx(expected, abs=1e-5)
    assert run.steps("grad_norm") == pytest.approx(norms, rel=1e-4)

    # Measured against how far training moved each tensor, which is far less than its size.
    ours, before = run.weights, load_file((before or start) / "model.safetensors")
    theirs = {name: weight.numpy() for name, weight in model.state_dict().items()}
    errors = {
        name: np.linalg.norm(ours[name] - weight) / np.linalg.norm(weight - before[name])
        for name, weight in theirs.items()
        if not has_no_gradient(name)
        and name not in [*still, *getattr(model, "all_tied_weights_keys", {})]
    }
    assert {name: error for name, error in errors.items() if not error < 1e-3} == {}
    return run, float(max(errors.values()))
