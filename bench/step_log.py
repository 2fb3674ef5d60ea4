"""The rivals note their steps as Octavo does in events.jsonl, so that one reader times them all."""

import json
import time
from pathlib import Path


def note_step(out: Path, examples: int) -> None:
    out.mkdir(exist_ok=True)
    with (out / "events.jsonl").open("a") as file:
        print(json.dumps({"event": "step", "time": time.time(), "examples": examples}), file=file)


def read_steps(out: Path) -> list[dict[str, float]]:
    events = map(json.loads, (out / "events.jsonl").read_text().splitlines())
    return [event for event in events if event["event"] == "step"]
