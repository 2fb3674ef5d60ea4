"""`octavo push`, to a Hub on the loopback interface."""

import json
import shutil
import signal
import subprocess

import pytest

from exports import export
from harness import (
    TRAIN,
    VALID,
    command,
    edit_json,
    evaluate,
    guarded,
    octavo,
    read_csv,
    train,
)
from samples import FILES
from upload_hub import REPO, UploadHub
from waiting import children_of, is_alive, wait_until

TOKENIZER = {"tokenizer.json", "tokenizer_config.json", "vocab.txt"}
MODEL = {"config.json", "model.safetensors", "README.md", *TOKENIZER}


@pytest.fixture
def hub(tmp_path):
    with UploadHub(tmp_path / "home") as hub:
        yield hub


@pytest.fixture(scope="module")
def run(shallow, tmp_path_factory):
    """Its base keeps paths in its configs, as transformers 4 wrote them."""
    base = shutil.copytree(shallow, tmp_path_factory.mktemp("secret") / "base")
    edit_json(
        base / "tokenizer_config.json",
        name_or_path=str(base),
        token="secret",
        vocab_file=f"{base}/vocab.txt",
    )
    return train(base, base.with_name("run"), valid=VALID, test=VALID, max_steps=2, lora=2)


@pytest.fixture
def model(run, tmp_path):
    return shutil.copytree(run.model, tmp_path / "model")


def push(hub, model, status=0, env=None, **flags):
    flags = {"repo": REPO, "env": hub.env | (env or {})} | flags
    return octavo("push", model=model, status=status, **flags)


def assert_nothing_private(hub):
    sent = hub.received + b"".join(hub.files.values())
    for secret in ["secret", str(TRAIN.parent), *(row["text"] for row in read_csv(VALID))]:
        assert secret.encode() not in sent


def test_a_trained_model_keeps_no_path_or_token_of_its_base(run):
    assert [path for path in run.model.iterdir() if b"secret" in path.read_bytes()] == []


def test_a_path_or_token_in_a_config_is_left_out(model, hub):
    edit_json(model / "tokenizer_config.json", name_or_path="/secret/base", token="secret")
    push(hub, model)
    assert_nothing_private(hub)
    assert "secret" in (model / "tokenizer_config.json").read_text()


def test_it_sends_the_model_privately_and_nothing_else(run, model, hub, tmp_path):
    shutil.copytree(run.folder / "predictions", model / "predictions")
    shutil.copy(VALID, model / "rows.csv")
    (model / "model.onnx").write_text("secret")
    (model / ".env").write_text("secret")
    before = {path: path.read_bytes() for path in model.glob("*.json")}
    result = push(hub, model)

    assert (hub.private, set(hub.files)) == (True, MODEL)
    assert_nothing_private(hub)
    assert 'not sent: ".env", "model.onnx", "predictions", "rows.csv"' in result.stderr
    printed = json.loads(result.stdout)
    assert set(printed.pop("files")) == MODEL
    assert printed == {
        "repo": REPO,
        "private": True,
        "url": f"{hub.url}/{REPO}",
        "commit": "c" * 40,
    }
    assert {path: path.read_bytes() for path in before} == before

    again = octavo("evaluate", model=hub.download(tmp_path / "copy"), data=VALID)
    assert json.loads(again.stdout) == evaluate(model, VALID)
    assert "damaged" not in again.stderr


@pytest.mark.parametrize(
    ("was_private", "public", "error"),
    [
        (None, True, None),
        (True, None, None),
        (False, True, None),
        (False, None, "is public, so nothing was sent"),
        (True, True, "would show its earlier commits"),
    ],
)
def test_a_repository_must_be_as_public_as_was_asked(model, hub, was_private, public, error):
    hub.private = was_private
    assert (error or "") in push(hub, model, 2 if error else 0, public=public).stderr
    assert hub.private == (was_private if error else not public)
    assert bool(hub.files) == bool(hub.blobs) == (not error)


def test_an_adapter_needs_a_base_that_others_can_load(run, hub):
    assert "--base-model" in push(hub, run.folder / "adapter", 2).stderr
    assert "not a name" in push(hub, run.folder / "adapter", 2, base_model=run.folder).stderr
    assert "is for an adapter" in push(hub, run.model, 2, base_model="org/base").stderr
    assert not hub.received

    push(hub, run.folder / "adapter", base_model="org/base")
    own = {"adapter_config.json", "adapter_model.safetensors", "model_config.json", "README.md"}
    assert set(hub.files) == own | TOKENIZER
    assert json.loads(hub.files["adapter_config.json"])["base_model_name_or_path"] == "org/base"
    card = hub.files["README.md"].decode()
    assert card.startswith('---\nlibrary_name: peft\nbase_model: "org/base"\n---\n\n# Bert')
    assert_nothing_private(hub)


def test_an_export_goes_whole_and_older_files_are_named(shallow, hub, tmp_path):
    data = FILES["embed"](tmp_path, 20, 1)
    run = train(shallow, tmp_path / "secret", train=data, max_steps=1)
    export(run.model, tmp_path / "onnx", external_data=True)
    for weights in ("model.safetensors", "model.safetensors.index.json"):
        hub.private, hub.files = True, {weights: b"old", ".gitattributes": b""}
        assert f"such as {REPO}-onnx" in push(hub, tmp_path / "onnx", 2).stderr
    assert not hub.blobs
    hub.files = {"merges.txt": b"old", ".gitattributes": b""}
    assert 'still has "merges.txt" from' in push(hub, tmp_path / "onnx").stderr
    for path in (tmp_path / "onnx").rglob("*.*"):
        assert hub.files[str(path.relative_to(tmp_path / "onnx"))] == path.read_bytes()
    assert {"model.onnx_data", "1_Pooling/config.json"} < set(hub.files)
    assert_nothing_private(hub)


@pytest.mark.parametrize(
    "path", ["/scratch/me/train.csv", "~/data/train.csv", "../train.csv", "C:\\me\\a.csv"]
)
def test_a_card_with_a_local_path_is_refused(model, hub, path):
    (model / "README.md").write_text(f"See https://example.org/home/me and/or `{path}`.")
    assert f'names the local path "{path[:3]}' in push(hub, model, 2).stderr
    assert not hub.received


def test_a_card_with_a_token_is_refused(model, hub):
    token = "hf_" + "x" * 34
    (model / "README.md").write_text(f"Use hf_hub_download_with_a_very_long_name(token={token}).")
    error = push(hub, model, 2).stderr
    assert "has a token of the Hub" in error
    assert token not in error
    assert not hub.received


def test_a_label_may_look_like_a_path(model, hub):
    edit_json(model / "config.json", id2label=dict(enumerate(["/home/garden", "b", "c", "d"])))
    printed = json.loads(push(hub, model, dry_run=True).stdout)
    assert (set(printed["files"]), printed["commit"], hub.received) == (MODEL, None, b"")


def test_errors_give_the_cure(run, hub, tmp_path):
    assert f"its model is in {run.model}" in push(hub, run.folder, 2).stderr
    assert "is not a folder" in push(hub, "org/model", 2).stderr
    assert "OWNER/NAME" in push(hub, run.model, 2, repo="model").stderr
    (tmp_path / "huggingface_hub.py").write_text("import not_installed")
    assert "pip install huggingface_hub" in push(hub, run.model, 2, {"PYTHONPATH": tmp_path}).stderr
    assert "cannot upload" in push(hub, run.model, 2, {"HF_HUB_OFFLINE": 1}).stderr
    assert not hub.received
    assert "set HF_TOKEN" in push(hub, run.model, 2, {"HF_TOKEN": None}).stderr
    assert not hub.files


def test_an_interrupt_ends_the_upload(model, hub):
    hub.may_commit.clear()
    with subprocess.Popen(command("push", model=model, repo=REPO), env=guarded(hub.env)) as program:
        wait_until(lambda: b"preupload" in hub.received)
        [helper] = children_of(program.pid)
        program.send_signal(signal.SIGINT)
    wait_until(lambda: not is_alive(helper))
    assert not hub.files
