"""`octavo.export` and `octavo.push`."""

import pytest

import octavo
from upload_hub import REPO, UploadHub


def test_a_model_is_exported_scored_on_a_frame_and_pushed(
    from_files, valid_frame, tmp_path, monkeypatch
):
    out = tmp_path / "onnx"
    result = octavo.export(model=from_files.model, quantize="int8", data=valid_frame, out=out)
    assert result["metrics"]["accuracy"]["before"] == from_files.summary["valid"]["accuracy"]
    with pytest.raises(octavo.InputError, match="holds an export already"):
        octavo.export(model=from_files.model, out=out, overwrite=False)

    with UploadHub(tmp_path / "home") as hub:
        for name, value in hub.env.items():
            monkeypatch.setenv(name, value)
        assert octavo.push(model=out, repo=REPO, public=False)["url"] == f"{hub.url}/{REPO}"
    assert hub.private
    assert hub.files["model.onnx"] == (out / "model.onnx").read_bytes()
