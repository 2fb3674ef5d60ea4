"""Turns a user's module into a model's folder, and puts a model's weights back into it."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import PreTrainedModel

from octavo._errors import InputError
from octavo._torch.encoder import Feeder, current_config, save_tokenizer
from octavo._torch.graph import Unsupported
from octavo._torch.head import Head
from octavo._torch.tracing import frames_of, quietly, refusal

HEAD = "custom_head."
# As in Trainer.
NOT_DECAYED = re.compile(r"bias|layernorm|rmsnorm|(^|[._])norm($|\.)", re.IGNORECASE)


@contextlib.contextmanager
def trying(module: Any) -> Iterator[None]:
    """It leaves the module's modes and the random numbers as they were, and words any refusal."""
    modes = {part: part.training for part in module.modules()}
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad(), quietly():
            torch.default_generator.manual_seed(0)
            yield
    except Unsupported as fault:
        raise refusal(f"the module {type(module).__name__}", fault, frames_of(fault)) from None
    finally:
        for part, mode in modes.items():
            part.training = mode


def weights_of(encoder: Any) -> dict[str, Any]:
    """Its pooler counts as a part of the head."""
    return {name: w for name, w in encoder.named_parameters() if not name.startswith("pooler")}


def stored_shape(weight: Any) -> list[int]:
    """A matrix is held in the products' precision, and anything else in fp32."""
    is_matrix = weight.dim() > 1 and 1 < len(weight) < weight.numel()
    return [len(weight), weight.numel() // len(weight)] if is_matrix else [weight.numel()]


def describe_weight(module: Any, name: str, prefix: str, is_trained: bool) -> dict[str, Any]:
    owner = module.get_submodule(name.rpartition(".")[0])
    return {
        "name": name.removeprefix(prefix),
        "in_encoder": name.startswith(prefix),
        "shape": stored_shape(module.get_parameter(name)),
        "decays": not (isinstance(owner, nn.LayerNorm) or NOT_DECAYED.search(name)),
        "frozen": not is_trained,
    }


def write_config(config: Any, module: Any, folder: Path) -> None:
    """Only one of transformers' own classifiers has the head that the classes' names are for."""
    has_head = any(
        isinstance(part, PreTrainedModel) and part.base_model is not part
        for part in module.modules()
    )
    stale = ["octavo"] if has_head else ["octavo", "id2label", "label2id"]
    settings = {key: value for key, value in config.to_dict().items() if key not in stale}
    (folder / "config.json").write_text(json.dumps(settings | {"octavo_module": True}, default=str))


class SavedModule:
    """Writes `module` into `folder`, as a model that the program can train."""

    def __init__(self, module: Any, tokenizer: Any, folder: Path) -> None:
        with trying(module):
            head = Head(module)
            self._save(head, module, folder)
        save_tokenizer(tokenizer, head.feeder.encoder, folder)

    def _save(self, head: Head, module: Any, folder: Path) -> None:
        # The traces come first, since their refusals name a line.
        training, outputs, self._ending = head.trace(is_training=True)
        evaluation, later_outputs, later_ending = head.trace(is_training=False)
        notes, self._is_flat = head.notes(), head.is_flat
        if later_outputs != outputs or self._ending not in (None, later_ending):
            raise Unsupported(
                "gives other outputs in training than after it\nreturn the logits in both"
            )
        trained, top = head.trained()
        config = current_config(head.feeder.encoder, head.stand_in.layers)
        write_config(config, module, folder)

        tensors = weights_of(head.feeder.encoder)
        frozen = [
            name
            for name, w in tensors.items()
            if not w.requires_grad or level_of(name, config) > top
        ]
        weights = [
            describe_weight(module, name, head.feeder.prefix, name in trained)
            for name in head.weights
        ]
        for name, weight in zip(head.weights, weights, strict=True):
            key = weight["name"] if weight["in_encoder"] else HEAD + name
            if key in tensors:
                raise Unsupported(
                    f"uses its encoder's {key} outside it\ngive the head a weight of its own"
                )
            tensors[key] = module.get_parameter(name).reshape(weight["shape"])
        save_file(
            {name: w.detach().float().cpu().contiguous() for name, w in tensors.items()},
            folder / "model.safetensors",
        )
        file = {
            "format": "octavo-module",
            "version": 1,
            "name": type(module).__name__,
            "notes": notes,
            "outputs": outputs,
            "endings": {"training": self._ending, "evaluation": later_ending},
            "passes_types": head.feeder.passes_types,
            "frozen": frozen,
            "weights": weights,
            "training": training,
            "evaluation": evaluation,
        }
        (folder / "head.json").write_text(json.dumps(file))

    def finish(self, logits: Any, are_numbers: bool) -> Any:
        """The module's own outputs in training. The program ends numbers itself."""
        if self._ending and not are_numbers:
            logits = logits.sigmoid() if self._ending == "sigmoid" else logits.softmax(-1)
        return logits[:, 0] if self._is_flat else logits


def level_of(name: str, config: Any) -> int:
    """The first of the encoder's states that depends on a weight."""
    if layer := re.search(r"layers?\.(\d+)\.", name):
        return int(layer[1]) + 1
    return config.num_hidden_layers + 1 if name.startswith("final_norm") else 0


def load_into(module: Any, model: Path) -> None:
    """All of the model's weights, or none."""
    with trying(module):
        feeder = Feeder(module)
    stored = load_file(model / "model.safetensors")
    own = dict(module.named_parameters(remove_duplicate=False))
    root, cure = (
        feeder.encoder.base_model_prefix + ".",
        "pass a module like the one that was trained",
    )
    for name in weights_of(feeder.encoder):
        if root + name not in stored:
            raise InputError(
                f"the model has no weight for the module's {feeder.prefix}{name}\n{cure}"
            )
    pairs = []
    table = feeder.encoder.get_input_embeddings().weight
    rows = len(table)
    for name, tensor in stored.items():
        if name.startswith(root):
            place = feeder.prefix + name.removeprefix(root)
        elif name.startswith(HEAD) or tensor.shape != (1, 1):  # That one only stops transformers.
            place = name.removeprefix(HEAD)
        else:
            continue
        shape = list(tensor.shape)
        if own.get(place) is table and shape[0] > rows:  # The run has added tokens.
            rows, shape[0] = shape[0], rows
        if place not in own or shape not in (list(own[place].shape), stored_shape(own[place])):
            raise InputError(f"the module has no weight {place} of the shape {shape}\n{cure}")
        pairs.append((place, tensor))
    if rows > len(table):
        feeder.encoder.resize_token_embeddings(rows, mean_resizing=False)
    with torch.no_grad():
        for place, tensor in pairs:
            weight = module.get_parameter(place)
            weight.copy_(tensor.reshape(weight.shape))
