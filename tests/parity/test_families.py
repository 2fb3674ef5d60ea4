"""Every family with every head against transformers, on small random models and on real ones."""

import json

import numpy as np
import pytest
import torch
from random_models import (
    ALBERT,
    FAMILIES,
    HEADS,
    LENGTH,
    MODERNBERT,
    MPNET,
    ROBERTA,
    STRIDE,
    XLMR,
    load_export,
    load_tokenizer,
    logits_of,
    run,
    save_random,
)
from reference import LAYOUTS, STEPS, compare_ten_steps, largest_gradient_error, probe
from safetensors.torch import load_file
from transformers import (
    AutoModel,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

import samples
import squad
from harness import (
    CLASSES,
    octavo,
    predict,
    predict_lines,
    read_csv,
    train,
    write_csv,
)

QUESTIONS = samples.questions(12)
QUESTIONS[1]["answers"] = []

# Each family and each head meets every layout. BertweetTokenizer has no offsets to check spans by.
# Without --slow, one head is enough for a family that is close to another, or is in TEN_STEPS.
QUICK = {"xlm-roberta": "regress", "camembert": "qa", "deberta-v2": "qa", "electra": "regress"}
QUICK |= {"mpnet": "multilabel", "albert": "qa", "mmbert": "regress"}
TEN_STEPS = ["deberta-v3", "deberta-v2", "electra", "mpnet", "albert", "mmbert"]
CASES = [
    pytest.param(
        family,
        task,
        list(LAYOUTS)[(i + j) % 3],
        marks=[pytest.mark.slow] * (QUICK.get(family, task) != task),
    )
    for i, family in enumerate(FAMILIES)
    for j, task in enumerate(HEADS)
    if (family, task) not in [("bertweet", "qa"), ("modernbert-cls", "qa")]
]


def make_examples(task, tokenizer, folder):
    """A file, and for each of its examples the arguments of transformers' model."""
    if task == "qa":
        path = samples.write_squad(folder / "data.json", QUESTIONS)
        examples = []
        for question in squad.read_questions(path):
            for window in squad.windows(tokenizer, question, LENGTH, STRIDE):
                first, last = squad.target(question, window)
                examples.append({**window.inputs, "start_positions": first, "end_positions": last})
        assert len(examples) > 16
        return path, examples

    couples = samples.couples()[:24]
    couples[3] = (f"a {tokenizer.pad_token} b Привет 😀", "long " * 60, ["account"])
    if task == "regress":
        rows = [(a, b, len(a) / 16 - 2) for a, b, _ in couples]
        labels = [score for *_, score in rows]
    elif task == "classify":
        rows = [
            (f"{a} {b}", classes[i % -len(classes)]) for i, (a, b, classes) in enumerate(couples)
        ]
        labels = [CLASSES.index(label) for _, label in rows]
    else:
        rows = [(f"{a} {b}", ",".join(classes)) for a, b, classes in couples]
        labels = [[float(name in classes) for name in CLASSES] for *_, classes in couples]
    header = ["text", "text_pair", "label"] if task == "regress" else ["text", "label"]
    return write_csv(folder / "data.csv", header, rows), [
        {**tokenizer(*row[:-1], truncation=True, max_length=LENGTH), "labels": label}
        for row, label in zip(rows, labels, strict=True)
    ]


def fitting(task):
    return {"max_length": LENGTH, "stride": STRIDE if task == "qa" else None}


@pytest.mark.parametrize(("family", "task", "layout"), CASES)
def test_logits_gradients_and_export(family, task, layout, tmp_path, record_property):
    model, tokenizer = save_random(family, task, tmp_path / "start")
    data, examples = make_examples(task, tokenizer, tmp_path)
    flags = {"train": data, "batch_size": 16, "max_steps": 1, **fitting(task), **LAYOUTS[layout]}

    ours = probe(tmp_path, model=tmp_path / "start", **flags)
    outputs = [run(model, example) for example in examples]
    expected = torch.cat([logits_of(output) for output in outputs]).numpy()
    record_property("logits", np.abs(ours.logits - expected).max().item())
    np.testing.assert_allclose(ours.logits, expected, rtol=0, atol=1e-5)
    loss = torch.stack([outputs[i].loss for i in ours.batches[0]]).mean()
    loss.backward()
    # A shift of every token's logit is one that the span's softmax ignores.
    top = (
        "qa_outputs.bias",
        "classifier.bias",
        "2.output.LayerNorm.bias",
        "2.output_layer_norm.bias",
    )
    zero = top if task == "qa" else ()
    record_property("gradient", largest_gradient_error(ours.gradients, model, zero))

    flags |= {"dropout": 0, "warmup": 0, "learning_rate": 0.01}
    flags["test"] = None if task == "qa" else data
    trained = train(tmp_path / "start", tmp_path / "run", **flags)
    assert trained.steps("loss") == pytest.approx([loss.item()], abs=1e-5)
    check_export(trained, task, data)


@pytest.mark.usefixtures("optimised")
@pytest.mark.parametrize(("family", "layout"), [*zip(TEN_STEPS, [*LAYOUTS] * 2, strict=True)])
def test_ten_steps(family, layout, tmp_path, record_property):
    start = tmp_path / "start"
    model, tokenizer = save_random(family, "classify", start)
    data, examples = make_examples("classify", tokenizer, tmp_path)
    flags = {"train": data, "batch_size": 7, "max_length": LENGTH, **LAYOUTS[layout]}
    batches = probe(tmp_path, model=start, max_steps=STEPS, **flags).batches
    losses = (torch.stack([run(model, examples[i]).loss for i in rows]).mean() for rows in batches)
    record_property("weights", compare_ten_steps(model, losses, start, tmp_path, **flags)[1])


@pytest.mark.parametrize("family", ["deberta-v2", "mpnet", "albert"])
def test_the_run_is_the_same_on_three_devices_and_near_it_in_bf16(family, tmp_path):
    """With dropout, which DeBERTa also has on its table of distances."""
    _, tokenizer = save_random(family, "classify", tmp_path / "start")
    flags = {"train": make_examples("classify", tokenizer, tmp_path)[0], "max_length": LENGTH}
    flags |= {"max_steps": 3, "batch_size": 10, "dropout": 0.2}
    one = train(tmp_path / "start", tmp_path / "one", **flags)
    three = train(
        tmp_path / "start", tmp_path / "three", devices=3, kernels="off", layers="loop", **flags
    )
    assert three.steps("loss") == pytest.approx(one.steps("loss"), abs=1e-5)
    assert three.steps("grad_norm") == pytest.approx(one.steps("grad_norm"), rel=1e-4)
    for kernels in ("on", "off"):
        narrow = train(
            tmp_path / "start", tmp_path / kernels, precision="bf16", kernels=kernels, **flags
        )
        assert narrow.steps("grad_norm") == pytest.approx(one.steps("grad_norm"), rel=2**-5)
        assert narrow.steps("grad_norm") != pytest.approx(one.steps("grad_norm"), rel=1e-6)


def test_layers_that_share_their_weights_are_frozen_together(tmp_path):
    _, tokenizer = save_random("albert", "classify", tmp_path / "start")
    flags = {"train": make_examples("classify", tokenizer, tmp_path)[0], "max_steps": 1}
    assert (
        "--freeze 3 to train"
        in octavo("plan", model=tmp_path / "start", freeze=2, status=2, **flags).stderr
    )
    trained = probe(tmp_path, model=tmp_path / "start", freeze=3, **flags).gradients
    assert {name.rsplit(".", 1)[0] for name in trained} == {"albert.pooler", "classifier"}


@pytest.mark.parametrize(
    ("family", "flags"),
    [
        ("deep-modernbert", {"kernels": "off", "recompute": "on"}),
        ("deep-bert", {"freeze": 2, "micro_batch_tokens": 64}),
        ("deep-bert", {"layer_decay": 0.8}),
        ("deep-deberta", {"kernels": "off", "recompute": "on"}),
        ("mpnet", {"kernels": "off"}),
        ("albert", {"recompute": "on"}),
        ("one-sided-deberta", {}),
        ("absolute-deberta", {}),
        ("wide-electra", {}),
    ],
    ids=str,
)
def test_layers_as_loops_and_other_configs(family, flags, tmp_path):
    """Three devices share rows that they cannot divide evenly."""
    model, tokenizer = save_random(family, "classify", tmp_path / "start")
    data, examples = make_examples("classify", tokenizer, tmp_path)
    flags = flags | {"train": data, "max_steps": 1, "max_length": LENGTH}
    ours = probe(tmp_path, model=tmp_path / "start", layers="loop", devices=3, **flags)
    if "freeze" in flags:
        for part in (model.bert.embeddings, model.bert.encoder.layer[:2]):
            part.requires_grad_(False)
    outputs = [run(model, example) for example in examples]
    expected = torch.cat([logits_of(output) for output in outputs])
    np.testing.assert_allclose(ours.logits, expected, rtol=0, atol=1e-5)
    torch.stack([output.loss for output in outputs]).mean().backward()
    # A key's bias counts only where keys are multiplied by relative queries.
    zero = ("key_proj.bias",) if family in ("one-sided-deberta", "absolute-deberta") else ()
    largest_gradient_error(ours.gradients, model, zero)


def check_export(trained, task, data):
    """transformers, given the export alone, predicts what Octavo did."""
    model, tokenizer = (
        load_export(trained.model, task),
        AutoTokenizer.from_pretrained(trained.model),
    )
    if task == "qa":
        rows = predict_lines(trained.model, data, data.parent, threshold=1e9)
        for question, row in zip(squad.read_questions(data), rows, strict=True):
            windows = squad.windows(tokenizer, question, LENGTH, STRIDE)
            scored = [(w, *logits_of(run(model, w.inputs)).T.tolist()) for w in windows]
            assert row["answer"] == squad.decode(question, scored, None).strip()
        return
    rows = read_csv(trained.folder / "predictions/test.csv")
    texts = [list(row.values())[:-1] for row in read_csv(data)]
    logits = torch.cat([logits_of(run(model, tokenizer(*t, truncation=True))) for t in texts])
    decode = {"classify": lambda x: x.softmax(-1), "multilabel": torch.sigmoid}.get(task)
    actual = [
        [float(v) for k, v in row.items() if k.startswith(("score_", "value"))] for row in rows
    ]
    np.testing.assert_allclose(actual, decode(logits) if decode else logits, rtol=0, atol=1e-5)


@pytest.mark.parametrize("task", ["classify", "multilabel", "qa"])
def test_weights_smoothing_and_freezing(task, tmp_path):
    model, tokenizer = save_random("bert", task, tmp_path / "start")
    data, examples = make_examples(task, tokenizer, tmp_path)
    records = QUESTIONS if task == "qa" else read_csv(data)
    lines = [json.dumps({**record, "w": i % 4}) for i, record in enumerate(records)]
    (tmp_path / "weighted.jsonl").write_text("\n".join(lines))
    rows = list(range(len(examples)))
    if task == "qa":
        questions = enumerate(squad.read_questions(data))
        rows = [i for i, q in questions for _ in squad.windows(tokenizer, q, LENGTH, STRIDE)]

    flags = {"weight": "w", "label_smoothing": 0.2, "freeze": 1, "batch_size": 16, "max_steps": 1}
    flags |= fitting(task) | LAYOUTS["split"]
    ours = probe(tmp_path, model=tmp_path / "start", train=tmp_path / "weighted.jsonl", **flags)

    def loss_of(example):
        output, functional = run(model, example), torch.nn.functional
        if task == "multilabel":
            target = torch.tensor([example["labels"]]) * 0.8 + 0.1
            return functional.binary_cross_entropy_with_logits(output.logits, target)
        if task == "qa":
            logits = torch.cat([output.start_logits, output.end_logits])
            target = [example["start_positions"], example["end_positions"]]
        else:
            logits, target = output.logits, [example["labels"]]
        return functional.cross_entropy(logits, torch.tensor(target), label_smoothing=0.2)

    for part in (model.bert.embeddings, model.bert.encoder.layer[0]):
        part.requires_grad_(False)
    batch = ours.batches[0]
    total = sum(rows[i] % 4 * loss_of(examples[i]) for i in batch)
    (total / sum(rows[i] % 4 for i in batch)).backward()
    zero = ("qa_outputs.bias", "2.output.LayerNorm.bias") if task == "qa" else ()
    largest_gradient_error(ours.gradients, model, zero)


@pytest.mark.parametrize(
    ("family", "pooling", "layout"),
    [
        ("bert", "mean", "plain"),
        ("roberta", "mean-max", "split"),
        ("modernbert", "mean-max", "plain"),
    ],
)
def test_a_head_that_transformers_lacks(family, pooling, layout, tmp_path):
    _, tokenizer = save_random(family, "classify", tmp_path / "start")
    data, examples = make_examples("classify", tokenizer, tmp_path)
    flags = {"train": data, "max_steps": 1, "max_length": LENGTH, **LAYOUTS[layout]}
    trained = train(tmp_path / "start", tmp_path / "run", pooling=pooling, **flags)
    for text in (trained.stderr, (trained.model / "README.md").read_text()):
        assert "can load only this model's encoder" in text

    model = torch.nn.Module()
    encoder = AutoModel.from_pretrained(trained.model).eval()
    encoder.pooler = None
    model.add_module(encoder.base_model_prefix, encoder)
    model.pooled_classifier = torch.nn.Linear(32 * len(pooling.split("-")), len(CLASSES))
    stored = load_file(trained.model / "model.safetensors")
    assert (
        stored.pop(
            "classifier.out_proj.weight" if family == "roberta" else "classifier.weight"
        ).numel()
        == 1
    )
    model.load_state_dict(stored)
    with pytest.raises(RuntimeError, match="mismatch"):  # And it gets no random head.
        AutoModelForSequenceClassification.from_pretrained(trained.model)

    def logits_for(example):
        x = run(encoder, {k: v for k, v in example.items() if k != "labels"}).last_hidden_state[0]
        parts = [x.mean(0), x.amax(0)] if pooling == "mean-max" else [x.mean(0)]
        return model.pooled_classifier(torch.cat(parts))

    logits = torch.stack([logits_for(example) for example in examples])
    scores = predict(trained.model, data, tmp_path / "p.csv")
    np.testing.assert_allclose(scores, logits.softmax(-1).detach(), rtol=0, atol=1e-5)
    labels = torch.tensor([example["labels"] for example in examples])
    torch.nn.functional.cross_entropy(logits, labels).backward()
    largest_gradient_error(probe(tmp_path, model=trained.model, **flags).gradients, model)


@pytest.mark.parametrize("local", [20, None])
def test_modernberts_config_reads_the_same_from_transformers_4(tmp_path, local):
    _, tokenizer = save_random("modernbert", "classify", tmp_path / "start")
    data, examples = make_examples("classify", tokenizer, tmp_path)
    file = tmp_path / "start/config.json"
    config = json.loads(file.read_text())
    del config["layer_types"], config["rope_parameters"]
    older = {"global_attn_every_n_layers": 2, "global_rope_theta": 500, "local_rope_theta": local}
    # For null, version 4 takes the global base.
    file.write_text(json.dumps(config | older | {"local_rope_theta": local or 500}))
    model = load_export(tmp_path / "start", "classify")
    expected = torch.cat([logits_of(run(model, example)) for example in examples]).softmax(-1)
    model.save_pretrained(tmp_path / "start")
    for text in (file.read_text(), json.dumps(config | older)):
        file.write_text(text)
        scores = predict(tmp_path / "start", data, tmp_path / "p.csv", max_length=LENGTH)
        np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *["google-bert/bert-base-multilingual-cased", "distilbert/distilbert-base-uncased"],
        *[ROBERTA, XLMR, MODERNBERT, ALBERT, MPNET],
    ],
)
def test_a_real_model(name, tmp_path, record_property):
    """With its encoder frozen, the export is the published model with Octavo's head."""
    long = " ".join(text for text, _ in samples.messages()[:16])  # Past a local layer's reach.
    texts = ["Where is my parcel?", "Где моя посылка? 我的包裹在哪里 😀", "", long]
    data = write_csv(tmp_path / "d.csv", ["text", "label"], zip(texts, CLASSES, strict=True))
    model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=4).eval()
    flags = {"train": data, "test": data, "max_steps": 1, "warmup": 0, "learning_rate": 1e-3}
    trained = train(name, tmp_path / "run", freeze=model.config.num_hidden_layers, **flags)

    exported = load_export(trained.model, "classify").state_dict()
    head = ("classifier", "pooler", "head.", "final_norm")
    model.load_state_dict({k: v for k, v in exported.items() if any(h in k for h in head)}, False)
    assert all(torch.equal(weight, exported[key]) for key, weight in model.state_dict().items())
    expected = torch.cat([logits_of(run(model, load_tokenizer(name)(text))) for text in texts])
    rows = read_csv(trained.folder / "predictions/test.csv")
    actual = np.log([[float(row[f"score_{label}"]) for label in CLASSES] for row in rows])
    record_property("logits", np.abs(actual - expected.log_softmax(-1).numpy()).max().item())
    np.testing.assert_allclose(actual, expected.log_softmax(-1), rtol=0, atol=1e-4)
    (trained.model / "model.safetensors").unlink()  # It is large.


def test_a_published_model_scores_pairs(tmp_path):
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    pairs = [(a, b) for a, b, _ in samples.couples()[:8]]
    data = write_csv(tmp_path / "d.csv", ["query", "passage"], pairs)
    octavo("predict", model=name, data=data, out=tmp_path / "p.csv")
    model = AutoModelForSequenceClassification.from_pretrained(name).eval()
    expected = [run(model, load_tokenizer(name)(*pair)).logits.item() for pair in pairs]
    actual = [float(row["value"]) for row in read_csv(tmp_path / "p.csv")]
    assert actual == pytest.approx(expected, abs=1e-4)
