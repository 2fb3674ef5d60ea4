"""Prints docs/images/speeds.svg, from the columns "Over Trainer" of a page's tables.

speed_chart.py PAGE
"""

import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

COLUMN = "Over Trainer"
WIDTH, LEFT, UNIT, ROW = 720, 250, 82, 22


def tables(page: str) -> Iterator[tuple[str, list[tuple[str, float]]]]:
    """Each section's title, with its jobs and their ratios."""
    for section in page.split("\n## "):
        title, *lines = section.splitlines()
        rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("| ")]
        if rows and COLUMN in rows[0]:
            place = rows[0].index(COLUMN)
            yield (
                title,
                [(row[0].replace("`", ""), float(row[place].split()[0])) for row in rows[1:]],
            )


def chart(page: str) -> str:
    parts, y = [], ROW
    for title, jobs in tables(page):
        y += ROW + 6
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{escape(title)}</text>')
        for job, ratio in jobs:
            y += ROW
            width = round(ratio * UNIT)
            parts.append(
                f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{escape(job)}</text>'
                f'<rect x="{LEFT}" y="{y - 13}" width="{width}" height="16" fill="#3b7de0"/>'
                f'<text x="{LEFT + width + 6}" y="{y}">{ratio:.1f} times</text>'
            )
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH + 40}" height="{y + 16}" '
            'font-family="sans-serif" font-size="13" fill="#222">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *parts,
            f'<path d="M{LEFT + UNIT} {ROW + 6}V{y + 8}" stroke="#222" stroke-dasharray="4 3"/>',
            f'<text x="{LEFT + UNIT}" y="{ROW}" text-anchor="middle">'
            "transformers' Trainer at its fastest</text>",
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    print(chart(Path(sys.argv[1]).read_text()), end="")
