"""Checks Octavo against PyTorch on this machine's accelerator, and times it beside Trainer.

Every side trains the same epochs, and the second half of its steps is timed. The first step counts
from the command. Prediction counts tokenizing, but not loading or the first batch's warm-up. Device
memory is PyTorch's peak of allocated tensors, and for Octavo the compiler's figure. On a CPU it
runs at toy size, and needs the pip package xla-cpu-pjrt.

Any further flags, such as --devices or --plugin, go to each of Octavo's commands.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

from device_jobs import JOBS, OCTAVO, SIDES, Bench, MeasurementError, OutOfTimeError
from measure import script

Result = dict[str, Any]  # Its job and side, and then `outcome`, `failed` or `skipped`.

PACKAGES = ["torch", "transformers", "accelerate", "scikit-learn"]
COLUMNS = {
    "speed": ("Examples a second", ",.0f"),
    "ratio": ("Octavo over it", ".2f"),
    "peak": ("Share of peak", ".0%"),
    "host wait": ("Host wait, s", ".1f"),
    "device memory": ("Device memory, MB", ",.0f"),
    "memory": ("Host memory, MB", ",.0f"),
    "first step": ("First step, s", ".1f"),
}
TOY_STEPS = 3


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    names = ["check", *JOBS]
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--octavo", required=True, help="the program")
    parser.add_argument("--commit", default="", help="that the program was built from")
    parser.add_argument("--data", type=Path, default=Path(), help="holds the tweets and SQuAD")
    parser.add_argument("--vocabulary", help="draw the models at random, for this vocab.txt")
    parser.add_argument("--parity-model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--speed-model", default="google-bert/bert-base-uncased")
    parser.add_argument("--jobs", nargs="+", choices=names, default=names[:-1])
    parser.add_argument("--sides", default="", help="only those with this in their name")
    parser.add_argument("--no-optional", action="store_true", help="leave out what comes last")
    parser.add_argument("--size", choices=["full", "toy"], help="by default, toy on a CPU")
    parser.add_argument("--minutes", type=float, default=8.5, help="the most for the whole report")
    parser.add_argument("--out", type=Path, default=Path("device-report"), help="for the results")
    return parser.parse_known_args()


def survey(args: argparse.Namespace, flags: list[str]) -> Result:
    """What the machine has. If it lacks anything, the process ends with a list of it all."""
    missing, versions = [], {}
    for name in PACKAGES:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            missing.append(f"{sys.executable} lacks {name}: pip install {name}")
    if [int(part) for part in versions.get("transformers", "9.0").split(".")[:2]] < [5, 17]:
        missing.append("transformers is too old: pip install 'transformers>=5.17'")
    for name in args.jobs:
        if name in JOBS and not (path := args.data / JOBS[name].data).exists():
            missing.append(f"the job {name} needs {path}: pass --data")

    found = subprocess.run([args.octavo, "devices", "--json", *flags], capture_output=True)
    devices = json.loads(found.stdout) if found.returncode == 0 else {}
    if not devices:
        missing.append(f"Octavo cannot open the devices: {found.stderr.decode().strip()}")
    elif any(args.sides in name and not side.is_octavo for name, side in SIDES.items()):
        sees_gpu = [sys.executable, "-c", "import torch; exit(not torch.cuda.is_available())"]
        if devices["platform"] == "tpu":
            missing.append("Trainer is not timed on a TPU: pass --sides Octavo")
        elif devices["platform"] == "cuda" and "torch" in versions and subprocess.call(sees_gpu):
            missing.append("PyTorch sees no GPU: install a build of it for this machine's CUDA")
    if missing:
        sys.exit("\n  ".join(["error: this machine lacks what the report needs", *missing]))

    program = subprocess.check_output([args.octavo, "--version"], text=True).strip()
    program += f" ({args.commit})" * bool(args.commit)
    size = args.size or ("toy" if devices["platform"] == "cpu" else "full")
    system = f"{platform.platform()}, {os.cpu_count()} cores"
    return {"program": program, "system": system, "size": size, **devices, "versions": versions}


class Report:
    """Each result reaches the disk as it comes: results.jsonl grows, and report.md is rewritten."""

    def __init__(self, folder: Path, machine: Result) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.machine = folder, machine
        self.results: list[Result] = []
        # The table also has what earlier commands have measured in the same setting.
        log, self.earlier, is_alike = folder / "results.jsonl", list[Result](), False
        for line in map(json.loads, log.read_text().splitlines() if log.exists() else []):
            if "job" not in line:
                is_alike = line == machine
            elif is_alike:
                self.earlier.append(line)
        self.record(machine)

    def record(self, line: Result) -> None:
        with (self.folder / "results.jsonl").open("a") as file:
            print(json.dumps(line), file=file)
        (self.folder / "report.md").write_text(self.text())

    def attempt(self, job: str, side: str, is_optional: bool, work: Callable[[], object]) -> None:
        start, result = time.monotonic(), dict[str, Any](job=job, side=side)
        try:
            result["outcome"] = work()
        except MeasurementError as error:
            may_lack = is_optional and isinstance(error, OutOfTimeError)
            result["skipped" if may_lack else "failed"] = str(error)
        except Exception as error:  # Output that is not as expected must not cost the other jobs.
            result["failed"] = repr(error)
        result["seconds"] = round(time.monotonic() - start, 1)
        print(json.dumps(result), file=sys.stderr, flush=True)
        self.results.append(result)
        self.record(result)

    def has_failures(self) -> bool:
        return any("failed" in result for result in self.results)

    def table(self) -> list[str]:
        results = self.earlier + self.results
        timed = {(r["job"], r["side"]): r["outcome"] for r in results if "outcome" in r}
        rows = [["Job", "Side", *(title for title, _ in COLUMNS.values())]]
        rows.append(["---"] * len(rows[0]))
        for job, side in [(job, side) for job in JOBS for side in SIDES if (job, side) in timed]:
            figures = timed[job, side]
            if side != OCTAVO and (job, OCTAVO) in timed:
                figures = figures | {"ratio": timed[job, OCTAVO]["speed"] / figures["speed"]}
            cells = [format(figures[k], f) if k in figures else "" for k, (_, f) in COLUMNS.items()]
            rows.append([job, side, *cells])
        return [f"| {' | '.join(row)} |" for row in rows]

    def text(self) -> str:
        heading = "{program} on {devices} x {kind} in {precision}; {system}".format(**self.machine)
        lines = [heading, ", ".join(map(" ".join, self.machine["versions"].items()))]
        if self.machine["size"] == "toy":
            lines.append("This is the toy size. It shows that the jobs run, and not how fast.")
        lines += ["", *self.table()]
        for result in self.results:
            title = f"{result['job']}, {result['side']}"
            for key in ("failed", "skipped"):
                if key in result:
                    lines += ["", f"{key.upper()}: {title}:", "", indented(result[key])]
            if result["job"] == "check" and "outcome" in result:
                lines += ["", f"Errors against PyTorch, {result['side']}:", ""]
                lines.append(indented(result["outcome"]))
        return "\n".join(lines) + "\n"


def indented(text: str) -> str:
    return "\n".join("    " + line for line in text.splitlines())


def agenda(
    args: argparse.Namespace, bench: Bench, small: str
) -> list[tuple[str, str, bool, Callable[[], object]]]:
    """Job, side, whether it is optional, and the work. The optional come last, and of
    those Trainer's first, since one may be its fastest."""
    items: list[tuple[str, str, bool, Callable[[], object]]] = []
    if "check" in args.jobs:
        items.append(("check", "unrolled", False, partial(bench.check, small, "fp32 unrolled")))
        if bench.platform == "cuda":
            layouts = "plain fp16 fp16-plain"
            items.append(("check", "plain and fp16", False, partial(bench.check, small, layouts)))
        items.append(("check", "loops", True, partial(bench.check, small, "loop micro-batches")))
    for job in filter(JOBS.__contains__, args.jobs):
        for name, side in SIDES.items():
            suits = bench.platform == "cuda" or not side.needs_gpu
            if suits and args.sides in name and (JOBS[job].training or side.predicting):
                items.append((job, name, side.is_optional, partial(bench.measure, job, name)))
    items.sort(key=lambda item: (item[2], item[2] and not item[1].startswith("Trainer")))
    return [item for item in items if not (item[2] and args.no_optional)]


def main() -> None:
    args, flags = parse_arguments()
    deadline = time.monotonic() + 60 * args.minutes
    os.environ["OCTAVO_PYTHON"] = sys.executable  # Octavo takes the plugin from its packages.
    machine = survey(args, flags)
    report, is_toy = Report(args.out, machine), machine["size"] == "toy"
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OCTAVO_CACHE"] = f"{scratch}/cache"
        small, encoder, classifier = args.parity_model, args.speed_model, args.speed_model
        deberta = "microsoft/deberta-v3-small"
        if args.vocabulary:
            os.environ["HF_HUB_OFFLINE"] = "1"
            draw = [*script("random_berts.py"), "--vocabulary", args.vocabulary, "--out", scratch]
            subprocess.run([*draw, *["--toy"] * is_toy], check=True)
            small, encoder, classifier, deberta = (
                f"{scratch}/{name}" for name in ("small", "encoder", "classifier", "deberta")
            )
        bench = Bench(
            octavo=args.octavo,
            octavo_flags=flags,
            platform=machine["platform"],
            data=args.data,
            encoder=encoder,
            classifier=classifier,
            deberta=deberta,
            steps=TOY_STEPS if is_toy else None,
            scratch=Path(scratch),
            deadline=deadline,
            longest=60 * args.minutes / 3,
        )
        for item in agenda(args, bench, small):
            report.attempt(*item)
    print(report.text())
    print("some checks FAILED" if report.has_failures() else "all checks passed")
    if skipped := sum("skipped" in result for result in report.results):
        print(f"{skipped} were SKIPPED for lack of time; --jobs and --sides add them to the table")
    sys.exit(report.has_failures())


if __name__ == "__main__":
    main()
