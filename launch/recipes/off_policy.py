"""What the recipes of DDPG, TD3, SAC and TQC share: their parts, and the `fast` settings that each departs from."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from launch.recipes import offline
from launch.recipes.base import Check, Preset, Recipe
from launch.recipes.replay_agent import VALUE_GROUPS, ReplayAgent
from launch.recipes.workshop import Workshop
from launch.settings import OffPolicy
from rl_modules.learners.base import Learner
from rl_modules.plan import Plan

FAST: Preset = {
    "hidden_size": 128,
    "layer_norm": True,
    "relative_goal": True,
    "batch_size": 192,
    "gamma": 0.95,
    "action_l2": 0.5,
    "imitation": 1.0,
    "polyak": 0.95,
    "target_step": "update",
    "episodes_per_cycle": 8,
    "n_batches": 100,
    "overlap": True,
    "n_cycles": 30,
    "n_epochs": 30,
    "warmup_episodes": 100,
    "moved_weight": 21.0,
    "moved_balanced": True,
    "exploration_noise": 0.3,
    "noise_correlation": 0.8,
    "random_eps": 0.2,
    "symmetry": True,
    "lasting_success": True,
    "short_tests": True,
}
_UNCORRELATED: Preset = {"noise_correlation": 0.0, "moved_balanced": False, "batch_size": 128}
FAST_BY_TASK: dict[str, Preset] = {
    "FetchReach": {"warmup_episodes": 20, "episodes_per_cycle": 4, "n_batches": 50, "n_cycles": 7, "n_epochs": 2},
    # The hand starts at the block's height, and correlated noise would carry it away from there.
    "FetchPush": _UNCORRELATED
    | {
        "exploration_noise": 0.2,
        "random_eps": 0.3,
        "near_goal": 0.09,
        "imitation": 3.0,
        "batch_size": 192,
        "n_cycles": 25,
        "n_epochs": 20,
    },
    "FetchPick": {"near_goal": 0.12, "n_epochs": 20},
    "FetchSlide": _UNCORRELATED | {"gamma": 0.97, "action_l2": 0.2, "n_cycles": 75},
    "HandReach": _UNCORRELATED
    | {
        "gamma": 0.9,
        "action_l2": 0.1,
        "warmup_episodes": 20,
        "exploration_noise": 0.1,
        "random_eps": 0.1,
        "moved_weight": 1.0,
    },
}
_with_data = offline.presets(reference={"relabel_percent": 0.5}, fast={"relabel_percent": 0.5})
_TUNED_HORIZON = 50


@dataclass(frozen=True)
class Presets:
    """A learner's departures from the groups' defaults (`reference`) and from FAST, and further ones by task."""

    reference: Preset = field(default_factory=dict)
    fast: Preset = field(default_factory=dict)
    by_task: dict[tuple[str, str], Preset] = field(default_factory=dict)
    fast_online: dict[str, Preset] = field(default_factory=dict)  # by task, for a run without data

    def __call__(self, name: str, task: str, has_data: bool) -> Preset:
        own = (self.fast if name == "fast" else self.reference) | self.by_task.get((name, task), {})
        if has_data:
            return own | _with_data(name, task, has_data) | {"relabel_at": "sample"}
        return FAST | FAST_BY_TASK.get(task, {}) | own | self.fast_online.get(task, {}) if name == "fast" else own


def for_horizon(preset: str, horizon: int) -> Preset:
    """Stretches the `fast` settings to episodes longer than those that they were tuned on."""
    if preset != "fast" or horizon <= _TUNED_HORIZON:
        return {}
    episodes = 4 if horizon <= 2 * _TUNED_HORIZON else 2
    return {
        "gamma": round(min(1 - 2.5 / horizon, 0.99), 3),
        "episodes_per_cycle": episodes,
        "update_per_step": 0.25,
        "episode_steps": 0,
        "warmup_episodes": max(5000 // horizon, 10),
        "n_cycles": math.ceil(12_000 / (episodes * horizon)),
        "n_test_rollouts": min(max(30_000 // horizon, 20), 100),
    }


def recipe(
    learner: Callable[..., Learner],
    group: type[object],
    presets: Callable[[str, str, bool], Preset],
    check: Check | None = None,
) -> Recipe:
    """For a learner built from the inputs, the network settings, its own settings and the reward's bounds."""

    def build(shop: Workshop) -> Plan:
        networks, settings = shop.networks, shop.settings[group]
        return ReplayAgent(shop, lambda reward: learner(shop.inputs, networks, settings, reward.bounds)).plan()

    groups = (group, OffPolicy, *VALUE_GROUPS)
    return Recipe(groups, presets, build, explores=True, for_horizon=for_horizon, check=check, takes_entities=True)
