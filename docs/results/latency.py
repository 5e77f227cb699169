"""How long a machine that runs at 20 Hz waits for each action, and between episodes: latency.py RUN SEED."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import rl_modules

SLIDER = f"{Path(__file__).parents[1] / 'examples' / 'slider.py'}:Slider-v0"
waits: dict[str, list[float]] = {"action": [], "reset": []}


class Timed(gymnasium.Wrapper[Any, Any, Any, Any]):
    answered = np.nan

    def reset(self, **arguments: Any) -> Any:
        return self._timed("reset", lambda: self.env.reset(**arguments))

    def step(self, action: Any) -> Any:
        return self._timed("action", lambda: self.env.step(action))

    def _timed(self, kind: str, call: Any) -> Any:
        waits[kind].append(time.perf_counter() - self.answered)
        answer, self.answered = call(), time.perf_counter()
        return answer


def main(run: str, seed: str) -> None:
    flags: dict[str, Any] = {"seed": seed, "robot": True, "warmup_episodes": 4, "n_epochs": 2}
    result = rl_modules.train(lambda: Timed(rl_modules.make_env(SLIDER)), None, run, **flags)
    figures = {"actions": len(waits["action"]), "ms_99": 1000 * np.quantile(waits["action"], 0.99)}
    figures |= {"ms_longest": 1000 * max(waits["action"]), "between_episodes": np.nanmedian(waits["reset"])}
    print(json.dumps(figures | {"success": result.metrics[-1]["Test/success_rate"]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
