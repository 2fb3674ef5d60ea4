"""The program's messages, in Python's words."""

import re
from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from octavo import _frames, _options

# What stands in quotes is the user's own text, or another command.
PARTS = re.compile(
    r"""(?P<quoted>"[^\n]*"|`[^`\n]*`)
      | (?P<table><[a-z_]+(?:\ \d+)?>),\ row\ (?P<row>\d[\d,]*\d|\d)
      | (?<![\w/-])--(?P<flag>[a-z][\w-]*)(?:\ (?P<value>[\w.-]*\w)(?![\w/]))?""",
    re.VERBOSE,
)
KINDS = {
    name: get_args(kind)
    for command in vars(_options).values()
    if isinstance(command, type) and issubclass(command, dict)
    for name, kind in command.__annotations__.items()
}


def in_python(
    message: str, tables: Mapping[str, tuple[str, Any]], options: Mapping[str, Any]
) -> str:
    """`tables` has, by the program's name for each, the expression that gives it, and its value."""

    def reworded(found: re.Match[str]) -> str:
        if found["table"] in tables:
            expression, table = tables[found["table"]]
            index = place(table, int(found["row"].replace(",", "")) - 1)
            return expression + index if index else found[0]
        name = (found["flag"] or "").replace("-", "_")
        return keyword(name, found["value"]) if name in KINDS or name in options else found[0]

    return PARTS.sub(reworded, message)


def place(table: Any, position: int) -> str:
    """Nothing for a table that has no brackets for a row."""
    if isinstance(table, Mapping | str) or _frames.comes_from(table, "pyarrow", "Table"):
        return ""
    if not _frames.is_pandas(table):
        return f"[{position}]"
    if not table.index.is_unique:
        return f".iloc[{position}]"
    return f".loc[{table.index[position : position + 1].tolist()[0]!r}]"


def keyword(name: str, word: str | None) -> str:
    """`word` follows the flag, and may or may not be its value."""
    kinds = KINDS.get(name, ())
    choices = [one for kind in kinds if get_origin(kind) is Literal for one in get_args(kind)]
    if word in choices:
        return f'{name}="{word}"'
    if bool in kinds and word in ("on", "off"):
        return f"{name}={word == 'on'}"
    if word and re.fullmatch(r"-?[\d.]+(e-?\d+)?|[A-Z]+", word):  # A number, or such as NAME.
        return f"{name}={word}"
    if word and word[0].isdigit():  # Such as 2h.
        return f'{name}="{word}"'
    return f"`{name}`" + (f" {word}" if word else "")
