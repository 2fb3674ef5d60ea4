import json
import re
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from harness import TINY, TRAIN, VALID, Run, read_csv, train
from runs import on_fake_tpu, stopped_job, train_job

WIDTH, FEED_FORWARD, POSITIONS = 32, 48, 64


def random_weights(vocabulary, depth):
    shapes = {
        "embeddings.word_embeddings.weight": (vocabulary, WIDTH),
        "embeddings.position_embeddings.weight": (POSITIONS, WIDTH),
        "embeddings.token_type_embeddings.weight": (2, WIDTH),
    }
    layers = {"embeddings.LayerNorm": (WIDTH,), "pooler.dense": (WIDTH, WIDTH)}
    for prefix in (f"encoder.layer.{i}" for i in range(depth)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            layers[f"{prefix}.attention.{name}"] = (WIDTH, WIDTH)
        layers[f"{prefix}.attention.output.LayerNorm"] = (WIDTH,)
        layers[f"{prefix}.intermediate.dense"] = (FEED_FORWARD, WIDTH)
        layers[f"{prefix}.output.dense"] = (WIDTH, FEED_FORWARD)
        layers[f"{prefix}.output.LayerNorm"] = (WIDTH,)
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.default_rng(1)
    return {
        name: rng.normal(name.endswith("LayerNorm.weight"), 0.2, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def write_toy(folder, depth, more_words=()):
    text = " ".join(row["text"] for row in read_csv(TRAIN) + read_csv(VALID)).lower()
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted(set(re.findall(r"\w+|\S", text)))]
    vocabulary += more_words
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    config = {
        "model_type": "bert",
        "vocab_size": len(vocabulary),
        "hidden_size": WIDTH,
        "intermediate_size": FEED_FORWARD,
        "max_position_embeddings": POSITIONS,
        "num_hidden_layers": depth,
        "num_attention_heads": 4,
        "initializer_range": 0.2,
    }
    (folder / "config.json").write_text(json.dumps(config))
    save_file(random_weights(len(vocabulary), depth), folder / "model.safetensors")
    return folder


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A BERT with random weights, which knows the sample's words. It compiles quickly."""
    return write_toy(tmp_path_factory.mktemp("toy"), depth=2)


@pytest.fixture(scope="session")
def shallow(tmp_path_factory):
    """The same with one layer, for tests in which several processes compile."""
    return write_toy(tmp_path_factory.mktemp("shallow"), depth=1)


@pytest.fixture(scope="session")
def masking(tmp_path_factory):
    """The same with one layer, and a token to mask with."""
    return write_toy(tmp_path_factory.mktemp("masking"), depth=1, more_words=["[MASK]"])


@pytest.fixture(scope="session")
def deep(tmp_path_factory):
    """The same, with enough layers for a loop."""
    return write_toy(tmp_path_factory.mktemp("deep"), depth=4)


@pytest.fixture
def toy_copy(toy, tmp_path):
    """The toy, for a test to change."""
    return shutil.copytree(toy, tmp_path / "toy")


@pytest.fixture(scope="session")
def tuned(tmp_path_factory):
    """A real pretrained model, fine-tuned with no flags that change the result."""
    return train(TINY, tmp_path_factory.mktemp("tuned"), valid=VALID, compile_cache="off")


@pytest.fixture(scope="session")
def undisturbed(toy, tmp_path_factory):
    """The job of runs.py, on the test plugin."""
    return train_job(toy, tmp_path_factory.mktemp("undisturbed"), **on_fake_tpu())


@pytest.fixture(scope="session")
def stopped_once(toy, undisturbed, tmp_path_factory):
    return stopped_job(toy, tmp_path_factory.mktemp("stopped"))


@pytest.fixture
def stopped(stopped_once, tmp_path):
    """The same job, stopped on the way, for a test to change."""
    return Run(shutil.copytree(stopped_once.folder, tmp_path / "run"), stopped_once.stderr)
