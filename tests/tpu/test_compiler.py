"""The real programs on the real TPU compiler. They are compiled, and not run."""

import json
import re

import pytest

from harness import LIBTPU, TRAIN, VALID, octavo, write_csv
from small_models import FAMILIES, SMALL, TASKS, write_model

pytestmark = pytest.mark.skipif(
    not all(path.exists() for path in LIBTPU.values()),
    reason="libtpu is not installed, so NOTHING was compiled for a TPU; run scripts/setup.sh tpu",
)

KAGGLE, CURRENT = LIBTPU
SLICES = {"v3-8": 8, "v4-8": 4, "v6e-8": 8, "v5e-1": 1, "v5e-16": 16, "v5e-64": 64, "v5e-256": 256}
# Each family and each task once, and BERT on the other libtpu.
ALWAYS = [
    ("bert", "classify", KAGGLE),
    ("distilbert", "regress", KAGGLE),
    ("roberta", "multilabel", KAGGLE),
    ("xlm-roberta", "qa", KAGGLE),
    ("camembert", "classify", KAGGLE),
    ("modernbert", "qa", KAGGLE),
    ("bert", "classify", CURRENT),
]
MATRIX = [
    pytest.param(*case, marks=[] if case in ALWAYS else pytest.mark.slow)
    for case in [(f, t, version) for f in FAMILIES for t in TASKS for version in LIBTPU]
]


@pytest.fixture
def plan(tmp_path, optimised):
    def run(family="bert", config=None, version=KAGGLE, more_words=(), **flags):
        model = write_model(tmp_path / "model", family, config, more_words)
        flags = {"train": TRAIN, "target": "v5e-8", "json": True, **flags}
        result = octavo("plan", model=model, plugin=LIBTPU[version], offline=True, **flags)
        figures = json.loads(result.stdout) if flags["json"] else {"text": result.stdout}
        return figures | {"compiled": re.findall(r"compiled the (\w+) program", result.stderr)}

    return run


@pytest.mark.parametrize(("family", "task", "version"), MATRIX)
def test_training_and_prediction(plan, tmp_path, family, task, version):
    data = TASKS[task](tmp_path)
    figures = plan(family, version=version, train=data, valid=data, task=task)
    assert figures["compiled"] == ["train", "predict"]
    assert (figures["devices"], figures["precision"], figures["fits"]) == (8, "bf16", True)
    assert min(figures[key] for key in ("estimated_cycles", "collective_bytes")) > 0


@pytest.mark.slow
@pytest.mark.parametrize("version", LIBTPU)
@pytest.mark.parametrize("target", SLICES)
def test_other_slices(plan, target, version):
    figures = plan(version=version, target=target, valid=VALID)
    assert figures["compiled"] == ["train", "predict"]
    assert (figures["devices"], figures["fits"]) == (SLICES[target], True)
    assert figures["estimated_cycles"] > 0
    assert (figures["collective_bytes"] > 0) == (SLICES[target] > 1)


@pytest.mark.parametrize("version", [KAGGLE, pytest.param(CURRENT, marks=pytest.mark.slow)])
def test_micro_batches_recomputation_and_the_maximum(plan, version):
    flags = {"batch_size": 240, "micro_batch_tokens": 128, "recompute": "on", "freeze": 1}
    figures = plan(version=version, pooling="mean-max", **flags)
    assert figures["compiled"] == ["accumulate", "apply"]
    assert (figures["recompute"], figures["fits"]) == (True, True)


@pytest.mark.parametrize("version", [KAGGLE, pytest.param(CURRENT, marks=pytest.mark.slow)])
def test_the_estimates_count_each_turn_of_a_loop_and_each_exchange_once(plan, version):
    layers, width, inner = 6, SMALL["hidden_size"], SMALL["intermediate_size"]
    flags = {"config": SMALL | {"num_hidden_layers": layers}, "version": version}
    loop, unrolled = (plan(layers=form, batch_size=240, **flags) for form in ("loop", "unrolled"))
    assert 0.9 < loop["estimated_cycles"] / unrolled["estimated_cycles"] < 2

    # Each device sends seven eighths of every matrix twice, in two bytes an element.
    rows = layers * (4 * width + 2 * inner) + width + 514 + loop["embedding_rows"]
    for figures in (loop, unrolled):
        assert 1 <= figures["collective_bytes"] / (rows * width * 7 / 8 * 2 * 2) < 1.3


def test_a_plan_in_words_keeps_counts_compiles_and_estimates_apart(plan, tmp_path):
    text = plan(json=None, valid=VALID, dump=tmp_path / "dump")["text"]
    assert text.startswith("a plan for 8 tpu devices (TPU v5 lite) in bf16; no step was run")
    headings = [line.split()[0] for line in text.splitlines()[1:] if not line.startswith(" ")]
    assert headings == ["counted", "compiled", "estimated,", "extrapolated", "advice"]
    step = (tmp_path / "dump/train.mlir").read_text()
    assert all(f"stablehlo.{name}" in step for name in ("all_gather", "reduce_scatter"))
    assert "reduce_scatter" not in (tmp_path / "dump/predict.mlir").read_text()


@pytest.mark.slow
def test_xlm_roberta_large_fits_with_full_rows(plan, tmp_path, record_property):
    large = {"hidden_size": 1024, "num_attention_heads": 16, "intermediate_size": 4096}
    large |= {"num_hidden_layers": 24, "vocab_size": 250_002, "type_vocab_size": 1}
    words = [f"word{number}" for number in range(249_000)]  # The data uses nearly the whole table.
    rows = [(" ".join(words[i : i + 190]), i // 190 % 2) for i in range(0, len(words), 190)]
    data = write_csv(tmp_path / "long.csv", ["text", "label"], rows)
    flags = {"train": data, "per_device_batch_size": 64, "max_length": 192, "more_words": words}
    figures = plan("xlm-roberta", SMALL | large, **flags)
    assert (figures["batch_size"], figures["micro_batches"], figures["fits"]) == (512, 1, True)
    record_property("plan", figures)
    assert figures["embedding_rows"] > 249_000
    assert figures["device_memory_bytes"] <= figures["device_memory_limit"] < 2**34
