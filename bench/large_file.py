"""Times the way to the first step on a generated CSV of tweet-sized rows, and on a tenth of it.

The first command includes compiling, and the second finds its tokens and programs in the cache.
Private memory leaves out the mapped files, which the system can drop.
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

SHARES = {"negative": 0.1, "neutral": 0.7, "positive": 0.2}
A_STEP = '{"event":"step"'


def generate(tweets: Path, path: Path, rows: int) -> None:
    """Each text joins the first half of one real tweet to the second half of another."""
    with tweets.open(newline="", encoding="utf-8") as file:
        texts = [row["sentence"].split() for row in csv.DictReader(file)]
    starts = [" ".join(words[: len(words) // 2]) + " " for words in texts]
    ends = [" ".join(words[len(words) // 2 :]) for words in texts]
    rng = random.Random(1)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for done in range(0, rows, 100_000):
            count = min(100_000, rows - done)
            joined = map(str.__add__, rng.choices(starts, k=count), rng.choices(ends, k=count))
            labels = rng.choices(list(SHARES), list(SHARES.values()), k=count)
            writer.writerows(zip(joined, labels, strict=True))


def measure(command: list[str], cache: Path, until: str) -> str:
    """The time to a line that starts with `until`, and the most memory up to then."""
    peaks = {"RssAnon": 0.0, "VmRSS": 0.0}
    start = time.perf_counter()
    env = os.environ | {"OCTAVO_CACHE": str(cache)}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as child:
        is_over = threading.Event()

        def watch() -> None:
            while not is_over.wait(0.02):
                for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
                    name, _, value = line.partition(":")
                    if name in peaks:
                        peaks[name] = max(peaks[name], int(value.split()[0]) * 1024 / 1e6)

        watcher = threading.Thread(target=watch)
        watcher.start()
        lines = []
        for line in child.stderr or []:
            lines.append(line)
            if line.startswith(until):
                break
        seconds = time.perf_counter() - start
        is_over.set()
        watcher.join()
        child.kill()
    if not lines[-1].startswith(until):
        sys.exit("".join(lines))
    return f"{seconds:6.1f} s, {peaks['RssAnon']:.0f} MB private, {peaks['VmRSS']:.0f} MB resident"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--octavo", required=True, help="the program")
    parser.add_argument("--data", type=Path, required=True, help="holds tweet-sentiment/")
    parser.add_argument("--model", default="google/bert_uncased_L-2_H-128_A-2")
    parser.add_argument("--rows", type=int, default=12_600_000)
    args = parser.parse_args()
    tweets = args.data / "tweet-sentiment/train_set.csv"

    for rows in (args.rows // 10, args.rows):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            generate(tweets, folder / "tweets.csv", rows)
            print(f"{rows:,} rows, {(folder / 'tweets.csv').stat().st_size / 1e6:,.0f} MB")
            job = [args.octavo, "train", "--model", args.model, f"--train={folder}/tweets.csv"]
            job += ["--balance", "upsample", "--platform", "cpu", "--devices", "8"]
            job += ["--events", "/dev/stderr", "--progress", "off"]
            for turn in ("first", "second"):
                figures = measure([*job, f"--out={folder / turn}"], folder / "cache", A_STEP)
                print(f"  {turn:<7}{figures}", flush=True)


if __name__ == "__main__":
    main()
