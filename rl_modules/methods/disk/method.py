"""DISk's groups of settings, what they imply, and the checks of them."""

import argparse
from typing import Any

import rl_modules as rl
from mpi_utils.errors import BadInput
from rl_modules.engine.budget import Budget
from rl_modules.engine.collection import Collection
from rl_modules.envs.catalog import PROJECTED, takes_argument
from rl_modules.methods import sac
from rl_modules.methods.disk.agent import SkillAgent, SkillSettings
from rl_modules.methods.disk.neighbours import NeighbourSettings
from rl_modules.methods.sac import SACSettings
from rl_modules.presets.reading import PresetFiles
from rl_modules.run.aliases import Alias
from rl_modules.run.checks import refuse_any
from rl_modules.settings.layers import Settings
from rl_modules.settings.parsing import number

_MOST_SKILLS = 1000
_COUNT = {"type": number(int, 1), "metavar": "N"}
_OF_BLOCKS = ("blocks", "blocks_at_once")
_OF_GOALS = (
    *("stop_at_success", "replay_strategy", "relabel_percent", "other_goal_percent", "symmetry", "relative_goal"),
    *("achieved_input", "close_columns", "near_goal", "steer", "aim_within", "imitation", "resting_l2", "bound_values"),
    *("achieved_goal", "desired_goal", "success_radius"),
)


def _implied(values: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    words = {f"env={values['env']}", values.get("preset", "fast")}
    implied: dict[str, Any] = {
        "env_kwargs": {PROJECTED: True}
        | PresetFiles("disk", words).section("arguments")
        | (values.get("env_kwargs") or {})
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
    if given.keys() & _OF_BLOCKS and not takes_argument(given["env"], "blocks"):
        refuse_any(given, _OF_BLOCKS, "except on a task with blocks, such as AntBlocks-v0")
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
    "disk": rl.Method(
        (SkillSettings, NeighbourSettings, SACSettings, rl.TargetSettings),
        None,
        lambda context: SkillAgent(context).plan(),
        explores=True,
        check=_check,
        takes_data=False,
        implied=_implied,
        title="DISk",
        preset_file="disk",
        aliases={"skills": Alias("n_epochs", "skills to learn; the same as --n-epochs", _COUNT)},
        unused=dict.fromkeys(_OF_GOALS, "has no goals"),
    )
}
