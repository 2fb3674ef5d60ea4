"""The program's commands, as functions."""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from octavo._answers import Answers, Metric, is_module
from octavo._arguments import words_of
from octavo._errors import InputError
from octavo._process import Call, Callback, Outcome
from octavo._run import Blend, Run, is_group

if TYPE_CHECKING:
    from collections.abc import Iterable

    import pandas
    from typing_extensions import Unpack

    from octavo import _options

Json = dict[str, Any]


def run_job(
    command: str, options: Any, answers: Answers, on_event: Callback | None = None, *more: str
) -> Outcome:
    if answers.loss_name is not None:
        options = options | {"loss": answers.loss_name}
    with Call(on_event, answers) as call:
        if is_module(options.get("model")):
            folder = Path(call.enter_context(tempfile.TemporaryDirectory(prefix="module-")))
            answers.save(options["model"], folder)
            options = options | {"model": folder}
            call.module_folder = folder
        elif answers.tokenizer is not None:
            raise InputError("tokenizer= goes with a module\nleave it out, to use the model's own")
        return call.run(command, options, *more)


def train(
    *,
    loss: Any = None,
    metric: Metric | None = None,
    tokenizer: Any = None,
    on_event: Callback | None = None,
    **options: Unpack[_options.Train],
) -> Run:
    """Fine-tunes `model` on `train`, into the folder `out`. The same call again resumes.

        run = octavo.train(model="FacebookAI/roberta-base", train=df, valid=dev, out="run")

    `model` may be a PyTorch module around an encoder from transformers, `loss` a PyTorch function
    of a batch's outputs and targets, and `metric` a function of NumPy's labels and scores. `loss`
    may also name one of Octavo's own: "focal", "huber" or "l1".

    Data is a path, a pandas or Polars frame, a `datasets.Dataset` or a list of dicts. `on_event`
    gets each event, and may return `octavo.STOP`. A run that is stopped so, or by `time_limit`,
    returns with the status "stopped". An interrupt saves a checkpoint, and is then raised.
    """
    here = Path.cwd()
    outcome = run_job("train", options, Answers(loss, metric, tokenizer), on_event)
    folder = here / Path(*words_of(options.get("out") or options.get("output_dir"))).expanduser()
    if not outcome.output:  # It was stopped before it had begun, so the folder is as it was.
        nothing = {"status": "stopped", "stopped_by": "signal", "steps": 0, "model": None}
        return Run(folder, None if (folder / "summary.json").exists() else nothing)
    summary = json.loads(outcome.output)
    # A config file may have named the folder.
    if outcome.folder:
        folder = here / outcome.folder
    elif model := summary["model"]:
        folder = here / (model if is_group(summary) else Path(model).parent)
    return Run(folder, summary)


def blend(*runs: Run | _options.Path, **options: Unpack[_options.Blend]) -> Blend:
    """Mixes runs of folds into the folder `out`, with weights that are fitted out of fold."""
    with Call() as call:
        call.run("blend", options, "--", *folders_of(runs))
    return Blend(*words_of(options["out"]))


def predict(**options: Unpack[_options.Predict]) -> pandas.DataFrame:
    """A row for each row of `data`, with its index if it is a frame of pandas'.

    With `like`, a sample submission, the rows and columns are that one's. `out` also writes a file.
    """
    from octavo import _predictions

    files = words_of(options.get("out"))
    with Call() as call:
        folder = Path(call.enter_context(tempfile.TemporaryDirectory()))
        if (like := options.get("like")) is not None:
            files = files or [str(folder / "submission.csv")]
            call.run("predict", {**options, "out": files})
            return _predictions.read_submission(Path(files[0]).expanduser(), like)
        call.run("predict", {**options, "out": [*files, folder / "rows.jsonl"]})
        return _predictions.read_rows(folder / "rows.jsonl", options.get("data"))


def evaluate(**options: Unpack[_options.Evaluate]) -> Json:
    """The metrics of `model` on `data`."""
    with Call() as call:
        return call.run("evaluate", options).json()


def export(**options: Unpack[_options.Export]) -> Json:
    """Writes `model` for ONNX Runtime into the folder `out`, and tells how the two compare there.

    With labelled `data`, the result has the `metrics` of both.
    """
    with Call() as call:
        return call.run("export", options).json()


def push(**options: Unpack[_options.Push]) -> Json:
    """Uploads the folder `model` to `repo` on the Hub, which is private unless `public` is true."""
    with Call() as call:
        return call.run("push", options).json()


def plan(
    *,
    loss: Any = None,
    metric: Metric | None = None,
    tokenizer: Any = None,
    **options: Unpack[_options.Plan],
) -> Json:
    """What `train` would take with these options, here or on a `target` such as "v5e-8"."""
    outcome = run_job("plan", options, Answers(loss, metric, tokenizer), None, "--json")
    return outcome.json()


def inspect(data: _options.Data, **options: Unpack[_options.Inspect]) -> Json:
    """How `data` is read: its columns, task, labels and first rows, and what is doubtful in it."""
    with Call() as call:
        files = call.arguments.data_words("data", data)
        return call.run("inspect", options, "--json", "--", *files).json()


def devices(**options: Unpack[_options.Devices]) -> Json:
    """What was found on this machine, what a run would use, and why."""
    with Call() as call:
        return call.run("devices", options, "--json").json()


def report(*runs: Run | _options.Path, out: _options.Path | None = None) -> Path:
    """Writes one run's report, or a comparison of several, and returns the page's path."""
    with Call() as call:
        outcome = call.run("report", {"out": out}, "--", *folders_of(runs))
        return Path(outcome.output.removesuffix("\n"))


def folders_of(runs: Iterable[Run | _options.Path]) -> list[str]:
    return [os.fspath(run.folder if isinstance(run, Run) else run) for run in runs]
