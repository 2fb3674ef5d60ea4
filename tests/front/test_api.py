"""The functions of the package, and how they end."""

import datetime
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas
import pytest

import flag_reference
import harness
import octavo
import python_options
import samples
from harness import CLASSES, ROOT, TINY, TRAIN, VALID
from waiting import children_of, has_stepped, is_alive, wait_until


def test_a_frame_trains_the_same_model_as_its_file(
    from_files, train_frame, valid_frame, tmp_path, capsys
):
    run = octavo.train(
        model=TINY, train=train_frame, valid=valid_frame, num_train_epochs=2, out=tmp_path
    )
    assert (run.status, run.model) == ("done", tmp_path / "model")
    assert (
        run.summary
        == json.loads((tmp_path / "summary.json").read_text())
        == octavo.Run(tmp_path).summary
    )
    assert (run.model / "model.safetensors").read_bytes() == (
        from_files.model / "model.safetensors"
    ).read_bytes()
    assert list(run.history["step"]) == list(range(1, 17))
    assert list(run.history.dropna()["step"]) == [8, 16]
    assert run.history["valid_f1_macro"].max() == run.summary["valid"]["f1_macro"]
    shown = capsys.readouterr().err
    assert "<train>: 240 rows" in shown
    assert "] step 16/16" in shown

    again = octavo.train(model=TINY, train=TRAIN, valid=VALID, epochs=2, out=tmp_path)
    assert (again.folder, again.summary) == (run.folder, run.summary)


def test_a_tilde_is_the_home_folder(from_files, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run = octavo.train(model=from_files.model, train=TRAIN, max_steps=1, out=Path("~/run"))
    assert run.folder == octavo.Run("~/run").folder == tmp_path / "run"
    assert run.model.exists()


def test_predictions_have_the_inputs_index_and_the_programs_values(
    from_files, valid_frame, tmp_path
):
    expected = harness.predict(from_files.model, VALID, tmp_path / "p.csv")
    data = valid_frame.assign(id=[f"{n:03}" for n in range(60)]).set_axis(
        [n // 2 * -7 for n in range(60)]
    )
    predictions = octavo.predict(model=from_files.model, data=data)
    assert list(predictions.columns) == ["id", "label", *(f"score_{name}" for name in CLASSES)]
    assert predictions.index.equals(data.index)
    assert predictions["id"].equals(data["id"])
    assert (predictions.iloc[:, 2:].to_numpy() == expected).all()
    accuracy = (predictions["label"] == data["label"]).mean()
    assert accuracy == octavo.evaluate(model=from_files.model, data=data)["accuracy"]

    written = octavo.predict(model=from_files.model, data=data, out=tmp_path / "out.csv")
    pandas.testing.assert_frame_equal(written, predictions)
    assert len(harness.read_csv(tmp_path / "out.csv")) == 60
    texts = octavo.predict(model=from_files.model, data=data["text"].rename(None))
    assert texts["label"].equals(predictions["label"])


def test_numbers_as_labels_come_back_as_numbers_and_fill_a_submission(train_frame, tmp_path):
    data = train_frame.assign(label=(train_frame["label"] == "billing").astype(int)).rename_axis(
        "id"
    )
    run = octavo.train(model=TINY, train=data, max_steps=2, out=tmp_path)
    predictions = octavo.predict(model=run.model, data=data)
    assert predictions["label"].dtype == data["label"].dtype
    like = pandas.DataFrame({"id": data.index[::-1], "toxic": 0.5})
    submission = octavo.predict(model=run.model, data=data, like=like)
    assert submission["id"].equals(like["id"])
    assert list(submission["toxic"]) == list(predictions["score_1"][::-1])


def test_truths_and_ids_keep_their_types(train_frame, tmp_path):
    data = train_frame.assign(label=train_frame["label"] == "billing").rename_axis("id")
    limit = datetime.timedelta(hours=1)
    run = octavo.train(
        model=TINY,
        train=data,
        label=data.columns[1:],
        max_steps=2,
        time_limit=limit,
        out=tmp_path / "run",
    )
    data[:1].to_csv(tmp_path / "one.csv")
    [row] = octavo.predict(
        model=run.model, data=tmp_path / "one.csv", out=tmp_path / "p.csv"
    ).to_dict("records")
    assert (row["id"], type(row["label"])) == (0, bool)
    ids = {"id": ["1.10", "1.20"]}
    submission = octavo.predict(
        model=run.model, data=ids | {"text": ["a", "b"]}, like=ids | {"toxic": [0.5, 0.5]}
    )
    assert list(submission["id"]) == ids["id"]


def test_the_other_tasks_have_their_columns(tmp_path):
    lists = pandas.DataFrame({"text": ["a b", "c", "d"], "x": [1, 0, 1], "y": [False, True, True]})
    run = octavo.train(model=TINY, train=lists, label=["x", "y"], max_steps=1, out=tmp_path / "a")
    assert list(octavo.predict(model=run.model, data=lists)) == ["labels", "score_x", "score_y"]
    squad = samples.write_squad(tmp_path / "squad.json", samples.questions(8))
    run = octavo.train(model=TINY, train=squad, max_steps=1, out=tmp_path / "b")
    context = "Ann lives in Oslo."
    [row] = octavo.predict(
        model=run.model, data=[{"question": "Where?", "context": context}]
    ).itertuples()
    assert row.answer == context[row.start : row.end] != ""


def test_plan_inspect_devices_and_report(from_files, train_frame, tmp_path):
    assert octavo.plan(model=TINY, train=train_frame, epochs=2)["steps"] == 16
    assert octavo.inspect(train_frame, model=TINY)["labels"] == dict.fromkeys(CLASSES, 60)
    assert octavo.devices(devices=3, kernels=False)["kernels"] is False
    page = octavo.report(from_files, from_files.folder, out=tmp_path / "both.html")
    assert "2 runs compared" in page.read_text()


def test_an_error_is_an_exception_with_the_programs_message(train_frame, tmp_path, capsys):
    message = harness.octavo(
        "train", model=TINY, train=TRAIN, out=tmp_path, text="nope", status=2
    ).stderr
    with pytest.raises(octavo.InputError) as error:
        octavo.train(model=TINY, train=TRAIN, out=tmp_path, text="nope")
    assert "--text NAME" in message
    message = message.replace("--text NAME", "text=NAME")
    assert "error: " + str(error.value).replace("\n", "\n  ") + "\n" == message
    assert "nope" not in capsys.readouterr().err

    with pytest.raises(ValueError, match="`lerning_rate` is not .*\ndid you mean `learning_rate`"):
        octavo.train(model=TINY, train=TRAIN, out=tmp_path, lerning_rate=1)
    train_frame.loc[11, "label"] = None
    with pytest.raises(octavo.InputError, match=r"^train.loc\[11\]: the label is empty"):
        octavo.train(model=TINY, train=train_frame, out=tmp_path)
    with pytest.raises(octavo.Error, match="diverged") as error:
        octavo.train(model=TINY, train=TRAIN, out=tmp_path, learning_rate=1e30)
    assert not isinstance(error.value, octavo.InputError)


def test_an_error_names_the_frames_own_row_and_leaves_users_text_alone(train_frame, tmp_path):
    rows = train_frame.set_axis([f"id{n}" for n in range(len(train_frame))])
    rows.loc["id7"] = ['pass "--max-length 3"', None]
    clean = train_frame[:5]
    places = {"train.loc['id7']": rows, "train[1].loc['id7']": [clean, rows]}
    places |= {"train.iloc[12]": pandas.concat([clean, clean, rows[5:]])}
    for place, data in (places | {"train[7]": rows.to_dict("records")}).items():
        with pytest.raises(octavo.InputError) as error:
            octavo.train(model=TINY, train=data, out=tmp_path)
        assert str(error.value).startswith(place + ": the label is empty")
        assert "`skip_bad_rows`" in str(error.value)
        assert "--max-length 3" in str(error.value)
    with pytest.raises(
        octavo.InputError, match="^max_length=600 is past .*\npass max_length=512 or"
    ):
        octavo.train(model=TINY, train=TRAIN, out=tmp_path, max_length=600)


def test_a_killed_program_is_an_exception(slow_job):
    def kill(event):
        if event["event"] == "step":
            for child in children_of(os.getpid()):
                if b"octavo\0train" in Path(f"/proc/{child}/cmdline").read_bytes():
                    os.kill(child, signal.SIGKILL)

    with pytest.raises(octavo.Error, match="was killed"):
        octavo.train(**slow_job, on_event=kill)


def test_a_time_limit_returns_normally(slow_job, clock, monkeypatch):
    monkeypatch.setenv("FAKE_TPU_SECONDS", "0.5")
    run = octavo.train(**slow_job, time_limit="5s")
    assert (run.status, run.summary["stopped_by"]) == ("stopped", "time_limit")
    assert (run.model / "model.safetensors").exists()


def test_a_callback_gets_each_event_and_can_stop_the_run(slow_job):
    events = []

    def watch(event):
        events.append(event)
        return octavo.STOP if event.get("step") == 3 else True

    run = octavo.train(**slow_job, on_event=watch)
    assert run.status == "stopped"
    assert 3 <= run.summary["steps"] < slow_job["max_steps"]
    assert [event for event in events if event in run.events] == run.events
    assert Path(run.summary["checkpoint"]).is_dir()


def test_a_callback_that_raises_leaves_a_checkpoint(slow_job):
    with pytest.raises(ZeroDivisionError):
        octavo.train(**slow_job, on_event=lambda event: event["event"] == "step" and 1 / 0)
    assert Path(octavo.Run(slow_job["out"]).summary["checkpoint"]).is_dir()


def test_the_program_finishes_while_a_callback_is_stuck(tmp_path):
    """Its events are many times what a pipe would hold."""
    steps = []

    def stuck(event):
        wait_until((tmp_path / "summary.json").exists)
        steps.extend([event["step"]] if event["event"] == "step" else [])

    octavo.train(
        model=TINY, train=TRAIN, batch_size=1, max_steps=1500, out=tmp_path, on_event=stuck
    )
    assert steps == list(range(1, 1501))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_or_dead_kernel_leaves_a_checkpoint_and_no_process(
    slow_job, number, tmp_path
):
    (tmp_path / "tmp").mkdir()
    code = "import octavo, pandas\n"
    code += f"job = {slow_job}; octavo.train(**job | dict(train=pandas.read_csv(job['train'])))"
    env = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    with subprocess.Popen(
        [sys.executable, "-c", code], start_new_session=True, stderr=subprocess.PIPE, env=env
    ) as kernel:
        try:
            wait_until(lambda: has_stepped(slow_job["out"]))
            [program] = children_of(kernel.pid)
        finally:
            os.killpg(kernel.pid, number)  # To its group, as Jupyter does.
        said = kernel.stderr.read()
    if number == signal.SIGINT:
        assert not is_alive(program)
        assert said.endswith(b"KeyboardInterrupt\n")
    wait_until(lambda: not is_alive(program))
    run = octavo.Run(slow_job["out"])
    assert run.status == "stopped"
    assert Path(run.summary["checkpoint"]).is_dir()
    assert list((tmp_path / "tmp").iterdir()) == []


def test_the_typed_options_and_the_reference_are_the_programs_flags():
    described = json.loads(harness.octavo("flags").stdout)
    committed = (ROOT / "python/octavo/_options.py").read_text()
    assert committed == python_options.source(described), "run `make format`"
    assert (ROOT / "docs/flags.md").read_text() == flag_reference.page(described), (
        "run `make format`"
    )


def test_importing_loads_no_large_library():
    code = (
        "import octavo, sys; print(*{'pandas', 'numpy', 'pyarrow', 'IPython'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"\n"


def test_folds_are_members_of_the_result(train_frame, valid_frame, tmp_path):
    frame = train_frame.assign(
        label=train_frame["label"].map(CLASSES.index), id="=" + train_frame.index.astype(str)
    )
    run = octavo.train(
        model=TINY, train=frame, test=valid_frame[["text"]], folds=2, epochs=1, out=tmp_path
    )
    assert (run.status, run.folder, run.model) == ("done", tmp_path, tmp_path)
    assert [fold.model for fold in run.folds] == [tmp_path / f"fold-{n}/model" for n in (1, 2)]
    assert list(run.history["fold"]) == [1] * 4 + [2] * 4
    assert sum(event["event"] == "end" for event in run.events) == 2
    assert list(run.oof["id"]) == list(frame["id"])
    assert set(run.oof["fold"]) == {1, 2}
    assert (run.oof["label"] == frame["label"]).mean() == run.summary["oof"]["accuracy"]
    written = pandas.read_csv(tmp_path / "predictions/test.csv")
    pandas.testing.assert_frame_equal(
        octavo.predict(model=run.model, data=valid_frame), written, atol=1e-6
    )
    assert "fold-2" in run.report.read_text()
    assert list(run.scores["loss"]) == [fold.summary["valid"]["loss"] for fold in run.folds]


def test_a_sweep_and_its_blend(train_frame, valid_frame, tmp_path):
    test = valid_frame[["text"]].assign(id=range(len(valid_frame)))
    sweep = {"learning_rate": [1e-4, 1e30, 1e-3]}
    run = octavo.train(
        model=TINY, train=train_frame, test=test, folds=2, epochs=1, sweep=sweep, out=tmp_path / "s"
    )
    assert (run.folder, run.model) == (tmp_path / "s", tmp_path / "s")
    assert list(run.scores["status"]) == ["done", "done", "diverged"]
    assert run.best_trial.folder.name == f"trial-{run.scores.index[0]}"
    assert run.scores["f1_macro"].iloc[0] == run.best_trial.summary["oof"]["f1_macro"]
    assert [len(trial.folds) for trial in run.trials] == [2, 1, 2]
    assert set(run.history["trial"]) == {1, 2, 3}
    pandas.testing.assert_frame_equal(run.oof, run.best_trial.oof)

    sample = pandas.DataFrame({"id": test["id"][::-1], "label": "billing"})
    blend = octavo.blend(run, like=sample, out=tmp_path / "b")
    assert blend.scores["weight"].iloc[:2].sum() == pytest.approx(1)
    assert blend.scores.loc["blend", "loss"] == blend.summary["oof"]["loss"]
    assert list(blend.submission["label"]) == list(blend.test["label"][::-1])
    assert len(blend.oof) == len(train_frame)
