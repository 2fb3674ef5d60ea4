"""A small model of every family, with a config and a vocabulary but no weights, and its data."""

import json
import re

import samples
from harness import TRAIN, read_csv

SMALL = {"hidden_size": 128, "num_attention_heads": 2, "intermediate_size": 256}
SMALL |= {"num_hidden_layers": 3, "max_position_embeddings": 514, "pad_token_id": 0}
DEBERTA = {"relative_attention": True, "pos_att_type": "p2c|c2p", "share_att_key": True}
DEBERTA |= {"position_buckets": 256, "norm_rel_ebd": "layer_norm", "position_biased_input": False}
FAMILIES = {
    "bert": SMALL,
    "distilbert": {"dim": 128, "n_heads": 2, "hidden_dim": 256, "n_layers": 3},
    "roberta": SMALL | {"type_vocab_size": 1},  # BERTweet differs from it only on the host.
    "xlm-roberta": SMALL | {"type_vocab_size": 1},
    "camembert": SMALL | {"type_vocab_size": 1},
    "modernbert": SMALL | {"num_hidden_layers": 5, "global_attn_every_n_layers": 2},
    "electra": SMALL | {"embedding_size": 64},
    "albert": SMALL,
    "mpnet": SMALL,
    "deberta-v2": SMALL | DEBERTA | {"num_hidden_layers": 4, "conv_kernel_size": 3},
}
TASKS = {
    "classify": lambda folder: TRAIN,
    "multilabel": lambda folder: samples.write_lists(folder / "data.csv"),
    "regress": lambda folder: samples.write_scored_pairs(folder / "data.csv"),
    "qa": lambda folder: samples.write_squad(folder / "data.json", samples.questions(60)),
    "tag": lambda folder: samples.FILES["tag"](folder, 240, 1),
    "choice": lambda folder: samples.FILES["choice"](folder, 240, 1),
    "mlm": lambda folder: TRAIN,
    "embed": lambda folder: samples.FILES["embed"](folder, 240, 1),
}


def write_model(folder, family, config=None, more_words=()):
    folder.mkdir(exist_ok=True)
    text = " ".join(row["text"] for row in read_csv(TRAIN)).lower()
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted(set(re.findall(r"\w+|\S", text)))]
    (folder / "vocab.txt").write_text("\n".join([*words, *more_words, "[MASK]"]) + "\n")
    config = {"model_type": family, **(config or FAMILIES[family])}
    (folder / "config.json").write_text(json.dumps(config))
    return folder
