#!/usr/bin/env bash
# Trains the release weights on one GPU while the other cores simulate rooms. See docs/training.md.
# Usage: train_weights.sh OUT [MINUTES]. CATALOG, INIT, SEED and ROOMS may be set in the environment.
set -euo pipefail
out=${1:?give the folder for the weights}
minutes=${2:-20}
recipes=$(dirname "$0")/../config/training
seed=${SEED:-0}
count=${ROOMS:-50000}
first=$((seed * count))  # rooms' seeds count up, so each SEED gets a range of its own

# A checkpoint names its data, so the rooms need the same path when the run goes on.
rooms=$out/.rooms
mkdir -p "$out"
scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$scratch"; rm -f "$rooms"' EXIT
ln -sfn "$scratch" "$rooms"
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
pointscene=(python3 -m pointscene_core)
simulate=("${pointscene[@]}" simulate ${CATALOG:+--catalog "$CATALOG"})
train=(--data "$rooms/train" --validation "$rooms/test" --out "$out" --seed "$seed")

"${simulate[@]}" --out "$rooms/test" --split test --rooms 64
"${simulate[@]}" --out "$rooms/train" --seed $first --rooms $((count < 400 ? count : 400))
nice "${simulate[@]}" --out "$rooms/train" --seed $first --rooms "$count" &

# DOCTR learns the shape model's codes, so further training keeps the shape model that it starts with.
if [[ -z ${INIT:-} ]]; then
    "${pointscene[@]}" train shape "$recipes/shape_compact.yaml" "${train[@]}"
fi
trainers=()
for network in pq doctr; do
    "${pointscene[@]}" train $network "$recipes/${network}_compact.yaml" "${train[@]}" \
        --minutes "$minutes" ${INIT:+--init "$INIT"} &
    trainers+=($!)
done
for trainer in "${trainers[@]}"; do wait "$trainer"; done
