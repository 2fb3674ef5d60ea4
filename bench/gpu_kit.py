"""Makes a folder that runs device_report.py on a machine with no network: `python3 FOLDER`.

It uses that machine's PyTorch, transformers and CUDA plugin, and draws its models at random. It
holds a copy of the program, so make it again after you change the code.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

from measure import SAMPLE, SQUAD, TWEETS

ROOT = Path(__file__).parent.parent
MOST_BYTES = 50e6
MAIN = """\
import runpy
import sys
from pathlib import Path

kit = Path(__file__).resolve().parent
sys.path.insert(0, f"{kit}/bench")
sys.argv[1:1] = [f"--octavo={kit}/octavo/octavo", f"--data={kit}/data"]
sys.argv[1:1] = [f"--vocabulary={kit}/vocab.txt", "--commit=COMMIT"]
runpy.run_module("device_report", run_name="__main__")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheel", type=Path, required=True, help="that of `make wheel`")
    parser.add_argument("--data", type=Path, required=True, help=f"holds {TWEETS} and {SQUAD}")
    parser.add_argument("--out", type=Path, required=True, help="a folder that is not there yet")
    args = parser.parse_args()

    files = {Path("data", name): args.data / name for name in (TWEETS, SQUAD)}
    for path in files.values():
        if not path.exists():
            sys.exit(f"{path} is missing; docs/performance.md says how to make it")
    files |= {path.relative_to(ROOT): path for path in [SAMPLE, *ROOT.glob("bench/*.py")]}
    files[Path("vocab.txt")] = Path(hf_hub_download("google-bert/bert-base-uncased", "vocab.txt"))

    args.out.mkdir(parents=True)
    # The wheel's program brings its own libraries, so it runs on another distribution.
    install = ["install", "--quiet", "--no-index", "--no-deps", "--no-compile", "--target"]
    subprocess.run([sys.executable, "-m", "pip", *install, args.out, args.wheel], check=True)
    for name, source in files.items():
        (args.out / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, args.out / name)
    size = sum(path.stat().st_size for path in args.out.rglob("*") if path.is_file())
    if size > MOST_BYTES:
        sys.exit(f"{args.out} has {size / 1e6:.0f} MB, and should have under {MOST_BYTES / 1e6:g}")
    describe = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
    commit = subprocess.run(describe, capture_output=True, text=True).stdout.strip()
    (args.out / "__main__.py").write_text(MAIN.replace("COMMIT", commit))
    print(
        f"{args.out} has {size / 1e6:.0f} MB. Copy it to the GPU's machine, and run python3 on it"
    )


if __name__ == "__main__":
    main()
