"""Times a classifier's exports in ONNX Runtime, against torch.onnx's export of the same model.

    onnx_export.py MODEL EXPORT..

They take turns on one core. It prints the median milliseconds for each shape of batch.
"""

import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
from transformers import AutoModelForSequenceClassification

from predict_job import INPUTS, Logits, with_onnx_runtime

SHAPES = [(1, 16), (32, 32), (8, 128), (1, 512)]
ROUNDS = 7


def with_export(folder: str) -> Logits:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(Path(folder, "model.onnx"), options)
    return lambda batch: session.run(None, batch)


def main(model: str, *exports: str) -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    theirs = with_onnx_runtime(AutoModelForSequenceClassification.from_pretrained(model).eval())
    sides = {"torch.onnx": theirs} | {folder: with_export(folder) for folder in exports}
    for shape in SHAPES:
        batch = {name: np.ones(shape, np.int64) for name in INPUTS}
        times: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(ROUNDS):
            for name, logits in sides.items():
                start = time.thread_time()
                logits(batch)
                times[name].append(1000 * (time.thread_time() - start))
        print(shape, *(f"{name} {statistics.median(times[name]):.1f}" for name in times), sep="  ")


if __name__ == "__main__":
    main(*sys.argv[1:])
