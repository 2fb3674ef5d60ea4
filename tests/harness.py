"""Runs the real program, and makes the small files that tests give to it."""

import csv
import functools
import json
import os
import random
import shutil
import subprocess
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

ROOT = Path(__file__).parent.parent
BUILD = ROOT / os.environ.get("OCTAVO_BUILD", "build")
FAKE_TPU = BUILD / "plugins/fake_tpu.so"  # tests/plugin/fake.h lists its settings.
LIBTPU = {v: ROOT / f".deps/libtpu-{v}/libtpu/libtpu.so" for v in ("0.0.17", "0.0.55")}
CUDA_PLUGINS = {
    version: ROOT / f".deps/cuda{n}/jax_plugins/xla_cuda{n}/xla_cuda_plugin.so"
    for version, n in [("0.7.2", 12), ("0.11.2", 13)]
}
TRAIN = ROOT / "examples/support/train.csv"
VALID = ROOT / "examples/support/valid.csv"
CLASSES = ["account", "billing", "delivery", "product"]
TINY = "google/bert_uncased_L-2_H-128_A-2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
GUARDS = ["OCTAVO_CACHE", "OCTAVO_CLOCK", "OCTAVO_SYSROOT", "TPU_SKIP_MDS_QUERY"]
GUARDS += ["TSAN_OPTIONS", "XLA_FLAGS"]


def command(name, *arguments, **flags):
    """Keywords become flags: seed=8 is --seed 8, json=True is --json, and a list repeats one."""
    words = [str(BUILD / "octavo"), name, *map(str, arguments)]
    for flag, values in flags.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None:
                words += ["--" + flag.replace("_", "-"), *([] if value is True else [str(value)])]
    return words


@functools.cache
def without_network():
    """Words that take a command off the network, where the system allows that."""
    words = ["unshare", "--map-root-user", "--net"]
    return words if subprocess.run([*words, "true"], capture_output=True).returncode == 0 else []


def offline_wandb(folder):
    """Variables that keep the client off the network, and its files in `folder`."""
    own = {f"WANDB_{name}_DIR": folder / "home" for name in ("CONFIG", "CACHE", "DATA")}
    own |= {"WANDB_ERROR_REPORTING": "false", "WANDB_BASE_URL": "http://127.0.0.1:9"}
    return own | {"WANDB_MODE": "offline", "NETRC": folder / "netrc"}


def guarded(env):
    """`env` as the whole environment, but for conftest's guards. None in it unsets a variable."""
    if env is None:
        return None
    guards = {key: os.environ[key] for key in GUARDS if key in os.environ}
    return {key: str(value) for key, value in (guards | env).items() if value is not None}


def octavo(
    *arguments, status=0, stdin=None, env=None, program=None, offline=False, via=(), **flags
):
    """`via` is the words of a command that runs another."""
    env = guarded(env)
    words = [*(without_network() if offline else via), *command(*arguments, **flags)]
    result = subprocess.run(
        words, executable=program, input=stdin, env=env, capture_output=True, text=True, timeout=500
    )
    assert result.returncode == status, result.stderr
    return result


@dataclass
class Run:
    folder: Path
    stderr: str

    @property
    def model(self):
        return self.folder / "model"

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def weights(self):
        return load_file(self.model / "model.safetensors")

    def events(self, name=None):
        events = read_lines((self.folder / "events.jsonl").read_text())
        return [event for event in events if name in (None, event["event"])]

    def steps(self, field):
        return [event[field] for event in self.events("step")]


def train(model, out, **flags):
    return Run(out, octavo("train", model=model, out=out, **{"train": TRAIN, **flags}).stderr)


def predict(model, data, out, **flags):
    """The probabilities, with a column for each class in the model's order."""
    octavo("predict", model=model, data=data, out=out, **flags)
    rows = read_csv(out)
    return np.array([[float(row[key]) for key in row if key.startswith("score_")] for row in rows])


def evaluate(model, data, **flags):
    return json.loads(octavo("evaluate", model=model, data=data, **flags).stdout)


def inspect(*files, status=0, **flags):
    """The report, or else the error."""
    result = octavo("inspect", *files, json=True, status=status, **flags)
    return json.loads(result.stdout) if status == 0 else result.stderr


def predict_lines(model, data, folder, **flags):
    octavo("predict", model=model, data=data, out=folder / "p.jsonl", **flags)
    return read_lines((folder / "p.jsonl").read_text())


def tokenize(model, texts, **options):
    lines = "".join(json.dumps(text) + "\n" for text in texts)
    return read_lines(octavo("tokenize", model=model, stdin=lines, **options).stdout)


def numbers(scores):
    """A metrics object without its tables."""
    return {key: value for key, value in scores.items() if not isinstance(value, dict | list)}


def read_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def edit_json(path, **changes):
    old = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps({**old, **changes}))


def as_published(model, folder, **changes):
    """A copy, as if it came from elsewhere."""
    shutil.copytree(model, folder)
    config = json.loads((folder / "config.json").read_text())
    del config["octavo"]
    (folder / "config.json").write_text(json.dumps(config | changes))
    return folder


def awkward_texts(count):
    """Known traps, then seeded random text in many scripts."""
    texts = [
        *[
            "",
            " ",
            "Hello, WORLD!",
            "naïve café Ångström İstanbul ΟΔΥΣΣΕΥΣ ẞ ǅ",
            "e\u0301\u0323 \u0301x",
        ],
        *[
            "中文和日本語のテキスト 한국어",
            "a\x00b\ufffdc\u200bd\x85e\u00a0f\u2028g\ue000h",
            "😀 👩‍👩‍👧 ❤️",
        ],
        *[
            "[CLS] a[SEP]b [MASK] [mask] [PAD][UNK] [SE",
            "x" * 100,
            "x" * 101,
            "don't $5.00 ^_^ “q” …",
        ],
    ]
    # Characters whose class has not changed since Unicode 3.2, as the reference's tables are old.
    old = unicodedata.ucd_3_2_0
    stable = [
        c
        for c in map(chr, range(0x30000))
        if old.category(c) == unicodedata.category(c) and old.category(c) not in ("Cn", "Cs")
    ]
    pools = [stable, stable[:128], stable[:1200], stable[:9000], list("abcdeing    ")]
    rng = random.Random(1)
    while len(texts) < count:
        texts.append("".join(rng.choice(rng.choice(pools)) for _ in range(rng.randrange(40))))
    return texts
