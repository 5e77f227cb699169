#!/usr/bin/env bash
# The runs of docs/performance.md. They are timed, so the machine must be idle.
source "$(dirname "$0")/common.sh"
solve=(--video false --stop-at-success 0.9)

timed online/hand/1 2 --env HandReach --seed 1 "${solve[@]}"
for seed in 1 2 3 4 5; do
  timed "online/push/$seed" 2 --env FetchPush --seed "$seed" "${solve[@]}"
done
for seed in 1 2 3; do
  timed "online/pick/$seed" 2 --env FetchPick --seed "$seed" "${solve[@]}"
done
timed online/slide/1 2 --env FetchSlide --seed 1 --video false --stop-at-success 0.7
for ranks in 2 8; do
  timed "online/reach-np$ranks/1" "$ranks" --seed 1
done

short=(--env FetchPush --seed 1 --video false --n-epochs 3)
timed ranks/2 2 "${short[@]}"
timed ranks/8 8 "${short[@]}"
taskset -c 0 python -m launch.train --run-dir runs/ranks/1 "${short[@]}"

# A copy of each FetchPush run goes on to the end of the default budget.
for seed in 1 2 3 4 5; do
  whole=runs/online/whole-push/$seed
  [ -e "$whole" ] || { mkdir -p "$whole" && cp -r "runs/online/push/$seed/." "$whole" && rm "$whole/process_seconds"; }
  echo "python -m launch.train --run-dir $whole --env FetchPush --seed $seed --video false"
done | side_by_side
