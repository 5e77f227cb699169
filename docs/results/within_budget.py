"""Trains until 100 episodes score 0.9 or the budget is spent, and then scores the last policy on 100 new episodes.

within_budget.py RUN SEED TASK MOST_STEPS [SETTING=VALUE ...]. The budget is so many steps, and 10 minutes of one core.
"""

import json
import sys
import time
from typing import Any

import rl_modules

TARGET, MOST_SECONDS = 0.9, 600


def main(run: str, seed: str, task: str, most_steps: str, *settings: str) -> None:
    spent = [(0, 0.0)]

    def would_overspend(row: dict[str, Any]) -> bool:
        """If the next epoch costs what this one did. The processor's clock leaves out whatever shares the core."""
        spent.append((row["env_steps"], time.process_time()))
        steps, seconds = (2 * now - before for before, now in zip(*spent[-2:], strict=True))
        return bool(steps > int(most_steps) or seconds > MOST_SECONDS)

    given = {"seed": seed, "stop_at_success": TARGET, "video": False, "curve": False, "do_nothing": False}
    result = rl_modules.train(task, None, run, would_overspend, **given, **dict(each.split("=") for each in settings))
    seconds, last = time.process_time(), result.metrics[-1]
    success = rl_modules.evaluate(run, task, seed=1)["Test/success_rate"]
    reached = int(last["Test/success_rate"] >= TARGET)
    print(json.dumps({"env_steps": last["env_steps"], "success": success, "reached": reached, "core_seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
