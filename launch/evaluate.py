"""Score a policy on fixed episodes, beside the score of doing nothing."""

import argparse
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from launch.cli import entry
from launch.cli.flags import METHOD_HELP, Parser, import_method
from mpi_utils.errors import BadInput
from mpi_utils.paths import user_path
from rl_modules.records.files import VIDEO_FORMATS
from rl_modules.settings.parsing import number

if TYPE_CHECKING:
    from mpi_utils.world import World
    from rl_modules.acting.policy import Policy
    from rl_modules.envs.task import Task


def parser() -> Parser:
    parser = Parser("evaluate", __doc__)
    parser.add_argument(
        "policy", metavar="RUN_OR_POLICY", help="a run directory, a policy file such as best.pt, or a model.pt"
    )
    parser.add_argument("--env", help="the task; by default the one it was trained on")
    parser.add_argument("--method", metavar="MODULE:NAME", help=METHOD_HELP)
    parser.add_shared("--env-kwargs", "arguments of the task, in place of training's of the same names")
    parser.add_shared("--env-noise", "noise on every action; by default as in training")
    parser.add_shared(
        "--episodes",
        "episodes to play, in total over all ranks (default 100, 10 of each skill, or 50 of each OGBench task)",
    )
    parser.add_shared("--skill", "for a policy with skills, the one to score, from 0; by default all")
    parser.add_shared("--seed", "chooses the episodes; 0, the default, gives those of training's evaluations")
    parser.add_switch("--video", "write videos/evaluate.png beside the policy")
    parser.add_argument("--video-format", choices=VIDEO_FORMATS, help="animated PNG (the default), or MP4")
    parser.add_argument("--video-episodes", type=number(int, 1, 20), help="episodes to record (default 2)")
    parser.add_switch("--cycling", "for a policy that works on one object at a time, false keeps it on the first")
    parser.add_switch("--graph-search", "for a policy that was trained with it, false aims straight at the goal")
    parser.add_argument(
        "--table", type=Path, metavar="FILE", help="write each episode's scores, start and goal to this CSV file"
    )
    parser.add_switch("--json", "print one JSON object")
    return parser


def main(world: "World", arguments: list[str]) -> None:
    flags = parser().parse(arguments)

    from rl_modules.acting import scoring
    from rl_modules.acting.behaviours import idle
    from rl_modules.acting.evaluation import beside_doing_nothing, evaluate
    from rl_modules.acting.policy_file import load_policy
    from rl_modules.acting.saved_policy import task_for
    from rl_modules.run import video

    import_method(flags.method)
    video.require_format(flags.video_format)
    policy = load_policy(flags.policy)
    task = task_for(policy, flags.policy, flags.env, flags.env_kwargs, flags.env_noise, world)
    films, has_skills = flags.video or flags.video_episodes or flags.video_format, policy.skills is not None
    if films and flags.cycling is False and policy.sub_goals:
        raise BadInput("a video always shows cycling. Leave out --cycling false or --video.")
    if flags.graph_search and not policy.waypoints:
        raise BadInput(f"{flags.policy} has no graph search. Train with --graph-search true.")
    if flags.graph_search is False and policy.waypoints:
        if films:
            raise BadInput("a video always shows graph search. Leave out --graph-search false or --video.")
        policy.waypoints = None
    episodes = flags.episodes or (scoring.EPISODES_PER_SKILL if has_skills else scoring.usual_episodes(task))
    steps = (flags.env_kwargs or {}).get("max_episode_steps")
    scores = scoring.score(
        policy, flags.policy, task, world, episodes, flags.seed, flags.skill, flags.cycling, steps, flags.table
    )
    # No episode of a benchmark's starts solved, and an idle one would run to its long time limit.
    skips_idling = has_skills or task.benchmark or task.is_robot
    do_nothing = {} if skips_idling else evaluate(task, idle(task.spec), world, episodes, flags.seed)
    if not world.is_root:
        return
    if flags.json:
        print(json.dumps({"env": task.id, "episodes": episodes} | beside_doing_nothing(scores, do_nothing)))
    elif not do_nothing:
        print(f"{task.id}, {episodes} episodes" + " of each skill" * has_skills)
        print("\n".join(f"{name:<40}{value:>9.3f}" for name, value in scores.items()))
    else:
        print(f"{f'{task.id}, {episodes} episodes':<40}{'policy':>9}{'doing nothing':>15}")
        print("\n".join(f"{name:<40}{value:>9.3f}{do_nothing[name]:>15.3f}" for name, value in scores.items()))
    task.close()  # a video opens a copy of its own
    for line in _film(flags, policy, task) if films else ():
        print(line, file=sys.stderr if flags.json else sys.stdout)


def _film(flags: argparse.Namespace, policy: "Policy", task: "Task") -> Iterable[str]:
    from rl_modules.run import video

    path, suffix = user_path(flags.policy), f".{flags.video_format or 'png'}"
    folder = (path if path.is_dir() else path.parent) / "videos"
    if policy.skills is not None:
        return video.record_skills(
            path, policy, task, folder, flags.seed, flags.video_episodes or 1, flags.skill, suffix
        )
    return [video.record(path, task, folder / f"evaluate{suffix}", flags.seed, flags.video_episodes or video.EPISODES)]


if __name__ == "__main__":
    entry.run(main)
