"""The Tab key, in the real shells."""

import os
import pty
import subprocess

import pytest

from harness import BUILD, guarded

TYPED = {
    "pred": "predict",
    "train --learning-r": "train --learning-rate",
    "train --task mult": "train --task multilabel",
    "doctor --kernels of": "doctor --kernels off",
    "predict --data ro": "predict --data rows.csv",
    "ser": "ser",
}


@pytest.mark.parametrize("shell", [["bash", "--norc"], ["zsh", "-f"]], ids=["bash", "zsh"])
def test_it_completes_commands_flags_values_and_files(shell, tmp_path):
    (tmp_path / "rows.csv").touch()
    keys = f"source <({BUILD}/octavo completion {shell[0]})\n"
    keys += 'octavo() { echo "$*" >>completed; }\n'
    keys += "".join(f"octavo {start}\t\n" for start in TYPED) + "exit\n"
    screen, terminal = pty.openpty()
    os.write(screen, keys.encode())
    subprocess.run(
        ["setsid", "--ctty", "--wait", *shell, "-i"],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        cwd=tmp_path,
        env=guarded({"HOME": tmp_path, "TERM": "vt100", "PS1": "$"}),
        timeout=60,
    )
    assert (tmp_path / "completed").read_text().splitlines() == list(TYPED.values())
