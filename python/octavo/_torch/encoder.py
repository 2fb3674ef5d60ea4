"""Finds the encoder in a module, and how `forward` feeds it; and writes it out as it is now."""

from __future__ import annotations

import contextlib
import copy
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import nn
from transformers import AutoTokenizer, PreTrainedModel

from octavo._errors import InputError
from octavo._torch.graph import Unsupported

ROLES = ("input_ids", "attention_mask", "token_type_ids")
HARMLESS = {*ROLES, "output_hidden_states", "output_attentions", "return_dict", "use_cache"}
MARK_LENGTH = 8


def encoders_in(module: Any) -> dict[str, Any]:
    """The innermost of transformers' models, by name."""
    models = {
        name: part for name, part in module.named_modules() if isinstance(part, PreTrainedModel)
    }
    return {
        name: model
        for name, model in models.items()
        if not any(
            other is not model and other in set(model.modules()) for other in models.values()
        )
    }


def arguments_of(encoder: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    names = list(inspect.signature(type(encoder).forward).parameters)[1:]
    given = dict(zip(names, args, strict=False)) | kwargs
    return {name: value for name, value in given.items() if value is not None}


class Reached(BaseException):
    """Ends a trial call at the encoder."""


class Marks(dict[str, Any]):
    """A tensor for any name, each with a pattern of 0 and 1 of its own that no cast can change."""

    def __init__(self, device: Any, *names: str) -> None:
        self._device = device
        for name in names:
            self.__missing__(name)

    def __missing__(self, name: str) -> Any:
        bits = [(len(self) + 1) >> place & 1 for place in range(MARK_LENGTH)]
        return self.setdefault(name, torch.tensor([bits], device=self._device))

    def name_of(self, x: Any) -> str | None:
        return next(
            (
                name
                for name, mark in self.items()
                if x is not None and x.flatten().tolist() == mark[0].tolist()
            ),
            None,
        )


def with_guesses(roles: dict[str, str], names: list[str]) -> dict[str, str]:
    """The mask or the types may reach the head alone. Then the argument's name tells."""
    guesses = {name: name for name in names if name in ROLES[1:]}
    for role, sign in zip(ROLES[1:], ("^(att.*)?masks?$", "type|segment"), strict=True):
        if role not in roles.values():
            guesses |= {name: role for name in names if re.search(sign, name)}
    return guesses | roles


class Feeder:
    """Calls a module with each input under the name that reaches the encoder as that input."""

    def __init__(self, module: Any) -> None:
        self.module = module
        encoders = encoders_in(module)
        if not encoders:
            raise Unsupported(
                "holds no encoder from transformers\nkeep an AutoModel as an attribute"
            )
        self.device = next(next(iter(encoders.values())).parameters()).device
        self._parameters = list(inspect.signature(module.forward).parameters.values())
        errors = []
        for self._takes_dict in (False, True):
            try:
                return self._find_roles(encoders)
            except Exception as error:
                errors.append(error)
        if isinstance(errors[0], Unsupported):
            raise errors[0]
        fault = Unsupported(
            f"fails before it reaches its encoder: {errors[0]!r}\n"
            "let forward take the ids and the mask, as tensors or in one dict"
        )
        raise fault.with_traceback(errors[0].__traceback__)

    def _find_roles(self, encoders: dict[str, Any]) -> None:
        named = [p for p in self._parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        names = [
            p.name
            for p in named
            if p.default in (None, p.empty) and not isinstance(p.default, bool)
        ]
        if self._takes_dict or len(named) < len(self._parameters):
            names = (
                list(ROLES) if self._takes_dict else [*names, *(r for r in ROLES if r not in names)]
            )
        marks = Marks(self.device, *names)

        def stop(name: str) -> Callable[..., Any]:
            def forward(*args: Any, **kwargs: Any) -> None:
                raise Reached(name, arguments_of(encoders[name], args, kwargs))

            return forward

        with contextlib.ExitStack() as patches:
            for name, encoder in encoders.items():
                patches.enter_context(mock.patch.object(encoder, "forward", stop(name)))
            try:
                self._call(marks)
            except Reached as reached:
                path, given = reached.args
            else:
                raise Unsupported(
                    "never calls its encoder\ncall it whole, and not its layers one by one"
                )
        self.encoder, self.prefix = encoders[path], path and f"{path}."  # Of its weights' names.
        self.others = [other for other in encoders.values() if other is not self.encoder]
        # A mask that is made of the ids has their mark.
        passed = {own: role for role in ROLES[::-1] if (own := marks.name_of(given.get(role)))}
        if ROLES[0] not in passed.values():
            raise Unsupported(
                "does not hand the ids to its encoder as they are\npass them as input_ids"
            )
        if ROLES[2] in given and given[ROLES[2]].any() and ROLES[2] not in passed.values():
            raise Unsupported("makes token types of its own\npass on those that forward is given")
        self.passes_types = ROLES[2] in passed.values()
        self._roles = with_guesses(passed, list(marks))

    def _call(self, inputs: dict[str, Any]) -> Any:
        required = {
            p.name: None
            for p in self._parameters
            if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD
        }
        if not self._takes_dict:
            return self.module(**required | inputs)
        return self.module(**required | {self._parameters[0].name: inputs})

    def __call__(self, ids: Any, mask: Any, types: Any) -> Any:
        """The module's outputs for a batch, which may come with other things."""
        by_role = dict(zip(ROLES, (ids, mask, types), strict=True))
        result = self._call({name: by_role[role] for name, role in self._roles.items()})
        if isinstance(result, Mapping):
            result = result.get("logits", tuple(result.values()))
        parts = result if isinstance(result, list | tuple) else [result]
        if not (tensors := [part for part in parts if isinstance(part, torch.Tensor)]):
            raise Unsupported("returns no tensor\nreturn the logits")
        return tensors[0]


class StandIn:
    """Takes the encoder's place, with results in the form that it gives them."""

    def __init__(self, feeder: Feeder) -> None:
        self._feeder, self._encoder = feeder, feeder.encoder
        ids = torch.full((1, MARK_LENGTH), 5, device=feeder.device)
        with torch.no_grad():
            real = self._encoder(input_ids=ids, output_hidden_states=True, return_dict=True)
        self._kind, self._has_pooler = type(real), real.get("pooler_output") is not None
        self.layers, self.width = len(real.hidden_states) - 1, real.last_hidden_state.shape[-1]
        self.dtype = real.last_hidden_state.dtype
        self._ends_normalised = torch.equal(real.hidden_states[-1], real.last_hidden_state)

    @contextlib.contextmanager
    def giving(self, states_for: Callable[[dict[str, Any]], list[Any]]) -> Iterator[None]:
        """From the encoder's arguments, the embeddings' states, each layer's and the whole's."""
        calls = []

        def forward(*args: Any, **kwargs: Any) -> Any:
            calls.append(given := arguments_of(self._encoder, args, kwargs))
            if len(calls) > 1:
                twice()
            if other := sorted(given.keys() - HARMLESS):
                raise Unsupported(
                    f"gives its encoder {other[0]}\npass only ids, a mask and token types"
                )
            return self._outputs(states_for(given), given)

        def twice(*_: Any, **__: Any) -> None:
            raise Unsupported(
                "runs two encoders, or one twice\njoin two texts with text_pair, or blend two runs"
            )

        with contextlib.ExitStack() as patches:
            patches.enter_context(mock.patch.object(self._encoder, "forward", forward))
            for other in self._feeder.others:
                patches.enter_context(mock.patch.object(other, "forward", twice))
            yield

    def _outputs(self, states: list[Any], given: dict[str, Any]) -> Any:
        encoder, config = self._encoder, self._encoder.config
        if not torch.is_grad_enabled():
            states = [x.detach() for x in states]
        parts = {"last_hidden_state": states[-1]}
        if self._has_pooler and hasattr(encoder, "pooler_activation"):  # As ALBERT has it.
            parts["pooler_output"] = encoder.pooler_activation(encoder.pooler(states[-1][:, 0]))
        elif self._has_pooler:
            parts["pooler_output"] = encoder.pooler(states[-1])
        if given.get("output_hidden_states", config.output_hidden_states):
            parts["hidden_states"] = (*states[:-2], states[-1 if self._ends_normalised else -2])
        outputs = self._kind(**parts)
        return (
            outputs
            if given.get("return_dict", getattr(config, "return_dict", True))
            else outputs.to_tuple()
        )


def dropout_rates(model: Any) -> dict[str, float]:
    return {
        name: part.p * part.training
        for name, part in model.named_modules()
        if isinstance(part, nn.Dropout)
    }


def current_config(encoder: Any, layers: int) -> Any:
    """With the layers and the dropout that the encoder has now. It refuses any other change."""
    config = copy.deepcopy(encoder.config)
    config.num_hidden_layers = layers
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:layers]
    # Each rate gets a value of its own, which shows the modules that follow it.
    marked = copy.deepcopy(config)
    keys = [
        key
        for key, rate in config.to_dict().items()
        if "drop" in key and isinstance(rate, int | float)
    ]
    marks = {key: (1 + number) / 64 for number, key in enumerate(keys)}
    marked.update(marks)
    with torch.device("meta"):
        usual = type(encoder)(marked).train()

    def parts(model: Any) -> dict[str, Any]:
        shapes = {name: weight.shape for name, weight in model.named_parameters()}
        kinds = {
            name: type(part)
            for name, part in model.named_modules()
            if not isinstance(part, nn.Dropout | nn.Identity)
        }
        return {
            name: what for name, what in (shapes | kinds).items() if not name.startswith("pooler")
        }

    ours, theirs = parts(usual), parts(encoder)
    if changed := sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name)):
        raise Unsupported(
            f"has changed {changed[0]} inside its encoder\n"
            "keep new layers outside it, and merge any adapters; to train those, pass lora=8"
        )
    now = dropout_rates(encoder)
    for key, mark in marks.items():
        rates = {now.get(name, 0.0) for name, rate in dropout_rates(usual).items() if rate == mark}
        if len(rates) > 1:
            raise Unsupported(
                f"has several rates of dropout for the encoder's {key}\ngive them one"
            )
        setattr(config, key, rates.pop() if rates else getattr(config, key) * encoder.training)
    return config


def save_tokenizer(tokenizer: Any, encoder: Any, folder: Path) -> None:
    if not hasattr(tokenizer, "save_pretrained"):
        if not (name := tokenizer or encoder.name_or_path):
            raise InputError("the encoder has no name to find its tokenizer by\npass tokenizer=")
        tokenizer = AutoTokenizer.from_pretrained(name)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(f"{tokenizer.name_or_path} has no tokenizer\npass tokenizer=")
    tokenizer.save_pretrained(folder)
