"""LoRA against PEFT: its steps, its merged model, and adapters that go either way."""

import copy
import json

import numpy as np
import peft
import pytest
import torch
from notebook_training import Job, Notebook
from random_models import LENGTH, auto_class, family_cases, load_export, run, save_random
from reference import LAYOUTS
from test_families import make_examples
from test_modules import Job as ModuleJob
from transformers import AutoModel

import octavo as package
import samples
from harness import TINY, edit_json, octavo, predict, predict_lines, train

RATE = 5e-3


def assert_predicts(model, data, scores):
    actual = predict(model, data, data.with_name("p.csv"), max_length=LENGTH)
    np.testing.assert_allclose(actual, scores, atol=1e-5)


def merged(model):
    return model.merge_and_unload()


def compare(job, notebook_flags=None, **flags):
    adapters = {key: value for key, value in flags.items() if key.startswith("lora")}
    start = job.untrained(**adapters).folder / "adapter"
    model = peft.PeftModel.from_pretrained(job.model, start, is_trainable=True).eval()
    notebook = Notebook(model, rate=RATE, head_rate=RATE, **notebook_flags or {})
    return job.compare(notebook, merged, **flags)


@pytest.mark.parametrize(("family", "layout"), family_cases("bert", "modernbert", "deberta-v3"))
def test_ten_steps_with_an_adapter_on_every_dense_layer(family, layout, tmp_path):
    job = Job(tmp_path, family)
    compare(job, lora=3, lora_alpha=5, lora_targets="all-linear", **LAYOUTS[layout])


@pytest.mark.parametrize("kind", ["fgm", "awp"])
def test_with_an_adversary_and_an_average(kind, tmp_path):
    job, theirs = Job(tmp_path), {"adversarial": kind, "size": 0.1, "start": 1, "ema": 0.9}
    flags = {"adversarial": kind, "adversarial_size": 0.1, "ema": 0.9, "layers": "loop"}
    ours = compare(job, theirs, lora=4, adversarial_start=1, **flags, **LAYOUTS["split"])
    config = json.loads((ours.folder / "adapter/adapter_config.json").read_text())
    assert {name.rpartition(".")[2] for name in config["target_modules"]} == {"query", "value"}


@pytest.mark.parametrize(
    ("family", "task"),
    [
        ("distilbert", "tag"),
        ("bert", "mlm"),
        ("bert", "embed"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [("roberta", "choice"), ("modernbert", "qa"), ("modernbert", "mlm")]
        ),
    ],
)
def test_the_adapter_merges_into_the_export(family, task, tmp_path):
    save_random(family, "mlm", tmp_path / "start")
    data = {
        "mlm": lambda: samples.TRAIN,
        "qa": lambda: samples.write_squad(tmp_path / "d.json", samples.questions(30)),
    }.get(task, lambda: samples.FILES[task](tmp_path, 30, 1))()
    flags = {"train": data, "task": task, "max_steps": 3, "warmup": 0, "max_length": LENGTH}
    ours = train(tmp_path / "start", tmp_path / "run", lora=2, lora_targets="all-linear", **flags)
    kind = AutoModel if task == "embed" else auto_class(task)
    whole = kind.from_pretrained(ours.model)
    base = kind.from_pretrained(tmp_path / "start", config=whole.config)
    theirs = merged(peft.PeftModel.from_pretrained(base, ours.folder / "adapter")).state_dict()
    for name, weight in whole.state_dict().items():
        if not name.startswith("pooler"):  # This base has none, and nothing reads it.
            np.testing.assert_allclose(theirs[name], weight, atol=1e-6, err_msg=name)
    lines = [predict_lines(ours.folder / name, data, tmp_path) for name in ("model", "adapter")]
    assert lines[0] == lines[1]


@pytest.fixture
def published(tmp_path):
    """A base model, its data, and a function that saves an adapter of PEFT's for it."""
    _, tokenizer = save_random("bert", "classify", tmp_path / "base")
    model = load_export(tmp_path / "base", "classify")
    data, examples = make_examples("classify", tokenizer, tmp_path)

    def save(safe=True, **settings):
        config = peft.LoraConfig(task_type="SEQ_CLS", r=4, lora_alpha=12, **settings)
        adapted = peft.get_peft_model(copy.deepcopy(model), config).eval()
        with torch.no_grad():
            for weight in (w for w in adapted.parameters() if w.requires_grad):
                weight += 0.1 * torch.randn_like(weight)
        adapted.save_pretrained(tmp_path / "adapter", safe_serialization=safe)
        logits = torch.cat([run(adapted, example).logits for example in examples])
        return tmp_path / "adapter", logits.softmax(1).detach()

    return data, save


@pytest.mark.parametrize(
    "settings",
    [
        {"safe": False},
        {"target_modules": ["dense", "key"], "use_rslora": True, "bias": "all"},
        {"modules_to_save": ["embeddings.LayerNorm", "pooler"]},
    ],
    ids=str,
)
def test_pefts_adapter_is_a_model(published, settings):
    data, save = published
    adapter, scores = save(**settings)
    assert_predicts(adapter, data, scores)


@pytest.mark.parametrize("flags", [{}, {"lora": 4, "lora_alpha": 12}], ids=["merged", "as-lora"])
def test_training_goes_on_from_pefts_adapter(published, flags, tmp_path):
    data, save = published
    adapter, scores = save()
    ours = train(adapter, tmp_path / "run", train=data, learning_rate=0, max_steps=1, **flags)
    for model in [ours.model, *ours.folder.glob("adapter")]:
        assert_predicts(model, data, scores)
    assert (ours.folder / "adapter").exists() == bool(flags)


@pytest.mark.parametrize(
    ("settings", "flags", "words"),
    [
        ({"use_dora": True}, {}, "its use_dora is true"),
        ({"target_modules": ["word_embeddings"]}, {}, "lora_embedding_A"),
        ({"rank_pattern": {"query": 2}}, {}, "its rank_pattern is"),
        ({}, {"lora": 4}, "pass --lora 4 --lora-alpha 12 --lora-targets attention.self.query,"),
        (
            {"target_modules": ["query", "key", "value"]},
            {"lora": 4, "lora_alpha": 12},
            "key.weight",
        ),
    ],
    ids=str,
)
def test_an_adapter_that_would_be_misread_is_refused(published, settings, flags, words, tmp_path):
    data, save = published
    job = {"model": save(**settings)[0], "train": data, "out": tmp_path / "run"}
    assert words in octavo("train", status=2, **job, **flags).stderr


def test_an_adapter_for_another_base_is_refused(published, tmp_path):
    data, save = published
    adapter, _ = save()
    job = {"model": adapter, "data": data, "out": tmp_path / "p.csv", "status": 2}
    save_random("electra", "classify", tmp_path / "other")
    for base, words in [
        (tmp_path / "gone", "needs its base model"),
        (adapter, "is not a whole model"),
        (tmp_path / "other", "does not fit"),
    ]:
        edit_json(adapter / "adapter_config.json", base_model_name_or_path=str(base))
        assert words in octavo("predict", **job).stderr


def test_python_takes_pefts_config(tmp_path):
    config = peft.LoraConfig(
        r=4, lora_dropout=0.1, target_modules=["key"], modules_to_save=["pooler"]
    )
    job = {"model": TINY, "train": samples.TRAIN, "max_steps": 1, "out": tmp_path}
    ours = peft.PeftConfig.from_pretrained(package.train(peft_config=config, **job).adapter)
    assert (ours.r, ours.lora_alpha, ours.lora_dropout) == (4, config.lora_alpha, 0.1)
    assert {name.rpartition(".")[2] for name in ours.target_modules} == {"key"}
    package.plan(peft_config=ours, **job)
    with pytest.raises(package.InputError, match="layers_to_transform"):
        package.train(peft_config=peft.LoraConfig(layers_to_transform=[1]), **job)


def test_a_module_takes_lora_an_adversary_and_an_average(tmp_path):
    job = ModuleJob("pooler", tmp_path)
    ours = job.train(max_steps=3, warmup=0, lora=4, adversarial="fgm", ema=0.9)
    module = ours.load_into(copy.deepcopy(job.module))
    job.assert_predicts_as(ours, module)
    before = job.module.state_dict()
    moved = {name for name, w in module.state_dict().items() if not torch.equal(w, before[name])}
    assert {name.split(".")[-2] for name in moved} == {"query", "value", "dense", "out"}
    encoder = merged(peft.PeftModel.from_pretrained(job.module.bert, ours.adapter))
    for name, weight in encoder.encoder.state_dict().items():
        np.testing.assert_allclose(weight, module.bert.encoder.state_dict()[name], atol=1e-6)
