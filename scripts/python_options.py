"""Prints python/octavo/_options.py, from the flags that the program declares.

python_options.py PROGRAM
"""

import json
import subprocess
import sys
from typing import Any

HEAD = '''"""Each function's keywords. `make format` writes this from the program's flags."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

Path = str | os.PathLike[str]
Data = Any  # A path, a frame, a data set or a list of dicts; or a list of those.
Column = str | int
Model = Any  # A name or a path; or for `train` and `plan`, a PyTorch module.
'''
COMMANDS = [
    "train",
    "plan",
    "evaluate",
    "predict",
    "serve",
    "export",
    "push",
    "blend",
    "inspect",
    "devices",
]
OWN = {"json", "events", "loss"}  # The package sets these.
DATA = {"train", "valid", "test", "data", "like"}
BY_VALUE = {
    "COL": "Column",
    "COL[,COL..]": "Column | Sequence[Column]",
    "LABEL": "str | int",
    "TIME": "str | float",
    "WHEN": "str | int",
    "N|auto": 'int | Literal["auto"]',
    "N[,N..]": "int | str | Sequence[int]",
    **dict.fromkeys(["FILE", "DIR", "RUN", "M"], "Path"),
}
BY_TYPE = {"switch": "bool", "integer": "int", "number": "float", "text": "str"}


def keyword(flag: dict[str, Any]) -> str:
    return str(flag["name"]).replace("-", "_")


def annotation(flag: dict[str, Any]) -> str:
    if flag["name"] == "model" and not flag["repeats"]:
        return "Model"
    if flag["name"] in DATA:
        return "Data"
    if flag["name"] == "sweep":
        return "Mapping[str, Any] | str | Sequence[str]"
    if flag["name"] == "task":
        return "Task"
    if flag["choices"]:
        return f"Literal{json.dumps(flag['choices'])}"
    kind = BY_VALUE.get(flag["value"], BY_TYPE[flag["type"]])
    return f"{kind} | Sequence[{kind}]" if flag["repeats"] else kind


def source(described: dict[str, Any]) -> str:
    [tasks] = (flag["choices"] for flag in described["commands"]["train"] if flag["name"] == "task")
    text = HEAD + "Task = Literal[\n" + "".join(f'    "{name}",\n' for name in tasks) + "]\n"
    joined = {keyword(flag) for flag in described["commands"]["train"] if flag["commas"]}
    text += f"WITH_COMMAS = {json.dumps(sorted(joined))}  # A list goes as one word.\n"
    text += "\n\nclass TrainerArguments(TypedDict, total=False):\n"
    text += "".join(f"    {name}: Any\n" for name in sorted([*described["trainer"], "peft_config"]))
    for command in COMMANDS:
        base = (
            "TypedDict" if command in ("export", "push", "blend", "devices") else "TrainerArguments"
        )
        text += f"\n\nclass {command.title()}({base}, total=False):\n"
        for flag in (described["commands"] | described["hidden"])[command]:
            if flag["name"] not in OWN and (command, flag["name"]) != ("serve", "model"):
                text += f"    {keyword(flag)}: {annotation(flag)} | None\n"
    return text


if __name__ == "__main__":
    print(source(json.loads(subprocess.check_output([sys.argv[1], "flags"]))), end="")
