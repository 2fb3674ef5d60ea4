"""Classifies a CSV file with transformers or ONNX Runtime, in batches sorted by length.

It writes the classes, and the seconds from the texts to those. Loading the model is not timed.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from trainer_tasks import read_rows

Logits = Callable[[dict[str, Any]], Any]

INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def with_transformers(model: Any) -> Logits:
    def logits(batch: dict[str, Any]) -> Any:
        with torch.inference_mode():
            return model(**{name: torch.from_numpy(batch[name]) for name in INPUTS}).logits.numpy()

    return logits


def with_onnx_runtime(model: Any) -> Logits:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.onnx"))
        torch.onnx.export(
            model,
            tuple(torch.tril(torch.ones(2, 8, dtype=torch.long), 6) for _ in INPUTS),
            path,
            input_names=list(INPUTS),
            dynamic_axes={name: {0: "rows", 1: "length"} for name in INPUTS},
            dynamo=False,
        )
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda batch: session.run(None, {name: batch[name] for name in INPUTS})[0]


ENGINES = {"transformers": with_transformers, "onnxruntime": with_onnx_runtime}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=ENGINES, required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    model = AutoModelForSequenceClassification.from_pretrained(args.model).eval()
    logits_of = ENGINES[args.engine](model)
    texts = [text for text, _ in read_rows(args.data)[1:]]

    start = time.perf_counter()
    encoded = tokenizer(texts, truncation=True, max_length=128)
    order = np.argsort([-len(tokens) for tokens in encoded["input_ids"]])
    classes = np.empty_like(order)
    for first in range(0, len(order), args.batch_size):
        rows = order[first : first + args.batch_size]
        batch = {name: [encoded[name][row] for row in rows] for name in INPUTS}
        classes[rows] = logits_of(tokenizer.pad(batch, return_tensors="np")).argmax(-1)
    seconds = time.perf_counter() - start

    labels = [model.config.id2label[number] for number in classes]
    args.out.write_text(json.dumps({"seconds": seconds, "labels": labels}))


if __name__ == "__main__":
    main()
