"""New Python environments, outside the checkout."""

import os
import subprocess
import sys

from harness import without_network


def sh(*words, cwd=None, offline=False):
    """Nothing but the new environment leads to a package."""
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PIP_FIND_LINKS")}
    words = [*(without_network() if offline else []), *map(str, words)]
    result = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def new_environment(folder):
    sh(sys.executable, "-m", "venv", folder)
    return folder / "bin"
