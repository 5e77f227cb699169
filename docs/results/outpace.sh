#!/usr/bin/env bash
# The runs of docs/outpace.md. The first ones are timed, so the machine must be idle.
source "$(dirname "$0")/common.sh"
solve=(--video false --stop-at-success 0.9)

for seed in 1 2 3; do
  timed "outpace/u/$seed" 2 --method outpace --env PointUMaze-v0 --seed "$seed" "${solve[@]}"
  timed "outpace/n/$seed" 2 --method outpace --env PointNMaze-v0 --seed "$seed" "${solve[@]}"
done
timed outpace/spiral/1 2 --method outpace --env PointSpiralMaze-v0 --seed 1 "${solve[@]}"

train="python -m launch.train ${solve[*]} --run-dir runs/outpace"
half_hour="--method outpace --seed 1 --max-minutes 30 || [ \$? = 75 ]"
{
  echo "$train/ant/1 --env AntMazeSmall-v0 $half_hour"
  echo "$train/push/1 --env FarPush-v0 $half_hour"
  echo "$train/pick/1 --env FarPickAndPlace-v0 $half_hour"
  for seed in 1 2 3; do
    on_n="--env PointNMaze-v0 --seed $seed --n-test-rollouts 20"
    echo "$train/n-random-goals/$seed $on_n --method outpace --uncertainty-weight 0 --temporal-weight 0 --walk unscored"
    echo "$train/n-sac/$seed $on_n --method sac --n-epochs 9 --update-per-step 0.5"
  done
} | side_by_side
