"""Write a dataset of random, scripted or trained-policy episodes. The same command continues an interrupted job."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from launch.cli import entry
from launch.cli.flags import METHOD_HELP, Parser, import_method
from mpi_utils.errors import BadInput, unknown_name
from mpi_utils.paths import user_path
from mpi_utils.pause import Pause
from rl_modules.settings.parsing import flag, number

if TYPE_CHECKING:
    from mpi_utils.world import World

_BUILT_IN = ("random", "scripted")


def parser() -> Parser:
    parser = Parser("generate", __doc__)
    parser.add_argument("--env", help="the task; for a trained policy, by default its own")
    parser.add_argument("--method", metavar="MODULE:NAME", help=METHOD_HELP)
    parser.add_shared("--env-kwargs", "arguments of gymnasium.make")
    parser.add_argument(
        "--policy",
        help="random, scripted, or a run directory or policy.pt. Required, except that an OGBench dataset is by "
        "default scripted, by its published procedure",
    )
    parser.add_shared(
        "--episodes",
        "episodes to write, in total over all ranks. Required, except that an OGBench dataset has its own size",
    )
    parser.add_argument(
        "--out",
        type=Path,
        help="by default offline_data/{random,expert,ogbench}/<env>, numbered if that holds another task's data",
    )
    parser.add_shared("--seed")
    parser.add_argument(
        "--action-noise",
        type=number(float, 0),
        default=0.0,
        help="standard deviation of noise on the policy's actions; the noisy actions are recorded",
    )
    parser.add_argument(
        "--random-eps",
        type=number(float, 0, 1),
        default=0.0,
        help="probability that a step takes a uniformly random action in place of the policy's",
    )
    parser.add_shared("--env-noise", "standard deviation of noise that the environment adds")
    parser.add_argument(
        "--recorded-actions",
        choices=("chosen", "executed"),
        default="chosen",
        help="with --env-noise, whether to record each action before or after the environment added its noise",
    )
    parser.add_shared("--skill", "for a policy with skills, the one to play; by default each episode draws one")
    parser.add_argument(
        "--switch-every",
        type=number(int, 1),
        metavar="STEPS",
        help="for a policy with skills, draw another after this many steps",
    )
    parser.add_shared("--max-minutes", "pause before this many minutes are up")
    return parser


def main(world: "World", arguments: list[str]) -> None:
    flags = parser().parse(arguments)
    # Before any task is built, which may change the working directory.
    flags.out, data_dir = flags.out and user_path(flags.out), user_path("offline_data")

    from mpi_utils.console import Console
    from offline_data import formats
    from rl_modules.acting.behaviours import exploring, led_through
    from rl_modules.acting.saved_policy import chosen_skills, policy_and_task
    from rl_modules.acting.skill_rollouts import at_random
    from rl_modules.data.default_data import folder_to_generate
    from rl_modules.data.generation import Generator, built_in_behaviour, default_folder, name_by_weights
    from rl_modules.data.summary import summary_line
    from rl_modules.envs.catalog import benchmark_of, with_noise
    from rl_modules.envs.task import Task

    if benchmark_of(flags.env or "") and flags.policy in (None, "scripted"):
        _regenerate_benchmark(world, flags, data_dir)
        return
    if missing := [flag(name) for name in ("policy", "episodes") if getattr(flags, name) is None]:
        raise BadInput(f"the following arguments are required: {', '.join(missing)}.")
    origin: dict[str, Any] = {"policy": flags.policy, "seed": flags.seed, "action_noise": flags.action_noise}
    origin |= {"random_eps": flags.random_eps} if flags.random_eps else {}
    skills = {}
    if flags.policy in _BUILT_IN:
        if flags.env is None:
            raise BadInput(f"--policy {flags.policy} needs --env.")
        if flags.policy == "random" and (flags.action_noise or flags.random_eps):
            raise BadInput("--action-noise and --random-eps have no meaning for --policy random.")
        task = Task(flags.env, with_noise(flags.env_kwargs, flags.env_noise))
        behaviour = built_in_behaviour(flags.policy, task, flags.action_noise, flags.random_eps)
    else:
        if flags.policy.isalpha() and not user_path(flags.policy).exists():
            raise unknown_name("policy", flags.policy, _BUILT_IN)
        import_method(flags.method)
        policy, task = policy_and_task(flags.policy, flags.env, flags.env_kwargs, flags.env_noise, world)
        behaviour = led_through(policy, exploring(policy, task.spec, flags.action_noise, flags.random_eps))
        if skills := chosen_skills(flags.policy, policy, flags.skill):
            each = [exploring(skill, task.spec, flags.action_noise, flags.random_eps) for skill in skills.values()]
            behaviour = at_random(each, flags.switch_every or task.time_limit)
            origin |= {"skills": list(skills), "switch_every": flags.switch_every}
        origin["policy"] = name_by_weights(policy)

    if (flags.skill is not None and not skills) or (flags.switch_every and len(skills) < 2):
        raise BadInput("--skill needs a policy that has skills, and --switch-every several of its skills.")

    kind, executed = "random" if flags.policy == "random" else "expert", flags.recorded_actions == "executed"
    out = flags.out or world.on_root(lambda: folder_to_generate(default_folder(data_dir, kind, task, executed), task))
    console, pause = Console(world.is_root), Pause(world, flags.max_minutes)
    generator = Generator(task, world, console, pause, ends_as_goals=bool(skills), records_executed=executed)
    generator.generate(behaviour, origin, flags.episodes, out)
    if world.is_root:
        dataset = formats.read(out)
        console.say(summary_line(dataset, dataset.episodes, task))


def _regenerate_benchmark(world: "World", flags: Namespace, data_dir: Path) -> None:
    from mpi_utils.console import Console
    from offline_data import formats
    from rl_modules.acting.policy_file import load_policy
    from rl_modules.data import benchmark_data
    from rl_modules.data.generation import Generator
    from rl_modules.data.summary import summary_line
    from rl_modules.envs.task import Task
    from rl_modules.run.resolve import resolve_run
    from rl_modules.run.trainer import run_training

    defaults = vars(parser().parse([]))
    for name in sorted(defaults.keys() - {"env", "policy", "episodes", "out", "seed", "max_minutes"}):
        if getattr(flags, name) != defaults[name]:
            raise BadInput(f"{flag(name)} has no meaning for {flags.env}, which is made by its published procedure.")
    task, console = Task(flags.env), Console(world.is_root)
    assert task.benchmark is not None
    out = flags.out or benchmark_data.default_folder(data_dir, task.benchmark)
    generator, expert = Generator(task, world, console, Pause(world, flags.max_minutes)), None
    if settings := task.benchmark.expert_settings:
        run = out.parent / settings["env"]  # beside the data, so that all datasets there share it
        console.say(f"this data is played by a trained expert, whose run is {run}")
        resolved = resolve_run(settings | {"run_dir": run, "max_minutes": flags.max_minutes}, world.on_root)
        generator.do_or_await(partial(run_training, resolved, world), run)
        expert = load_policy(run)
    benchmark_data.generate(generator, out, flags.episodes, flags.seed, expert)
    if world.is_root:
        dataset = formats.read(out)
        console.say(summary_line(dataset, dataset.episodes, task))


if __name__ == "__main__":
    entry.run(main, pauses=True)
