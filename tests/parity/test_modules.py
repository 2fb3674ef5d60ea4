"""PyTorch modules and losses, against PyTorch."""

import copy
import json

import numpy as np
import pytest
import torch
from notebook_modules import CASES
from random_models import LENGTH, save_random
from reference import CLIP, DECAY, RATE, STEPS, WARMUP, has_no_gradient, probe
from safetensors.numpy import load_file
from test_families import make_examples
from transformers import Trainer, TrainingArguments

import octavo
from harness import (
    CUDA_PLUGINS,
    FAKE_TPU,
    Run,
    predict_lines,
    read_csv,
    write_csv,
)
from harness import octavo as run_program
from test_operations import faults_in

LAYOUTS = {
    "one": {"devices": 1},
    "two": {"devices": 2},
    "split": {"devices": 2, "micro_batch_tokens": 64},
}


def layouts(shift):
    """Without --slow, each module meets one layout in each test."""
    return [
        pytest.param(name, layout, marks=[pytest.mark.slow] * ((i + shift) % 3 != j))
        for i, name in enumerate(CASES)
        for j, layout in enumerate(LAYOUTS)
    ]


class Job:
    def __init__(self, name, folder):
        self.case, self.folder = CASES[name], folder
        task = "classify" if self.case.task == "binary" else self.case.task
        _, self.tokenizer = save_random(self.case.family, task, folder / "start")
        self.data, self.examples = make_examples(task, self.tokenizer, folder)
        if self.case.task == "binary":
            for example in self.examples:
                example["labels"] %= 2
            rows = zip(read_csv(self.data), self.examples, strict=True)
            write_csv(self.data, ["text", "label"], [(r["text"], e["labels"]) for r, e in rows])
        # A padding token within a text is the one thing that a mask made of ids cannot tell.
        rows = read_csv(self.data)
        write_csv(self.data, list(rows[0]), [row.values() for row in rows[:3] + rows[4:]])
        del self.examples[3]
        self.module = self.new_module()

    def new_module(self):
        return self.case.make(self.folder / "start", 1 if self.case.task == "regress" else 4).eval()

    def train(self, out="run", **flags):
        loss = None if self.case.is_usual_loss else self.case.loss
        flags = {"model": self.module, "train": self.data, "max_length": LENGTH} | flags
        return octavo.train(loss=loss, out=self.folder / out, **flags)

    def without_dropout(self):
        for part in self.module.modules():
            if isinstance(part, torch.nn.Dropout):
                part.p = 0.0
            if isinstance(part, torch.nn.RNNBase):
                part.dropout = 0.0
        return self

    def outputs(self, module, examples):
        """In one padded batch, unless that would change them."""
        if self.case.reads_padding and len(examples) > 1:
            return torch.cat([self.outputs(module, [example]) for example in examples])
        batch = self.tokenizer.pad(
            [{k: v for k, v in e.items() if k != "labels"} for e in examples], return_tensors="pt"
        )
        ids = batch["input_ids"]
        return self.case.call(
            module, ids, batch["attention_mask"], batch.get("token_type_ids", 0 * ids)
        )

    def loss(self, module, examples):
        outputs, targets = (
            self.outputs(module, examples),
            torch.tensor([e["labels"] for e in examples]),
        )
        if self.case.task in ("binary", "regress"):
            targets = targets.float() if self.case.flat_targets else targets.float()[:, None]
        return self.case.loss(outputs, targets)

    def assert_stays_loaded(self, run):
        expected = octavo.predict(model=run.model, data=self.data).select_dtypes(float)
        with octavo.Model(run, micro_batch_tokens=64) as model:
            for count in (1, len(expected)):
                actual = model.predict(read_csv(self.data)[:count]).select_dtypes(float)
                np.testing.assert_allclose(actual, expected[:count], rtol=1e-5, atol=1e-5)

    def assert_predicts_as(self, run, module):
        outputs = self.outputs(module, self.examples).detach().reshape(len(self.examples), -1)
        rows = predict_lines(run.model, self.data, self.folder)
        actual = [
            list(row["scores"].values()) if "scores" in row else [row["value"]] for row in rows
        ]
        if self.case.task == "binary":
            outputs = torch.cat([0 * outputs, outputs], 1)
        expected = outputs if self.case.task in ("regress", "multilabel") else outputs.softmax(1)
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def stored_names(module):
    """For each weight of the module, its name in a model's file."""
    [(path, encoder)] = [
        (n, m) for n, m in module.named_children() if hasattr(m, "base_model_prefix")
    ]
    return {
        name: encoder.base_model_prefix + name.removeprefix(path)
        if name.startswith(path + ".")
        else "custom_head." + name
        for name, _ in module.named_parameters()
    }


@pytest.mark.parametrize(("name", "layout"), layouts(0))
def test_logits_and_every_gradient(name, layout, tmp_path, record_property):
    job = Job(name, tmp_path).without_dropout()
    run = job.train(max_steps=1, max_grad_norm=0, **LAYOUTS[layout])  # At a rate of 0.
    job.assert_predicts_as(run, job.module)
    job.assert_stays_loaded(run)
    notes = [event["text"] for event in run.events if event["event"] == "note"]
    assert any("reads padded positions" in note for note in notes) == job.case.reads_padding

    loss = job.loss(job.module, job.examples)
    loss.backward()
    assert Run(run.folder, "").steps("loss") == pytest.approx([loss.item()], rel=1e-5)
    state, names = (
        load_file(run.folder / "checkpoints/step-1/state.safetensors"),
        stored_names(job.module),
    )
    expected = {
        names[n]: w.grad.numpy() for n, w in job.module.named_parameters() if w.grad is not None
    }
    assert {key[6:] for key in state if key.startswith("means/")} == set(expected)
    errors = {}
    for key, gradient in expected.items():
        actual = 10 * state[f"means/{key}"]  # Adam's first mean is a tenth of the gradient.
        if "word_embeddings" in key or "tok_embeddings" in key:  # Only the used rows are there.
            used = dict.fromkeys(
                token for example in job.examples for token in example["input_ids"]
            )
            actual, gradient = actual[1:], gradient[list(used)]
        if not has_no_gradient(key):
            errors[key] = np.linalg.norm(actual.flatten() - gradient.flatten()) / np.linalg.norm(
                gradient
            )
    assert {key: error for key, error in errors.items() if not error < 1e-4} == {}
    record_property("module_gradient", float(max(errors.values())))


@pytest.mark.parametrize(("name", "layout"), layouts(1))
def test_ten_steps_and_load_into(name, layout, tmp_path, record_property):
    job = Job(name, tmp_path).without_dropout()
    flags = {"batch_size": 9, "max_steps": STEPS, "max_length": LENGTH}
    batches = probe(tmp_path, model=tmp_path / "start", train=job.data, **flags).batches
    flags |= {"learning_rate": RATE, "weight_decay": DECAY, "warmup": WARMUP, "max_grad_norm": CLIP}
    run = job.train(**flags | LAYOUTS[layout])

    theirs, expected = copy.deepcopy(job.module), []
    trainer = Trainer(
        theirs,
        TrainingArguments(
            tmp_path, learning_rate=RATE, weight_decay=DECAY, warmup_steps=WARMUP, use_cpu=True
        ),
    )
    trainer.create_optimizer_and_scheduler(STEPS)
    for batch in batches:
        loss = job.loss(theirs, [job.examples[i] for i in batch])
        loss.backward()
        expected.append(loss.item())
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), CLIP)
        trainer.optimizer.step()
        trainer.lr_scheduler.step()
        theirs.zero_grad()
    assert Run(run.folder, "").steps("loss") == pytest.approx(expected, rel=1e-5, abs=1e-5)

    ours = run.load_into(copy.deepcopy(job.module))
    errors = {}
    for key, before in job.module.named_parameters():
        own, wanted = ours.get_parameter(key), theirs.get_parameter(key)
        if torch.equal(wanted, before):
            assert torch.equal(own, before), key
        elif not has_no_gradient(key):
            errors[key] = ((own - wanted).norm() / (wanted - before).norm()).item()
    assert {key: error for key, error in errors.items() if not error < 1e-3} == {}
    record_property("module_steps", max(errors.values()))
    job.assert_predicts_as(run, run.load_into(job.new_module()))


@pytest.mark.parametrize("name", ["multi-sample", "lstm"])
def test_dropout_is_the_same_on_any_devices_and_a_resume_is_exact(name, tmp_path):
    job, flags = Job(name, tmp_path), {"batch_size": 9, "max_steps": 6, "learning_rate": 0.01}
    flags |= {"schedule": "constant", "warmup": 0}
    whole, split = (
        Run(job.train(out, **flags | LAYOUTS[out]).folder, "") for out in ("one", "split")
    )
    assert split.steps("loss") == pytest.approx(whole.steps("loss"), rel=2e-4)

    job.train("resumed", **flags | {"max_steps": 3})
    resumed = job.train("resumed", **flags, model=job.new_module())  # Its head is drawn anew.
    assert (resumed.model / "model.safetensors").read_bytes() == (
        whole.model / "model.safetensors"
    ).read_bytes()

    with pytest.raises(octavo.InputError, match="module was .*, and is now"):
        job.without_dropout().train("resumed", **flags)
    plain = Run(job.train("plain", **flags | {"max_steps": 1}).folder, "")
    assert abs(plain.steps("loss")[0] - whole.steps("loss")[0]) > 1e-4


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[pytest.mark.slow] * (n not in ("lstm", "gru", "max"))) for n in CASES],
)
@pytest.mark.usefixtures("optimised")
def test_the_programs_pass_the_tpus_guard_and_compile_for_a_t4(name, tmp_path, monkeypatch):
    job = Job(name, tmp_path)
    flags = {"model": job.module, "loss": job.case.loss, "train": job.data, "valid": job.data}
    flags |= {"max_length": LENGTH}
    (tmp_path / "programs").mkdir()
    monkeypatch.setenv("FAKE_TPU_RECORD", str(tmp_path / "programs"))
    for more in ({}, {"target": "v5e-4", "micro_batch_tokens": 128}):
        octavo.plan(plugin=FAKE_TPU, **{"target": "v5e-8"} | flags | more)
    programs = [path.read_text() for path in (tmp_path / "programs").iterdir()]
    assert len(programs) >= 3  # Two steps, which may predict with the same program.
    assert faults_in(programs) == []

    plan = octavo.plan(plugin=CUDA_PLUGINS["0.7.2"], target="t4", **flags)
    assert (plan["precision"], plan["fits"]) == ("fp16", True)


def test_folds_and_a_sweep_of_a_module(tmp_path):
    job = Job("max", tmp_path)
    run = job.train(
        folds=2,
        epochs=1,
        sweep={"learning_rate": [1e-3, 1e-2]},
        parallel_runs=2,
        metric=lambda labels, scores: -abs(scores.argmax(1) - labels).mean(),
    )
    assert run.summary["ranked_by"] == "metric"
    assert run.summary["valid"]["metric"] == max(
        t["valid"]["metric"] for t in run.summary["trials"]
    )
    with pytest.raises(octavo.InputError, match=r"run.folds\[i\].load_into"):
        run.load_into(job.module)
    fold = run.best_trial.folds[1]
    job.assert_predicts_as(fold, fold.load_into(job.new_module()))
    assert len(predict_lines(run.model, job.data, tmp_path)) == len(job.examples)


def test_a_damaged_head_is_refused(tmp_path):
    job = Job("first-token", tmp_path)
    path = job.train(max_steps=1).model / "head.json"
    whole = json.loads(path.read_text())
    last = whole["evaluation"][-1]
    for change, words in [
        ({"version": 2}, "a newer Octavo"),
        ({"outputs": 3}, "does not give 3 outputs"),
        ({"weights": whole["weights"][:1]}, "at operation"),
        ({"evaluation": [*whole["evaluation"], {"op": "exec", "in": [0]}]}, '"exec" is unknown'),
        ({"evaluation": [last]}, "is not a whole number"),
    ]:
        path.write_text(json.dumps(whole | change))
        error = run_program("evaluate", model=path.parent, data=job.data, status=2).stderr
        assert f"{path} cannot be read" in error
        assert words in error
