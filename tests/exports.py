"""Makes ONNX exports, and runs them as a user would."""

import json
import os
import sys

import numpy as np
import onnxruntime

from harness import octavo


def export(model, out, status=0, env=None, **flags):
    """What it prints, with its standard error as `said`."""
    env = os.environ | {"OCTAVO_PYTHON": sys.executable} | (env or {})
    result = octavo("export", model=model, format="onnx", out=out, status=status, env=env, **flags)
    return json.loads(result.stdout or "{}") | {"said": result.stderr}


def session_of(folder):
    """It takes a tokenizer's arrays, and gives the outputs by name."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, dict(inputs)), strict=True))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)
