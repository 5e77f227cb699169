"""Chooses what a run's networks are, and how they read the task."""

from dataclasses import replace

from launch.settings import Settings
from mpi_utils.errors import BadInput
from rl_modules.envs.task import Task
from rl_modules.networks.entity_inputs import EntityInputs
from rl_modules.networks.entity_network import EntitySettings
from rl_modules.networks.factory import EntityNetworks, Networks
from rl_modules.networks.inputs import Inputs, InputSettings
from rl_modules.networks.mlp import NetworkSettings


def inputs_and_networks(settings: Settings, task: Task) -> tuple[Inputs, Networks]:
    contract, read, layers = task.contract, settings[InputSettings], settings[NetworkSettings]
    chosen, bounds = settings.or_default(EntitySettings), (contract.action_low, contract.action_high)
    # From pixels an MLP reads entities too, since the flat goal also holds the true positions.
    if chosen.network == "mlp" and task.encoder is None:
        read = replace(read, achieved_input=False) if contract.goal_columns else read
        return Inputs(contract.sizes, read, *bounds), layers
    if task.entities is None:
        raise BadInput(
            f"--network {chosen.network} reads entities, and '{task.id}' declares none. "
            "Try --env PushCubes-v0, or see docs/your-own-task.md."
        )
    if not task.entities.fits(contract.sizes.obs, contract.sizes.goal):
        raise BadInput(f"'{task.id}' has {contract.sizes}, which do not divide into its {task.entities}.")
    read = replace(read, relative_goal=False, achieved_input=False)
    inputs = EntityInputs(contract.sizes, read, *bounds, task.entities)
    return inputs, layers if chosen.network == "mlp" else EntityNetworks(inputs, chosen, layers)
