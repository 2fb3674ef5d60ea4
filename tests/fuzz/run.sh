#!/usr/bin/env bash
# Usage: run.sh SECONDS TARGET...
# Fuzzes each target in turn, and stops at the first finding. It is kept as build/fuzz/TARGET-*,
# which `FUZZ_TARGET=TARGET build/fuzz/fuzzer FILE` runs again. A corpus lasts from run to run.
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=$1
shift

python3 tests/fuzz/seeds.py build/fuzz/corpus
export OCTAVO_PYTHON=/bin/false # A table that looks like Parquet would start Python.
# Each input is written as files, which is several times faster in memory.
TMPDIR=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
export TMPDIR UBSAN_OPTIONS=print_stacktrace=1
trap 'rm -rf "$TMPDIR"' EXIT

for target in "$@"; do
  folders=("build/fuzz/corpus/$target")
  mkdir -p "${folders[0]}"
  [[ ! -d tests/fuzz/seeds/$target ]] || folders+=("tests/fuzz/seeds/$target")
  log=build/fuzz/$target.log
  echo "fuzzing $target for $seconds s, into $log"
  if ! FUZZ_TARGET=$target build/fuzz/fuzzer "${folders[@]}" -max_total_time="$seconds" \
    -max_len=8192 -timeout=10 -malloc_limit_mb=256 -artifact_prefix="build/fuzz/$target-" \
    >"$log" 2>&1; then
    grep -v '^#[0-9]' "$log" | tail -n 80
    exit 1
  fi
  grep -w DONE "$log"
done
