#!/usr/bin/env bash
# Rewrites the tables and plots beside this script from the runs of online.sh and offline.sh.
source "$(dirname "$0")/common.sh"
here=$(dirname "$0")
scratch=$(mktemp -d)

for folder in online experts offline longer noisy decay; do
  python "$here/tabulate.py" "runs/$folder" >"$here/$folder.csv"
done
python -m launch.report runs/online/p* --out "$scratch"
mv "$scratch/curves.png" "$here/online.png"
python -m launch.report runs/fine-tuning runs/online/pick/1 --out "$scratch"
mv "$scratch/curves.png" "$here/fine-tuning.png"
python -m launch.report runs/decay --metric Test/discounted_return --out "$scratch"
mv "$scratch/curves.png" "$here/decay.png"
rm -r "$scratch"
