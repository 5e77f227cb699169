"""Chooses what a run's networks are, and how they read the task."""

from dataclasses import replace

from mpi_utils.errors import BadInput
from rl_modules.envs.task import Task
from rl_modules.networks.close_columns import MOST_COLUMNS
from rl_modules.networks.entity_network import EntitySettings
from rl_modules.networks.entity_preprocessor import EntityPreprocessor
from rl_modules.networks.families import EntityNetworks, Networks
from rl_modules.networks.mlp import NetworkSettings
from rl_modules.networks.preprocessor import InputSettings, Preprocessor
from rl_modules.settings.groups import Experiment, Settings


def inputs_and_networks(settings: Settings, task: Task) -> tuple[Preprocessor, Networks]:
    contract, read, layers = task.contract, settings[InputSettings], settings[NetworkSettings]
    config, bounds = settings.or_default(EntitySettings), (contract.action_low, contract.action_high)
    # From pixels an MLP reads entities too, since the flat goal also holds the true positions.
    if config.network == "mlp" and task.encoder is None:
        is_repeated = (
            contract.goal_columns if settings[Experiment].whole_observation else contract.goal_columns_at_reset
        )
        read = replace(read, achieved_input=False) if is_repeated else read
        if read.close_columns and contract.sizes.obs > MOST_COLUMNS:
            raise BadInput(
                f"--close-columns compares all pairs of at most {MOST_COLUMNS} columns, and the observation of "
                f"'{task.id}' has {contract.sizes.obs}."
            )
        return Preprocessor(contract.sizes, read, *bounds), layers
    if task.entities is None:
        raise BadInput(
            f"--network {config.network} reads entities, and '{task.id}' declares none. "
            "Try --env PushCubes-v0, or see docs/your-own-task.md."
        )
    if not task.entities.fits(contract.sizes.obs, contract.sizes.goal):
        raise BadInput(f"'{task.id}' has {contract.sizes}, which do not divide into its {task.entities}.")
    read = replace(read, relative_goal=False, achieved_input=False, close_columns=0, aim_within=0.0)
    inputs = EntityPreprocessor(contract.sizes, read, *bounds, task.entities)
    return inputs, layers if config.network == "mlp" else EntityNetworks(inputs, config, layers)
