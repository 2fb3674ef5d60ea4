"""Scores each recipe beside a run with no flags, on the jobs of defaults.py.

The sizes of fgm and awp, and LoRA's rate and targets, were chosen on six of those jobs with a
fourth seed. The default model has two layers: it seldom overfits, and one new layer is half of it.
"""

import argparse
import statistics
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from default_jobs import JOBS
from defaults import SEEDS, Bench, Run, add_bench_arguments, print_table

EVERY_TASK = {job.task for job in JOBS.values()}
WHOLE_TEXTS = {"classify", "multilabel", "regress"}
TEACHER = "--teacher"  # Each job has its own.
# With the tasks that each applies to.
RECIPES: dict[str, Collection[str]] = {
    "--ema 0.999": EVERY_TASK,
    "--adversarial fgm": EVERY_TASK,
    "--adversarial awp": EVERY_TASK,
    "--lora 8": EVERY_TASK,
    TEACHER: EVERY_TASK - {"mlm", "embed"},
    "--loss focal": {"classify", "multilabel", "tag", "choice"},
    "--loss huber": {"regress"},
    "--loss l1": {"regress"},
    "--pooling attention": WHOLE_TEXTS,
    "--reinit-layers 1": EVERY_TASK,
    "--head-learning-rate 3e-3": EVERY_TASK - {"embed"},
}


class RecipeBench(Bench):
    def teacher_of(self, job: str) -> Path:
        return self.kept.parent / "teachers" / job

    def train_teacher(self, job: str) -> None:
        """With no flags. A run that is finished is only read."""
        with self.idle_core() as core:
            self.train(Run(job, SEEDS[0]), core, self.teacher_of(job), self.args.teacher)

    def flags_of(self, run: Run) -> list[str | Path]:
        return [*run.flags, *[self.teacher_of(run.job) / "model"] * (run.flags == (TEACHER,))]

    def changes(self, recipe: str, job: str) -> list[float]:
        """For each seed, as a share of the plain runs' gain over the prior."""
        plain = [Run(job, seed) for seed in self.args.seeds]
        return [
            (self.gain(run._replace(flags=tuple(recipe.split()))) - self.gain(run))
            / self.gain(*plain)
            for run in plain
        ]


def summary(changes: dict[str, list[float]]) -> list[str]:
    by_seed = [statistics.fmean(own) for own in zip(*changes.values(), strict=True)]
    spread = f" ± {statistics.stdev(by_seed):.1%}" if len(by_seed) > 1 else ""
    means = {job: statistics.fmean(own) for job, own in changes.items()}
    worst, best = (pick(means, key=means.__getitem__) for pick in (min, max))
    return [
        f"{statistics.fmean(by_seed):+.1%}{spread}",
        str(len(changes)),
        str(sum(min(own) > 0 for own in changes.values())),
        str(sum(max(own) < 0 for own in changes.values())),
        *(f"{job}, {means[job]:+.0%}" for job in (best, worst)),
    ]


def measure(bench: RecipeBench, recipes: list[str], jobs: list[str]) -> None:
    own_jobs = {
        recipe: [job for job in jobs if JOBS[job].task in RECIPES.get(recipe, EVERY_TASK)]
        for recipe in recipes
    }
    with ThreadPoolExecutor(len(bench.cores)) as pool:
        list(pool.map(bench.train_teacher, own_jobs.get(TEACHER, [])))
    bench.finish(
        Run(job, seed, flags=tuple(recipe.split()))
        for recipe, own in {"": jobs, **own_jobs}.items()
        for seed in bench.args.seeds
        for job in own
    )
    changes = {
        f"`{recipe}`": {job: bench.changes(recipe, job) for job in own}
        for recipe, own in own_jobs.items()
        if own
    }
    print_table(
        ["Change in the gain over the prior", *jobs],
        [
            [recipe, *(f"{statistics.fmean(own[job]):+.1%}" if job in own else "" for job in jobs)]
            for recipe, own in changes.items()
        ],
    )
    print_table(
        ["Recipe", "Mean change", "Jobs", "Better with every seed", "Worse", "Best", "Worst"],
        [[recipe, *summary(own)] for recipe, own in changes.items()],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_bench_arguments(parser)
    parser.add_argument("--teacher", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--recipe", action="append", help="any flags, in place of the usual list")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(RecipeBench(args, Path(folder)), args.recipe or list(RECIPES), args.jobs)


if __name__ == "__main__":
    main()
