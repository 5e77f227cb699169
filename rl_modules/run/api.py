"""`train` and `evaluate`, for scripts and notebooks. Under mpirun, every rank must make the same call."""

import json
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpi_utils.errors import BadInput, Paused
from mpi_utils.failure import hosted_world
from mpi_utils.paths import starting_here
from rl_modules.records.files import POLICY, SUMMARY, read_metrics, read_summary
from rl_modules.run.options import SHARED_FLAGS
from rl_modules.settings.parser import FlagParser

# All else is imported within the calls, since importing the simulators sets environment variables.
if TYPE_CHECKING:
    from mpi_utils.world import World
    from rl_modules.acting.policy import Policy
    from rl_modules.envs.functions import EnvFunction
    from rl_modules.run.method import Method
    from rl_modules.settings.layers import Settings


@dataclass(frozen=True)
class TrainResult:
    """What `train` returns, on every rank.

    Attributes:
        policy: The latest policy, as `load_policy` gives it. None if the run has not saved one yet.
        metrics: The lines of the run's metrics.jsonl, one for each evaluation.
        run_dir: The run's directory.
        finished: False if the run paused, in which case a call with this `run_dir` continues it.
        outcome: "solved", "learned" or "not_learned". None until the run is finished.
        diagnosis: What kept the run from learning, a sentence for each finding. Empty for a healthy or unfinished run.
    """

    policy: "Policy | None"
    metrics: list[dict[str, Any]]
    run_dir: Path
    finished: bool
    outcome: str | None = None
    diagnosis: list[str] = field(default_factory=list)


def train(
    env: "str | EnvFunction | None" = None,
    method: "str | Method | None" = None,
    run_dir: str | os.PathLike[str] | None = None,
    on_evaluation: Callable[[dict[str, Any]], object] | None = None,
    **settings: Any,
) -> TrainResult:
    """Trains a policy, as `python -m launch.train` does. Bad input raises a ValueError.

    Args:
        env: A task's name, or a function that builds a new copy of the environment each time it is called.
        method: A method's name, or a Method.
        run_dir: The run's directory. An unfinished run there is resumed, and a finished one is returned as it is.
        on_evaluation: Is called on rank 0 with each new line of metrics. If it returns True, the run finishes there.
        **settings: Any flag of the command, with underscores: `n_epochs=3, lr_actor=3e-4`.
    """
    started = time.perf_counter()
    with _as_a_guest(env) as (world, env_name):
        from rl_modules.run.directory import run_path
        from rl_modules.run.resolve import preview, resolve, resolve_run
        from rl_modules.run.trainer import run_training

        if on_evaluation is not None and not callable(on_evaluation):
            raise BadInput(f"on_evaluation must be a function, not {on_evaluation!r}.")
        only_prints = _read({"print_settings": settings.pop("print_settings", None)}).get("print_settings")
        values = settings | {"env": env_name, "method": method, "run_dir": run_dir}
        _require_the_same_call(world, first := resolve(values, measures=False))
        is_code = callable(env) or not isinstance(method, str | None)
        if is_code and "run_dir" not in first.given and not only_prints:
            # A name says nothing of what a function does, so an earlier run of that name is no match.
            values |= {"run_dir": world.on_root(lambda: _dated(run_path(first))), "save_dir": None}
        path = run_path(resolve(values, measures=False))
        if not only_prints:
            path = run_path(resolved := resolve_run(values, world.on_root))  # the task may have chosen the method
            with suppress(Paused):
                run_training(resolved, world, on_evaluation, started)
        elif world.is_root:
            print(json.dumps(preview(values), indent=2))
        return _result(world, path)


def evaluate(
    policy: "Policy | str | os.PathLike[str]",
    env: "str | EnvFunction | None" = None,
    episodes: int | None = None,
    *,
    seed: int = 0,
    env_kwargs: dict[str, Any] | None = None,
    env_noise: float | None = None,
    skill: int | None = None,
    cycling: bool | None = None,
    table: str | os.PathLike[str] | None = None,
) -> dict[str, float]:
    """Scores a policy, as `python -m launch.evaluate` does, and returns the `Test/` keys of metrics.jsonl.

    Args:
        policy: A policy, its file, or a run directory.
        env: As for `train`. By default it is the task that the policy was trained on, if that needs no import.
        episodes: How many to play: by default 100, or 10 of each skill.
        seed: Chooses the episodes. 0 gives those of training's evaluations.
        env_kwargs: Keyword arguments for building the environment. Those of training hold unless given here.
        env_noise: The standard deviation of noise on every action; by default as in training.
        skill: For a policy with skills, the one to score.
        cycling: For a policy that works on one object at a time, False keeps it on the first.
        table: A CSV file to write, with each episode's scores, start and goal.
    """
    with _as_a_guest(env) as (world, env_name):
        from rl_modules.acting.policy import Policy
        from rl_modules.acting.policy_file import load_policy
        from rl_modules.acting.saved_policy import task_for
        from rl_modules.acting.scoring import score

        if not isinstance(policy, Policy | str | os.PathLike):
            raise BadInput(f"evaluate takes a policy or its path, not a {type(policy).__name__}.")
        name, opened = ("this policy", policy) if isinstance(policy, Policy) else (str(policy), load_policy(policy))
        given = _read({"episodes": episodes, "seed": seed, "skill": skill, "cycling": cycling})
        changes = _read({"env_kwargs": env_kwargs, "env_noise": env_noise})
        task = task_for(opened, name, env_name, changes.get("env_kwargs"), changes.get("env_noise"), world)
        steps = changes.get("env_kwargs", {}).get("max_episode_steps")
        return score(
            opened, name, task, world, skill_steps=steps, table=None if table is None else Path(table), **given
        )


def _read(values: dict[str, Any]) -> dict[str, Any]:
    """Checks the keywords that are not settings of a run, and leaves out those that are None."""
    parser = FlagParser()
    for name, options in SHARED_FLAGS.items():
        parser.add_argument(name, type=options["type"])
    parser.add_switch("--cycling", "")
    parser.add_switch("--print-settings", "")
    return {name: value for name, value in parser.read(values).items() if value is not None}


@contextmanager
def _as_a_guest(env: "str | EnvFunction | None") -> Iterator[tuple["World", str | None]]:
    """Yields the ranks and the task's name, and afterwards leaves the host program as it was."""
    with starting_here(), _anchoring_imports(), _restoring_variables(), hosted_world() as world, _restoring_libraries():
        from rl_modules.envs.functions import hosting

        with hosting(env) as name:
            yield world, name


@contextmanager
def _anchoring_imports() -> Iterator[None]:
    """A notebook finds modules through "" in sys.path, which would move if the task changed directory."""
    anchored = [(entry, os.path.abspath(entry)) for entry in sys.path if not os.path.isabs(entry)]
    for entry, absolute in anchored:
        sys.path[sys.path.index(entry)] = absolute
    try:
        yield
    finally:
        for entry, absolute in anchored:
            # By identity, since the same folder may also be listed by its absolute path.
            sys.path[:] = [entry if each is absolute else each for each in sys.path]


@contextmanager
def _restoring_variables() -> Iterator[None]:
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _restoring_libraries() -> Iterator[None]:
    import numpy as np
    import torch

    threads, dtype, numpy_state, python_state = (
        torch.get_num_threads(),
        torch.get_default_dtype(),
        np.random.get_state(),
        random.getstate(),
    )
    torch.set_default_dtype(torch.float32)
    try:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)
        np.random.set_state(numpy_state)
        random.setstate(python_state)


def _require_the_same_call(world: "World", settings: "Settings") -> None:
    first, *others = world.gather_all(settings.given)  # a task that does not repeat may be measured differently
    for rank, values in enumerate(others, 1):
        if differing := [name for name in first | values if first.get(name) != values.get(name)]:
            raise BadInput(
                f"all ranks train one run together, but rank {rank} was given another {differing[0]} than rank 0. "
                "For several runs, call train once for each, or use launch.sweep."
            )


def _dated(default: Path) -> Path:
    return default.with_name(f"{default.name}-{datetime.now():%Y%m%d-%H%M%S-%f}")


def _result(world: "World", path: Path) -> TrainResult:
    """Rank 0 reads the files, since other nodes may not see them."""
    from rl_modules.acting.policy_file import policy_from, read_contents

    saved = world.on_root(lambda: read_contents(path / POLICY) if (path / POLICY).exists() else None)
    metrics, summary, finished = world.on_root(
        lambda: (read_metrics(path), read_summary(path), (path / SUMMARY).exists())
    )
    verdict = {key: summary[key] for key in ("outcome", "diagnosis") if key in summary}
    return TrainResult(policy_from(*saved) if saved else None, metrics, path, finished, **verdict)
