#!/usr/bin/env bash
# Lints all the code, or with --changed the C++ that differs from the last commit and all the Python.
set -euo pipefail
cd "$(dirname "$0")/.."
if [[ ${1:-} == --changed ]]; then
  mapfile -t files < <({ git diff --name-only --diff-filter=d HEAD && git ls-files -o --exclude-standard; } |
    grep -E '\.(cc|h|cuh?)$')
else
  mapfile -t files < <(find bench examples src tests -name '*.cc' -o -name '*.h' -o -name '*.cu*')
fi

python3 scripts/check_layers.py src
.deps/lint/bin/ruff check
.deps/lint/bin/ruff format --check
.deps/lint/bin/mypy
((${#files[@]})) || exit 0
clang-format --dry-run --Werror "${files[@]}"

# A folder is compiled as one unit, or else file by file.
patterns=()
for folder in $(dirname "${files[@]}" | sort -u); do
  patterns+=("/units/${folder##*/}\.cc$" "/$folder/[^/]+$")
done
run-clang-tidy-22 -p build -quiet -hide-progress -j "${JOBS:-$(nproc)}" "${patterns[@]}"
