"""DDPG+HER. The groups' defaults are its online `reference` preset, and the shared `fast` settings were tuned on it."""

from launch.recipes.base import Preset
from launch.recipes.off_policy import FAST, FAST_BY_TASK, Presets, recipe
from rl_modules.learners.ddpg import DDPG, DDPGSettings

__all__ = ["FAST", "FAST_BY_TASK", "RECIPE", "RECIPES", "build", "preset"]

# A Fetch episode's last steps are mostly spent at rest.
_FETCH: Preset = {
    "episode_steps": 36,
    "episodes_per_cycle": 12,
    "warmup_episodes": 140,
    "n_cycles": 20,
    "batch_size": 256,
    "n_step": 2,
    "imitation": 3.0,
    "policy_polyak": 0.98,
}
# The puck arrives some 25 steps after the one blow that decides it, and that blow must be precise.
_SLIDE: Preset = _FETCH | {
    "hidden_size": 192,
    "gamma": 0.98,
    "n_step": 4,
    "lr_actor": 4e-4,
    "lr_critic": 5e-4,
    "halve_lr_every": 24_000,
    "policy_polyak": 0.995,
    # Pressing on the table steadies a short push, and halves the range of a long one. These let the policy ease off.
    "action_l2": 0.15,
    "saturation_l2": 0.03,
    "imitation": 0.7,
    "exploration_noise": 0.13,
    "noise_correlation": 0.7,
    "random_eps": 0.02,
    "relabel_percent": 0.4,
    "blended_percent": 0.5,
    "episodes_per_cycle": 20,
    "n_cycles": 100,
    "n_epochs": 12,
}
# Its hardest goals lie at the joints' limits, beyond all that hindsight offers.
_HAND: Preset = {
    "episode_steps": 20,
    "episodes_per_cycle": 16,
    "warmup_episodes": 200,
    "n_cycles": 50,
    "gamma": 0.8,
    "policy_polyak": 0.99,
    "action_l2": 0.0,
    "saturation_l2": 0.03,
    "imitation": 1.5,
    "exploration_noise": 0.1,
    "noise_correlation": 0.95,
    "noise_power": 3.0,
    "random_eps": 0.0,
    "relabel_percent": 0.5,
    "blended_percent": 1.0,
}
_BY_TASK = {
    "FetchPush": _FETCH | {"n_epochs": 16, "halve_lr_every": 10_000},
    "FetchPick": _FETCH,
    "FetchSlide": _SLIDE,
    "HandReach": _HAND,
}

RECIPE = recipe(DDPG, DDPGSettings, Presets(fast_online=_BY_TASK))
RECIPES = {"ddpg": RECIPE}
preset, build = RECIPE.preset, RECIPE.build
