#!/usr/bin/env bash
# The online runs of docs/results.md. They are timed, so the machine must be idle.
source "$(dirname "$0")/common.sh"

for seed in 1 2 3; do
  timed "online/reach-np2/$seed" 2 --seed "$seed"
  timed "online/push/$seed" 2 --env FetchPush --seed "$seed" --stop-at-success 0.9
  timed "online/pick/$seed" 2 --env FetchPick --seed "$seed" --stop-at-success 0.9
  timed "online/reach-np8/$seed" 8 --seed "$seed"
done
