"""Opens each kind of report in Chromium, wide and narrow. Pictures go into build/screenshots."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from harness import BUILD, TINY, TRAIN, read_csv, train, write_csv

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
SAMPLES = TRAIN.parent
HELD_OUT = {"valid_fraction": 0.25}
JOBS = {
    "two-classes": (HELD_OUT, ["ROC", "calibration", MARKUP]),
    "numbers": ({"train": SAMPLES / "ratings.csv", "label": "urgency,anger", **HELD_OUT}, ["rmse"]),
    "entities": ({"train": SAMPLES / "entities.conll", **HELD_OUT}, ["PLACE"]),
    "folds": ({"folds": 3}, ["fold-1", "fold-3"]),
    "sweep": ({"sweep": "seed=1,2", **HELD_OUT}, ["trial-1", "trial-2"]),
}

# What sticks out of the window, or of its plot. A wide table scrolls within its own box.
STICKING_OUT = """() => [...document.querySelectorAll('body *')].filter(element => {
  const box = element.getBoundingClientRect(), plot = element.ownerSVGElement;
  const frame = (plot ?? document.documentElement).getBoundingClientRect();
  return !element.closest('.scroll > *') && box.width > 0 &&
         (box.left < frame.left - 1 || box.right > frame.right + 1);
}).map(element => element.outerHTML.slice(0, 200))"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def with_markup(path):
    """Two classes, with markup and a word that cannot be broken in every text."""
    rows = [
        (
            f"{row['text']} {MARKUP} {'m' * 120}",
            "<b>bill</b>" if row["label"] == "billing" else "no",
        )
        for row in read_csv(TRAIN)
    ]
    write_csv(path, ["text", "label"], rows)
    return path


@pytest.mark.parametrize("job", JOBS)
def test_it_fits_loads_nothing_and_keeps_text_as_text(job, browser, tmp_path):
    flags, phrases = JOBS[job]
    flags = {"train": with_markup(tmp_path / "rows.csv"), "epochs": 3} | flags
    address = (train(TINY, tmp_path / "run", **flags).folder / "report.html").as_uri()
    for width in (1200, 375):
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
        requests = []
        page.on("request", requests.append)
        page.goto(address)
        page.screenshot(path=BUILD / f"screenshots/{job}-{width}.png", full_page=True)
        assert [request.url for request in requests] == [address]
        assert page.locator("script, img").count() == 0
        text = page.inner_text("body")
        assert [phrase for phrase in phrases if phrase not in text] == []
        assert page.locator("svg").first.is_visible()
        assert page.evaluate(STICKING_OUT) == []
