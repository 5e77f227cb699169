"""A benchmark's datasets on disk: where they are looked for, how they are made, and their validation data."""

import math
from functools import partial
from pathlib import Path

from mpi_utils.errors import BadInput
from mpi_utils.streams import stream
from offline_data import native
from offline_data.dataset import from_arrays, without_goals
from rl_modules.acting.policy import Policy
from rl_modules.data.generation import Block, Generator, name_by_weights
from rl_modules.envs.suite import Benchmark

_VALIDATION_SHARE = 0.1
_MINUTES_UNASKED = 5  # on one core. Data that takes longer is made only by launch.generate
_NEEDS_DOWNLOAD = "That data was played by trained experts that {}'s package lacks, so it must be downloaded."


def default_folder(data_dir: Path, dataset: Benchmark) -> Path:
    return data_dir / dataset.title.lower() / dataset.name


def validation_path(path: Path) -> Path:
    """Where the validation data of a dataset is, by OGBench's rule: NAME-val.npz beside NAME.npz."""
    path = path.parent if path.name == native.MANIFEST else path
    path = path if path.name else path.absolute()
    return path.with_name(f"{path.stem}-val.npz" if path.suffix == ".npz" else f"{path.name}-val")


def found_or_made(data_dir: Path, generator: Generator) -> Path:
    """The data of the generator's task: the benchmark's own file if it is there, or else regenerated data.

    Data that is quick to make is made where missing.
    """
    dataset, world = generator.task.benchmark, generator.world
    assert dataset is not None
    folder = default_folder(data_dir, dataset)
    file = folder.with_name(f"{folder.name}.npz")
    if found := world.on_root(lambda: next((each for each in (file, folder / native.MANIFEST) if each.exists()), None)):
        return found
    if not dataset.can_be_generated:
        why = _NEEDS_DOWNLOAD.format(dataset.title)
        raise BadInput(f"there is no {file}. {why} Put its file there, or name it with --dataset.")
    if dataset.expert_settings or _minutes(dataset, None, 1) > _MINUTES_UNASKED:
        first = ", once its expert is trained" if dataset.expert_settings else ""
        raise BadInput(
            f"there is no data in {folder}. Making it takes {_duration(dataset, None, world.size)}{first}, with:\n"
            f"  mpirun -np {world.size} python -m launch.generate --env {dataset.name} --out {folder}"
        )
    generator.do_or_await(partial(generate, generator, folder), folder)
    return folder


def generate(
    generator: Generator, out: Path, episodes: int | None = None, seed: int = 0, expert: Policy | None = None
) -> None:
    """The data of the generator's task, by default of its published size, and a tenth as much for validation.

    `expert` was trained with the dataset's `expert_settings`, if it has any.
    """
    task, dataset = generator.task, generator.task.benchmark
    assert dataset is not None
    if not dataset.can_be_generated:
        raise BadInput(f"{dataset.name} cannot be generated. {_NEEDS_DOWNLOAD.format(dataset.title)}")
    (published, steps), play = dataset.episodes_and_steps, task.suite.data_player(task.id, expert)
    episodes = episodes or published
    generator.console.say(f"all of this data takes {_duration(dataset, episodes, generator.world.size)} to make")

    def play_block(purpose: str, numbers: range) -> Block:
        paths = (play(stream(seed, purpose, number)) for number in numbers)
        # As when the benchmark's own file is read, an episode's goal is where it ended.
        return from_arrays(out, [without_goals(seen, actions) for seen, actions in paths]), {}

    player = name_by_weights(expert) if expert else f"{dataset.title}'s oracle"
    origin = {"env": dataset.name, "env_kwargs": {}, "policy": f"{player}, regenerated", "seed": seed}
    size = max(1, dataset.pace[1] // steps)
    # In this order, data that is complete always has its validation data.
    for purpose, count, folder in (
        (f"{dataset.title.lower()} validation", math.ceil(_VALIDATION_SHARE * episodes), validation_path(out)),
        (dataset.title.lower(), episodes, out),
    ):
        generator.write(partial(play_block, purpose), origin, count, folder, size)


def _minutes(dataset: Benchmark, episodes: int | None, ranks: int) -> int:
    published, steps = dataset.episodes_and_steps
    return math.ceil((1 + _VALIDATION_SHARE) * (episodes or published) * steps / dataset.pace[0] / ranks / 60)


def _duration(dataset: Benchmark, episodes: int | None, ranks: int) -> str:
    return f"about {_minutes(dataset, episodes, ranks)} min on {ranks} core(s)"
