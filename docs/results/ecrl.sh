#!/usr/bin/env bash
# The runs of ECRL and SMORL. Each has one core, with another run on the other.
source "$(dirname "$0")/common.sh"
train="python -m launch.train --env PushCubes-v0 --video false --run-dir runs/ecrl"
solve="--stop-at-success 0.9"
two="--env-kwargs '{\"n_objects\": 2}'"
mixed="--env-kwargs '{\"n_objects\": [1, 3], \"slots\": 5}'"
flat="--network mlp --hidden-size 128 --hidden-layers 3 --relative-goal true"

side_by_side <<EOF
python -m launch.pretrain --seed 1 --out runs/encoder/1
python -m launch.pretrain --seed 1 --updates 1 --out runs/encoder/untrained
python -m launch.generate --env PushCubes-v0 $mixed --policy scripted --action-noise 0.2 --episodes 4000 --out runs/cubes-data
EOF
{
  for seed in 1 2 3; do
    echo "$train/one/$seed --method ecrl --seed $seed $solve"
  done
  echo "$train/two/ecrl/1 --method ecrl --seed 1 $two"
  echo "$train/two/mlp/1 --method ecrl --seed 1 $two $flat"
  echo "$train/two/smorl-whole/1 --method smorl --seed 1 $two"
  echo "$train/two/smorl/1 --method smorl --seed 1 $two --n-epochs 5"
  echo "$train/cloned/eit/1 --method gcbc --seed 1 $mixed --dataset runs/cubes-data --network eit --hidden-layers 2"
  echo "$train/cloned/mlp/1 --method gcbc --seed 1 $mixed --dataset runs/cubes-data"
  echo "$train/pixels/true/1 --method ecrl --seed 1 --encoder runs/encoder/1 $solve"
  echo "$train/pixels/chamfer/1 --method ecrl --seed 1 --encoder runs/encoder/1 --chamfer density-aware $solve"
} | side_by_side
