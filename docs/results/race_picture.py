"""Draws race.png: success against time and steps, from the curves that the experiments `race/*` left in race/."""

import json

import ledger
from matplotlib.figure import Figure

_TASKS = {"push": "FetchPush", "pick": "FetchPick", "meta-world-push": "Meta-World's push"}
_PEERS = {"sb3": "Stable-Baselines3", "sbx": "SBX"}


def main() -> None:
    figure = Figure(figsize=(9, 5), dpi=110, layout="constrained")
    for column, (name, title) in zip(figure.subplots(2, len(_TASKS), sharey=True).T, _TASKS.items(), strict=True):
        race = json.loads((ledger.HERE / "race" / f"{name}.json").read_text())
        runs = {"ours": race["whole_run"]} | {_PEERS[peer]: run for peer, run in race["peers"].items()}
        for axes, work in zip(column, ("seconds", "env_steps"), strict=True):
            for label, run in runs.items():
                points = [(point[work], point["success_rate"]) for point in run["curve"]]
                axes.plot(*zip(*points, strict=True), "o-", ms=2, label=label)
            axes.set(xlabel=work.replace("_", " "), xscale="log", ylim=(-0.03, 1.03))
            axes.grid(alpha=0.3)
        column[0].set_title(title)
    figure.supylabel("success rate")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(_PEERS) + 1)
    figure.savefig(ledger.HERE / "race.png")


if __name__ == "__main__":
    main()
