"""The user's own module, loss and metric, about which the program asks while it runs.

A question is a dict. Its `subject` is "loss" or "metric", its `targets` are "class", "labels" or
"numbers", and it gives the model's `outputs`. For a loss it says how many `columns` the targets
have, whether the classes are `soft`, and any `module_outputs`. For a metric it has the `labels`
and `scores`, and a name that is `needed` for best_by.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from octavo._errors import InputError
from octavo._frames import comes_from

Json = dict[str, Any]
Metric = Callable[[Any, Any], Any]
RESERVED = {"loss", "count", "classes", "confusion", "by", "targets"}  # Members of the scores.


def is_module(model: Any) -> bool:
    return comes_from(model, "torch", "Module")


class Answers:
    def __init__(self, loss: Any, metric: Metric | None, tokenizer: Any) -> None:
        # One of the program's own, about which it asks nothing.
        self.loss_name = loss if isinstance(loss, str) else None
        loss = loss if self.loss_name is None else None
        for name, given in (("loss", loss), ("metric", metric)):
            if given is not None and not callable(given):
                raise InputError(f"{name} is a {type(given).__name__}\npass a function")
        self._loss, self._metric, self.tokenizer = loss, metric, tokenizer
        self._module: Any = None
        self._traced: dict[str, Json] = {}
        name = getattr(metric, "__name__", "")
        self._name = name if re.fullmatch(r"\w+", name) else "metric"

    def save(self, module: Any, folder: Path) -> None:
        from octavo._torch.module import SavedModule

        self._module = SavedModule(module, self.tokenizer, folder)

    def offer(self) -> Json | None:
        """What the program may ask about, if anything."""
        if self._loss is None and self._metric is None:
            return None
        return {"loss": self._loss is not None, "metric": self._metric and self._name}

    def __call__(self, question: Json) -> Json:
        return self._score(question) if question["subject"] == "metric" else self._trace(question)

    def _trace(self, question: Json) -> Json:
        from octavo._torch.loss import trace_loss

        def finish(logits: Any) -> Any:
            are_numbers = question["targets"] == "numbers"
            return self._module.finish(logits, are_numbers) if self._module else logits

        if (key := json.dumps(question)) not in self._traced:
            self._traced[key] = trace_loss(self._loss, question, finish)
        return self._traced[key]

    def _score(self, question: Json) -> Json:
        import numpy

        assert self._metric is not None
        labels, scores = (numpy.array(question[key], float) for key in ("labels", "scores"))
        if question["targets"] != "labels" and labels.shape[1] == 1:
            labels = labels[:, 0]
        if question["targets"] == "numbers":
            scores = scores.reshape(labels.shape)
        elif (labels == labels.round()).all():
            labels = labels.astype(int)
        result = self._metric(labels, scores)
        return checked(result if isinstance(result, Mapping) else {self._name: result}, question)


def checked(result: Mapping[Any, Any], question: Json) -> Json:
    try:
        values = {str(name): float(value) for name, value in result.items()}
    except (TypeError, ValueError):
        values = {}
    if not values:
        raise InputError(
            f"the metric has given {result!r:.200}\nreturn a number, or a dict of them"
        )
    for name in values.keys() & RESERVED:
        raise InputError(f"the metric's name {name} is taken\ngive it another, such as my_{name}")
    if question["needed"] not in (None, *values):
        raise InputError(
            f"best_by is {question['needed']}, which is no metric\n"
            f"choose one of {', '.join(values)}"
        )
    return {name: value if math.isfinite(value) else None for name, value in values.items()}
