"""Goal-conditioned reinforcement learning on any number of MPI ranks. `train` is the place to start.

The names in `__all__` are the public API, which docs/python.md describes.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from her_modules.goals import Goals as Goals
    from her_modules.symmetry import Affine as Affine
    from her_modules.symmetry import Reflection as Reflection
    from her_modules.symmetry import Shift as Shift
    from her_modules.symmetry import Symmetry as Symmetry
    from mpi_utils.streams import stream as stream
    from rl_modules.acting.policy import Policy as Policy
    from rl_modules.acting.policy_file import load_policy as load_policy
    from rl_modules.engine.hooks import Hooks as Hooks
    from rl_modules.engine.optimizer import TargetSettings as TargetSettings
    from rl_modules.engine.placement import Blocks as Blocks
    from rl_modules.engine.plan import Plan as Plan
    from rl_modules.envs.catalog import make_env as make_env
    from rl_modules.envs.goal_task import as_goal_task as as_goal_task
    from rl_modules.envs.mujoco_goal_env import MujocoGoalEnv as MujocoGoalEnv
    from rl_modules.envs.recording import RecordEpisodes as RecordEpisodes
    from rl_modules.learners.base import STEP_FIELDS as STEP_FIELDS
    from rl_modules.learners.base import ActorCritic as ActorCritic
    from rl_modules.learners.base import ActorCriticSettings as ActorCriticSettings
    from rl_modules.learners.base import Learner as Learner
    from rl_modules.learners.base import Sample as Sample
    from rl_modules.learners.base import q_value as q_value
    from rl_modules.learners.base import target_of as target_of
    from rl_modules.learners.off_policy import OffPolicySettings as OffPolicySettings
    from rl_modules.learners.off_policy import critic_outcome as critic_outcome
    from rl_modules.learners.off_policy import regularised as regularised
    from rl_modules.learners.off_policy import row_weights as row_weights
    from rl_modules.learners.statistic import Statistic as Statistic
    from rl_modules.networks.actor_files import actor_kind as actor_kind
    from rl_modules.networks.mlp import MLP as MLP
    from rl_modules.networks.mlp import NetworkSettings as NetworkSettings
    from rl_modules.networks.preprocessor import Preprocessor as Preprocessor
    from rl_modules.networks.trainable import Batch as Batch
    from rl_modules.networks.trainable import Metrics as Metrics
    from rl_modules.run.api import TrainResult as TrainResult
    from rl_modules.run.api import evaluate as evaluate
    from rl_modules.run.api import train as train
    from rl_modules.run.context import RunContext as RunContext
    from rl_modules.run.families import off_policy_method as off_policy_method
    from rl_modules.run.families import offline_method as offline_method
    from rl_modules.run.method import Method as Method
    from rl_modules.run.method import Presets as Presets
    from rl_modules.settings import setting as setting
    from rl_modules.settings.schedule import Schedule as Schedule

_NAMES = {
    "rl_modules.run.api": "train evaluate TrainResult",
    "rl_modules.acting.policy_file": "load_policy",
    "rl_modules.acting.policy": "Policy",
    "rl_modules.run.families": "off_policy_method offline_method",
    "rl_modules.run.method": "Presets Method",
    "rl_modules.settings": "setting",
    "rl_modules.learners.base": "Learner ActorCritic ActorCriticSettings Sample STEP_FIELDS target_of q_value",
    "rl_modules.networks.trainable": "Batch Metrics",
    "rl_modules.learners.off_policy": "OffPolicySettings row_weights critic_outcome regularised",
    "rl_modules.learners.statistic": "Statistic",
    "rl_modules.networks.preprocessor": "Preprocessor",
    "rl_modules.networks.mlp": "MLP NetworkSettings",
    "rl_modules.networks.actor_files": "actor_kind",
    "her_modules.goals": "Goals",
    "rl_modules.run.context": "RunContext",
    "rl_modules.engine.plan": "Plan",
    "rl_modules.engine.hooks": "Hooks",
    "rl_modules.engine.optimizer": "TargetSettings",
    "her_modules.symmetry": "Symmetry Reflection Shift Affine",
    "mpi_utils.streams": "stream",
    "rl_modules.envs.catalog": "make_env",
    "rl_modules.envs.goal_task": "as_goal_task",
    "rl_modules.envs.mujoco_goal_env": "MujocoGoalEnv",
    "rl_modules.envs.recording": "RecordEpisodes",
    "rl_modules.settings.schedule": "Schedule",
    "rl_modules.engine.placement": "Blocks",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # Lazy, so that commands can cap their threads before torch is imported, and `load_policy` needs no simulator.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
