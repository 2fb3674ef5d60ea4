"""The GPU's programs and kernels against transformers. tests/emulator runs the kernels on a CPU."""

import numpy as np
import peft
import pytest
import torch
from made_tokenizers import write_deberta_tokenizer
from random_models import (
    BERT,
    DEBERTA_V3,
    FAMILIES,
    MODERN,
    MODERNBERT,
    MPNET,
    OTHERS,
    run,
    save_random,
)
from reference import has_no_gradient
from safetensors.numpy import load_file
from test_families import fitting, make_examples

from harness import TINY, train
from runs import on_fake_gpu

WIDE = {"hidden_size": 128, "intermediate_size": 256}
MODELS = {
    "heads-of-64": ("bert", TINY, BERT | WIDE | {"num_attention_heads": 2}),
    "heads-of-128": ("bert", TINY, BERT | WIDE | {"num_attention_heads": 1}),
    "heads-of-32": ("bert", TINY, BERT | {"hidden_size": 256, "num_attention_heads": 8}),
    "heads-of-16": ("modernbert", MODERNBERT, MODERN | {"hidden_size": 64}),
    "heads-of-8": ("bert", TINY, BERT | WIDE | {"num_attention_heads": 16}),  # It has no kernel.
    "disentangled": ("deberta-v2", write_deberta_tokenizer, DEBERTA_V3 | {"hidden_size": 64}),
    "biased": ("mpnet", MPNET, FAMILIES["mpnet"][2] | {"hidden_size": 64}),
}


def expect_gradients(run, expected, limit):
    """After one step with no clipping, Adam's mean is a tenth of the gradient."""
    state = load_file(run.folder / "checkpoints/step-1/state.safetensors")
    errors = {}
    for name, gradient in expected.items():
        actual = 10 * state[f"means/{name}"]
        if "word_embeddings" in name or "tok_embeddings" in name:  # Only its used rows are there.
            actual, gradient = np.linalg.norm(actual, axis=0), np.linalg.norm(gradient, axis=0)
        if not has_no_gradient(name) and np.linalg.norm(gradient) > 1e-5:
            errors[name] = np.linalg.norm(actual - gradient) / np.linalg.norm(gradient)
    assert {name: error for name, error in errors.items() if not error < limit} == {}


@pytest.mark.parametrize(
    ("name", "task", "flags"),
    [
        ("heads-of-64", "classify", {"layers": "unrolled"}),
        ("heads-of-128", "qa", {"layers": "loop", "recompute": "on"}),
        (
            "heads-of-32",
            "multilabel",
            {"layers": "unrolled", "devices": 2, "micro_batch_tokens": 64},
        ),
        ("heads-of-16", "classify", {}),
        ("heads-of-8", "classify", {}),
        ("disentangled", "classify", {}),
        ("biased", "regress", {}),
    ],
    ids=str,
)
def test_the_loss_and_every_gradient(name, task, flags, tmp_path, monkeypatch):
    """In fp16, whose rounding hides an eighth of what bf16's would."""
    monkeypatch.setitem(OTHERS, name, MODELS[name])
    model, tokenizer = save_random(name, task, tmp_path / "start")
    with torch.no_grad():  # So that the wider sums neither saturate nor overflow.
        for part, layer in model.named_modules():
            if isinstance(layer, torch.nn.Linear):
                layer.weight *= 0.1 if part == "classifier" else 0.5
    model.save_pretrained(tmp_path / "start")
    data, examples = make_examples(task, tokenizer, tmp_path)
    loss = torch.stack([run(model, example).loss for example in examples]).mean()
    loss.backward()

    flags = flags | {"train": data, "batch_size": len(examples), "max_steps": 1, **fitting(task)}
    flags |= {
        "dropout": 0,
        "max_grad_norm": 0,
        **on_fake_gpu(kernels=1, devices=flags.get("devices", 1)),
    }
    ours = train(tmp_path / "start", tmp_path / "run", **flags)
    assert ours.events("devices")[0]["kernels"]
    assert ours.summary["skipped_steps"] == 0
    assert ours.steps("loss") == pytest.approx([loss.item()], rel=1e-3)
    expect_gradients(ours, {key: w.grad.numpy() for key, w in model.named_parameters()}, 1e-2)


def test_adapters_beside_the_kernels(tmp_path, monkeypatch):
    monkeypatch.setitem(OTHERS, "wide", MODELS["heads-of-64"])
    model, tokenizer = save_random("wide", "classify", tmp_path / "base")
    model.name_or_path = str(tmp_path / "base")
    targets = ["query", "value", "intermediate.dense", "output.dense"]
    config = peft.LoraConfig(task_type="SEQ_CLS", r=4, lora_alpha=8, target_modules=targets)
    config.init_lora_weights = False  # So that they add something.
    adapted = peft.get_peft_model(model, config).eval()
    adapted.save_pretrained(tmp_path / "start")
    data, examples = make_examples("classify", tokenizer, tmp_path)
    loss = torch.stack([run(adapted, example).loss for example in examples]).mean()
    loss.backward()

    flags = {"train": data, "batch_size": len(examples), "max_steps": 1, **fitting("classify")}
    flags |= {"dropout": 0, "max_grad_norm": 0, "lora": 4, "lora_targets": targets}
    ours = train(tmp_path / "start", tmp_path / "run", **flags, **on_fake_gpu(kernels=1))
    assert ours.events("devices")[0]["kernels"]
    assert ours.steps("loss") == pytest.approx([loss.item()], rel=1e-3)
    gradients = {
        name.replace(".default", ""): weight.grad.numpy()
        for name, weight in model.named_parameters()
        if "lora_" in name
    }
    expect_gradients(ours, gradients, 1e-2)
