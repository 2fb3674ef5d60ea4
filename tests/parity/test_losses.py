"""--loss and --teacher over ten steps, against plain PyTorch."""

import numpy as np
import pytest
import torch
from random_models import LENGTH, TAGS, run, save_random
from reference import LAYOUTS, STEPS, compare_ten_steps, probe
from test_tagging import encode
from torch.nn import functional

import octavo
from harness import CLASSES, Run, edit_json, predict_lines, write_csv
from samples import couples, messages, questions, quizzes, tagged, write_lines

ROWS, BATCH = 20, 8
TEMPERATURE, WEIGHT, GAMMA = 3.0, 0.7, 1.5
TEACHING = {"teacher_temperature": TEMPERATURE, "teacher_weight": WEIGHT}


def train_both(model, loss_of, folder, layout="kernels", rows_of=list, still=(), **flags):
    """`loss_of` gives a row's summed loss, and how much that counts."""
    flags |= {"batch_size": BATCH, "max_length": LENGTH, **LAYOUTS[layout]}
    batches = probe(folder, model=folder / "start", max_steps=STEPS, **flags).batches

    def mean_loss(batch):
        losses, counts = zip(*map(loss_of, rows_of(batch)), strict=True)
        return sum(losses) / sum(counts)

    compare_ten_steps(
        model, map(mean_loss, batches), folder / "start", folder, still=still, **flags
    )


def logits(model, tokenizer, *texts):
    return run(model, tokenizer(*texts, truncation=True, max_length=LENGTH)).logits[0]


def focal(logits, label, smoothing=0.0):
    classes = logits.shape[-1]
    wanted = (
        functional.one_hot(torch.tensor(label), classes) * (1 - smoothing) + smoothing / classes
    )
    return -(wanted * (1 - logits.softmax(-1)) ** GAMMA * logits.log_softmax(-1)).sum()


def divergence(logits, teachers):
    ours, theirs = (x.div(TEMPERATURE).log_softmax(-1) for x in (logits, teachers.detach()))
    return TEMPERATURE**2 * functional.kl_div(ours, theirs, reduction="sum", log_target=True)


def mixed(row, label_loss, teacher_loss):
    """Every third row has no label."""
    return (1 - WEIGHT) * label_loss + WEIGHT * teacher_loss if row % 3 else teacher_loss


def in_octavos_order(rows):
    """Those without a label come last."""
    return sorted(range(len(rows)), key=lambda row: row % 3 == 0)


def save_decided(family, task, folder, factor=-2, **changes):
    """A random model with larger logits, so that it has something to teach or to unlearn."""
    model, tokenizer = save_random(family, task, folder, **changes)
    head = model.qa_outputs if task == "qa" else model.classifier
    with torch.no_grad():
        for weight in head.parameters():
            weight *= factor
    model.save_pretrained(folder)
    edit_json(folder / "tokenizer_config.json", model_max_length=LENGTH)
    return model, tokenizer


def test_classes_from_a_teacher_of_another_family(tmp_path):
    """Its labels have another order. The focal loss, smoothing and weights are on too."""
    student = save_random("bert", "classify", tmp_path / "start")
    backwards = {"id2label": dict(enumerate(reversed(CLASSES)))}
    teacher = save_decided("deberta-v3", "classify", tmp_path / "teacher", **backwards)
    rows = [(text, label, 1 + len(text) % 3) for text, label in messages()[::7][:ROWS]]
    written = [(text, label if i % 3 else "", w) for i, (text, label, w) in enumerate(rows)]
    data = write_csv(tmp_path / "d.csv", ["text", "label", "w"], written)

    def loss_of(example):
        text, label, weight = rows[row := in_octavos_order(rows)[example]]
        own = logits(*student, text)
        taught = divergence(own, logits(*teacher, text).flip(0))
        return weight * mixed(row, focal(own, CLASSES.index(label), 0.1), taught), weight

    flags = {"loss": "focal", "focal_gamma": GAMMA, "label_smoothing": 0.1, "weight": "w"}
    flags |= {"train": data, "teacher": tmp_path / "teacher", **TEACHING}
    train_both(student[0], loss_of, tmp_path, "split", **flags)


def test_several_labels(tmp_path):
    student = save_random("bert", "multilabel", tmp_path / "start")
    teacher = save_decided("electra", "multilabel", tmp_path / "teacher")
    rows = [(a, [float(c in own) for c in CLASSES]) for a, _, own in couples()[::7][:ROWS]]
    written = [(text, *(marks if i % 3 else [""] * 4)) for i, (text, marks) in enumerate(rows)]
    data = write_csv(tmp_path / "d.csv", ["text", *CLASSES], written)

    def loss_of(example):
        text, marks = rows[row := in_octavos_order(rows)[example]]
        own, marks = logits(*student, text), torch.tensor(marks)
        plain = functional.binary_cross_entropy_with_logits(own, marks, reduction="none")
        sides = (torch.stack([x, 0 * x], -1) for x in (own, logits(*teacher, text)))
        return mixed(
            row, ((marks - own.sigmoid()).abs() ** GAMMA * plain).sum(), divergence(*sides)
        ), 4

    flags = {"loss": "focal", "focal_gamma": GAMMA, "teacher": tmp_path / "teacher", **TEACHING}
    train_both(student[0], loss_of, tmp_path, train=data, **flags)


@pytest.mark.parametrize("name", ["huber", "l1", pytest.param("auto", marks=pytest.mark.slow)])
def test_numbers(name, tmp_path):
    """The labels are standard scores already, so that both sides hold the same head."""
    student = save_random("bert", "regress", tmp_path / "start")
    teacher = save_decided("electra", "regress", tmp_path / "teacher")
    texts = [text for text, _ in messages()[::7][:ROWS]]
    numbers = np.array([len(text) ** 2.0 if i % 3 else np.nan for i, text in enumerate(texts)])
    numbers = (numbers - np.nanmean(numbers)) / np.nanstd(numbers)
    data = write_csv(tmp_path / "d.csv", ["text", "score"], zip(texts, numbers, strict=True))
    distance = {
        "auto": torch.nn.MSELoss(),
        "huber": torch.nn.HuberLoss(delta=0.6),
        "l1": torch.nn.L1Loss(),
    }[name]

    def loss_of(example):
        row = in_octavos_order(texts)[example]
        own, label = logits(*student, texts[row]), torch.tensor([numbers[row]]).float()
        return mixed(
            row, distance(own, label), distance(own, logits(*teacher, texts[row]).detach())
        ), 1

    flags = {"loss": name, "huber_delta": 0.6 if name == "huber" else None}
    flags |= {"teacher": tmp_path / "teacher", "teacher_weight": WEIGHT}
    train_both(student[0], loss_of, tmp_path, train=data, **flags)


def test_tags_from_a_teacher_with_other_tokens(tmp_path):
    student = save_random("bert", "tag", tmp_path / "start")
    teacher = save_decided("roberta", "tag", tmp_path / "teacher")
    rows = [row for row in tagged(3 * ROWS) if len(row[0]) < 16][:ROWS]
    records = [{"tokens": w, "tags": t if i % 3 else None} for i, (w, t) in enumerate(rows)]

    def word_logits(model, tokenizer, row):
        example, firsts = encode(tokenizer, *row)
        return run(model, example).logits[0, firsts]

    def loss_of(example):
        _, tags = row = rows[number := in_octavos_order(rows)[example]]
        own = word_logits(*student, row)
        taught = divergence(own, word_logits(*teacher, row))
        return mixed(number, focal(own, [TAGS.index(tag) for tag in tags]), taught), len(tags)

    flags = {"loss": "focal", "focal_gamma": GAMMA, "teacher": tmp_path / "teacher", **TEACHING}
    data = write_lines(tmp_path / "d.jsonl", records)
    train_both(student[0], loss_of, tmp_path, train=data, **flags)


def test_choices(tmp_path):
    """A shift of all logits changes nothing, so the head's bias is left out of the comparison."""
    student = save_decided("bert", "choice", tmp_path / "start", factor=8)
    teacher = save_decided("electra", "choice", tmp_path / "teacher")
    rows = quizzes(ROWS)
    records = [
        {"prompt": prompt, "choices": own, "label": right if i % 3 else None}
        for i, (prompt, own, right) in enumerate(rows)
    ]
    owners = [row for row in in_octavos_order(rows) for _ in rows[row][1]]

    def scores(model, tokenizer, row):
        pairs = (tokenizer([rows[row][0]], [ending]) for ending in rows[row][1])
        return torch.cat([run(model, pair).logits[0] for pair in pairs])

    def loss_of(row):
        own = scores(*student, row)
        return mixed(row, focal(own, rows[row][2]), divergence(own, scores(*teacher, row))), 1

    flags = {"loss": "focal", "focal_gamma": GAMMA, "teacher": tmp_path / "teacher", **TEACHING}
    flags |= {"train": write_lines(tmp_path / "d.jsonl", records), "still": ["classifier.bias"]}
    train_both(student[0], loss_of, tmp_path, "split", lambda b: {owners[i] for i in b}, **flags)


def test_answers_from_questions_that_have_none(tmp_path):
    """The target is where the teacher's 20 likeliest answers start and end. Each context fits one
    window, and "no answer" is the first token."""
    student, tokenizer = save_random("bert", "qa", tmp_path / "start")
    teacher, _ = save_decided("electra", "qa", tmp_path / "teacher")
    question = questions(1)[0]["question"].strip()
    contexts = [f"The box is red. {text}" for text, _ in messages() if len(text) < 70][:ROWS]
    data = write_csv(tmp_path / "d.csv", ["question", "context"], [(question, c) for c in contexts])

    def loss_of(row):
        inputs = tokenizer(question, contexts[row])
        own, taught = run(student, inputs), run(teacher, inputs)
        starts, ends = taught.start_logits[0].detach(), taught.end_logits[0].detach()
        inside = [i for i, text in enumerate(inputs.sequence_ids()) if text == 1]
        spans = [(a, b) for a in inside for b in inside if a <= b]
        spans = [(0, 0), *sorted(spans, key=lambda span: -(starts[span[0]] + ends[span[1]]))[:20]]
        shares = torch.stack([starts[a] + ends[b] for a, b in spans]).div(TEMPERATURE).softmax(0)
        loss = 0
        for side, each in enumerate([own.start_logits[0], own.end_logits[0]]):
            wanted = torch.zeros_like(each).index_add(0, torch.tensor(spans)[:, side], shares)
            loss += functional.kl_div((each / TEMPERATURE).log_softmax(0), wanted, reduction="sum")
        return TEMPERATURE**2 * loss, 2

    flags = {"train": data, "teacher": tmp_path / "teacher", **TEACHING}
    still = ["qa_outputs.bias", "bert.encoder.layer.2.output.LayerNorm.bias"]
    train_both(student, loss_of, tmp_path, still=still, **flags)


def test_a_loss_by_name_or_of_your_own_beside_a_teacher(tmp_path):
    """From Python, with a module as the student."""

    class Wrapped(torch.nn.Module):
        def __init__(self, model):
            super().__init__()
            self.encoder, self.head = model.bert, model.classifier

        def forward(self, input_ids, attention_mask):
            return self.head(self.encoder(input_ids, attention_mask).last_hidden_state[:, 0])

    model, tokenizer = save_random("bert", "classify", tmp_path / "start")
    save_decided("electra", "classify", tmp_path / "teacher")
    rows = messages()[::7][:ROWS]
    data = write_csv(tmp_path / "d.csv", ["text", "label"], rows)
    lines = predict_lines(tmp_path / "teacher", data, tmp_path)
    taught = torch.tensor([list(line["scores"].values()) for line in lines]).log()
    module = Wrapped(model)
    own = torch.cat(
        [
            module(**tokenizer(text, return_tensors="pt", return_token_type_ids=False))
            for text, _ in rows
        ]
    )
    labels = [CLASSES.index(label) for _, label in rows]

    flags = {"model": module, "tokenizer": tokenizer, "train": data, "max_steps": 1, "dropout": 0}
    flags |= {"teacher": tmp_path / "teacher", **TEACHING}
    weighted = torch.nn.CrossEntropyLoss(torch.tensor([1.0, 2, 3, 4]))
    for out, given, expected in [
        ("named", {"loss": "focal", "focal_gamma": GAMMA}, focal(own, labels) / ROWS),
        ("own", {"loss": weighted}, weighted(own, torch.tensor(labels))),
    ]:
        octavo.train(out=tmp_path / out, **flags, **given)
        expected = (1 - WEIGHT) * expected + WEIGHT * divergence(own, taught) / ROWS
        assert Run(tmp_path / out, "").steps("loss") == pytest.approx([expected.item()], abs=1e-5)

    flags["train"] = write_csv(tmp_path / "d.csv", ["text", "label"], [*rows, ("and this?", "")])
    with pytest.raises(octavo.InputError, match="your own needs a label in every row"):
        octavo.train(out=tmp_path / "refused", loss=weighted, **flags)
