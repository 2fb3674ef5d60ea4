#!/usr/bin/env bash
# Runs clang-tidy on the sources of each named folder as one translation unit. Nearly all of its
# time goes on the libraries' headers, which it then reads once a folder and not once a file. So
# private names must be distinct within a folder. A named file is a unit of its own.
set -euo pipefail
cd "$(dirname "$0")/.."

units() {
  for folder in "$@"; do
    local sources=("$folder"/*.cc)
    if [[ -f $folder ]]; then
      echo "$folder"
    elif [[ $folder == src/kernels ]]; then
      printf '%s\n' "${sources[@]}" # Each includes itself, once for each instruction set.
    else
      echo "${sources[@]:1}" | sed -E "s|(\S+)|--extra-arg=-include$PWD/\1|g; s|\$| ${sources[0]}|"
    fi
  done
}

units "$@" | xargs -P "$(nproc)" -L 1 clang-tidy -p build --quiet \
  --checks=-bugprone-suspicious-include --extra-arg=-fno-caret-diagnostics --extra-arg="-I$PWD/build"
