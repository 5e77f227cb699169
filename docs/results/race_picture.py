"""Draws race.png: success against time and steps, from the curves that the experiments `race/*` left in race/."""

import json

import ledger
from matplotlib.figure import Figure

_PEERS = {"sb3": "Stable-Baselines3", "sbx": "SBX"}


def main() -> None:
    races = [json.loads(path.read_text()) for path in sorted(ledger.HERE.glob("race/*.json"), reverse=True)]
    figure = Figure(figsize=(8, 0.5 + 2.6 * len(races)), dpi=110, layout="constrained")
    for row, race in zip(figure.subplots(len(races), 2, sharey=True, squeeze=False), races, strict=True):
        runs = {"ours": race["whole_run"]} | {_PEERS[peer]: run for peer, run in race["peers"].items()}
        for axes, work in zip(row, ("seconds", "env_steps"), strict=True):
            for label, run in runs.items():
                points = [(point[work], point["success_rate"]) for point in run["curve"]]
                axes.plot(*zip(*points, strict=True), "o-", ms=2, label=label)
            axes.set(xlabel=work.replace("_", " "), xscale="log", ylim=(-0.03, 1.03))
            axes.tick_params(which="minor", labelbottom=False)
            axes.grid(alpha=0.3)
        row[0].set_ylabel(f"success on {race['env']}")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(_PEERS) + 1)
    figure.savefig(ledger.HERE / "race.png")


if __name__ == "__main__":
    main()
