"""Prints docs/flags.md, from the flags that the program declares.

flag_reference.py PROGRAM
"""

import json
import subprocess
import sys
from collections import defaultdict
from typing import Any

HEAD = """# Flags

`make format` writes this page from the declarations that `octavo COMMAND --help` shows.
Python's keywords are the same names with underscores. [Trainer's names](trainer.md) are taken too.
"""
Row = tuple[str, str, str]  # The flag with its value, its meaning and its default.


def row_of(flag: dict[str, Any]) -> Row:
    meaning, _, default = flag["help"].partition(" [default: ")
    return f"`--{flag['name']} {flag['value'] or ''}".strip() + "`", meaning, default[:-1]


def page(described: dict[str, Any]) -> str:
    """A flag is listed once, under the commands in which it has that meaning and default."""
    commands = defaultdict[Row, list[str]](list)
    for command, flags in described["commands"].items():
        for flag in flags if command != "serve" else []:  # That is for the package alone.
            commands[row_of(flag)].append(f"`{command}`")
    sections = defaultdict[str, list[Row]](list)
    for row, names in commands.items():
        sections[", ".join(names)].append(row)
    text = HEAD
    for heading, rows in sections.items():
        text += f"\n## {heading}\n\n| Flag | Meaning | Default |\n|---|---|---|\n"
        for row in rows:
            text += "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n"
    return text


if __name__ == "__main__":
    print(page(json.loads(subprocess.check_output([sys.argv[1], "flags"]))), end="")
