"""Keywords as the program's flags."""

import datetime
import enum
import os
from collections.abc import Callable, Collection, Mapping
from typing import IO, Any

from octavo import _frames, _options, _peft
from octavo._errors import InputError

DATA = {"train", "valid", "test", "data", "like", "train_dataset", "eval_dataset"}
DATA |= {"train_file", "validation_file", "test_file"}


class Arguments:
    def __init__(self, new_file: Callable[[], IO[bytes]]) -> None:
        self._new_file = new_file
        self.frames: dict[str, int] = {}  # The descriptor of each table that is handed over.
        self.tables: dict[str, tuple[str, Any]] = {}  # As _messages.py takes them.

    def flags(self, options: Mapping[str, Any]) -> list[str]:
        flags, options = [], dict(options)
        if (adapters := options.pop("peft_config", None)) is not None:
            options = _peft.lora_options(adapters) | options
        for name, value in options.items():
            if _frames.comes_from(value, "torch", "Module"):
                raise InputError(
                    f"{name} is a module, which only train and plan take\npass run.model"
                )
            if name == "sweep" and isinstance(value, Mapping):
                flags += [f"--sweep={key}={listed(values)}" for key, values in value.items()]
                continue
            words = self.data_words(name, value) if name in DATA else words_of(value)
            if name in _options.WITH_COMMAS and words:
                words = [",".join(words)]
            flags += [f"--{name}={word}" for word in words]
        return flags

    def data_words(self, name: str, data: Any, index: str = "") -> list[str]:
        """A path, or a name such as <train> for a table; or several."""
        if data is None or isinstance(data, str | os.PathLike):
            return words_of(data)
        if isinstance(data, list | tuple) and not _frames.is_records(data):
            words = [
                word
                for i, part in enumerate(data)
                for word in self.data_words(name, part, f"{index}[{i}]")
            ]
            if any(isinstance(part, str) and is_prose(part) for part in data):
                raise InputError(
                    f"{name} is a list of strings, which are taken as paths\n"
                    "for texts, pass {'text': texts}"
                )
            return words
        count = sum(label.startswith(f"<{name}") for label in self.frames)
        label = f"<{name} {count + 1}>" if count else f"<{name}>"
        file = self._new_file()
        try:
            _frames.write_frame(file, data)
        except ValueError as error:
            raise InputError(f"{label} cannot be read: {error}") from None
        file.flush()
        self.frames[label], self.tables[label] = file.fileno(), (name + index, data)
        return [label]


def listed(values: Any) -> str:
    """As --sweep takes them."""
    switches = {"True": "on", "False": "off"}
    return ",".join(switches.get(word, word) for word in words_of(values))


def is_prose(text: str) -> bool:
    return " " in text and "/" not in text and not os.path.exists(text)  # noqa: PTH110


def words_of(value: Any) -> list[str]:
    match value:
        case None:
            return []
        case enum.Enum():
            return words_of(value.value)
        case str() | os.PathLike():
            return [os.fsdecode(value)]
        case datetime.timedelta():
            return [str(value.total_seconds())]
        case Mapping():
            return [str(value)] if value else []
        case Collection():
            return [word for item in value for word in words_of(item)]
    return [str(value)]
