"""Compiles BERT-base's step for a TPU v5e-8, and prints the compiler's figures. No step runs.

Each figure is for one chip and step, in bf16.
"""

import argparse
import json
import subprocess
from pathlib import Path

# The file, the examples on each chip, their greatest length, and the most cycles when unrolled.
JOBS = {
    "tweets": ("tweet-sentiment/train_set.csv", 32, 128, 9.5e6),
    "squad": ("squad1-dev-halves/dev-v1.1.json", 16, 384, 29e6),
}
# Half of what a device sends when eight sum the whole model's gradient in fp32.
MOST_BYTES_SENT = 109.5e6 * 4 * 2 * 7 / 8 / 2
# A member of the plan, its heading, its unit, and digits after the point.
COLUMNS = [
    ("token_fill", "fill", 1, 3),
    ("estimated_cycles", "M cycles", 1e6, 2),
    ("bytes_accessed", "GB accessed", 1e9, 1),
    ("collective_bytes", "MB sent", 1e6, 0),
    ("device_memory_bytes", "GB a chip", 1e9, 2),
    ("compile_seconds", "compile, s", 1, 0),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--octavo", required=True, help="the program")
    parser.add_argument("--libtpu", required=True, help="libtpu.so")
    parser.add_argument("--data", type=Path, required=True, help="docs/performance.md describes it")
    args = parser.parse_args()

    print(f"{'':<18}" + "".join(f"{heading:>13}" for _, heading, _, _ in COLUMNS))
    missed = []
    for job, (file, batch, length, most_cycles) in JOBS.items():
        plans = {}
        for layers in ("unrolled", "loop"):
            command = [args.octavo, "plan", "--json", "--target", "v5e-8", "--plugin", args.libtpu]
            command += ["--model", "google-bert/bert-base-uncased", "--train", args.data / file]
            command += ["--per-device-batch-size", str(batch), "--max-length", str(length)]
            result = subprocess.run([*command, "--layers", layers], capture_output=True, text=True)
            if result.returncode != 0:
                raise SystemExit(result.stderr)
            plan = plans[layers] = json.loads(result.stdout)
            cells = (f"{plan[key] / unit:>13.{digits}f}" for key, _, unit, digits in COLUMNS)
            print(f"{job:<8}{layers:<10}" + "".join(cells), flush=True)
        unrolled, loop = plans.values()
        targets = {
            "cycles": unrolled["estimated_cycles"] <= most_cycles,
            "fill": unrolled["token_fill"] >= 0.85,
            "bytes sent": unrolled["collective_bytes"] <= MOST_BYTES_SENT,
            "the loop's compile": loop["compile_seconds"] <= 0.6 * unrolled["compile_seconds"],
        }
        missed += [f"{job}: {name}" for name, is_met in targets.items() if not is_met]
    if missed:
        raise SystemExit("targets missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
