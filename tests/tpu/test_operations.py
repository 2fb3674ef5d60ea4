"""TPU programs use only what operations.toml lists. The test plugin records them, uncompiled."""

import json
import re
from pathlib import Path

import pytest
import tomllib

import samples
from clusters import train_on
from harness import FAKE_TPU, ROOT, TINY, TRAIN, octavo, write_csv
from small_models import DEBERTA, FAMILIES, SMALL, TASKS, write_model
from stablehlo import operations

LIST = tomllib.loads(Path(__file__).with_name("operations.toml").read_text())
COMPILED = {f"{name}: {types}" for name, forms in LIST["compiled"].items() for types in forms}
UNSEEN = LIST["unseen"]

# Whatever changes a program. Each family meets each of these, with each task that allows it.
VARIANTS = [
    {},
    {"layers": "unrolled"},
    {"batch_size": 240, "micro_batch_tokens": 128, "recompute": "on", "freeze": 1},
    {"layers": "unrolled", "recompute": "on", "layer_decay": 0.8, "dropout": 0},
    {"target": "v5e-1"},
    {"precision": "fp32"},
    {"pooling": "mean"},
    {"pooling": "mean-max"},
    {"label_smoothing": 0.1},
    {"long_texts": "windows", "max_length": 12, "pooling": "cls"},
]
REFUSED = {
    "qa": {"pooling"},
    "regress": {"label_smoothing"},
    "tag": {"pooling"},
    "choice": {"pooling"},
}

REFUSED |= {"mlm": {"pooling", "label_smoothing"}, "embed": {"long_texts", "label_smoothing"}}


def faults_in(programs):
    faults = set()
    for operation in (operation for program in programs for operation in operations(program)):
        faults |= operation.forms() - COMPILED - UNSEEN.keys()
        if operation.moves_single_elements():
            faults.add(f"a {operation.name} of single elements, which is very slow on a TPU")
    return sorted(faults)


@pytest.fixture
def record(tmp_path):
    (tmp_path / "programs").mkdir()
    return {"FAKE_TPU_RECORD": tmp_path / "programs"}


def assert_all_listed(record, names):
    programs = [path.read_text() for path in record["FAKE_TPU_RECORD"].iterdir()]
    assert {re.match(r"module @(\w+)", program)[1] for program in programs} >= names
    assert faults_in(programs) == [], "use what tests/tpu/operations.toml lists, or add to it"


def case(family, task):
    """These heads differ little between families, so without --slow two families are enough."""
    is_slow = task in samples.FILES and family not in ("bert", "modernbert")
    return pytest.param(family, task, marks=[pytest.mark.slow] * is_slow)


@pytest.mark.parametrize(("family", "task"), [case(f, task) for f in FAMILIES for task in TASKS])
def test_every_family_and_task(family, task, record, tmp_path):
    data = TASKS[task](tmp_path)
    job = {"model": write_model(tmp_path / "model", family), "task": task, "target": "v5e-8"}
    for flags in VARIANTS:
        own = {"freeze": 0} if family == "albert" and "freeze" in flags else {}  # It has one layer.
        is_refused = (task, flags.get("pooling")) == ("embed", "mean-max")
        if not is_refused and REFUSED.get(task, set()).isdisjoint(flags):
            octavo("plan", plugin=FAKE_TPU, env=record, train=data, valid=data, **job | flags | own)
    assert_all_listed(record, {"train", "accumulate", "apply", "predict"})


@pytest.mark.parametrize("kind", ["regress-several", "classify-soft"])
def test_the_other_kinds_of_labels(kind, record, tmp_path):
    data = samples.FILES[kind](tmp_path, 60, 1)
    job = {"model": write_model(tmp_path / "model", "bert"), "target": "v5e-8"}
    octavo(
        "plan", plugin=FAKE_TPU, env=record, train=data, valid=data, **job, **samples.FLAGS[kind]
    )
    assert_all_listed(record, {"train", "predict"})


@pytest.mark.parametrize("family", ["bert", "modernbert", "deberta-v2"])
def test_the_recipes(family, record, tmp_path):
    job = {"model": write_model(tmp_path / "model", family), "train": TRAIN, "valid": TRAIN}
    for flags in samples.RECIPES.values():
        for layers in ("loop", "unrolled"):
            octavo(
                "plan", plugin=FAKE_TPU, env=record, target="v5e-8", layers=layers, **job, **flags
            )
    assert_all_listed(record, {"accumulate", "perturb", "apply", "predict"})


@pytest.mark.parametrize(
    ("task", "loss"),
    [
        ("tag", "focal"),
        ("regress", "huber"),
        *(
            pytest.param(*own, marks=pytest.mark.slow)
            for own in [("multilabel", "focal"), ("choice", "focal"), ("qa", None)]
        ),
    ],
)
def test_a_teacher_and_the_other_losses(task, loss, record, tmp_path):
    job = {"model": TINY, "task": task, "train": TASKS[task](tmp_path), "max_steps": 1}
    octavo("train", out=tmp_path / "teacher", **job)
    job |= {"teacher": tmp_path / "teacher/model", "loss": loss, "target": "v5e-8"}
    octavo("plan", plugin=FAKE_TPU, env=record, **job)
    assert_all_listed(record, {"train"})


def dumped(tmp_path, family, config=None, **flags):
    model = write_model(tmp_path / "model", family, config)
    octavo(
        "plan",
        model=model,
        plugin=FAKE_TPU,
        target="v5e-8",
        dump=tmp_path,
        env={"FAKE_TPU_RECORD": tmp_path},  # So that it is not compiled.
        **{"train": TRAIN, "layers": "unrolled"} | flags,
    )
    return (tmp_path / "train.mlir").read_text()


def test_debertas_layers_neither_gather_nor_scatter(tmp_path):
    def moves(layers):
        program = dumped(tmp_path, "deberta-v2", SMALL | DEBERTA | {"num_hidden_layers": layers})
        return len(re.findall(r'"stablehlo.(gather|scatter)"', program))

    assert moves(2) == moves(5) > 0


def test_local_layers_hold_no_square_of_a_long_row(tmp_path):
    data = write_csv(
        tmp_path / "d.csv", ["text", "label"], [("my " * 2000, "ab"[i % 2]) for i in range(8)]
    )
    local = SMALL | {"max_position_embeddings": 8192, "layer_types": ["sliding_attention"] * 3}
    program = dumped(tmp_path, "modernbert", local, train=data, max_length=2048)
    assert "x2x128x256xf32" in program
    assert "2048x2048" not in program
    assert faults_in([program]) == []


def test_the_messages_between_a_pods_hosts(record, tmp_path):
    flags = {"max_steps": 1, "freeze": 2, "precision": "bf16", "compile_cache": "off"}
    train_on("pod", 2, TINY, tmp_path, env=record, **flags)
    assert_all_listed(record, {"gather", "broadcast"})


def test_no_family_or_task_is_left_out(tmp_path):
    model = write_model(tmp_path / "model", "unknown", SMALL)
    error = octavo("plan", model=model, train=TRAIN, status=2).stderr
    assert set(re.search(r"one of ([\w, -]+)", error)[1].split(", ")) == set(FAMILIES)
    flags = json.loads(octavo("flags").stdout)["commands"]["train"]
    assert next(flag["choices"] for flag in flags if flag["name"] == "task") == ["auto", *TASKS]


def test_what_libtpu_has_not_seen_has_a_reason_and_is_in_the_docs():
    page = (ROOT / "docs/accelerators.md").read_text()
    for form, reason in UNSEEN.items():
        assert reason
        assert f"`{form}`" in page


GATHER = (
    '%2 = "stablehlo.gather"(%0, %1) {{slice_sizes = array<i64: 1, {0}>}}'
    " : (tensor<9x{0}xf32>, tensor<5x1xi32>) -> (tensor<5x{0}xf32>)"
)
SCATTER = """%3 = "stablehlo.scatter"(%0, %1, %2) ({{
}}) {{x = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0]>}}\
 : (tensor<9x{0}xf32>, tensor<5x1xi32>, tensor<5x{0}xf32>) -> (tensor<9x{0}xf32>)"""


@pytest.mark.parametrize("program", [GATHER, SCATTER], ids=["gather", "scatter"])
def test_rows_may_be_moved_but_not_single_elements(program):
    assert faults_in([program.format(64)]) == []
    [fault] = faults_in([program.format(1)])
    assert "single elements" in fault


def test_a_listed_operation_on_another_type_is_a_fault():
    program = '%2 = "stablehlo.add"(%0, %1) : (tensor<f64>, tensor<f64>) -> (tensor<f64>)'
    assert faults_in([program]) == ["add: f64"]
