"""Score a policy on fixed episodes, beside the score of doing nothing."""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from launch.cli import entry
from launch.cli.flags import Parser
from mpi_utils.errors import BadInput
from rl_modules.settings.parsing import json_object, number

if TYPE_CHECKING:
    from mpi_utils.world import World
    from rl_modules.acting.policy import Policy
    from rl_modules.envs.task import Task

_MOST_PER_SKILL = 1000


def parser() -> Parser:
    parser = Parser("evaluate", __doc__)
    parser.add_argument("policy", metavar="RUN_OR_POLICY", help="a run directory, a policy.pt or a model.pt")
    parser.add_argument("--env", help="the task; by default the one it was trained on")
    parser.add_argument("--env-kwargs", type=json_object, metavar="JSON", help="arguments of gymnasium.make")
    parser.add_argument("--env-noise", type=number(float, 0), help="noise on every action; by default as in training")
    parser.add_argument(
        "--episodes", type=number(int, 1, 1_000_000), help="over all ranks (default 100, or 10 of each skill)"
    )
    parser.add_argument("--skill", type=number(int, 0), help="one skill of a DISk run, from 0; by default all")
    parser.add_argument(
        "--seed", type=number(int, 0, 2**32 - 1), default=0, help="0 gives the episodes used in training logs"
    )
    parser.add_switch("--video", "write videos/evaluate.png beside the policy")
    parser.add_argument("--video-episodes", type=number(int, 1, 20), help="episodes to record (default 2)")
    parser.add_switch("--cycling", "false keeps a SMORL policy on the first object; by default it serves each in turn")
    parser.add_switch("--json", "print one JSON object")
    return parser


def main(world: "World", arguments: list[str]) -> None:
    flags = parser().parse(arguments)

    from rl_modules.acting.behaviours import greedy, idle
    from rl_modules.acting.evaluation import beside_doing_nothing, evaluate
    from rl_modules.acting.saved_policy import chosen_skills, policy_and_task
    from rl_modules.run import video

    policy, task = policy_and_task(flags.policy, flags.env, flags.env_kwargs, flags.env_noise, warn=world.is_root)
    if flags.cycling is not None and policy.sub_goals is None:
        raise BadInput(f"--cycling has no meaning for {flags.policy}, which serves a whole goal at once.")
    if skills := chosen_skills(flags.policy, policy, flags.skill):
        return _evaluate_skills(world, flags, policy, task, skills)
    flags.episodes = flags.episodes or 100
    if flags.cycling is False:
        if flags.video or flags.video_episodes:
            raise BadInput("a video always shows cycling. Leave out --cycling false or --video.")
        policy.sub_goals = policy.sub_goals and replace(policy.sub_goals, steps_each=task.time_limit)
    scores = evaluate(task, greedy(policy), world, flags.episodes, flags.seed)
    do_nothing = evaluate(task, idle(task.contract), world, flags.episodes, flags.seed)
    if not world.is_root:
        return
    if flags.json:
        print(json.dumps({"env": task.id, "episodes": flags.episodes} | beside_doing_nothing(scores, do_nothing)))
    else:
        print(f"{f'{task.id}, {flags.episodes} episodes':<40}{'policy':>9}{'doing nothing':>15}")
        for name, value in scores.items():
            print(f"{name:<40}{value:>9.3f}{do_nothing[name]:>15.3f}")
    if flags.video or flags.video_episodes:
        path = Path(flags.policy).expanduser()
        line = video.record(
            path, task, _videos(path) / "evaluate.png", flags.seed, flags.video_episodes or video.EPISODES
        )
        print(line, file=sys.stderr if flags.json else sys.stdout)


def _evaluate_skills(
    world: "World", flags: argparse.Namespace, policy: "Policy", task: "Task", skills: dict[int, "Policy"]
) -> None:
    from rl_modules.acting.skill_scores import scored_episodes, skill_scores
    from rl_modules.envs.task import Task
    from rl_modules.run import video

    assert policy.skills is not None
    steps = (flags.env_kwargs or {}).get("max_episode_steps", policy.skills.test_steps)
    longer, episodes = Task(task.id, task.kwargs | {"max_episode_steps": steps}), flags.episodes or 10
    if episodes > _MOST_PER_SKILL:
        raise BadInput(
            f"--episodes is at most {_MOST_PER_SKILL} for each skill, since their ends are compared in pairs."
        )
    scores = skill_scores(scored_episodes(longer, list(skills.values()), episodes, world, flags.seed), list(skills))
    if not world.is_root:
        return
    if flags.json:
        print(json.dumps({"env": task.id, "episodes": episodes} | scores))
    else:
        print(f"{task.id}, {episodes} episodes of each skill")
        print("\n".join(f"{name:<40}{value:>9.3f}" for name, value in scores.items()))
    if flags.video or flags.video_episodes:
        path, shown = Path(flags.policy).expanduser(), flags.video_episodes or 1
        for line in video.record_skills(path, policy, task, _videos(path), flags.seed, shown, flags.skill):
            print(line, file=sys.stderr if flags.json else sys.stdout)


def _videos(policy: Path) -> Path:
    return (policy if policy.is_dir() else policy.parent) / "videos"


if __name__ == "__main__":
    entry.run(main)
