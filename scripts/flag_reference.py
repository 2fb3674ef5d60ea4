"""Prints docs/flags.md, from the flags that the program declares.

flag_reference.py PROGRAM
"""

import json
import subprocess
import sys
from collections import defaultdict
from typing import Any

HEAD = """# Flags

`octavo COMMAND --help` lists the flags that a command takes. Python's keywords are the same names
with underscores. [Trainer's names](trainer.md) work too. `make format` writes this page.
"""


def row_of(flag: dict[str, Any]) -> str:
    meaning, _, default = flag["help"].partition(" [default: ")
    cells = f"`--{flag['name']} {flag['value'] or ''}".strip() + "`", meaning, default[:-1]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def page(described: dict[str, Any]) -> str:
    """Those of `train` by topic, and then what each other command adds or means otherwise."""
    sections = defaultdict[str, list[str]](list)
    seen = set()
    for command, flags in described["commands"].items():
        for flag in flags:
            if (row := row_of(flag)) not in seen:
                seen.add(row)
                is_train = command == "train"
                sections[flag["heading"] if is_train else f"New in `{command}`"].append(row)
    return HEAD + "".join(
        f"\n## {heading}\n\n| Flag | Meaning | Default |\n|---|---|---|\n" + "".join(rows)
        for heading, rows in sections.items()
    )


if __name__ == "__main__":
    print(page(json.loads(subprocess.check_output([sys.argv[1], "flags"]))), end="")
