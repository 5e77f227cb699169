#!/usr/bin/env bash
# Rewrites the tables and plots beside this script from the runs of the other scripts.
source "$(dirname "$0")/common.sh"
here=$(dirname "$0")
scratch=$(mktemp -d)

for folder in online off-policy experts offline longer noisy decay; do
  python "$here/tabulate.py" "runs/$folder" >"$here/$folder.csv"
done
python -m launch.report runs/online/{push,pick,hand,slide} --out "$scratch"
mv "$scratch/curves.png" "$here/online.png"
python -m launch.evaluate runs/online/pick/1 --video --video-episodes 1
cp runs/online/pick/1/videos/evaluate.png "$here/pick.png"
python -m launch.report runs/fine-tuning runs/from-scratch --out "$scratch"
mv "$scratch/curves.png" "$here/fine-tuning.png"
python -m launch.report runs/decay --metric Test/discounted_return --out "$scratch"
mv "$scratch/curves.png" "$here/decay.png"
python "$here/tabulate.py" runs/outpace Test/uniform_success_rate Curriculum/{distance,corridor_left} >"$here/outpace.csv"
cp runs/outpace/spiral/1/pictures/curriculum.png "$here/outpace-curriculum.png"
for picture in maps goals episode; do
  cp "runs/outpace/n/3/pictures/$picture.png" "$here/outpace-$picture.png"
done
python "$here/tabulate.py" runs/ecrl Test/success_fraction >"$here/ecrl.csv"
python "$here/ecrl_scores.py" >"$here/ecrl-scores.csv"
python "$here/tabulate.py" runs/disk Test/{skill_separation,hausdorff_distance,skill_distance} Skill{3,4}/end_x >"$here/disk.csv"
python "$here/tabulate.py" runs/chain >"$here/disk-chain.csv"
cp runs/disk/ant/1/pictures/paths.png "$here/disk-ant.png"
rm -r "$scratch"
