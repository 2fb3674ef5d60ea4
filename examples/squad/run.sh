#!/usr/bin/env bash
# Question answering on all of the machine's devices, with exact match and F1 after each epoch.
set -euo pipefail
: "${3:?usage: run.sh TRAIN.json DEV.json RUN [FLAG...]}"
train=$1 dev=$2 run=$3

octavo train --model "${MODEL:-google-bert/bert-base-uncased}" --train "$train" --valid "$dev" \
  --per-device-batch-size 16 --epochs 2 --eval-every epoch --out "$run" "${@:4}"

# The answer to each id, as SQuAD's official scorer reads them.
octavo predict --model "$run/model" --data "$dev" --out "$run/answers.json"
