"""Checks that each folder of src/ includes only itself and the folders before it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    *["base", "graph", "kernels", "cuda", "runtime", "text", "hub", "table", "data", "batch"],
    *["models", "onnx", "tasks", "job", "optim", "step", "plan", "predict", "export"],
    *["run", "hosts", "train", "report", "doctor", "cli"],
]

# Headers that one folder alone may see. Ours say so in their first comment.
PRIVATE = {
    "pjrt_c_api.h": "runtime",
    "xla/": "runtime",
    "hwy/": "kernels",
    "curl/": "hub",
    "CLI/": "cli",
    "yaml-cpp/": "cli",
    "iostream": "cli",
}

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def private_headers(root: Path) -> dict[str, str]:
    return PRIVATE | {
        str(path.relative_to(root)): path.parent.name
        for path in root.glob("*/*.h")
        if re.search(rf"Private[\s/]+to[\s/]+{path.parent.name}/", path.read_text())
    }


def faults(layer: str, text: str, private: dict[str, str]) -> Iterator[tuple[int, str]]:
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    for number, line in enumerate(text.splitlines(), start=1):
        if not (match := INCLUDE.match(line)):
            continue
        bracket, header = match.groups()
        folder = header.split("/")[0]
        is_ours = bracket == '"' or folder in LAYERS
        owners = {owner for prefix, owner in private.items() if header.startswith(prefix)}
        if (is_ours and folder not in allowed) or owners - {layer}:
            yield number, f"{layer}/ may not include {header}"


def main(root: Path) -> int:
    found, private = [], private_headers(root)
    for path in sorted(path for path in root.rglob("*") if path.is_file()):
        layer = path.relative_to(root).parts[0]
        if layer in LAYERS:
            for line, fault in faults(layer, path.read_text(), private):
                found.append(f"{path}:{line}: {fault}")
        else:
            found.append(f"{path}: {layer} has no place in LAYERS")
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
