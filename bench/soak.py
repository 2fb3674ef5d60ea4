"""Trains for many steps, with evaluations and saves, and fails if the process grows or hangs."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAMPLE = Path(__file__).parent.parent / "examples/support"
WARM_UP, MOST_GROWTH = 0.1, 0.02


def resident_mb(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmRSS:")) / 1024


def last_checkpoint(run: Path) -> int:
    names = (path.name.removeprefix("step-") for path in run.glob("checkpoints/step-*"))
    return max((int(name) for name in names if name.isdigit()), default=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--octavo", required=True, help="the program; further flags go to it")
    parser.add_argument("--model", default="google/bert_uncased_L-2_H-128_A-2")
    parser.add_argument("--steps", type=int, default=20000)
    args, flags = parser.parse_known_args()

    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder)
        job = f"--platform cpu --devices 8 --max-steps {args.steps} --learning-rate 1e-4"
        job += f" --eval-every {args.steps // 80} --save-every {args.steps // 100} --keep 2"
        files = [f"--train={SAMPLE}/train.csv", f"--valid={SAMPLE}/valid.csv", f"--out={run}"]
        command = [args.octavo, "train", "--model", args.model, *files, *job.split(), *flags]
        peaks = [0.0] * 10  # For each tenth of the run.
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            while child.poll() is None:  # Its watchdog ends it if it hangs.
                tenth = min(9, 10 * last_checkpoint(run) // args.steps)
                peaks[tenth] = max(peaks[tenth], resident_mb(child.pid))
                time.sleep(0.1)
        summary = json.loads((run / "summary.json").read_text())
    if child.returncode != 0:
        sys.exit(f"the run ended with status {child.returncode}: {summary['error']}")

    # Compiling has a peak of its own, so the first tenth after the warm-up is the mark.
    mark, *later = peaks[round(10 * WARM_UP) :]
    growth = max(later) / mark - 1
    print("peak MB in each tenth:", *(f"{peak:.1f}" for peak in peaks))
    print(f"{summary['steps']} steps; memory grew by {growth:.2%} after the warm-up")
    sys.exit(growth > MOST_GROWTH)


if __name__ == "__main__":
    main()
