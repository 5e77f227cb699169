"""Builds, from a run's settings, the parts that every method is given."""

from dataclasses import replace
from itertools import pairwise

from mpi_utils.console import Console
from mpi_utils.errors import BadInput
from mpi_utils.world import World
from rl_modules.data.options import Data
from rl_modules.engine.budget import Budget
from rl_modules.engine.collection import Collection, CollectionOptions
from rl_modules.engine.placement import Blocks, Placement
from rl_modules.engine.sampling import Priorities, Relabelling, Sampling
from rl_modules.envs import catalog
from rl_modules.envs.spec import Goal
from rl_modules.envs.task import Task
from rl_modules.networks.close_columns import MOST_COLUMNS
from rl_modules.networks.entity_network import EntitySettings
from rl_modules.networks.entity_preprocessor import EntityPreprocessor
from rl_modules.networks.families import EntityNetworks, Networks
from rl_modules.networks.mlp import NetworkSettings
from rl_modules.networks.observation_preprocessor import ObservationPreprocessor
from rl_modules.networks.precision import Precision
from rl_modules.networks.preprocessor import InputSettings, Preprocessor
from rl_modules.perception.encoder import Pixels, load_encoder
from rl_modules.presets.measurements import measured_or_new_task
from rl_modules.run.options import Experiment, Layout
from rl_modules.settings.layers import Settings


def task_of(settings: Settings) -> Task:
    experiment, pixels = settings[Experiment], settings.or_default(Pixels)
    encoder = load_encoder(pixels.encoder, pixels.particles) if pixels.encoder else None
    kwargs = catalog.task_arguments(vars(experiment))
    task = measured_or_new_task(experiment.env, kwargs, encoder, settings[Layout].envs_per_rank)
    if task.has_further_keys and not experiment.whole_observation:
        return Task(experiment.env, kwargs | {catalog.ONLY_GOAL_KEYS: True}, encoder, task.most_copies)
    return task


def placement_of(settings: Settings, world: World) -> Placement:
    if settings[Experiment].robot and world.size > 1:
        raise BadInput("--robot true learns between the episodes of one machine, in one process. Leave out mpirun.")
    layout, collection, layers = settings[Layout], settings.or_default(Collection), settings[NetworkSettings]
    # The first updates need episodes from before, and a count that does not wait for this cycle's.
    can_lag = collection.warmup_episodes > 0 and collection.update_per_step is None
    overlaps = settings.or_default(CollectionOptions).overlap and can_lag
    batch = (settings[Budget].batch_size, settings.or_default(Blocks))
    placement = Placement(world, layout.device, layout.learners, *batch, overlaps)
    if settings[Precision].precision == "bf16":
        placement.use_bf16()
    if layout.kernel:
        placement.use_kernel(for_tokens=settings.or_default(EntitySettings).network == "eit")
    weights = sum(inputs * outputs for inputs, outputs in pairwise(layers.widths(0, 0)))
    # An actor and a critic, in float32, each with a target, a gradient, a copy of that, and Adam's two moments.
    placement.require_memory(2 * 4 * 6 * weights, f"--hidden-size {layers.hidden_size}")
    return placement


def sampling_of(settings: Settings, task: Task, placement: Placement, console: Console) -> Sampling:
    config = settings[Relabelling]
    if settings.or_default(CollectionOptions).relabel_at == "store":
        config = replace(config, relabel_percent=0)
    return Sampling(config, settings.or_default(Priorities), task, placement, settings[Experiment].seed, console)


def inputs_and_networks(settings: Settings, task: Task) -> tuple[Preprocessor, Networks]:
    spec, read, layers = task.spec, settings[InputSettings], settings[NetworkSettings]
    config, bounds = settings.or_default(EntitySettings), (spec.actions.low, spec.actions.high)
    if config.network == "mlp" and not spec.goal:
        read = replace(read, relative_goal=False, achieved_input=False, close_columns=0, aim_within=0.0)
        return ObservationPreprocessor(spec.sizes, read, *bounds), layers
    # From pixels an MLP reads entities too, since the flat goal also holds the true positions.
    if config.network == "mlp" and task.encoder is None:
        goal = spec.goal or Goal()
        is_repeated = goal.found_columns if settings[Experiment].whole_observation else goal.found_at_reset
        read = replace(read, achieved_input=False) if is_repeated else read
        if read.close_columns and Data in settings and spec.sizes.obs > MOST_COLUMNS:
            raise BadInput(
                f"--close-columns compares all pairs of at most {MOST_COLUMNS} columns, and the observation of "
                f"'{task.id}' has {spec.sizes.obs}."
            )
        return Preprocessor(spec.sizes, read, *bounds), layers
    if task.entities is None:
        raise BadInput(
            f"--network {config.network} reads entities, and '{task.id}' declares none. "
            "Try --env PushCubes-v0, or see docs/your-own-task.md."
        )
    if not task.entities.fits(spec.sizes.obs, spec.sizes.goal):
        raise BadInput(f"'{task.id}' has {spec.sizes}, which do not divide into its {task.entities}.")
    read = replace(read, relative_goal=False, achieved_input=False, close_columns=0, aim_within=0.0)
    inputs = EntityPreprocessor(spec.sizes, read, *bounds, task.entities)
    return inputs, layers if config.network == "mlp" else EntityNetworks(inputs, config, layers)
