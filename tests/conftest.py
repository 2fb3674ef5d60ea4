"""Keeps every test away from the user's cache, the machine's accelerators and the cloud."""

import os
import signal
import tempfile
from pathlib import Path

import pytest

from clock import Clock

# Compiling takes most of a small test's time. XLA's older code generator needs no MLIR.
QUICK_COMPILES = [
    "--xla_backend_optimization_level=0",
    "--xla_cpu_use_fusion_emitters=false",
    "--xla_cpu_parallel_codegen_split_count=2",
]


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run the tests marked slow too")


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        return  # A worker inherits the environment.
    # Tests send these to programs, which would inherit that nohup or `&` ignores them.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    folder = tempfile.TemporaryDirectory(prefix="octavo-")
    config.add_cleanup(folder.cleanup)
    os.environ["OCTAVO_CACHE"] = str(Path(folder.name) / "cache")
    os.environ.setdefault("OCTAVO_SYSROOT", str(Path(folder.name) / "root"))
    os.environ["TPU_SKIP_MDS_QUERY"] = "1"
    if not config.getoption("slow"):
        os.environ["XLA_FLAGS"] = " ".join(QUICK_COMPILES)


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("slow"):
        pytest.skip("slow, so left to `make check-all`")


@pytest.fixture
def optimised(monkeypatch):
    """Programs compile as they do for users, with or without --slow."""
    monkeypatch.delenv("XLA_FLAGS", raising=False)


@pytest.fixture
def clock(tmp_path_factory, monkeypatch):
    """Every program that the test starts goes by it."""
    clock = Clock(tmp_path_factory.mktemp("clock") / "time")
    monkeypatch.setenv("OCTAVO_CLOCK", str(clock.path))
    yield clock
    clock.is_over.set()
