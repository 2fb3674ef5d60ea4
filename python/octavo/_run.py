"""The folder of a run or a blend, as Python reads it."""

from __future__ import annotations

import json
import os
import time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from octavo._errors import InputError
from octavo._process import Event

if TYPE_CHECKING:
    import pandas

Module = TypeVar("Module")


def is_group(summary: dict[str, Any]) -> bool:
    return "folds" in summary or "trials" in summary


def read_predictions(folder: Path, name: str, cure: str) -> pandas.DataFrame:
    from octavo import _predictions

    if not (path := folder / f"predictions/{name}.csv").exists():
        raise InputError(f"{folder} has no predictions/{name}.csv\n{cure}")
    return _predictions.read_csv(path)


def numbers(scores: dict[str, Any] | None) -> dict[str, Any]:
    return {name: x for name, x in (scores or {}).items() if isinstance(x, int | float)}


class Run:
    """What `train` returns. `Run(folder)` opens one that has ended."""

    def __init__(
        self, folder: str | os.PathLike[str], summary: dict[str, Any] | None = None
    ) -> None:
        self.folder = Path(folder).expanduser().absolute()
        if summary is None and not (self.folder / "summary.json").exists():
            raise InputError(
                f"{folder} has no summary.json\ngive the folder of a run that has ended"
            )
        self.summary: dict[str, Any] = summary or json.loads(
            (self.folder / "summary.json").read_bytes()
        )

    def __repr__(self) -> str:
        return f"<Run {str(self.folder)!r}: {self.status} after {self.summary['steps']} steps>"

    @property
    def status(self) -> str:
        """`done`, or `stopped` if the same call would resume it. A folder may also say `failed`."""
        return str(self.summary["status"])

    @property
    def model(self) -> Path | None:
        """The best model's folder. A run that was stopped on request may have none yet.

        With folds it is the whole folder, which stands for the mean of their models. That of a
        sweep stands for its best trial.
        """
        if not self.summary.get("model"):
            return None
        return self.folder if is_group(self.summary) else self.folder / "model"

    @property
    def adapter(self) -> Path | None:
        """With `lora`, the best model's adapter, for PEFT. Each fold or trial has its own."""
        folder = self.folder / "adapter"
        return folder if (folder / "model_config.json").exists() else None

    @property
    def folds(self) -> list[Run]:
        """The run of each fold that has ended, in their order."""
        numbered = enumerate(self.summary.get("folds", []), start=1)
        return [Run(self.folder / f"fold-{number}", own) for number, own in numbered if own]

    @property
    def trials(self) -> list[Run]:
        """The run of each trial that has ended, in their order."""
        folders = (self.folder / f"trial-{own['trial']}" for own in self.summary.get("trials", []))
        return [Run(folder) for folder in folders if (folder / "summary.json").exists()]

    @property
    def best_trial(self) -> Run | None:
        number = self.summary.get("best_trial")
        return Run(self.folder / f"trial-{number}") if number else None

    @cached_property
    def scores(self) -> pandas.DataFrame:
        """The validation metrics: a row for each trial with the best first, or for each fold."""
        import pandas

        if trials := self.summary.get("trials"):
            rows = [
                {"trial": own["trial"], "rank": own["rank"], **own["settings"]}
                | {"status": "diverged" if own["stopped_by"] == "divergence" else own["status"]}
                | numbers(own["valid"])
                for own in sorted(trials, key=lambda own: own["rank"] or len(trials) + 1)
            ]
            return pandas.DataFrame(rows).astype({"rank": "Int64"}).set_index("trial")
        rows = [run._number | numbers(run.summary["valid"]) for run in self.folds]
        return (
            pandas.DataFrame(rows).set_index("fold")
            if rows
            else pandas.DataFrame([numbers(self.summary.get("valid"))])
        )

    @property
    def _number(self) -> dict[str, int]:
        """Of a fold or a trial, as in {"fold": 2}."""
        kind, number = self.folder.name.split("-")
        return {kind: int(number)}

    @cached_property
    def oof(self) -> pandas.DataFrame:
        """A prediction for each training row, by the fold that held it out."""
        return read_predictions(self.folder, "oof", "train with `folds`, and finish all of them")

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def events(self) -> list[Event]:
        """With folds or trials, those of one after another."""
        if is_group(self.summary):
            return [event for run in self.folds + self.trials for event in run.events]
        log = self.folder / "events.jsonl"
        return (
            [json.loads(line) for line in log.read_bytes().split(b"\n")[:-1]]
            if log.exists()
            else []
        )

    @cached_property
    def history(self) -> pandas.DataFrame:
        """A row for each step. One that was evaluated has `valid_loss` and the other metrics."""
        import pandas

        if runs := self.folds + self.trials:
            parts = [run.history.assign(**run._number) for run in runs]
            return pandas.concat(parts, ignore_index=True)
        keys = ["step", "time", "loss", "learning_rate", "grad_norm", "examples", "tokens"]
        rows: dict[int, dict[str, Any]] = {}
        for event in self.events:
            if event["event"] == "step":
                rows[event["step"]] = {key: event[key] for key in keys}
            elif event["event"] == "evaluation" and event["step"] in rows:
                scores = numbers(event["valid"]).items()
                rows[event["step"]] |= {f"valid_{name}": value for name, value in scores}
        return pandas.DataFrame(list(rows.values()), columns=None if rows else keys)

    def load_into(self, module: Module) -> Module:
        """Puts the best model's weights into a PyTorch module like the one that was trained."""
        from octavo._torch.module import load_into

        if best := self.best_trial:
            return best.load_into(module)
        if self.folds:
            raise InputError("each fold has a model of its own\ncall run.folds[i].load_into")
        if self.model is None or is_group(self.summary):
            raise InputError(f"{self.folder} has no model yet\nmake the same call again")
        load_into(module, self.model)
        return module

    def wait_for_tracker(self, seconds: float = 60) -> bool:
        """Whether the process of `track=` has ended in that time. Nothing else waits for it."""
        processes = [event["process"] for event in self.events if event["event"] == "tracker"]
        deadline = time.monotonic() + seconds
        while any(map(is_tracking, processes)):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)
        return True


class Blend:
    """What `blend` returns. `Blend(folder)` opens one."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self.summary: dict[str, Any] = json.loads((self.folder / "summary.json").read_bytes())

    def __repr__(self) -> str:
        return f"<Blend {str(self.folder)!r} of {len(self.summary['weights'])} runs>"

    @cached_property
    def scores(self) -> pandas.DataFrame:
        """Each run's weight and out-of-fold metrics, and in the last row the blend's."""
        import pandas

        members = zip(self.summary["members"], self.summary["weights"], strict=True)
        rows = [{"run": own["run"], "weight": w} | numbers(own["oof"]) for own, w in members]
        rows.append({"run": "blend", "weight": 1.0} | numbers(self.summary["oof"]))
        return pandas.DataFrame(rows).set_index("run")

    @cached_property
    def oof(self) -> pandas.DataFrame:
        return read_predictions(self.folder, "oof", "blend the runs again")

    @cached_property
    def test(self) -> pandas.DataFrame:
        return read_predictions(self.folder, "test", "train the runs with `test`")

    @cached_property
    def submission(self) -> pandas.DataFrame:
        from octavo import _predictions

        if not (path := self.folder / "predictions/submission.csv").exists():
            raise InputError(f"{self.folder} has no submission\nblend with `like`")
        return _predictions.read_submission(path, None)


def is_tracking(process: int) -> bool:
    try:
        return b"track_wandb" in Path(f"/proc/{process}/cmdline").read_bytes()
    except OSError:
        return False
