"""The rivals note their steps as Octavo does in events.jsonl, so that one reader times them all."""

import json
import time
from pathlib import Path


def note_step(out: Path, examples: int) -> None:
    out.mkdir(exist_ok=True)
    with (out / "events.jsonl").open("a") as file:
        print(json.dumps({"event": "step", "time": time.time(), "examples": examples}), file=file)


def read_steps(out: Path) -> list[dict[str, float]]:
    """Those so far, if the run is still going."""
    path = out / "events.jsonl"
    whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [event for event in map(json.loads, whole_lines) if event["event"] == "step"]
