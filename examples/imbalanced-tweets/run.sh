#!/usr/bin/env bash
# A large CSV file in which one class is rare. Each epoch draws the classes equally often, the batch
# and the learning rate grow with the devices, and the model with the best MCC is kept.
set -euo pipefail
: "${2:?usage: run.sh TWEETS.csv RUN [FLAG...]}"
tweets=$1 run=$2

octavo inspect "$tweets" >&2
octavo train --model "${MODEL:-google-bert/bert-base-uncased}" --train "$tweets" \
  --valid-fraction 0.1 --max-valid-rows 50000 --balance upsample \
  --per-device-batch-size 32 --scale-learning-rate linear \
  --epochs 1 --eval-every 0.25epoch --best-by mcc --out "$run" "${@:3}"
