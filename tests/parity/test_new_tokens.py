"""--add-tokens against transformers' add_tokens and resize_token_embeddings."""

import numpy as np
import pytest
import torch
from random_models import LENGTH, load_export, run, save_random
from reference import STEPS, compare_ten_steps, probe
from safetensors.numpy import load_file
from transformers import AutoModel, AutoTokenizer

import octavo
from harness import CLASSES, predict, tokenize, train, write_csv
from samples import messages

TOKENS = ["[ORDER]", "Foo,bar", "<url>", "covid19", "a"]  # Every vocabulary has the last.
ROWS = [
    (f"{text} {TOKENS[i % 4]}{' ' * (i % 3)}ok foo,bar", label)
    for i, (text, label) in enumerate(messages()[::7][:20])
]
WORDS = "bert.embeddings.word_embeddings.weight"


def add_tokens(model, tokenizer):
    """transformers draws the new rows close to the mean, and Octavo takes the mean itself."""
    known = len(tokenizer)
    tokenizer.add_tokens(TOKENS)
    table = model.resize_token_embeddings(len(tokenizer), mean_resizing=False).weight
    with torch.no_grad():
        table[known:] = table[:known].mean(0)


def write_rows(folder):
    return write_csv(folder / "d.csv", ["text", "label"], ROWS)


def test_ten_steps(tmp_path):
    model, _ = save_random("bert", "classify", tmp_path / "start")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "start")
    add_tokens(model, tokenizer)
    model.save_pretrained(tmp_path / "resized")
    flags = {"train": write_rows(tmp_path), "add_tokens": TOKENS, "batch_size": 8}

    def mean_loss(batch):
        logits = torch.cat([run(model, tokenizer(ROWS[i][0])).logits for i in batch])
        labels = torch.tensor([CLASSES.index(ROWS[i][1]) for i in batch])
        return torch.nn.functional.cross_entropy(logits, labels)

    batches = probe(tmp_path, model=tmp_path / "start", max_steps=STEPS, **flags).batches
    losses = map(mean_loss, batches)
    compare_ten_steps(
        model, losses, tmp_path / "start", tmp_path, before=tmp_path / "resized", **flags
    )


def as_plain_files(folder, tokenizer):
    tokenizer.backend_tokenizer.model.save(str(folder))
    (folder / "tokenizer.json").unlink()


@pytest.mark.parametrize(
    ("family", "change"),
    [
        ("bert", as_plain_files),
        ("roberta", None),
        ("bertweet", None),
        ("deberta-v3", None),
        ("mmbert", None),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [("roberta", as_plain_files), ("xlm-roberta", None), ("modernbert", None)]
        ),
    ],
)
def test_the_export_reads_texts_as_transformers_would(family, change, tmp_path):
    model, tokenizer = save_random(family, "classify", tmp_path / "start")
    if change:
        change(tmp_path / "start", tokenizer)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "start")
    add_tokens(model, tokenizer)
    flags = {"add_tokens": TOKENS, "max_steps": 1, "learning_rate": 0, "max_length": LENGTH}
    trained = train(tmp_path / "start", tmp_path / "run", train=write_rows(tmp_path), **flags)

    saved, exported = (
        AutoTokenizer.from_pretrained(trained.model),
        load_export(trained.model, "classify"),
    )
    texts = [text for text, _ in ROWS]
    expected = tokenizer(texts).input_ids
    assert saved.get_vocab() == tokenizer.get_vocab()
    assert saved(texts).input_ids == expected
    assert [line["ids"] for line in tokenize(trained.model, texts)] == expected
    examples = [tokenizer(text, truncation=True, max_length=LENGTH) for text in texts]
    theirs, loaded = (torch.cat([run(m, e).logits for e in examples]) for m in (model, exported))
    np.testing.assert_allclose(loaded.detach(), theirs.detach(), rtol=0, atol=1e-5)
    ours = predict(trained.model, tmp_path / "d.csv", tmp_path / "p.csv")
    np.testing.assert_allclose(ours, theirs.softmax(-1).detach(), rtol=0, atol=1e-5)


@pytest.mark.parametrize("spare", [2, 9])
def test_spare_rows_come_first_and_a_tied_head_grows_too(spare, tmp_path):
    model, tokenizer = save_random("bert", "mlm", tmp_path / "start")
    known = len(tokenizer)
    model.resize_token_embeddings(known + spare, mean_resizing=False)
    model.save_pretrained(tmp_path / "start")
    before = load_file(tmp_path / "start/model.safetensors")
    flags = {"task": "mlm", "add_tokens": TOKENS, "max_steps": 1, "learning_rate": 0}
    trained = train(tmp_path / "start", tmp_path / "run", train=write_rows(tmp_path), **flags)

    exported = load_export(trained.model, "mlm")
    assert exported.get_output_embeddings().weight is exported.get_input_embeddings().weight
    for name in (WORDS, "cls.predictions.bias"):
        old = before[name]
        expected = np.concatenate([old[:known], [old[:known].mean(0)] * 4, old[known + 4 :]])
        np.testing.assert_allclose(exported.state_dict()[name], expected, rtol=0, atol=1e-6)


def test_a_module_gets_the_longer_table(tmp_path):
    class Module(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = AutoModel.from_pretrained(tmp_path / "start")
            self.head = torch.nn.Linear(32, len(CLASSES))

        def forward(self, input_ids):
            return self.head(self.encoder(input_ids).last_hidden_state[:, 0])

    save_random("bert", "classify", tmp_path / "start")
    flags = {"train": write_rows(tmp_path), "add_tokens": TOKENS, "max_steps": 2}
    trained = octavo.train(model=Module(), out=tmp_path / "run", **flags)
    module, tokenizer = (
        trained.load_into(Module()).eval(),
        AutoTokenizer.from_pretrained(trained.model),
    )
    logits = torch.cat([module(tokenizer(text, return_tensors="pt").input_ids) for text, _ in ROWS])
    ours = predict(trained.model, flags["train"], tmp_path / "p.csv")
    np.testing.assert_allclose(ours, logits.softmax(-1).detach(), rtol=0, atol=1e-5)
