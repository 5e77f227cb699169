"""DDPG+HER. The groups' defaults are the online `reference` preset."""

from launch.recipes import offline
from launch.recipes.base import Preset, Recipe
from launch.recipes.replay_agent import VALUE_GROUPS, ReplayAgent
from launch.recipes.workshop import Workshop
from rl_modules.learners.ddpg import DDPG, DDPGSettings
from rl_modules.networks.mlp import NetworkSettings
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
    "episodes_per_cycle": 4,
    "n_batches": 50,
    "n_cycles": 60,
    "n_epochs": 30,
    "warmup_episodes": 100,
    "moved_weight": 21.0,
    "moved_balanced": True,
    "exploration_noise": 0.3,
    "noise_correlation": 0.8,
    "random_eps": 0.2,
    "symmetry": True,
}
_UNCORRELATED: Preset = {"noise_correlation": 0.0, "moved_balanced": False, "batch_size": 128}
FAST_BY_TASK: dict[str, Preset] = {
    "FetchReach": {"warmup_episodes": 20, "n_cycles": 7, "n_epochs": 2},
    # The hand starts at the block's height, and correlated noise would carry it away from there.
    "FetchPush": _UNCORRELATED
    | {
        "exploration_noise": 0.2,
        "random_eps": 0.3,
        "near_goal": 0.09,
        "imitation": 3.0,
        "n_cycles": 40,
        "n_epochs": 20,
    },
    "FetchPick": {"near_goal": 0.12, "n_epochs": 20},
    "FetchSlide": _UNCORRELATED | {"gamma": 0.97, "action_l2": 0.2, "n_cycles": 150},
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


def preset(name: str, task: str, has_data: bool) -> Preset:
    if has_data:
        return _with_data(name, task, has_data)
    return FAST | FAST_BY_TASK.get(task, {}) if name == "fast" else {}


def build(shop: Workshop) -> Plan:
    networks, settings = shop.settings[NetworkSettings], shop.settings[DDPGSettings]
    return ReplayAgent(shop, lambda reward: DDPG(shop.inputs, networks, settings, reward.bounds)).plan()


RECIPE = Recipe((DDPGSettings, *VALUE_GROUPS), preset, build, explores=True)
