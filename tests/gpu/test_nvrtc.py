"""The kernels on NVIDIA's own compiler, with the constants that real programs give them."""

import ctypes
import json
import re

import pytest

from harness import CUDA_PLUGINS, ROOT, TRAIN, octavo
from small_models import SMALL, write_model

NVRTC = ROOT / ".deps/cuda12/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"


def compile_kernel(source, architecture):
    """Its status and its log."""
    nvrtc, program = ctypes.CDLL(NVRTC), ctypes.c_void_p()

    def texts(*items):
        return (ctypes.c_char_p * len(items))(*(item.encode() for item in items))

    header = texts("using uint32_t = unsigned;"), texts("cstdint")
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 1, *header)
    options = [f"-arch={architecture}", "-std=c++20", "-default-device", f"-I{ROOT}/src"]
    status = nvrtc.nvrtcCompileProgram(program, len(options), texts(*options))
    log = ctypes.create_string_buffer(1 << 20)
    nvrtc.nvrtcGetProgramLog(program, log)
    return status, log.value.decode()


@pytest.mark.parametrize(("target", "architecture"), [("t4", "sm_75"), ("a100", "sm_80")])
def test_every_kernel_compiles_without_a_warning(optimised, tmp_path, target, architecture):
    model = write_model(tmp_path / "model", "bert", SMALL | {"num_hidden_layers": 1})
    flags = {"target": target, "plugin": CUDA_PLUGINS["0.11.2"], "dump": tmp_path}
    octavo("plan", model=model, train=TRAIN, offline=True, **flags)
    calls = re.findall(r'text = (".*?[^\\]")', (tmp_path / "train.mlir").read_text())
    launches = [json.loads(json.loads(call)) for call in calls]
    sources = {(launch["file"], launch["constants"]) for launch in launches}
    assert {file for file, _ in sources} == {path.stem for path in ROOT.glob("src/cuda/*.cu")}
    for file, constants in sources:
        assert compile_kernel(f'{constants}\n#include "cuda/{file}.cu"', architecture) == (0, "")
