"""Shows what the program says: as it is in a terminal or a log, and with curves in a notebook."""

import html
import json
import os
import sys
from typing import Any

Point = tuple[float, float]

WIDTH, HEIGHT, LEFT, MOST_POINTS = 520, 150, 46, 200
BLUE, ORANGE = "#3b7de0", "#e8791c"


class Display:
    def __init__(self) -> None:
        is_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self.style = "bar" if is_terminal and not is_batch() else "lines"

    def write(self, text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)

    def hear(self, event: dict[str, Any]) -> None:
        pass

    def close(self) -> None:
        pass


class Notebook(Display):
    """Plain HTML that is replaced in place, which needs no widget extension."""

    def __init__(self) -> None:
        self.style = "lines" if is_batch() else "json"
        self._handle: Any = None
        self._torn = ""
        self._progress: dict[str, Any] | None = None
        self._followed: str | None = None
        self._steps = 1
        self._training: list[Point] = []
        self._validation: list[Point] = []

    def write(self, text: str) -> None:
        *lines, self._torn = (self._torn + text).split("\n")
        updates = [line[1:] for line in lines if line.startswith("\x1e")]
        for line in lines:
            if not line.startswith("\x1e"):
                print(line, flush=True)  # A notebook shows standard error in red.
        if updates:
            self._progress = json.loads(updates[-1])
            self._show()

    def hear(self, event: dict[str, Any]) -> None:
        """Of several runs, the curves follow one until it ends, and then the next to start."""
        if event["event"] == "start" and self._followed is None:
            self._followed, self._steps = event.get("run", ""), event["settings"]["steps"]
            self._training, self._validation = [], []
        if event.get("run", "") != self._followed:
            return
        if event["event"] == "turn_end":
            self._followed = None
        elif event["event"] == "fitted":
            self._steps = event["steps"]
        elif event["event"] == "step":
            self._training.append((event["step"], event["loss"]))
        elif event["event"] == "evaluation" and event["valid"]["loss"] is not None:
            self._validation.append((event["step"], event["valid"]["loss"]))

    def close(self) -> None:
        self._progress = None
        if self._handle is not None or self._training:
            self._show()

    def _show(self) -> None:
        from IPython.display import display

        page = bar(self._progress) + curves(self._training, self._validation, self._steps)
        content = {"text/html": f"<div>{page}</div>", "text/plain": ""}
        if self._handle is None:
            self._handle = display(content, raw=True, display_id=True)
        else:
            self._handle.update(content, raw=True)


def is_batch() -> bool:
    return os.environ.get("KAGGLE_KERNEL_RUN_TYPE") == "Batch"


def choose_display(progress: str | None) -> Display:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return Notebook() if hasattr(shell, "kernel") and progress != "quiet" else Display()


def bar(progress: dict[str, Any] | None) -> str:
    if progress is None:
        return ""
    value = "" if progress["fraction"] is None else f' value="{progress["fraction"]:.4f}"'
    words = html.escape(" · ".join([progress["title"], *progress["details"]]))
    return f'<progress{value} style="width:100%;max-width:{WIDTH}px"></progress><div>{words}</div>'


def thinned(points: list[Point]) -> list[Point]:
    """The means of equal stretches."""
    size = len(points) // MOST_POINTS + 1
    stretches = [points[i : i + size] for i in range(0, len(points), size)]
    return [(stretch[-1][0], sum(y for _, y in stretch) / len(stretch)) for stretch in stretches]


def curves(training: list[Point], validation: list[Point], steps: int) -> str:
    if not training:
        return ""
    lines = [
        ("training loss", BLUE, thinned(training)),
        ("validation loss", ORANGE, thinned(validation)),
    ]
    values = [y for _, _, points in lines for _, y in points]
    low, high = min(values), max(values)
    top, bottom = 22, HEIGHT - 18

    def place(step: float, value: float) -> Point:
        height = (value - low) / (high - low or 1) * (bottom - top)
        return round(LEFT + step / steps * (WIDTH - LEFT - 4), 1), round(bottom - height, 1)

    svg = (
        f'<path d="M{LEFT} {top}V{bottom}H{WIDTH}" fill="none" stroke="#8888"/>'
        f'<g text-anchor="end"><text x="{LEFT - 4}" y="{top + 4}">{high:.3g}</text>'
        f'<text x="{LEFT - 4}" y="{bottom}">{low:.3g}</text>'
        f'<text x="{WIDTH}" y="{HEIGHT - 3}">step {steps:,}</text></g>'
    )
    for i, (name, colour, points) in enumerate(line for line in lines if line[2]):
        places = [place(*point) for point in points]
        path = " ".join(f"{x},{y}" for x, y in places)
        dots = "".join(
            f'<circle cx="{x}" cy="{y}" r="2.5"/>' for x, y in places if len(places) < 30
        )
        svg += (
            f'<g fill="{colour}"><text x="{LEFT + 110 * i}" y="12">{name}</text>{dots}'
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.5"/></g>'
        )
    style = f"width:100%;max-width:{WIDTH}px;font:12px sans-serif"
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" fill="currentColor" style="{style}">{svg}</svg>'
