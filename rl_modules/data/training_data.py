"""From the data flags of `train` to episodes: named files, or the default mixture, generated where missing."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from her_modules.episodes import Episodes
from her_modules.priority import MovementPriority
from mpi_utils.console import Console
from mpi_utils.errors import BadInput
from mpi_utils.paths import user_path
from mpi_utils.pause import Pause
from mpi_utils.world import World
from offline_data import mixing, native
from offline_data.dataset import Dataset
from offline_data.formats import dataset_path
from rl_modules.data import benchmark_data
from rl_modules.data.checks import open_for, require_reward_of_goals
from rl_modules.data.default_data import AUTOMATIC, DefaultData, episodes_asked, fractions_of, gofar_file
from rl_modules.data.expert import ExpertTrainer
from rl_modules.data.generation import Generator
from rl_modules.data.options import Data, DataColumns, DataLimit, DataPriority
from rl_modules.data.origin import difference
from rl_modules.data.summary import summary_line
from rl_modules.envs import catalog
from rl_modules.envs.task import Task
from rl_modules.records.files import CHECKPOINT, CONFIG, read_config
from rl_modules.settings.layers import Settings

Record = dict[str, Any]


@dataclass(frozen=True)
class Part:
    episodes: Episodes
    share: float  # of a batch
    description: str
    priority: MovementPriority = MovementPriority()
    validation: "Part | None" = None  # held out, to log losses on
    record: Record = field(default_factory=dict)  # for config.json: which data this is
    source: Episodes | None = None  # those from which the seed chose `episodes`
    unheld: Episodes | None = None  # with every step, where `episodes` has one for each held action

    def get_episodes(self) -> Episodes:
        return self.episodes


def used_settings(parts: list[Part]) -> dict[str, Any]:
    """The values in effect for the default mixture, whose folders may hold the user's own data."""
    if not any("kind" in part.record for part in parts):
        return {}
    used: Record = {"data_episodes": sum(len(part.episodes) for part in parts)}
    if (expert := parts[0].record).get("policy") == "scripted":
        used["script_random_eps"] = expert.get("random_eps", 0.0)
    return used


@dataclass(frozen=True)
class _Chosen:
    dataset: Dataset
    episodes: Episodes
    place: Record  # its `path` as typed, and for default data its `kind` and where it is `in_data_dir`


def load_training_data(
    settings: Settings,
    run: Path,
    seed: int,
    task: Task,
    world: World,
    console: Console,
    pause: Pause,
    train_expert: ExpertTrainer | None = None,
) -> list[Part]:
    require_reward_of_goals(task)
    data, shares = settings[Data], None
    begun = world.on_root(lambda: _begun_with(run))
    generator = Generator(task, world, console, pause, records_executed=data.recorded_actions == "executed")
    if data.dataset:
        names, shares = _paths_and_shares(data.dataset)
        opened = [open_for(task, dataset_path(name), world, settings[DataColumns]) for name in names]
        chosen = [_Chosen(each, each.episodes, {"path": name}) for each, name in zip(opened, names, strict=True)]
    elif task.benchmark:
        chosen = [_benchmark_data(data, begun, generator)]
    elif not task.spec.goal:
        raise BadInput(
            f"'{task.id}' has no goal, and so no default data. Make some with launch.generate for --dataset."
        )
    else:
        chosen = _default_mixture(settings, seed, begun, generator, train_expert)
    datasets, used = [each.dataset for each in chosen], [each.episodes for each in chosen]
    # An earlier release accepted any data.
    accepts = data.accept_data or begun == [] or any(part.get("other_task") for part in begun or ())
    mismatches = world.on_root(lambda: [_mismatch(each, task) for each in chosen])
    if (mismatch := next(filter(None, mismatches), None)) and not accepts:
        if begun:
            raise BadInput(f"the data or the task differ from what this run began with: {mismatch}.")
        raise BadInput(f"{mismatch}. To train on it anyway, pass --accept-data true.")
    settings.notes.extend(filter(None, mismatches))
    steps = [float(episodes.steps) for episodes in used]
    limit = settings[DataLimit].buffer_size if DataLimit in settings else None
    if limit and sum(steps) > limit:
        raise BadInput(
            f"the data holds {sum(steps):,.0f} steps, more than --buffer-size {limit}. Nothing is cut to fit."
        )
    settings.notes.extend(note for dataset in datasets for note in dataset.notes)
    config = settings.or_default(DataPriority)
    priority = MovementPriority(config.data_moved_weight, config.data_moved_distance, config.data_moved_weight > 1)
    weights = shares or [float(episodes.lengths @ priority(episodes)) for episodes in used]
    parts = []
    for each, weight, mismatch in zip(chosen, weights, mismatches, strict=True):
        dataset, episodes, share = each.dataset, each.episodes, weight / sum(weights)
        description = f"{summary_line(dataset, episodes, task)}; {share:.0%} of a batch" if world.is_root else ""
        record = each.place | {"format": dataset.format, "episodes": len(episodes), "of": len(dataset.episodes)}
        record |= {key: dataset.record[key] for key in ("policy", "random_eps") if key in dataset.record}
        record |= {"other_task": True} if mismatch else {}
        validation = _validation(dataset, share, task, world)
        parts.append(Part(episodes, share, description, priority, validation, record, dataset.episodes))
    return parts


def _begun_with(run: Path) -> list[Record] | None:
    """The `Part.record`s of the run that this launch continues. A run of an earlier release has none."""
    has_begun = (run / CONFIG).exists() and any((run / CHECKPOINT).glob("*"))
    return list(read_config(run).get("data", [])) if has_begun else None


def _mismatch(chosen: _Chosen, task: Task) -> str | None:
    """Says why the data is another task's, if it is."""
    dataset = chosen.dataset
    if "env" not in dataset.record:  # its name or its place may still say
        if catalog.benchmark_of(dataset.path.stem):
            dataset = replace(dataset, record={"env": dataset.path.stem, "env_kwargs": {}})
        elif "kind" in chosen.place:
            noise = catalog.with_noise({}, task.kwargs.get(catalog.NOISE))
            dataset = replace(dataset, record={"env": task.id, "env_kwargs": noise})
    why = difference(dataset, task)
    return why and f"{dataset.path} {why}"


def _benchmark_data(data: Data, begun: list[Record] | None, generator: Generator) -> _Chosen:
    task, world, data_dir = generator.task, generator.world, user_path(data.data_dir)
    assert task.benchmark is not None
    # An earlier release preferred regenerated data.
    before = benchmark_data.default_folder(data_dir, task.benchmark) / native.MANIFEST
    if begun and "in_data_dir" in begun[0]:
        before = data_dir / begun[0]["in_data_dir"]
    goes_on = begun is not None and world.on_root(before.exists)
    dataset = open_for(task, before if goes_on else benchmark_data.found_or_made(data_dir, generator), world)
    return _Chosen(dataset, dataset.episodes, _place(dataset, data))


def _place(dataset: Dataset, data: Data) -> Record:
    within = dataset.path.relative_to(user_path(data.data_dir))
    return {"path": str(data.data_dir / within), "in_data_dir": str(within)}


def _validation(dataset: Dataset, share: float, task: Task, world: World) -> Part | None:
    path = benchmark_data.validation_path(dataset.path)
    is_there = task.benchmark and world.on_root(path.exists)
    return Part(open_for(task, path, world).episodes, share, "") if is_there else None


def _paths_and_shares(items: tuple[str, ...]) -> tuple[list[str], list[float] | None]:
    paths, shares = [], []
    for item in items:
        path, _, share = item.rpartition(":")
        if not path or user_path(item).exists():  # a path may hold a colon
            paths.append(item)
            continue
        try:
            shares.append(float(share))
        except ValueError:
            raise BadInput(f"there is no dataset at {item}, and '{share}' is not a share.") from None
        if not 0 < shares[-1] < math.inf:
            raise BadInput(f"the share in '{item}' must be a positive number.")
        paths.append(path)
    if 0 < len(shares) < len(paths):
        raise BadInput("give a share for every --dataset or for none.")
    return paths, shares or None


def _default_mixture(
    settings: Settings, seed: int, begun: list[Record] | None, generator: Generator, train_expert: ExpertTrainer | None
) -> list[_Chosen]:
    data, task, world = settings[Data], generator.task, generator.world
    data_dir, fractions = user_path(data.data_dir), fractions_of(data)
    sources = [DefaultData(settings, kind, generator, train_expert) for kind in fractions]
    if paths := world.on_root(lambda: _mixture_begun_with(begun, data_dir, sources, task)):
        datasets = [open_for(task, path, world) for path in paths]
        datasets = (
            [_first(each, part["of"]) for each, part in zip(datasets, begun, strict=False)] if begun else datasets
        )
        counts = [part["episodes"] for part in begun or ()]
    else:
        asks_for_slips = "script_random_eps" in settings.given
        if asks_for_slips and ("expert" not in fractions or not task.suite.script(task.id)):
            raise BadInput("--script-random-eps has no meaning here, since no script makes this run's data.")
        datasets = [open_for(task, source.found_or_made(), world) for source in sources]
        if asks_for_slips and datasets[0].record.get("policy") != "scripted":
            raise BadInput(f"--script-random-eps has no meaning for {datasets[0].path}, which no script made.")
        datasets, counts = _as_asked(settings, datasets)
    counts = counts or mixing.mixture_counts([len(each.episodes) for each in datasets], list(fractions.values()))
    return [
        _Chosen(
            dataset,
            mixing.choose(dataset.episodes, count, seed, kind),
            _place(dataset, data) | {"kind": kind},
        )
        for dataset, count, kind in zip(datasets, counts, fractions, strict=True)
    ]


def _mixture_begun_with(
    begun: list[Record] | None, data_dir: Path, sources: list[DefaultData], task: Task
) -> list[Path] | None:
    """Where the data of the run that this launch continues is, if all of it is still there."""
    if begun is None:
        return None
    paths = [data_dir / part["in_data_dir"] for part in begun if "kind" in part]
    if not begun:  # an earlier release looked only in the first folder
        paths = [each.first if native.is_at(each.first) else gofar_file(each.first, task) for each in sources]
    return paths if len(paths) == len(sources) and all(path.is_file() or native.is_at(path) for path in paths) else None


def _as_asked(settings: Settings, datasets: list[Dataset]) -> tuple[list[Dataset], list[int]]:
    """The episodes to choose from, and how many of each. No counts if the user's own data decides them."""
    data = settings[Data]
    asked = [episodes_asked(data, kind) for kind in fractions_of(data)]
    # The first episodes of a larger folder are those that an empty one would have been filled with.
    datasets = [
        _first(each, n) if each.record.get(AUTOMATIC) else each for each, n in zip(datasets, asked, strict=True)
    ]
    if "data_episodes" not in settings.given and not all(each.record.get(AUTOMATIC) for each in datasets):
        return datasets, []
    counts = mixing.trimmed_counts(asked, data.data_episodes)
    for dataset, count in zip(datasets, counts, strict=True):
        if len(dataset.episodes) < count:
            raise BadInput(
                f"{dataset.path} holds {len(dataset.episodes):,} episodes, and --data-episodes {data.data_episodes} "
                f"needs {count:,} of it. Ask for fewer, or leave the flag out to use what there is."
            )
    return datasets, counts


def _first(dataset: Dataset, episodes: int) -> Dataset:
    return replace(dataset, episodes=dataset.episodes.select(slice(episodes)))
