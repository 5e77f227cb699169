# Sourced by the scripts beside it. Runs go to ./runs and data to ./offline_data; finished ones are skipped.
set -euo pipefail

# timed NAME RANKS FLAGS...: trains, and notes the seconds of the whole process.
timed() {
  local run=runs/$1 ranks=$2 began=$SECONDS
  shift 2
  [ -e "$run/process_seconds" ] && return
  mpirun -np "$ranks" python -m launch.train --run-dir "$run" "$@"
  echo $((SECONDS - began)) >"$run/process_seconds"
}

# side_by_side: runs the commands on its standard input, each on a core of its own.
side_by_side() {
  xargs -d '\n' -n 1 -P "$(nproc)" --process-slot-var=CORE sh -c 'taskset -c "$CORE" sh -c "$0"'
}
