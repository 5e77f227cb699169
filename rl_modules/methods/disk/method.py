"""DISk's presets, and the checks of its settings."""

import argparse
from typing import Any

from mpi_utils.errors import BadInput
from rl_modules.builders.method import Method, Preset
from rl_modules.engine.optimizer import TargetSettings
from rl_modules.envs.catalog import ACTION_BOUNDS, PROJECTED
from rl_modules.methods import sac
from rl_modules.methods.disk.agent import SkillAgent, SkillSettings
from rl_modules.methods.disk.neighbours import NeighbourSettings
from rl_modules.methods.sac import SACSettings
from rl_modules.settings.aliases import Alias
from rl_modules.settings.checks import refuse_any
from rl_modules.settings.groups import Budget, Collection, Settings
from rl_modules.settings.parsing import number

_MOST_SKILLS = 1000
_COUNT = {"type": number(int, 1), "metavar": "N"}
_BOTH: Preset = {
    "hidden_layers": 2,
    "alpha": 0.1,
    "action_l2": 0.0,
    "exploration_noise": 0.0,
    "random_eps": 0.0,
    "target_step": "update",
    "achieved_input": False,
    "relabel_percent": 0.0,
    "n_test_rollouts": 3,
}
REFERENCE: Preset = _BOTH | {
    "hidden_size": 1024,
    "batch_size": 1024,
    "gamma": 0.99,
    **dict.fromkeys(("lr_actor", "lr_critic", "lr_alpha"), 1e-4),
    "polyak": 0.9975,
    "update_per_step": 1.0,
    "warmup_episodes": 50,
    "recollect_episodes": 100,
    "n_epochs": 10,
    "steps_per_skill": ("250000",),
    "buffer_size": 2_500_000,
}
FAST: Preset = _BOTH | {
    "hidden_size": 128,
    "layer_norm": True,
    "gamma": 0.97,
    "lr_alpha": 1e-3,
    "polyak": 0.98,
    "actor_delay": 2,
    "update_per_step": 0.5,
    "episodes_per_cycle": 4,
    "warmup_episodes": 20,
    "n_epochs": 4,
    "steps_per_skill": ("30000",),
    "n_test_rollouts": 5,
    "consistency": "dividing",
}
_POINT: Preset = {
    "n_epochs": 5,
    "skills_per_world": 3,
    "steps_per_skill": ("6000",),
    "warmup_episodes": 20,
    "test_steps": 25,
    "n_test_rollouts": 10,
    "hidden_size": 64,
    "batch_size": 256,
    "gamma": 0.9,
    **dict.fromkeys(("lr_actor", "lr_critic", "lr_alpha"), 1e-3),
}
_ANT: Preset = {"first_penalty": 60.0}
_BY_TASK: dict[str, Preset] = {
    "GatedPoint-v0": _POINT,
    "Ant-v5": _ANT,
    "AntBlocks-v0": _ANT | {"n_epochs": 10},
    "AntBrokenLeg-v0": _ANT | {"n_epochs": 8},
    "Hopper-v5": {"first_bonus": 10.0},
    "Humanoid-v5": _ANT | {"n_epochs": 6, "warmup_episodes": 10, "test_steps": 1500},
    "Swimmer-v5": {"first_penalty": 1000.0},
}
# The first skill is soon done: standing still is as steady as any motion.
_FAST_LEGGED: Preset = {
    "steps_per_skill": ("4000", "80000"),
    "update_per_step": 0.25,
    "batch_size": 128,
    "gamma": 0.98,
    "alpha": 0.03,
    "action_l2": 0.1,
    "consistency_weight": 0.5,
}
_FAST_BY_TASK: dict[str, Preset] = {
    # With its full torque the ant jumps for the diversity reward, and is on its back within 60 steps.
    **dict.fromkeys(("Ant-v5", "AntBlocks-v0", "AntBrokenLeg-v0"), _FAST_LEGGED | {"action_limit": 0.3}),
    **dict.fromkeys(("HalfCheetah-v5", "Hopper-v5"), _FAST_LEGGED | {"n_epochs": 6}),
    "Humanoid-v5": _FAST_LEGGED
    | {"steps_per_skill": ("10000", "200000"), "episodes_per_cycle": 2, "warmup_episodes": 4, "buffer_size": 400_000},
    # Pushing at the shut gate costs nothing, so old skills would pass through it by chance when it opens.
    "GatedPoint-v0": {"action_l2": 0.05, "consistency": "subtracted"},
    "Swimmer-v5": {
        "action_repeat": 4,
        "update_per_step": 0.125,
        "batch_size": 128,
        "first_penalty": 250.0,
        "consistency": "subtracted",
        "steps_per_skill": ("20000", "150000"),
    },
}
_PUBLISHED: dict[str, Preset] = {
    "Ant-v5": {"steps_per_skill": ("500000", "500000", "1000000"), "buffer_size": 2_000_000},
    "AntBlocks-v0": {
        "steps_per_skill": (*["250000"] * 2, *["1000000"] * 2, *["500000"] * 4, "250000"),
        "buffer_size": 5_000_000,
    },
    "HalfCheetah-v5": {"n_epochs": 20, "steps_per_skill": ("125000",)},
    "Hopper-v5": {"n_epochs": 50, "steps_per_skill": ("50000",)},
    "Humanoid-v5": {"steps_per_skill": ("5000000",), "buffer_size": 10_000_000},
    "Swimmer-v5": {"buffer_size": 500_000, "warmup_episodes": 25},
}
_TASK_ARGUMENTS: dict[str, dict[str, Any]] = {
    "Ant-v5": {"max_episode_steps": 100, "include_cfrc_ext_in_observation": False},
    "HalfCheetah-v5": {"max_episode_steps": 100},
    "Hopper-v5": {"max_episode_steps": 100, "terminate_when_unhealthy": False},
    "Humanoid-v5": {"terminate_when_unhealthy": False},
    "Swimmer-v5": {"max_episode_steps": 200},
}
_OF_BLOCKS = ("blocks", "blocks_at_once")
_OF_GOALS = (
    *("stop_at_success", "replay_strategy", "relabel_percent", "other_goal_percent", "symmetry", "relative_goal"),
    *("achieved_input", "close_columns", "near_goal", "aim_within", "imitation", "bound_values"),
)


def _preset(name: str, task: str, has_data: bool) -> Preset:
    own = _BY_TASK.get(task, {})
    return FAST | own | _FAST_BY_TASK.get(task, {}) if name == "fast" else REFERENCE | own | _PUBLISHED.get(task, {})


def _implied(values: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    bounds = {ACTION_BOUNDS: [-limit, limit]} if (limit := values.get("action_limit")) else {}
    implied: dict[str, Any] = {
        "env_kwargs": {PROJECTED: True}
        | _TASK_ARGUMENTS.get(values["env"], {})
        | bounds
        | (values.get("env_kwargs") or {})
        | (bounds if "action_limit" in given else {})  # the flag beats the task's arguments, and those the preset
        | {name: values[name] for name in _OF_BLOCKS if values.get(name)},
        "steps_per_skill": () if "n_cycles" in given else tuple(values.get("steps_per_skill", ())),
    }
    if (
        "steps_per_skill" in given
        and "n_epochs" not in given
        and len(budgets := _budgets(given["steps_per_skill"])) > 1
    ):
        implied["n_epochs"] = len(budgets)
    return implied


def _budgets(steps_per_skill: tuple[str, ...]) -> list[int]:
    try:
        if budgets := SkillSettings(steps_per_skill).budgets:
            return budgets
    except argparse.ArgumentTypeError as error:
        raise BadInput(f"--steps-per-skill: {error}.") from error
    raise BadInput("--steps-per-skill needs a number.")


def _check(settings: Settings, given: dict[str, Any]) -> None:
    sac.check(settings, given)
    if not settings[Budget].eval:
        raise BadInput("--eval false cannot be honoured: DISk evaluates once for each skill.")
    if given["env"] != "AntBlocks-v0":
        refuse_any(given, _OF_BLOCKS, "except on AntBlocks-v0")
    skills = settings[Budget].n_epochs
    if skills > _MOST_SKILLS:
        raise BadInput(f"a run holds at most {_MOST_SKILLS} skills.")
    if "steps_per_skill" in given:
        refuse_any(given, ("n_cycles",), "with --steps-per-skill")
        if (listed := len(_budgets(given["steps_per_skill"]))) > skills:
            raise BadInput(f"--steps-per-skill lists {listed} budgets for {skills} skills.")
    if not settings[Collection].warmup_episodes:
        raise BadInput("--warmup-episodes must be at least 1: the second skill's reward is scaled on them.")


METHODS = {
    "disk": Method(
        (SkillSettings, NeighbourSettings, SACSettings, TargetSettings),
        _preset,
        lambda context: SkillAgent(context).plan(),
        explores=True,
        check=_check,
        takes_data=False,
        implied=_implied,
        title="DISk",
        aliases={"skills": Alias("n_epochs", "skills to learn; the same as --n-epochs", _COUNT)},
        unused=dict.fromkeys(_OF_GOALS, "has no goals"),
    )
}
