"""Whether a dataset was made on a task: by the names that it records, and by playing some episodes again."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from her_modules.episodes import Episodes
from offline_data.dataset import Dataset
from offline_data.portable import without_paths
from rl_modules.acting.rollout import play
from rl_modules.envs import catalog
from rl_modules.envs.identity import task_identity
from rl_modules.envs.task import Task
from rl_modules.envs.vector import Observation

# Arguments that change no step of an episode.
_LOOKS, _LIMIT = ("render_mode", catalog.PROJECTED, catalog.ONLY_GOAL_KEYS, catalog.ROBOT), "max_episode_steps"
_EPISODES_REPLAYED, _STEPS_REPLAYED = 16, 100  # rounding can make longer episodes drift apart between machines


def task_record(task: Task) -> dict[str, Any]:
    """What a dataset records of the task that it was made on."""
    return {"env": task.id, "env_kwargs": task.kwargs, "task_identity": task_identity(task)}


def run_record(config: dict[str, Any]) -> dict[str, Any]:
    """The same, from the config.json of a run."""
    settings = config["settings"]
    record = {"env": catalog.SHORT_NAMES.get(settings["env"], settings["env"])}
    record["env_kwargs"] = catalog.task_arguments(settings)
    return record | {key: config[key] for key in ("task_identity",) if key in config}


def stream_purpose(policy: str) -> str:
    """Expert and random data of one seed get different starts and goals."""
    return "dataset" if policy == "random" else "expert dataset"


def difference(dataset: Dataset, task: Task, replays: bool = True) -> str | None:
    """Why the data is not of this task, as words that follow "it". None if it is, or if it records no task."""
    record = dataset.record
    if "env" not in record:
        return None
    is_same = record.get("task_identity", task_identity(task)) == task_identity(task)
    by_name = None if is_same and "task_identity" in record else _named_difference(record, task, (*_LOOKS, _LIMIT))
    if by_name and not (_is_function(record["env"]) or _is_function(task.id)):
        return by_name
    # Our tests hold our own tasks to their names.
    if (
        replays
        and (by_name or not (is_same and task.suite.is_tested))
        and (repeated := _repeats(dataset, task)) is not None
    ):
        return None if repeated else f"was made on another task than this {task.id}, where its actions lead elsewhere"
    if not is_same and task.id.endswith("<lambda>"):
        return by_name or "was made on the task of another lambda"
    return by_name


def has_names_of(record: dict[str, Any], task: Task) -> bool:
    """Whether it records the task's id and all of its arguments, the time limit among them."""
    return not _named_difference(record, task, ("render_mode",))


def has_code_of(record: dict[str, Any], task: Task) -> bool:
    """Whether it records the task's present code. Our own tasks have none of the user's."""
    return task.suite.is_tested or record.get("task_identity") == task_identity(task)


def unshared_arguments(record: dict[str, Any], task: Task) -> list[str]:
    """Those that another program's dataset records, and that the task was not given."""
    here, there = _all_arguments(task), record.get("all_env_kwargs", {})
    return [f"{name}={value!r:.40}" for name, value in there.items() if name not in (*here, *_LOOKS)]


def _named_difference(record: dict[str, Any], task: Task, ignored: Sequence[str]) -> str | None:
    def arguments(kwargs: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in _plain(kwargs).items() if name not in ignored}

    spec, made_on = task.envs(1)[0].spec, record.get("env", task.id)
    here, there = arguments(task.kwargs), arguments(record.get("env_kwargs", task.kwargs))
    if "all_env_kwargs" in record:  # another program's, which also lists those of the registration
        here, there = arguments(_all_arguments(task)), arguments(record["all_env_kwargs"])
        differing = [name for name in here if there.get(name, here[name]) != here[name] and name != "reward_type"]
        here, there = ({name: each[name] for name in differing} for each in (here, there))
    # A function that wraps a registered task takes that task's data, unless the data itself says more.
    names = [task.id, *([spec.id] if spec and "task_identity" not in record and "seed" not in record else [])]
    if _family(made_on) in map(_family, names) and here == there:
        return None
    return f"was made on {made_on} {there!r:.200}, not on {task.id} {here!r:.200}"


def _all_arguments(task: Task) -> dict[str, Any]:
    spec = task.envs(1)[0].spec
    return _plain(spec.kwargs if spec else {})


def _plain(kwargs: dict[str, Any]) -> dict[str, Any]:
    return dict(without_paths(json.loads(json.dumps(kwargs, default=str))))


def _family(env_id: str) -> str:
    """The same for every spelling of a task, for its versions, and for a benchmark's datasets of one environment."""
    name = catalog.SHORT_NAMES.get(env_id, env_id).rpartition(":")[2]
    if benchmark := catalog.benchmark_of(name):
        return benchmark.environment
    return name if ":" in env_id and _is_function(env_id) else re.sub(r"-v\d+$", "", name)


def _is_function(env_id: str) -> bool:
    module, _, name = env_id.rpartition(":")
    return bool(module) and name.strip("<>").isidentifier()


def _repeats(dataset: Dataset, task: Task) -> bool | None:
    """Whether the first episodes come out again from their seeds and actions. None if that cannot be tried."""
    record, stored = dataset.record, dataset.episodes.select(slice(_EPISODES_REPLAYED))
    if not record.keys() >= {"policy", "seed", "action_noise"}:  # as everything that Generator.generate has made does
        return None
    if stored.sizes != task.spec.sizes:
        return False
    # Executed actions would get the task's noise a second time, and skills' goals are where their episodes ended.
    steps = 0 if record.get("recorded_actions") == "executed" else _STEPS_REPLAYED
    columns = ("obs", "achieved") if "skills" in record else ("obs", "achieved", "goal")
    for number in range(len(stored)):
        episode = stored.select(slice(number, number + 1))
        replayed = _replayed(episode, task, record, number, steps)
        if not _agree(episode, replayed, columns, steps):
            is_repeatable = _agree(replayed, _replayed(episode, task, record, number, steps), columns, steps)
            return False if is_repeatable else None
    return True


def _replayed(episode: Episodes, task: Task, record: dict[str, Any], number: int, steps: int) -> Episodes:
    actions = iter(episode.action[episode.span(0)])

    def stored_action(seen: Observation, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        return np.array([next(actions)])

    which, most = range(number, number + 1), max(1, min(steps, episode.steps))
    return play(task, stored_action, record["seed"], stream_purpose(record["policy"]), which, most_steps=most).episodes


def _agree(stored: Episodes, replayed: Episodes, columns: Sequence[str], steps: int) -> bool:
    shared = min(stored.steps, replayed.steps, steps)
    ends = [bool(each.terminated[0]) and each.steps == shared for each in (stored, replayed)]
    for name in columns:
        # The goal of a step is settled by the step after it.
        rows = max(1, shared) if name == "goal" else shared + 1
        first, second = (getattr(each, name)[each.span(0)][:rows] for each in (stored, replayed))
        if not np.allclose(first, second, rtol=1e-3, atol=1e-3 * float(np.ptp(first, axis=0).max(initial=0)) + 1e-6):
            return False
    return ends[0] == ends[1]
