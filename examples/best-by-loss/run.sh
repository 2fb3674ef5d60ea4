#!/usr/bin/env bash
# Trains until the validation loss has twice failed to fall. The model with the lowest is kept, and
# it alone sees the test file.
set -euo pipefail
: "${4:?usage: run.sh TRAIN VALID TEST RUN [FLAG...]}"
train=$1 valid=$2 test=$3 run=$4

octavo train --model "${MODEL:-google-bert/bert-base-uncased}" \
  --train "$train" --valid "$valid" --test "$test" \
  --epochs 10 --best-by loss --patience 2 --out "$run" "${@:5}"
