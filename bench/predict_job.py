"""Classifies a CSV file with transformers or ONNX Runtime.

It notes the classes, and the seconds from the texts to those. Loading the model and a first batch
are not timed.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from step_log import note_event
from trainer_tasks import read_rows

Logits = Callable[[dict[str, Any]], Any]

INPUTS = ("input_ids", "attention_mask", "token_type_ids")
FITTING = {"truncation": True, "max_length": 128}


def with_transformers(model: Any) -> Logits:
    def logits(batch: dict[str, Any]) -> Any:
        with torch.inference_mode():
            inputs = {name: torch.from_numpy(batch[name]) for name in INPUTS}
            return model(
                **{k: v.to(model.device, non_blocking=True) for k, v in inputs.items()}
            ).logits

    return logits


def with_onnx_runtime(model: Any) -> Logits:
    import onnxruntime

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


def padded(rows: list[list[int]]) -> Any:
    """With zeros, which the mask hides."""
    matrix = np.zeros((len(rows), max(map(len, rows))), np.int64)
    for target, row in zip(matrix, rows, strict=True):
        target[: len(row)] = row
    return matrix


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=ENGINES, required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--in-order", action="store_true", help="do not sort the texts by length")
    parser.add_argument("--half", action="store_true", help="compute in fp16")
    parser.add_argument("--platform", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    model = AutoModelForSequenceClassification.from_pretrained(args.model).eval()
    torch.backends.cuda.enable_cudnn_sdp(False)  # It makes a new plan for each length.
    logits_of = ENGINES[args.engine](model.to(args.platform, torch.half if args.half else None))
    texts = [text for text, _ in read_rows(args.data)[1:]]
    logits_of(tokenizer(texts[: args.batch_size], padding=True, return_tensors="np", **FITTING))
    note_event(args.out, "warm")

    start = time.perf_counter()
    encoded = tokenizer(texts, **FITTING)
    lengths = np.array([len(tokens) for tokens in encoded["input_ids"]])
    order = np.arange(len(texts)) if args.in_order else np.argsort(-lengths)
    chosen = []  # They stay on the device, so that it works while the next batch is padded.
    for first in range(0, len(order), args.batch_size):
        rows = order[first : first + args.batch_size]
        batch = {name: padded([encoded[name][row] for row in rows]) for name in INPUTS}
        chosen.append(torch.as_tensor(logits_of(batch)).argmax(-1))
    classes = np.empty_like(order)
    classes[order] = torch.cat(chosen).cpu().numpy()
    seconds = time.perf_counter() - start

    labels = [model.config.id2label[number] for number in classes]
    note_event(args.out, "predicted", seconds=seconds, labels=labels)
    if args.platform == "cuda":
        note_event(args.out, "memory", device_bytes=torch.cuda.max_memory_allocated())


if __name__ == "__main__":
    main()
