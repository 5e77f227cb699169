"""Draws meta-world.png: our mean success on Meta-World against steps, beside the published means."""

from fnmatch import fnmatch

import ledger
import numpy as np
from matplotlib.figure import Figure

# With the shaped reward, at 100k, 200k and 500k steps. They are means over the result files of Hansen et al. 2024.
_PANELS = {
    ("The 35 held-out tasks", "meta-world/held-out/*"): {"TD-MPC2": (0.70, 0.83, 0.91), "SAC": (0.35, 0.48, 0.57)},
    ("All 50 tasks", "meta-world/*"): {"TD-MPC2": (0.68, 0.82, 0.92), "SAC": (0.31, 0.42, 0.54)},
}


def main() -> None:
    figure, thousands = Figure(figsize=(8, 3.3), dpi=110, layout="constrained"), np.arange(501)
    for axes, ((title, pattern), published) in zip(figure.subplots(1, 2), _PANELS.items(), strict=True):
        runs = [row for (name, _), row in ledger.read().items() if fnmatch(name, pattern)]
        scores = [float(row["success"]) * (1000 * thousands >= int(row["env_steps"])) for row in runs]
        axes.plot(thousands, np.mean(scores, 0), label="ours, sparse reward (a lower bound)")
        for (method, means), marker in zip(published.items(), "os", strict=True):
            axes.plot([100, 200, 500], means, f"{marker}:", label=f"{method}, shaped reward")
        axes.set(title=title, xlabel="thousands of steps", ylabel="mean success", ylim=(0, 1))
        axes.grid(alpha=0.3)
    axes.legend(loc="lower right", fontsize="small")
    figure.savefig(ledger.HERE / "meta-world.png")


if __name__ == "__main__":
    main()
