#!/usr/bin/env bash
# The runs of TD3, SAC and TQC in docs/results.md. They are timed, so the machine must be idle.
source "$(dirname "$0")/common.sh"
solve=(--video false --stop-at-success 0.9 --short-tests false)
cycles=(--overlap false --episodes-per-cycle 4 --n-batches 50)
push=(--env FetchPush "${cycles[@]}" --n-cycles 40 --batch-size 128)

for method in sac td3 tqc; do
  for seed in 1 2 3; do
    timed "off-policy/$method-reach/$seed" 2 --method "$method" --seed "$seed" --video false --overlap false
  done
  for seed in 1 2; do
    timed "off-policy/$method-push/$seed" 2 --method "$method" "${push[@]}" --seed "$seed" "${solve[@]}"
  done
done
timed off-policy/sac-pick/1 2 --method sac --env FetchPick "${cycles[@]}" --n-cycles 60 --seed 1 "${solve[@]}"
maze=(--method sac --env PointMaze_UMaze-v3 --seed 1 "${solve[@]}")
timed off-policy/sac-maze-continuing/1 2 "${maze[@]}"
timed off-policy/sac-maze-ending/1 2 "${maze[@]}" --env-kwargs '{"continuing_task": false}'

side_by_side <<<"python -m launch.train --method sac ${push[*]} --seed 1 --replay-strategy none --video false \
  --n-epochs 50 --run-dir runs/off-policy/sac-push-without-relabelling/1"
