"""The real programs on the real CUDA compilers. They are compiled, and not run."""

import json
import re

import pytest

from harness import CUDA_PLUGINS, TINY, TRAIN, octavo, train, write_csv
from samples import FILES, FLAGS, RECIPES
from small_models import FAMILIES, SMALL, TASKS, write_model

KAGGLE, CURRENT = CUDA_PLUGINS
PLUGINS = {"t4": KAGGLE, "h100": CURRENT}
ALWAYS = [("bert", "classify", "t4"), ("modernbert", "qa", "h100")]
ALWAYS += [("deberta-v2", "classify", target) for target in PLUGINS]
ALWAYS += [("bert", task, "t4") for task in ("tag", "choice", "mlm", "embed")]
MATRIX = [
    pytest.param(*case, marks=[] if case in ALWAYS else pytest.mark.slow)
    for case in [(f, t, target) for f in FAMILIES for t in TASKS for target in PLUGINS]
]


@pytest.fixture
def plan(tmp_path, optimised):
    def run(target, family="bert", config=None, plugin=None, status=0, **flags):
        model = write_model(tmp_path / "model", family, config)
        flags = {"train": TRAIN, "target": target, "json": True, **flags}
        flags["dump"] = tmp_path
        flags["plugin"] = CUDA_PLUGINS[plugin or PLUGINS.get(target, CURRENT)]
        result = octavo("plan", model=model, offline=True, status=status, **flags)
        if status != 0 or not flags["json"]:
            return result.stdout + result.stderr
        compiled = re.findall(r"compiled the (\w+) program", result.stderr)
        return json.loads(result.stdout) | {"compiled": compiled}

    return run


@pytest.mark.parametrize(("family", "task", "target"), MATRIX)
def test_training_and_prediction(plan, tmp_path, family, task, target):
    data = TASKS[task](tmp_path)
    figures = plan(target, family, train=data, valid=data, task=task)
    assert figures["compiled"] == ["train", "predict"]
    assert figures["precision"] == {"t4": "fp16", "h100": "bf16"}[target]
    assert (figures["kernels"], figures["fits"]) == (True, True)
    assert figures["rows"] == 1
    assert figures["kernel_launches"] > 0
    assert figures["bytes_accessed"] > figures["device_memory_bytes"] / 2
    narrow = {"t4": "xf16>", "h100": "xbf16>"}[target]
    products = re.findall(r'"stablehlo.dot_general".*', (tmp_path / "train.mlir").read_text())
    assert sum(narrow in product for product in products) > 0.8 * len(products)


@pytest.mark.parametrize(
    "kind", ["regress-several", pytest.param("classify-soft", marks=pytest.mark.slow)]
)
def test_the_other_kinds_of_labels(plan, tmp_path, kind):
    figures = plan("t4", train=FILES[kind](tmp_path, 60, 1), **FLAGS[kind])
    assert (figures["compiled"], figures["fits"]) == (["train"], True)


@pytest.mark.parametrize(("mix", "target"), [("whole", "t4"), ("adapted", "t4x2")])
def test_the_recipes(plan, mix, target, tmp_path):
    teacher = train(TINY, tmp_path / "teacher", max_steps=1).model
    figures = plan(target, plugin=KAGGLE, valid=TRAIN, teacher=teacher, **RECIPES[mix])
    assert figures["compiled"] == ["accumulate", "apply", "perturb", "predict"]
    assert (figures["kernels"], figures["fits"]) == (True, True)


def test_bert_base_takes_few_launches_and_bytes(plan):
    """With as many tokens, and rows of the word table, as 32 tweets have."""
    base = {"num_hidden_layers": 12, "hidden_size": 768, "num_attention_heads": 12}
    figures = plan("h100", config=base, batch_size=64)
    assert figures["row_length"] >= 768
    assert figures["kernel_launches"] <= 600
    table = (14_848 - figures["embedding_rows"]) * 768 * 44
    assert figures["bytes_accessed"] + table <= 6.5e9


@pytest.mark.parametrize("target", ["t4", pytest.param("h100", marks=pytest.mark.slow)])
def test_the_step_without_our_kernels(plan, target):
    figures = plan(target, kernels="off")
    assert (figures["kernels"], figures["layers"], figures["fits"]) == (False, "unrolled", True)


def test_an_adversary_that_never_starts_adds_no_launches(plan):
    flags = {"micro_batch_tokens": 128, "max_steps": 4}
    late = plan("t4", adversarial="fgm", adversarial_start=4, **flags)
    assert "perturb" in late["compiled"]
    assert late["kernel_launches"] == plan("t4", **flags)["kernel_launches"]


def test_recomputing_saves_memory(plan, tmp_path):
    data = write_csv(tmp_path / "d.csv", ["text", "label"], [("my " * 126, c) for c in "ab" * 32])
    deep = SMALL | {"num_hidden_layers": 8}
    kept, again = (
        plan("t4", config=deep, train=data, kernels="off", recompute=choice)["device_memory_bytes"]
        for choice in ("off", "on")
    )
    assert again < 0.45 * kept


def test_two_t4s_in_words(plan):
    words = plan("T4x2", plugin=KAGGLE, json=None)
    assert (
        "a plan for 2 cuda devices (Tesla T4) in fp16, with Octavo's kernels; no step was run"
        in words
    )
    assert re.search(r"a step +\d+ kernels, which read and write", words)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "plugin", "precision"),
    [("p100", KAGGLE, "fp32"), ("l4", KAGGLE, "bf16"), ("a100x8", CURRENT, "bf16")],
)
def test_the_other_gpus(plan, target, plugin, precision):
    figures = plan(target, plugin=plugin)
    assert (figures["precision"], figures["fits"]) == (precision, True)


def test_a_job_too_large_for_a_t4_does_not_fit(plan):
    huge = {"num_hidden_layers": 48, "hidden_size": 2048, "num_attention_heads": 16}
    figures = plan("t4", config=huge | {"intermediate_size": 8192})
    assert not figures["fits"]
    assert "the weights and the optimiser alone need" in figures["advice"][0]


@pytest.mark.parametrize(
    ("target", "flags", "words"),
    [
        ("t4", {"precision": "bf16"}, "the Tesla T4 has no bf16"),
        ("p100", {}, "CUDA 13 cannot compile for the Tesla P100"),
        ("t4x9", {}, "for GPUs, give p100, t4, l4, a100, h100, or up to 8 of them"),
    ],
)
def test_what_cannot_be_is_refused(plan, target, flags, words):
    assert words in plan(target, status=2, **flags)
