"""Scores Octavo with no flags beside the prior, Trainer's defaults, and the best of a grid.

Scores are on test rows that neither training nor validation has seen. Trainer keeps its last model,
and tunes no threshold. The best is the grid's leader, or the defaults where they beat it. The rule
for the defaults was chosen on all jobs but entities, feelings, endings, queries and paraphrases.
"""

import argparse
import contextlib
import itertools
import json
import os
import queue
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from default_jobs import JOBS, SPLITS
from scores import output_of

SEEDS = 1, 2, 3
SEARCH_SEED = 0  # The grid's leader is then run afresh, so its luck is not counted.


class Cell(NamedTuple):
    """Multiples of the defaults."""

    rate: float = 1
    epochs: float = 1
    batch: float = 1

    def __str__(self) -> str:
        changes = [f"{name} x{value:g}" for name, value in self._asdict().items() if value != 1]
        return ", ".join(changes) or "the defaults"


BATCHES = [Cell(batch=0.5), Cell(batch=2)]
SQUARE = [Cell(*pair) for pair in itertools.product([1, 0.5, 2], repeat=2)]
CROSS = [cell for cell in SQUARE if cell.count(1) >= 2]
GRIDS = {"full": SQUARE + BATCHES, "cross": CROSS, "none": [Cell()]}


class Run(NamedTuple):
    job: str
    seed: int
    side: str = "octavo"
    flags: tuple[str, ...] = ()


@dataclass
class Result:
    score: float
    seconds: float
    settings: dict[str, Any]  # Octavo's rate, epochs and batch.


class Bench:
    """Does each run once, on a core of its own."""

    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args = args
        self.kept: Path = (args.out or folder) / args.model.replace("/", "--")
        self.kept.mkdir(parents=True, exist_ok=True)
        self.files: dict[str, list[Path]] = {}
        self.priors: dict[str, float] = {}
        self.results: dict[Run, Result] = {}
        for name in args.jobs:
            train, _, test = splits = JOBS[name].splits(args.data)
            stems = (folder / f"{name}-{split}" for split in SPLITS)
            self.files[name] = list(map(JOBS[name].write, splits, stems))
            self.priors[name] = JOBS[name].prior(train, test)
        self.cores = os.sched_getaffinity(0)
        self.idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for core in self.cores:
            self.idle.put(core)

    def finish(self, runs: Iterable[Run]) -> None:
        wanted = list(runs)
        with ThreadPoolExecutor(len(self.cores)) as pool:
            self.results.update(zip(wanted, pool.map(self.result_of, wanted), strict=True))

    def result_of(self, run: Run) -> Result:
        kept = self.kept / ("_".join([run.job, run.side, str(run.seed), *run.flags]) + ".json")
        if not kept.exists():
            with self.idle_core() as core, tempfile.TemporaryDirectory() as folder:
                result = self.train(run, core, Path(folder, "run"), self.args.model)
            kept.write_text(json.dumps(vars(result)))
            print(kept.stem, kept.read_text(), file=sys.stderr)
        return Result(**json.loads(kept.read_text()))

    @contextlib.contextmanager
    def idle_core(self) -> Iterator[int]:
        core = self.idle.get()
        try:
            yield core
        finally:
            self.idle.put(core)

    def flags_of(self, run: Run) -> list[str | Path]:
        return list(run.flags)

    def train(self, run: Run, core: int, out: Path, model: str) -> Result:
        job, (train, valid, test) = JOBS[run.job], self.files[run.job]
        pinned = "taskset", "--cpu-list", str(core)
        flags: list[str | Path] = ["--model", model, "--train", train, "--out", out]
        flags += "--seed", str(run.seed)
        if job.targets:
            flags += "--label", ",".join(job.targets)
        start = time.monotonic()
        if run.side == "trainer":
            script = sys.executable, Path(__file__).with_name("trainer_job.py")
            usual = "--defaults", "--max-length", "384", "--task", job.task
            output_of(*pinned, *script, *flags, *usual, "--valid", test)
            scores = json.loads((out / "summary.json").read_text())["valid"]
            return Result(scores[job.metric], time.monotonic() - start, {})
        if job.task == "mlm":  # No file says that.
            flags += "--task", job.task
        flags += "--valid", valid, "--test", test, *self.flags_of(run)
        summary = output_of(*pinned, self.args.octavo, "train", *flags)
        events = map(json.loads, (out / "events.jsonl").read_text().splitlines())
        begun = next(event for event in events if event["event"] == "start")
        settings = {
            "rate": begun["settings"]["learning_rate"],
            "epochs": begun["settings"]["steps"] / begun["steps_per_epoch"],
            "batch": begun["settings"]["batch_size"],
        }
        return Result(json.loads(summary)["test"][job.metric], time.monotonic() - start, settings)

    def run_in(self, cell: Cell, job: str, seed: int) -> Run:
        if cell == Cell():
            return Run(job, seed)
        usual = self.results[Run(job, SEARCH_SEED)].settings
        flags = (
            f"--learning-rate={usual['rate'] * cell.rate:g}",
            f"--epochs={usual['epochs'] * cell.epochs:g}",
            f"--batch-size={usual['batch'] * cell.batch:g}",
        )
        return Run(job, seed, flags=flags)

    def gain(self, *runs: Run) -> float:
        """Of their mean score over the prior."""
        job = runs[0].job
        lead = statistics.fmean(self.results[run].score for run in runs) - self.priors[job]
        return -lead if JOBS[job].metric == "rmse" else lead

    def searched_gain(self, cell: Cell, job: str) -> float:
        return self.gain(self.run_in(cell, job, SEARCH_SEED))

    def spread(self, runs: Iterable[Run]) -> str:
        scores = [self.results[run].score for run in runs]
        digits = 1 if scores[0] > 10 else 3
        return f"{statistics.fmean(scores):.{digits}f} ± {statistics.stdev(scores):.{digits}f}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(cells), "|")
    print()


def print_jobs(bench: Bench, leaders: dict[str, Cell]) -> None:
    rows, shares = [], []
    for job, leader in leaders.items():
        runs = {
            cell: [bench.run_in(cell, job, seed) for seed in SEEDS] for cell in (Cell(), leader)
        }
        gains = {cell: bench.gain(*own) for cell, own in runs.items()}
        best = max(gains, key=gains.__getitem__)
        shares.append(gains[Cell()] / gains[best])
        rivals = [Run(job, seed, "trainer") for seed in SEEDS]
        trainer = bench.spread(rivals) if bench.args.trainer else ""
        scores = f"{bench.priors[job]:.3f}", trainer, *map(bench.spread, (runs[Cell()], runs[best]))
        rows.append([job, JOBS[job].metric, *scores, str(best), f"{shares[-1]:.1%}"])
    rows.append(["mean", *[""] * 6, f"{statistics.fmean(shares):.1%}"])
    sides = "Prior", "Trainer's defaults", "No flags", "Best of the grid"
    print_table(["Job", "Metric", *sides, "Its cell", "Share of its gain"], rows)


def print_cells(bench: Bench, grid: list[Cell], leaders: dict[str, Cell]) -> None:
    rows = []
    for cell in grid:
        shares = [
            bench.searched_gain(cell, job) / bench.searched_gain(leader, job)
            for job, leader in leaders.items()
        ]
        rows.append([str(cell), *(f"{share:.0%}" for share in [*shares, statistics.fmean(shares)])])
    print_table(["Share of the leader's gain, on one seed", *leaders, "mean"], rows)


def measure(bench: Bench, jobs: list[str], grid: list[Cell]) -> None:
    bench.finish(Run(job, SEARCH_SEED) for job in jobs)
    bench.finish(bench.run_in(cell, job, SEARCH_SEED) for job in jobs for cell in grid)
    leaders = {job: max(grid, key=lambda cell: bench.searched_gain(cell, job)) for job in jobs}
    print_cells(bench, grid, leaders)
    if bench.args.one_seed:
        return
    bench.finish(Run(job, seed) for job in jobs for seed in SEEDS)
    bench.finish(bench.run_in(leaders[job], job, seed) for job in jobs for seed in SEEDS)
    if bench.args.trainer:
        bench.finish(Run(job, seed, "trainer") for job in jobs for seed in SEEDS)
    print_jobs(bench, leaders)
    minutes = sum(result.seconds for result in bench.results.values()) / 60 / len(bench.cores)
    print(f"{len(bench.results)} runs took {minutes:.0f} minutes on {len(bench.cores)} cores")


def add_bench_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, help="holds a folder for each set")
    parser.add_argument("--out", type=Path, help="keeps finished runs' scores, and reuses them")
    parser.add_argument("--octavo", default="build/octavo", help="the program")
    parser.add_argument("--model", default="google/bert_uncased_L-2_H-128_A-2")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_bench_arguments(parser)
    parser.add_argument("--grid", choices=GRIDS, default="full", help="cross has one change a cell")
    parser.add_argument("--one-seed", action="store_true", help="only search the grid")
    parser.add_argument("--trainer", action=argparse.BooleanOptionalAction, default=True)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        measure(Bench(args, Path(folder)), args.jobs, GRIDS[args.grid])


if __name__ == "__main__":
    main()
