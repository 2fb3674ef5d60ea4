import subprocess
import sys

import pytest

from harness import ROOT


@pytest.mark.parametrize(
    ("file", "include", "is_allowed"),
    [
        ("train/a.cc", '"graph/ops.h"', True),
        ("graph/a.cc", '"train/job.h"', False),
        ("graph/a.cc", '"../train/job.h"', False),
        ("train/a.cc", "<pjrt_c_api.h>", False),
        ("train/a.cc", '"hub/own.h"', False),
        ("hub/a.cc", '"hub/own.h"', True),
        ("misc/a.cc", "<vector>", False),
    ],
)
def test_the_check_on_includes(tmp_path, file, include, is_allowed):
    (tmp_path / "hub").mkdir()
    (tmp_path / "hub/own.h").write_text("// Private to\n// hub/.\n")
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(f"#include {include}\n")
    result = subprocess.run([sys.executable, ROOT / "scripts/check_layers.py", tmp_path])
    assert (result.returncode == 0) == is_allowed
