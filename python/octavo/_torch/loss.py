"""A loss in PyTorch, as a graph of a whole step's logits and targets."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

from octavo._errors import InputError
from octavo._torch import stand_ins
from octavo._torch.graph import Graph, Length, Reach, Unsupported, Value
from octavo._torch.tracing import SAMPLE_LENGTH, Reading, export, frames_of, quietly, refusal

WHAT = "with this loss"
# From the program's logits, targets and positive class, to the loss's two arguments.
Form = Callable[[Any, Any, Any], tuple[Any, Any]]


def forms_of(question: dict[str, Any], finish: Callable[[Any], Any]) -> Iterator[Form]:
    """The ways in which a loss may want its arguments, the most usual first."""

    def classes(logits: Any, targets: Any, _: Any) -> tuple[Any, Any]:
        if question["columns"] > 1:
            return finish(logits), targets
        if question["soft"]:
            return finish(logits), torch.cat([1 - targets, targets], 1)
        return finish(logits), targets[:, 0].long()

    def as_they_are(logits: Any, targets: Any, _: Any) -> tuple[Any, Any]:
        return finish(logits), targets

    def one_logit(logits: Any, targets: Any, positive: Any) -> tuple[Any, Any]:
        lead = (logits[:, 1:] - logits[:, :1]) * (2 * positive - 1)
        second = targets[:, 1:] if question["columns"] > 1 else targets
        return finish(lead), torch.where(positive == 1, second, 1 - second)

    def with_flat_targets(form: Form) -> Form:
        return lambda *given: (form(*given)[0], form(*given)[1][:, 0])

    if question["targets"] != "class":
        yield as_they_are
        if question["outputs"] == 1:
            yield with_flat_targets(as_they_are)
        return
    if question["module_outputs"] != 1:
        yield classes
    if question["outputs"] == 2 and question["module_outputs"] != 2:
        yield from (one_logit, with_flat_targets(one_logit))


def trace_form(loss: Any, form: Form, outputs: int, columns: int) -> tuple[Graph, Value]:
    def function(logits: Any) -> Any:
        targets = stand_ins.given([logits], "targets", 0, 1, [columns], logits.dtype)
        return loss(
            *form(logits, targets, stand_ins.given([logits], "positive", 0, 0, [], logits.dtype))
        )

    def no_weight(name: str) -> Value:
        raise Unsupported(
            f"has the weight {name} of its own\nmake it a buffer, or a part of the module"
        )

    sample = torch.full((SAMPLE_LENGTH, outputs), 0.5)
    with quietly():
        value = loss(*form(sample, sample.new_zeros(SAMPLE_LENGTH, columns), sample.new_ones(())))
    if not isinstance(value, torch.Tensor) or value.numel() != 1:
        raise refusal(WHAT, "gives no tensor of one number\nreturn the mean over the batch")
    program = export(WHAT, function, loss if isinstance(loss, nn.Module) else None, sample, 0)
    graph = Graph()
    reading = Reading(
        WHAT, program, graph, graph.input("logits", 0, (Length(), outputs)), no_weight
    )
    return graph, reading.value(reading.result)


def trace_loss(loss: Any, question: dict[str, Any], finish: Callable[[Any], Any]) -> dict[str, Any]:
    """`finish` turns logits into what the user's module gives."""
    if isinstance(loss, type):
        raise InputError(f"loss is the class {loss.__name__}\npass loss={loss.__name__}()")
    if isinstance(loss, nn.Module):
        loss = copy.deepcopy(loss).cpu().float()
    traced, errors = [], []
    for form in forms_of(question, finish):
        try:
            traced.append(trace_form(loss, form, question["outputs"], question["columns"]))
        except Exception as error:
            errors.append(error)
        # Targets of the wrong shape often raise nothing, but are set against every row's output.
        if traced and traced[-1][0].squares == 0:
            break
    if not traced:
        if refused := [error for error in errors if isinstance(error, InputError)]:
            raise refused[0]
        cure = "it gets the outputs and the targets of a batch; docs/modules.md gives their shapes"
        raise refusal(
            WHAT, f"fails: {errors[0]}".partition("\n")[0] + "\n" + cure, frames_of(errors[0])
        ) from errors[0]
    graph, value = min(traced, key=lambda one: one[0].squares)
    if value.reach is Reach.NONE:
        raise refusal(WHAT, "does not read the outputs\ncompute it from its first argument")
    return {"graph": graph.finish(value), "separable": value.reach is Reach.SUM}
