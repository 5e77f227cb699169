#!/usr/bin/env bash
# The offline runs of docs/results.md: about two hours of one core. With `list`, it prints the commands instead.
source "$(dirname "$0")/common.sh"

generate() { echo "python -m launch.generate $*"; }
train() { echo "python -m launch.train --video false --run-dir runs/$*"; }
last_only="--eval false"

experts() {
  # DDPG without the departures that only its own `fast` preset makes on these tasks.
  local plain="--overlap false --episodes-per-cycle 4 --n-batches 50 --episode-steps 0 --n-step 1 --imitation 1"
  plain+=" --policy-polyak 0 --relabel-percent 0.8 --blended-percent 0 --short-tests false --seed 1"
  plain+=" --hidden-size 128 --halve-lr-every 0 --saturation-l2 0"
  train from-scratch --env FetchPick $plain --warmup-episodes 100 --batch-size 192 --n-cycles 60 --stop-at-success 0.9
  train experts/FetchSlide --env FetchSlide $plain --warmup-episodes 100 --batch-size 128 --gamma 0.97 --action-l2 0.2 \
    --lr-actor 1e-3 --lr-critic 1e-3 --exploration-noise 0.3 --random-eps 0.2 --noise-correlation 0 \
    --n-cycles 150 --n-epochs 7 $last_only
  train experts/HandReach --env HandReach $plain --warmup-episodes 20 --gamma 0.9 --action-l2 0.1 \
    --noise-correlation 0 --noise-power 1 --random-eps 0.1 --n-cycles 60 --n-epochs 8
}

data() {
  for task in FetchPush FetchPick FetchSlide; do generate --env $task --policy random --episodes 9000; done
  for task in FetchPush FetchPick; do generate --env $task --policy scripted --action-noise 0.2 --episodes 1000; done
  generate --env FetchReach --policy random --episodes 4000
  generate --env FetchReach --policy random --episodes 500 --out offline_data/reach-500
  generate --env FetchReach --policy random --episodes 4000 --env-noise 1.0
  generate --env HandReach --policy random --episodes 4500
  generate --policy runs/experts/FetchSlide --episodes 1000
  generate --policy runs/experts/HandReach --episodes 500 --action-noise 0.1
}

gofar() {
  for task in FetchReach FetchPush FetchPick; do
    for seed in 1 2 3; do train offline/$task/gofar/$seed --env $task --method gofar --seed $seed $last_only; done
  done
  for task in FetchSlide HandReach; do train offline/$task/gofar/1 --env $task --method gofar --seed 1 $last_only; done
}

# A copy of each first seed goes on to three times its budget.
longer() {
  for pair in FetchReach:9 FetchPush:18 FetchPick:12; do
    local task=${pair%:*}
    echo "mkdir -p runs/longer/$task && cp -rn runs/offline/$task/gofar/1/. runs/longer/$task &&" \
      "$(train longer/$task --env $task --method gofar --seed 1 --n-epochs ${pair#*:} $last_only)"
  done
}

others() {
  for task in FetchReach FetchPush FetchPick; do
    for method in gcsl wgcsl gcbc actionablemodel ddpg gciql; do
      train offline/$task/$method/1 --env $task --method $method --online false --seed 1 $last_only
    done
  done
  for method in gofar ddpg; do
    train noisy/$method --method $method --online false --noise true --noise-eps 1.0 --seed 1 $last_only
  done
  train fine-tuning --env FetchPick --method ddpg --expert_percent 0.1 --online true --imitation 1 --seed 1 \
    --pretrain-epochs 1 --n-epochs 8 --stop-at-success 0.9
}

decay() {
  local reference="--method gofar --preset reference --disc-hidden-size 64 --disc-iter 5"
  reference+=" --n-cycles 50 --n-epochs 8 --n-test-rollouts 30 --seed 100"
  train decay/500-episodes $reference --dataset offline_data/reach-500
  train decay/500-episodes-other-goals $reference --dataset offline_data/reach-500 --other-goal-percent 1
  train decay/4000-episodes $reference --dataset offline_data/random/FetchReach
}

for stage in experts data gofar longer others decay; do
  if [ "${1:-}" = list ]; then $stage; else $stage | side_by_side; fi
done
[ "${1:-}" = list ] || timed timed-gofar 2 --env FetchPush --method gofar --seed 4
