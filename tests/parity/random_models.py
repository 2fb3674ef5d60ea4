"""Small random models of every family, as transformers saves and runs them."""

import functools

import pytest
import torch
from made_tokenizers import write_deberta_tokenizer, write_mmbert_tokenizer
from reference import LAYOUTS
from transformers import (
    AutoConfig,
    AutoModelForMaskedLM,
    AutoModelForMultipleChoice,
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoTokenizer,
    BertweetTokenizer,
)

from bertweet import write_bertweet_tokenizer
from harness import CLASSES, TINY, edit_json, train

ROBERTA, XLMR = "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"
MODERNBERT = "answerdotai/ModernBERT-base"
ALBERT, MPNET = "albert/albert-base-v2", "sentence-transformers/all-mpnet-base-v2"
LENGTH, STRIDE = 48, 10

SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
BERT = {**SIZES, "intermediate_size": 40}
LIKE_ROBERTA = {**BERT, "max_position_embeddings": LENGTH + 2, "type_vocab_size": 1}
MODERN = {**BERT, "local_attention": 8, "global_attn_every_n_layers": 2}
WITH_BIASES = dict.fromkeys(["attention_bias", "mlp_bias", "norm_bias", "classifier_bias"], True)
# Texts reach past the exact buckets, and past the last one too.
RELATIVE = {**BERT, "relative_attention": True, "pos_att_type": "p2c|c2p"}
DEBERTA_V3 = RELATIVE | {"position_buckets": 12, "max_position_embeddings": 32}
DEBERTA_V3 |= {"position_biased_input": False, "share_att_key": True, "norm_rel_ebd": "layer_norm"}
DEBERTA_V2 = RELATIVE | {"max_relative_positions": 10, "type_vocab_size": 2}
DEBERTA_V2 |= {"conv_kernel_size": 3, "conv_act": "gelu"}

# The model's type, the source of its tokenizer, and its config.
FAMILIES = {
    "bert": ("bert", TINY, BERT),
    "distilbert": ("distilbert", TINY, {**SIZES, "hidden_dim": 40}),
    "roberta": ("roberta", ROBERTA, LIKE_ROBERTA),
    "bertweet": ("roberta", None, LIKE_ROBERTA),
    "xlm-roberta": ("xlm-roberta", XLMR, LIKE_ROBERTA),
    "camembert": ("camembert", XLMR, LIKE_ROBERTA),
    "modernbert": ("modernbert", MODERNBERT, {**MODERN, "classifier_pooling": "mean"}),
    "modernbert-cls": ("modernbert", MODERNBERT, {**MODERN, **WITH_BIASES, "num_hidden_layers": 2}),
    "deberta-v3": ("deberta-v2", write_deberta_tokenizer, DEBERTA_V3),
    "deberta-v2": ("deberta-v2", write_deberta_tokenizer, DEBERTA_V2),
    "electra": ("electra", TINY, {**BERT, "embedding_size": 24}),
    "mpnet": ("mpnet", MPNET, {**BERT, "max_position_embeddings": LENGTH + 2}),
    "albert": ("albert", ALBERT, {**BERT, "embedding_size": 24}),
    "mmbert": ("modernbert", write_mmbert_tokenizer, {**MODERN, "pad_token_id": 0}),
}
OTHERS = {
    "deep-deberta": ("deberta-v2", write_deberta_tokenizer, DEBERTA_V2 | {"num_hidden_layers": 5}),
    "one-sided-deberta": (
        "deberta-v2",
        write_deberta_tokenizer,
        RELATIVE | {"pos_att_type": ["c2p"], "conv_kernel_size": 5, "num_hidden_layers": 1},
    ),
    "published-deberta": (
        "deberta-v2",
        write_deberta_tokenizer,
        DEBERTA_V3 | {"position_buckets": 256, "max_position_embeddings": 512},
    ),
    "absolute-deberta": ("deberta-v2", write_deberta_tokenizer, BERT),
    "wide-electra": ("electra", TINY, {**BERT, "embedding_size": 32, "hidden_act": "relu"}),
    "deep-bert": ("bert", TINY, {**BERT, "num_hidden_layers": 5}),
    "deep-modernbert": ("modernbert", MODERNBERT, {**MODERN, "num_hidden_layers": 7}),
}
HEADS = {
    "classify": {"id2label": dict(enumerate(CLASSES))},
    "multilabel": {
        "id2label": dict(enumerate(CLASSES)),
        "problem_type": "multi_label_classification",
    },
    "regress": {"num_labels": 1},
    "qa": {},
}

TAGS = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]
# These have files of their own.
OTHER_HEADS = {"tag": {"id2label": dict(enumerate(TAGS))}, "choice": {}, "mlm": {}}
AUTO_CLASSES = {
    "qa": AutoModelForQuestionAnswering,
    "tag": AutoModelForTokenClassification,
    "choice": AutoModelForMultipleChoice,
    "mlm": AutoModelForMaskedLM,
}

load_tokenizer = functools.cache(AutoTokenizer.from_pretrained)


def auto_class(task):
    return AUTO_CLASSES.get(task, AutoModelForSequenceClassification)


def family_cases(*quick, without=()):
    """Each family with a layout. All but the `quick` ones are slow."""
    return [
        pytest.param(family, list(LAYOUTS)[i % 3], marks=[pytest.mark.slow] * (family not in quick))
        for i, family in enumerate(FAMILIES)
        if family not in without
    ]


def load_export(folder, task):
    model, report = auto_class(task).from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    return model.eval()


def train_and_load(folder, task, loss, **flags):
    """One step from folder/start, which must have that loss: its run, export and tokenizer."""
    trained = train(
        folder / "start", folder / "run", dropout=0, warmup=0, learning_rate=0.01, **flags
    )
    assert trained.steps("loss") == pytest.approx([loss.item()], abs=1e-5)
    return trained, load_export(trained.model, task), AutoTokenizer.from_pretrained(trained.model)


def save_random(family, task, folder, **changes):
    """A model whose biases and norms are random too, and its tokenizer."""
    model_type, source, sizes = (FAMILIES | OTHERS)[family]
    folder.mkdir()
    if callable(source):
        tokenizer = source(folder)
    elif source:
        tokenizer = load_tokenizer(source)
        if source == ALBERT:  # It was trained with types, which transformers 5 leaves out.
            tokenizer.model_input_names = ["input_ids", "token_type_ids", "attention_mask"]
        tokenizer.save_pretrained(folder)
    else:
        write_bertweet_tokenizer(folder)
        tokenizer = BertweetTokenizer.from_pretrained(folder)
    head = (HEADS | OTHER_HEADS)[task] | changes
    config = AutoConfig.for_model(model_type, vocab_size=len(tokenizer), **sizes, **head)
    torch.manual_seed(1)
    model = auto_class(task).from_config(config).eval()
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.15 * torch.randn_like(weight)
    model.save_pretrained(folder)
    if not source:  # As vinai/bertweet-base is published.
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
        edit_json(folder / "config.json", tokenizer_class="BertweetTokenizer")
    return model, tokenizer


def run(model, example):
    """On its own, so that no padding comes into a softmax over tokens."""
    return model(**{name: torch.tensor([value]) for name, value in example.items()})


def logits_of(output):
    if "logits" in output:
        return output.logits.detach().reshape(1, -1)
    return torch.stack([output.start_logits[0], output.end_logits[0]], dim=1).detach()
