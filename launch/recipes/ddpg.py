"""DDPG+HER. The groups' defaults are the `reference` preset."""

from typing import Any

from launch.recipes.base import Recipe, Workshop
from launch.settings import Budget, Collection, Relabelling
from rl_modules.learners.ddpg import DDPG, DDPGSettings
from rl_modules.networks.inputs import InputSettings
from rl_modules.networks.mlp import NetworkSettings
from rl_modules.plan import Plan
from rl_modules.rewards.task import TaskReward
from rl_modules.update import TargetSettings

FAST = {
    "hidden_size": 128,
    "layer_norm": True,
    "relative_goal": True,
    "gamma": 0.95,
    "action_l2": 0.5,
    "polyak": 0.98,
    "target_step": "update",
    "episodes_per_cycle": 4,
    "n_batches": 50,
    "n_cycles": 50,
    "n_epochs": 30,
    "warmup_episodes": 100,
    "moved_weight": 21.0,
    "symmetry": True,
}
FAST_BY_TASK: dict[str, dict[str, Any]] = {
    "FetchReach": {"warmup_episodes": 20, "n_cycles": 7, "n_epochs": 2},
}


def preset(name: str, task: str) -> dict[str, Any]:
    return FAST | FAST_BY_TASK.get(task, {}) if name == "fast" else {}


def build(shop: Workshop) -> Plan:
    reward = TaskReward(shop.task)
    agent = shop.synchronised(
        DDPG(shop.inputs, shop.settings[NetworkSettings], shop.settings[DDPGSettings], reward.bounds)
    )
    policy = shop.policy(agent.actor)
    store, replay = shop.replay()
    return shop.plan(policy, shop.online_stages(policy, store, shop.agent_jobs(agent, shop.sampler([replay]), reward)))


RECIPE = Recipe(
    (Budget, Collection, Relabelling, NetworkSettings, InputSettings, DDPGSettings, TargetSettings), preset, build
)
