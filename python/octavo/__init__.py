"""Fine-tunes Hugging Face encoders on a TPU, on GPUs or on a CPU.

Each function runs the `octavo` program as a child process, so Python never owns a device. Its
keywords are that command's flags, with underscores: see `octavo train --help`.
"""

from octavo._commands import (
    blend,
    devices,
    evaluate,
    export,
    inspect,
    plan,
    predict,
    push,
    report,
    train,
)
from octavo._errors import Error, InputError
from octavo._model import Model
from octavo._process import STOP
from octavo._run import Blend, Run

__all__ = [
    "STOP",
    "Blend",
    "Error",
    "InputError",
    "Model",
    "Run",
    "blend",
    "devices",
    "evaluate",
    "export",
    "inspect",
    "plan",
    "predict",
    "push",
    "report",
    "train",
]
__version__ = "0.1.0"
