"""Prints a CSV of the scores that training does not log: the script's, SMORL's without cycling, and on five cubes."""

import csv
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from launch.cli import entry


def main(world: Any, arguments: list[str]) -> None:
    from rl_modules import load_policy
    from rl_modules.acting.behaviours import greedy
    from rl_modules.acting.evaluation import evaluate
    from rl_modules.envs.task import Task
    from rl_modules.envs.tasks.scripted import EXPERTS
    from rl_modules.envs.tasks.tabletop.scenes import SCENES

    table, runs = csv.writer(sys.stdout, lineterminator="\n"), Path("runs/ecrl")
    table.writerow(["policy", "task", "success", "success_fraction"])

    def score(name: object, policy: Any, task: Task) -> None:
        scores = evaluate(task, greedy(policy), world, 100)
        figures = (f"{scores[key]:.2f}" for key in ("Test/success_rate", "Test/success_fraction"))
        table.writerow([name, f"{task.id} {task.kwargs.get('n_objects', '')}".strip(), *figures])

    two, five = Task("PushCubes-v0", {"n_objects": 2}), Task("PushCubes-v0", {"n_objects": 5, "random_colours": True})
    for task in (*map(Task, SCENES), two, five):
        score("script", EXPERTS[task.id], task)
    for run in sorted(runs.glob("two/smorl/*")):
        policy = load_policy(run)
        policy.sub_goals = replace(policy.sub_goals, steps_each=two.time_limit)
        score(f"{run.relative_to(runs)} without cycling", policy, two)
    for run in sorted(runs.glob("cloned/*/*")):
        score(run.relative_to(runs), load_policy(run), five)


if __name__ == "__main__":
    entry.run(main)
