import sys

import pytest

from environments import sh
from harness import ROOT


@pytest.fixture(scope="session")
def wheel():
    [path] = ROOT.glob("dist/*.whl")
    return path


@pytest.fixture(scope="session")
def wheels(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    sh(sys.executable, "-m", "pip", "download", "--dest", folder, wheel)
    return folder
