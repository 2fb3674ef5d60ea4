"""The rivals note their steps as Octavo does in events.jsonl, so that one reader times them all."""

import json
import time
from pathlib import Path
from typing import Any

Event = dict[str, Any]


def note_event(out: Path, name: str, **fields: object) -> None:
    out.mkdir(exist_ok=True)
    with (out / "events.jsonl").open("a") as file:
        print(json.dumps({"event": name, "time": time.time(), **fields}), file=file)


def read_events(out: Path, name: str) -> list[Event]:
    """Those so far, if the run is still going."""
    path = out / "events.jsonl"
    whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [event for event in map(json.loads, whole_lines) if event["event"] == name]


def lost_kernels(out: Path) -> str | None:
    """Why a GPU that should have had Octavo's kernels has worked without them."""
    notes = (note["text"] for note in read_events(out, "note"))
    return next((text for text in notes if "without Octavo's kernels" in text), None)
