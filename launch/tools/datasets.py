"""What `launch.dataset info` and `convert` do."""

import json
import sys
import tempfile
from argparse import Namespace
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from her_modules.episodes import Episodes
from mpi_utils.errors import BadInput
from mpi_utils.paths import user_path
from offline_data import formats, native
from offline_data.dataset import Dataset
from offline_data.formats import gofar, minari, ogbench
from rl_modules.data.benchmark_data import validation_path
from rl_modules.data.checks import check_values, fitted, with_note_on_clipping
from rl_modules.data.named_columns import with_named_columns
from rl_modules.data.options import DataColumns
from rl_modules.data.origin import difference, task_record
from rl_modules.data.replay import is_run, read_replay
from rl_modules.data.summary import moved_share, scores
from rl_modules.envs import catalog
from rl_modules.envs.task import Task


def info(flags: Namespace) -> None:
    dataset, task = _open(formats.dataset_path(flags.source), flags, needs_task=False, needs_scores=True)
    if task and (why := difference(dataset, task, replays=False)):
        print(f"warning: {dataset.path} {why}", file=sys.stderr)
    episodes = dataset.episodes
    facts = dataset.record | {
        "path": str(dataset.path),
        "format": dataset.format,
        "episodes": len(episodes),
        "transitions": episodes.steps,
        "shortest_episode": int(episodes.lengths.min()),
        "longest_episode": int(episodes.lengths.max()),
        "terminated_episodes": int(episodes.terminated.sum()),
        "sizes": asdict(episodes.sizes),
        "moved_share": moved_share(episodes),
        "scores": scores(dataset, task),
    }
    if flags.json:
        print(json.dumps(facts))
        return
    for name, value in facts.items():
        shown = (
            ", ".join(f"{key} {_short(item)}" for key, item in value.items())
            if isinstance(value, dict)
            else _short(value)
        )
        print(f"{name:<20} {shown or '-'}")


def convert(flags: Namespace) -> None:
    pairs = [(formats.dataset_path(flags.source), user_path(flags.destination))]
    # OGBench's loader opens no dataset without its validation data.
    if flags.to == "ogbench" and validation_path(pairs[0][0]).exists():
        pairs.append((validation_path(pairs[0][0]), validation_path(pairs[0][1])))
    for _, destination in pairs:
        if destination.exists() and not (destination.is_dir() and not any(destination.iterdir())):
            raise BadInput(f"{destination} already exists. Choose another destination.")
    for source, destination in pairs:
        _convert(source, destination, flags)


def _convert(source: Path, destination: Path, flags: Namespace) -> None:
    dataset, task = _open(source, flags, needs_task=flags.to == "minari")
    if not dataset.episodes.sizes.goal and flags.to != "native":
        raise BadInput(f"{dataset.path} is of a task without a goal, whose rewards only --to native keeps.")
    if task and (flags.env or flags.env_kwargs):
        dataset = _as_of(task, dataset, flags.accept_data)
    if flags.steps:
        dataset = _shortened(dataset, flags.steps)
    if not (dataset.has_goals or task or flags.to == "ogbench"):
        print("warning: whole observations will stand in for goals; --env takes the task's own", file=sys.stderr)
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        # Written aside and renamed, so that a failure leaves nothing that looks like a dataset.
        with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".converting-") as folder:
            aside = Path(folder) / destination.name
            if task and flags.to == "minari":
                minari.write(dataset, aside, task.envs(1)[0], catalog.public_spec(task.id, task.kwargs), task.reward)
            else:
                {"native": native.write_whole, "gofar": gofar.write, "ogbench": ogbench.write}[flags.to](dataset, aside)
            aside.replace(destination)
    except OSError as error:
        raise BadInput(f"cannot write {destination}: {error.strerror}.") from error
    print(f"wrote {len(dataset.episodes):,} episodes, {dataset.episodes.steps:,} steps, to {destination} as {flags.to}")


def _as_of(task: Task, dataset: Dataset, accepts: bool) -> Dataset:
    """The dataset with a record that names the task."""
    if (why := difference(dataset, task, replays=False)) and not accepts:
        raise BadInput(f"{dataset.path} {why}. To record it as this task's anyway, pass --accept-data.")
    # Without its seed, another task's data is never played again to see whose it is.
    dropped = ("seed", "scores", "all_env_kwargs") if why else ()
    kept = {key: value for key, value in dataset.record.items() if key not in dropped}
    return replace(dataset, record=kept | task_record(task))


def _open(source: Path, flags: Namespace, needs_task: bool, needs_scores: bool = False) -> tuple[Dataset, Task | None]:
    columns = DataColumns(tuple(flags.data_observation or ()), flags.data_achieved, flags.data_desired)
    dataset, task = with_named_columns(read_replay(source) if is_run(source) else formats.read(source), columns), None
    # A recorded task only adds checks and scores here, so one that we cannot build is no reason to refuse.
    with nullcontext() if needs_task or flags.env or flags.env_kwargs else suppress(BadInput):
        named = catalog.recorded_task(str(dataset.path), dataset.record, flags.env, flags.env_kwargs)
        # Only trying the task shows which columns are its goal, and which reward is a success.
        task = Task(*named, probes=not dataset.has_goals or (needs_scores and "scores" not in dataset.record))
    dataset = fitted(dataset, task) if task else dataset
    dataset = with_note_on_clipping(dataset, check_values(dataset, task, range(len(dataset.episodes))))
    for note in dataset.notes:
        print(f"warning: {note}", file=sys.stderr)
    return dataset, task


def _shortened(dataset: Dataset, steps: int) -> Dataset:
    whole = dataset.episodes
    cut = replace(
        whole, lengths=np.minimum(whole.lengths, steps), terminated=whole.terminated & (whole.lengths <= steps)
    )
    episodes = Episodes.join([cut])
    episodes.action[episodes.starts + episodes.lengths] = 0
    return replace(
        dataset, episodes=episodes, record={key: value for key, value in dataset.record.items() if key != "scores"}
    )


def _short(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
