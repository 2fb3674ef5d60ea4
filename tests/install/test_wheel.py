"""The wheel of `make wheel`, in new environments outside the checkout."""

import json
import re
import zipfile

import pandas
import pytest
from huggingface_hub import snapshot_download

from environments import new_environment, sh
from harness import ROOT, TINY, TRAIN, VALID

# What glibc and GCC's runtime bring, and manylinux takes for granted.
BASE_SYSTEM = re.compile(r"lib(c|m|dl|pthread|resolv|z|stdc\+\+|gcc_s)\.so")


@pytest.fixture(scope="module")
def model():
    return snapshot_download(TINY, allow_patterns=["config.json", "vocab.txt", "*.safetensors"])


@pytest.fixture(scope="module")
def installed(wheels, tmp_path_factory):
    commands = new_environment(tmp_path_factory.mktemp("env"))
    sh(commands / "pip", "install", "--no-index", "--find-links", wheels, "octavo", offline=True)
    return commands


def train_and_predict_both_ways(commands, model, folder):
    pandas.read_csv(TRAIN).to_parquet(folder / "train.parquet")
    pandas.read_csv(VALID).to_excel(folder / "valid.xlsx", index=False)
    offline = {"cwd": folder, "offline": True}
    sh(
        commands / "octavo",
        "train",
        "--model",
        model,
        "--train",
        "train.parquet",
        "--out",
        "a",
        "--epochs",
        8,
        **offline,
    )
    sh(
        commands / "octavo",
        "predict",
        "--model",
        "a/model",
        "--data",
        "valid.xlsx",
        "--out",
        "a.csv",
        **offline,
    )
    code = f"""import octavo, pandas
run = octavo.train(model={model!r}, train=pandas.read_parquet("train.parquet"), epochs=8, out="b")
predictions = octavo.predict(model=run.model, data=pandas.read_excel("valid.xlsx"))
predictions.to_csv("b.csv", index=False)"""
    sh(commands / "python", "-c", code, **offline)
    by_command, by_python = (pandas.read_csv(folder / name) for name in ("a.csv", "b.csv"))
    assert by_command.equals(by_python)
    assert (by_command["label"] == pandas.read_csv(VALID)["label"]).mean() > 0.6
    plugin = json.loads(sh(commands / "octavo", "devices", "--json"))["plugin"]
    assert plugin.startswith(str(commands.parent))


def test_it_installs_trains_and_predicts_with_no_network(installed, model, tmp_path):
    train_and_predict_both_ways(installed, model, tmp_path)


def test_the_doctor_needs_no_checkout_and_no_network(installed, tmp_path):
    assert sh(installed / "octavo", "doctor", cwd=tmp_path, offline=True).count(" ok: ") == 5


def test_it_downloads_a_model_with_its_own_libcurl(installed, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    report = json.loads(sh(installed / "octavo", "inspect", TRAIN, "--model", TINY, "--json"))
    assert report["lengths"]["examples"] == 240
    assert list(tmp_path.rglob("vocab.txt"))


def test_it_needs_no_library_of_the_systems_and_no_new_glibc(wheel, installed):
    assert "manylinux_2_35_x86_64" in wheel.name
    [program] = installed.parent.glob("lib/*/site-packages/octavo/octavo")
    libraries = dict(re.findall(r"(\S+) => (\S+)", sh("ldd", program)))
    bundled = [path for name, path in libraries.items() if not BASE_SYSTEM.match(name)]
    assert all("/octavo.libs/" in path for path in bundled)
    versions = re.findall(r"GLIBC_2\.(\d+)", sh("objdump", "-T", program, *bundled))
    assert max(map(int, versions)) <= 35


def test_the_tpu_extra_keeps_an_installed_libtpu(wheels, installed, tmp_path):
    """Two empty packages stand in for it."""
    for version in ("0.0.1", "9.0"):
        with zipfile.ZipFile(tmp_path / f"libtpu-{version}-py3-none-any.whl", "w") as empty:
            info = f"libtpu-{version}.dist-info/"
            empty.writestr(
                info + "METADATA", f"Metadata-Version: 2.1\nName: libtpu\nVersion: {version}"
            )
            empty.writestr(info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            empty.writestr(info + "RECORD", "")
    install = [installed / "pip", "install", "--no-index", "-f", wheels, "-f", tmp_path]
    sh(*install, "libtpu==0.0.1")
    sh(*install, "--upgrade", "octavo[tpu]")
    assert "libtpu==0.0.1" in sh(installed / "pip", "freeze")
    sh(installed / "pip", "uninstall", "--yes", "libtpu")
    assert "Successfully installed libtpu-9.0" in sh(*install, "octavo[tpu]")


@pytest.mark.slow
def test_it_installs_from_a_git_url(model, tmp_path):
    """Of the last commit."""
    commands = new_environment(tmp_path / "env")
    sh(commands / "pip", "install", f"git+{ROOT.as_uri()}", cwd=tmp_path)
    train_and_predict_both_ways(commands, model, tmp_path)
