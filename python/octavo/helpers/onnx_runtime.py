"""Runs or quantises an exported graph. src/export/onnx_runtime.cc is the other side.

    onnx_runtime.py run GRAPH PADDING_ID <BATCHES
    onnx_runtime.py quantize GRAPH auto|apart

BATCHES is a file with a list of rows on each line. For each row, `run` writes the fp32 numbers that
Octavo's own program gives.
"""

import ctypes
import json
import logging
import signal
import sys
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Array = Any  # NumPy may be missing.

PR_SET_PDEATHSIG = 1
LARGEST_FILE = 2_000_000_000


def inputs_of(rows: list[Row], padding_id: int) -> dict[str, Array]:
    """Every other row is padded on the left, so that a check covers both sides."""
    import numpy as np

    length = max(len(row["ids"]) for row in rows)
    ids = np.full((len(rows), length), padding_id, np.int64)
    mask, types = np.zeros_like(ids), np.zeros_like(ids)
    for i, row in enumerate(rows):
        size = len(row["ids"])
        own = slice(length - size, length) if i % 2 else slice(size)
        ids[i, own], mask[i, own] = row["ids"], 1
        types[i, own] = np.arange(size) >= row["second_type"]
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}


def scored(logits: Array, guesses: list[list[int]]) -> Array:
    """The sum of the losses, the right guesses, and all of them."""
    import numpy as np

    picked = logits[[place for place, _ in guesses]].astype(np.float64)
    right = picked[range(len(guesses)), [word for _, word in guesses]]
    losses = np.logaddexp.reduce(picked, axis=1) - right
    return np.array([losses.sum(), np.sum(right >= picked.max(axis=1)), len(guesses)])


def run(graph: str, padding_id: str) -> None:
    import numpy as np
    import onnxruntime

    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs() if output.name != "last_hidden_state"]
    sys.stdin.seek(0)
    for line in sys.stdin:
        rows = json.loads(line)
        inputs = inputs_of(rows, int(padding_id))
        feed = {  # Each choice goes as a question of its own.
            port.name: inputs[port.name][:, None] if len(port.shape) == 3 else inputs[port.name]
            for port in session.get_inputs()
        }
        outputs = session.run(names, feed)
        values = np.stack(outputs, -1) if len(outputs) > 1 else outputs[0]
        for row, own, mask in zip(rows, values, inputs["attention_mask"], strict=True):
            own = own[mask == 1] if own.ndim == 2 else own
            own = scored(own, row["guesses"]) if "guesses" in row else own
            sys.stdout.buffer.write(own.astype(np.float32).tobytes())


def quantize(graph: str, weights: str) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    path, data = Path(graph), Path(graph + "_data")
    is_apart = weights == "apart" or (data.exists() and data.stat().st_size > 3 * LARGEST_FILE)
    logging.disable(logging.WARNING)
    # A processor without VNNI adds pairs of products in 16 bits, which weights of 8 would overflow.
    quantize_dynamic(
        path,
        path,
        op_types_to_quantize=["MatMul", "Gather"],
        per_channel=True,
        reduce_range=True,
        use_external_data_format=is_apart,
    )
    data.unlink(missing_ok=True)
    if is_apart:  # Under the name that Optimum downloads.
        onnx.save(onnx.load(path), path, save_as_external_data=True, location=data.name)
        Path(graph + ".data").unlink()


def main(action: str, graph: str, setting: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    try:
        {"run": run, "quantize": quantize}[action](graph, setting)
    except ImportError as error:
        sys.exit(
            f"an export is checked and quantised by Python's onnxruntime and onnx: {error}\n"
            f"run `{sys.executable} -m pip install onnxruntime onnx`"
        )
    except Exception as error:  # The libraries raise all kinds.
        sys.exit(
            f"ONNX Runtime cannot {action} the export: {error}\n"
            f"nothing was written; run `{sys.executable} -m pip install -U onnxruntime onnx`"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
