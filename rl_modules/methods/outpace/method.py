"""OUTPACE's presets. The groups' defaults are the `reference` settings of the point U-maze."""

from dataclasses import fields
from typing import Any

from mpi_utils.errors import BadInput
from rl_modules.builders.method import Method, Preset
from rl_modules.engine.optimizer import TargetSettings
from rl_modules.methods import sac
from rl_modules.methods.outpace.agent import CurriculumAgent
from rl_modules.methods.outpace.aim import PotentialSettings
from rl_modules.methods.outpace.curriculum import CurriculumSettings
from rl_modules.methods.outpace.meta_nml import MetaNMLSettings
from rl_modules.methods.sac import SACSettings
from rl_modules.settings.checks import refuse_any
from rl_modules.settings.groups import Collection, Settings

REFERENCE: Preset = {
    "hidden_size": 512,
    "batch_size": 512,
    "gamma": 0.99,
    "lr_actor": 1e-4,
    "lr_critic": 1e-4,
    "alpha": 0.3,
    "lr_alpha": 1e-4,
    "actor_delay": 2,
    "polyak": 0.99,
    "target_step": "update",
    "action_l2": 0.0,
    "exploration_noise": 0.0,
    "random_eps": 0.0,
    "update_per_step": 1.0,
    "warmup_episodes": 20,
    "buffer_size": 3_000_000,
    "n_epochs": 300,
    "adam_eps": 1e-2,
}
_ARM: Preset = {"recent_size": 30_000}
REFERENCE_BY_TASK: dict[str, Preset] = {
    "PointNMaze-v0": {"temporal_weight": 0.0036},
    "PointSpiralMaze-v0": {"temporal_weight": 0.0023, "recent_size": 20_000, "potential_penalty": 50.0}
    | {"adam_eps": 1e-8, "warmup_episodes": 10, "n_cycles": 25},
    "AntMazeSmall-v0": {"recent_size": 50_000, "adam_eps": 1e-8, "warmup_episodes": 14, "n_cycles": 17},
    **dict.fromkeys(("FarPush-v0", "SawyerPush-v0"), _ARM | {"temporal_weight": 0.016}),
    **dict.fromkeys(("FarPickAndPlace-v0", "SawyerPickAndPlace-v0"), _ARM | {"temporal_weight": 0.00016}),
}
FAST: Preset = {
    "hidden_size": 128,
    "layer_norm": True,
    "relative_goal": True,
    "batch_size": 128,
    "gamma": 0.97,
    "alpha": 0.1,
    "lr_alpha": 1e-3,
    "actor_delay": 2,
    "polyak": 0.95,
    "target_step": "update",
    "action_l2": 0.0,
    "exploration_noise": 0.0,
    "random_eps": 0.0,
    "update_per_step": 0.5,
    "warmup_episodes": 20,
    "episodes_per_cycle": 4,
    "n_cycles": 10,
    "n_epochs": 27,
    "curriculum_every": 4,
    "pool_size": 40,
    "curriculum_goals": 10,
    "temporal_weight": 0.01,
    "anchored_potential": True,
    "step_cost": 1.0,
    "potential_lr": 1e-3,
    "potential_batch_size": 256,
    "potential_every": 400,
    "classifier_hidden_size": 64,
    "classifier_lr": 3e-3,
    "adaptation_rate": 0.1,
    "adaptation_rate_lr": 0.01,
    "classifier_outer_points": 16,
    "classifier_anywhere": 0.3,
    "classifier_updates": 24,
    "classifier_every": 400,
    "classifier_first_rounds": 8,
}
_SLOW_TO_STEP: Preset = {"n_cycles": 40, "n_epochs": 50, "n_test_rollouts": 20, "uniform_test_rollouts": 10}
_FAST_ARM: Preset = _SLOW_TO_STEP | {
    "update_per_step": 0.25,
    "recent_size": 30_000,
    "potential_every": 1600,
    "classifier_every": 1600,
    "warmup_episodes": 50,
    "gamma": 0.95,
    "alpha": 0.03,
    "polyak": 0.9,
    "action_l2": 0.5,
    "moved_weight": 21.0,
    "symmetry": True,
}
_GRASPING: Preset = {"imitation": 1.0, "random_eps": 0.2, "near_goal": 0.12, "noise_correlation": 0.8}
# Its hand moves by 1 cm in a step, so random actions would seldom reach the bar.
_FAST_SAWYER = _FAST_ARM | _GRASPING | {"action_repeat": 4, "update_per_step": 0.125, "moved_balanced": True}
_FAST_SAWYER |= {"gamma": 0.97, "action_l2": 0.15, "policy_polyak": 0.99}
FAST_BY_TASK: dict[str, Preset] = {
    "PointUMaze-v0": {"n_cycles": 5, "n_epochs": 14},
    "PointSpiralMaze-v0": {"gamma": 0.98, "recent_size": 20_000, "n_epochs": 49}
    | {"potential_every": 800, "classifier_every": 800},
    "AntMazeSmall-v0": _SLOW_TO_STEP
    | {"shaped_reward": True, "action_repeat": 2, "batch_size": 256, "policy_polyak": 0.99, "n_cycles": 30}
    | {"gamma": 0.98, "polyak": 0.97, "update_per_step": 0.25, "noise_correlation": 0.5, "warmup_episodes": 14}
    | {"recent_size": 50_000, "potential_every": 2400, "classifier_every": 2400, "n_test_rollouts": 10},
    "FarPush-v0": _FAST_ARM | {"imitation": 3.0, "random_eps": 0.3, "near_goal": 0.09},
    "FarPickAndPlace-v0": _FAST_ARM | _GRASPING | {"moved_balanced": True},
    "SawyerPush-v0": _FAST_SAWYER,
    "SawyerPickAndPlace-v0": _FAST_SAWYER | {"shaped_reward": True},
}
_OF_THE_CURRICULUM = ("curriculum_every", "uncertainty_weight", "temporal_weight", "walk", "classifier")


def preset(name: str, task: str, has_data: bool) -> Preset:
    return FAST | FAST_BY_TASK.get(task, {}) if name == "fast" else REFERENCE | REFERENCE_BY_TASK.get(task, {})


def check(settings: Settings, given: dict[str, Any]) -> None:
    sac.check(settings, given)
    config, classifier_flags = settings[CurriculumSettings], [field.name for field in fields(MetaNMLSettings)]
    if not config.curriculum:
        refuse_any(given, _OF_THE_CURRICULUM, "with --curriculum false")
    if not config.reads_uncertainty:
        refuse_any(given, ["classifier", *classifier_flags], "when neither the matching nor the walk reads uncertainty")
    if config.classifier != "meta-nml":
        refuse_any(given, classifier_flags, f"with --classifier {config.classifier}")
    potential = settings[PotentialSettings]
    if config.curriculum_reward == "sparse":
        refuse_any(given, ["shaped_reward"], "with --curriculum-reward sparse")
    elif potential.shaped_reward and not potential.anchored_potential:
        raise BadInput(
            "--shaped-reward needs a potential that is 0 at the goal. Give --anchored-potential true, or "
            "--shaped-reward false."
        )
    if not settings[Collection].warmup_episodes:
        raise BadInput("--method outpace needs --warmup-episodes of at least 1, to have visited some states.")


_GROUPS = (SACSettings, TargetSettings, CurriculumSettings, PotentialSettings, MetaNMLSettings)
METHODS = {
    "outpace": Method(
        _GROUPS,
        preset,
        lambda context: CurriculumAgent(context).plan(),
        True,
        check=check,
        takes_data=False,
        title="OUTPACE",
    )
}
