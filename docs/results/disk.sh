#!/usr/bin/env bash
# The runs of DISk. Each has one core, with another run on the other.
source "$(dirname "$0")/common.sh"
train="python -m launch.train --video false --run-dir runs/disk"
generate="python -m launch.generate --episodes 400"

{
  echo "$train/ant/1 --method disk --env AntBlocks-v0 --seed 1 --n-epochs 10 --steps-per-skill 10000 140000"
  swimmer="--method disk --env Swimmer-v5 --seed 1"
  echo "$train/swimmer/full/1 $swimmer"
  echo "$train/swimmer/no-diversity/1 $swimmer --diversity-weight 0"
  echo "$train/swimmer/untrained/1 $swimmer --lr-actor 0 --steps-per-skill 800"
  for seed in 1 2 3; do
    echo "$train/point/full/$seed --method disk --env GatedPoint-v0 --seed $seed"
    echo "$train/point/no-diversity/$seed --method disk --env GatedPoint-v0 --seed $seed --diversity-weight 0"
  done
} | side_by_side

for seed in 1 2 3; do
  for data in skills random; do
    policy="--policy runs/disk/point/full/$seed --action-noise 0.2 --switch-every 12"
    [ $data = random ] && policy="--policy random --env GatedPoint-v0"
    echo "$generate $policy --seed $seed --out runs/point-data/$data/$seed &&" \
      "${train/disk/chain}/$data/$seed --method gcsl --env GatedPoint-v0 --seed $seed --dataset runs/point-data/$data/$seed"
  done
done | side_by_side
