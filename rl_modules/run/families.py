"""Makes a whole method of one learner, for the families that share a plan and their presets."""

import math
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from mpi_utils.errors import BadInput
from rl_modules.acting.graph_search import GraphSearch
from rl_modules.data.options import Demonstrations
from rl_modules.engine.collection import CollectionOptions
from rl_modules.engine.job import UpdateSettings
from rl_modules.engine.optimizer import TargetSettings
from rl_modules.engine.outcomes import MultiStep, SearchedMultiStep
from rl_modules.engine.plan import Plan
from rl_modules.engine.sampling import Priorities, Relabelling
from rl_modules.learners.base import Learner
from rl_modules.learners.sampled_goals import GoalSampling
from rl_modules.networks.mlp import NetworkSettings
from rl_modules.rewards.base import Reward
from rl_modules.rewards.discriminator import DiscriminatorSettings
from rl_modules.rewards.task import Rewarding, RewardOptions
from rl_modules.run.context import RunContext
from rl_modules.run.method import Check, Method, PresetFunction
from rl_modules.run.replay_agent import ReplayAgent
from rl_modules.run.warm_start import WarmStart
from rl_modules.settings.layers import Settings
from rl_modules.settings.parsing import flag
from rl_modules.settings.user_modules import reference_to

# The settings of an agent that reads a reward and keeps targets, and the options of one that learns off-policy.
VALUE_GROUPS = (Rewarding, DiscriminatorSettings, TargetSettings, GraphSearch)
OFF_POLICY_GROUPS = (CollectionOptions, MultiStep, Priorities, RewardOptions, UpdateSettings, WarmStart, Demonstrations)
UNUSED = dict.fromkeys(
    (each.name for each in fields(Relabelling) if "symmetry" not in each.name),
    "draws its goals as --value-goals and --policy-goals say",
)


def off_policy_method(
    learner: Callable[..., Learner],
    group: type[object],
    presets: PresetFunction | str | None = None,
    check: Check | None = None,
    title: str = "",
) -> Method:
    """A method that trains one learner from replay with hindsight goals, as DDPG+HER does, or from a dataset.

    `learner` is called with the preprocessor, the networks, its instance of the settings class `group`, and the least
    and greatest reward. `presets` is a `Presets`, or the name of a file in rl_modules/presets.
    """

    def build(context: RunContext) -> Plan:
        networks, settings = context.networks, context.settings[group]
        return ReplayAgent(context, lambda reward: learner(context.inputs, networks, settings, reward.bounds)).plan()

    groups = (group, *OFF_POLICY_GROUPS, *VALUE_GROUPS)
    method = _method(learner, groups, presets, "off_policy", build, title)
    return replace(method, explores=True, check=check, needs_goal=False)


def offline_method(
    learner: Callable[..., Learner],
    group: type,
    presets: PresetFunction | str | None = None,
    learns_values: bool = True,
    clips_returns: bool = False,
    title: str = "",
    multi_step: bool = False,
) -> Method:
    """A method that learns from a dataset, and can be fine-tuned online afterwards.

    `learner` is called with the preprocessor, the networks and its instance of the settings class `group`, and with
    `clips_returns` also with the reward's bounds. With `learns_values` it gets the flags of rewards and targets,
    and with `multi_step` also --n-step. `presets` is as for `off_policy_method`.
    """

    def build(context: RunContext) -> Plan:
        def make_agent(reward: Reward) -> Learner:
            arguments: list[Any] = [context.inputs, context.networks, context.settings[group]]
            return learner(*arguments, reward.bounds) if clips_returns else learner(*arguments)

        return ReplayAgent(context, make_agent).plan()

    groups = (group, *(VALUE_GROUPS if learns_values else ()), *((SearchedMultiStep,) if multi_step else ()))
    return _method(learner, groups, presets, "offline", build, title)


def _method(
    learner: Any, groups: tuple[type, ...], presets: PresetFunction | str | None, family: str, build: Any, title: str
) -> Method:
    own, file = (None, presets) if isinstance(presets, str) else (presets, family)
    return Method(groups, own, build, takes_entities=True, name=reference_to(learner), title=title, preset_file=file)


def sampled_goal_method(
    learner: Callable[[RunContext], Learner], groups: tuple[type, ...], preset_file: str, title: str
) -> Method:
    """A method that learns from a dataset with goals of its own drawing, as OGBench's do."""

    def build(context: RunContext) -> Plan:
        return ReplayAgent(context, lambda reward: learner(context)).plan()

    groups = (*groups, GoalSampling, GraphSearch)
    return Method(groups, None, build, check=check_shares, unused=UNUSED, title=title, preset_file=preset_file)


def check_shares(settings: Settings, given: dict[str, Any]) -> None:
    for name in ("value_goals", "policy_goals"):
        shares = getattr(settings[GoalSampling], name)
        if len(shares) != 3 or not math.isclose(sum(shares), 1, abs_tol=1e-3):
            raise BadInput(f"{flag(name)} takes three shares that add up to 1, such as 0.2 0.5 0.3.")


def usual_learner(learner: Callable[..., Learner], group: type) -> Callable[[RunContext], Learner]:
    """Calls it with the preprocessor, the networks' shape, the GoalSampling and its instance of `group`."""
    return lambda context: learner(
        context.inputs, context.settings[NetworkSettings], context.settings[GoalSampling], context.settings[group]
    )
