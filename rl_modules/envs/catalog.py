"""From the name a user types to a Gymnasium environment."""

import contextlib
import inspect
import os
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator, parse_env_id
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import TimeLimit

from mpi_utils.errors import BadInput, one_line, unknown_name
from mpi_utils.watchdog import TaskClock
from offline_data.portable import lacks_paths
from rl_modules.envs import MOST_REPEATS, REPEAT, functions, open_copies, window
from rl_modules.envs.adapter import GOALS, adapted, with_flat_actions
from rl_modules.envs.batched import Batched
from rl_modules.envs.goal_task import GoalTask
from rl_modules.envs.noisy import NoisyActions
from rl_modules.envs.own_cameras import allow_rendering
from rl_modules.envs.projected import Projected, is_projectable
from rl_modules.envs.suite import Benchmark
from rl_modules.envs.tasks.suites import SUITES, suite_of
from rl_modules.envs.time_limit import own_time_limit
from rl_modules.envs.without_goal import WithoutGoal
from rl_modules.settings.arguments import as_given
from rl_modules.settings.user_modules import import_named, module_name, refuse_import

# The environment arguments that are ours. As arguments they are recorded wherever the task is.
NOISE, PROJECTED = "executed_action_noise", "projected"
ACTION_BOUNDS = "action_bounds"
ONLY_GOAL_KEYS = "only_goal_keys"  # leaves out an observation's further keys
GOAL = "goal_from"  # the arguments of `as_goal_task`
ROBOT = "physical_robot"  # holds --robot
COPIES = "num_envs"  # Gymnasium's own argument, which asks for a registered task's batched form
_GOAL_FLAGS = {"achieved_goal": "achieved", "desired_goal": "desired", "success_radius": "radius"}
_OURS = (NOISE, REPEAT, PROJECTED, ACTION_BOUNDS, ONLY_GOAL_KEYS, GOAL, ROBOT)
_MODEL_FILES = {".xml": "a MuJoCo model", ".mjcf": "a MuJoCo model", ".mjb": "a MuJoCo model", ".urdf": "a robot model"}

REGISTRY = gymnasium.registry  # with the tasks of every suite
SHORT_NAMES = {short: env_id for suite in SUITES for short, env_id in suite.short_names.items()}


def resolve(name: str) -> str:
    """The id for a short name, a Gymnasium id, `module:Id` or `module:function`. The module stays part of the id."""
    if functions.function_named(name):
        return name
    _refuse_file(name)
    module, _, env_id = SHORT_NAMES.get(name, name).rpartition(":")
    if module:
        import_named(name, "task")
        if functions.function_named(name):
            return name
    newest = {spec.name: spec.id for spec in sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0)}
    with contextlib.suppress(gymnasium.error.Error):
        _, family, version = parse_env_id(env_id)
        is_older = version is not None and newest.get(family, env_id) != env_id
        if is_older and (env_id not in gymnasium.registry or suite_of(env_id).is_retired(env_id)):
            raise BadInput(f"'{env_id}' is retired or does not exist. Use '{newest[family]}'; its scores may differ.")
    if env_id not in gymnasium.registry:
        raise BadInput(
            f"{unknown_name('task', name, [*SHORT_NAMES, *newest.values()])} "
            + (
                f"'{module}' must register the id with gymnasium (not old gym), or hold a function of that name."
                if module
                else "If another package registers it, put that first, as in panda_gym:PandaReach-v3."
            )
        )
    return f"{module}:{env_id}" if module else env_id


def _refuse_file(name: str) -> None:
    suffix = os.path.splitext(name)[1].lower()
    if suffix in _MODEL_FILES:
        raise BadInput(
            f"'{name}' names {_MODEL_FILES[suffix]} file, which has no goals or rewards and so is not a task. "
            "rl_modules.MujocoGoalEnv makes one of an MJCF file. See docs/your-own-task.md."
        )
    if suffix == ".py":
        raise BadInput(f"'{name}' names a Python file. Add the task's id or function, as in {name}:make_env.")


def is_registered(env_id: str) -> bool:
    return env_id.rpartition(":")[2] in gymnasium.registry


def is_same_task(one: str, other: str) -> bool:
    """Whether two ids differ in nothing but where they import the task from."""
    (module, _, name), (other_module, _, other_name) = one.rpartition(":"), other.rpartition(":")
    files = {module_name(each).rpartition(".")[2] for each in (module, other_module)} - {"__main__"}
    return name == other_name and (is_registered(name) or len(files) < 2)


def recorded_task(
    file: str, record: dict[str, Any], env: str | None, kwargs: dict[str, Any] | None
) -> tuple[str, dict[str, Any]]:
    """The task that the user gave, or else the file's, with the recorded arguments that the given ones leave.

    The noise, the action repeat and our other arguments hold on any task. A task's own hold only on that task.
    """
    recorded = record.get("env") or ""
    if env is None and not recorded:
        raise BadInput(f"{file} does not say which task it is for. Name it with --env.")
    if env is None:
        refuse_import(file, recorded)
    env_id = resolve(env or recorded)
    is_same = is_same_task(env_id, recorded)
    kept = {
        name: value
        for name, value in (record.get("env_kwargs") or {}).items()
        if name in _OURS or (is_same and functions.leaves_open(env_id, name))
    }
    merged = kept | (kwargs or {})
    if lacking := [name for name, value in merged.items() if lacks_paths(value)]:
        raise BadInput(
            f"{file} does not hold the path that was its task's argument '{lacking[0]}'. Give it in --env-kwargs."
        )
    return env_id, merged


def with_noise(kwargs: dict[str, Any] | None, noise: float | None) -> dict[str, Any]:
    """Environment arguments with this action noise. None keeps theirs."""
    return _with_argument(kwargs, NOISE, noise, neutral=0)


def with_repeat(kwargs: dict[str, Any] | None, repeat: int | None) -> dict[str, Any]:
    """Environment arguments with this action repeat. None keeps theirs."""
    return _with_argument(kwargs, REPEAT, repeat, neutral=1)


def task_arguments(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The environment arguments that a run's settings stand for, given by name."""
    kwargs = with_noise(settings.get("env_kwargs"), settings.get("env_noise"))
    goal = {name: settings[flag] for flag, name in _GOAL_FLAGS.items() if settings.get(flag) is not None}
    if 0 < len(goal) < len(_GOAL_FLAGS):
        raise BadInput("--achieved-goal, --desired-goal and --success-radius go together. Give all three.")
    kwargs |= {ROBOT: True} if settings.get("robot") else {}
    return with_repeat(kwargs, settings.get("action_repeat")) | ({GOAL: goal} if goal else {})


def _with_argument(kwargs: dict[str, Any] | None, name: str, value: float | None, neutral: float) -> dict[str, Any]:
    """The neutral value is left out, so that the task is recorded as the plain one."""
    others = {key: theirs for key, theirs in (kwargs or {}).items() if value is None or key != name}
    return others if value in (None, neutral) else others | {name: value}


def action_repeat(kwargs: dict[str, Any]) -> int:
    repeat = kwargs.get(REPEAT, 1)
    if not isinstance(repeat, int) or not 1 <= repeat <= MOST_REPEATS:
        raise BadInput(f"{REPEAT} must be a whole number from 1 to {MOST_REPEATS}, not {repeat!r}.")
    return repeat


def declared_horizon(name: str, kwargs: dict[str, Any]) -> int | None:
    """Actions in an episode, if the task's registration or its arguments say. It builds nothing."""
    env_id = resolve(name)
    limit = suite_of(env_id).arguments(env_id, as_given(kwargs)).get("max_episode_steps")
    if not limit and not functions.function_named(env_id):
        limit = _spec(env_id).max_episode_steps
    return _in_actions(limit, kwargs)


def horizon(name: str, kwargs: dict[str, Any]) -> int | None:
    """Actions in an episode, as far as can be told without probing the task."""
    if declared := declared_horizon(name, kwargs):
        return declared
    limit = functions.time_limit(env := make(resolve(name), kwargs))
    with TaskClock.running(), contextlib.suppress(Exception):  # probing the task says what is wrong with it
        limit = limit or own_time_limit(env)
    open_copies.close(env)  # some tasks allow only one copy at a time
    return _in_actions(limit, kwargs)


def _in_actions(steps: Any, kwargs: dict[str, Any]) -> int | None:
    return -(-steps // action_repeat(kwargs)) if isinstance(steps, int) and steps > 0 else None


def short_name(env_id: str) -> str:
    return next((short for short, full in SHORT_NAMES.items() if full == env_id), env_id)


def benchmark_of(env_id: str) -> Benchmark | None:
    return suite_of(env_id).benchmark(env_id)


def labels_of(env_id: str) -> tuple[str, ...]:
    return suite_of(env_id).labels(env_id)


def surely_has_goals(name: str, kwargs: Mapping[str, Any]) -> bool:
    """As far as can be told without building the task."""
    return bool(kwargs.get(GOAL) or kwargs.get(PROJECTED)) or suite_of(resolve(name)).has_goals


def may_be_batched(name: str) -> bool:
    """As far as can be told without building the task."""
    return not suite_of(resolve(name)).is_tested


def takes_argument(name: str, argument: str) -> bool:
    """Whether the task's class or function has a parameter of this name. It builds nothing."""
    env_id = resolve(name)
    build: Any = functions.function_named(env_id) or _spec(env_id).entry_point
    build = load_env_creator(build) if isinstance(build, str) else build
    return build is not None and argument in inspect.signature(build).parameters


def make_env(name: str, **kwargs: Any) -> gymnasium.Env:
    """The Gymnasium environment that `--env name` means, with `kwargs` as those of `--env-kwargs`.

    It is the one that training steps: its observation is a dict of flat vectors, and its action is a vector.
    """
    return make(resolve(name), kwargs)


def public_spec(env_id: str, kwargs: dict[str, Any]) -> EnvSpec | None:
    """How another program builds the task again: through `make_env`, which stays where it is. None for a function."""
    if functions.function_named(env_id):
        return None
    limit = declared_horizon(env_id, with_repeat(kwargs, 1))
    return EnvSpec(_spec(env_id).id, "rl_modules:make_env", max_episode_steps=limit, kwargs={"name": env_id} | kwargs)


def make(env_id: str, kwargs: dict[str, Any]) -> gymnasium.Env:
    """A new copy. `kwargs` may be in the form in which they are recorded."""
    kwargs = {name: as_given(value) for name, value in kwargs.items() if name != REPEAT}
    noise, projected, is_robot = kwargs.pop(NOISE, 0), kwargs.pop(PROJECTED, False), kwargs.pop(ROBOT, False)
    only_goal_keys, bounds = bool(kwargs.pop(ONLY_GOAL_KEYS, False)), kwargs.pop(ACTION_BOUNDS, None)
    if (goal := kwargs.pop(GOAL, None)) and not (isinstance(goal, dict) and goal.keys() == {*_GOAL_FLAGS.values()}):
        raise BadInput(f"{GOAL} must hold {', '.join(_GOAL_FLAGS.values())}, not {goal!r}.")
    if not isinstance(projected, bool):
        raise BadInput(f"{PROJECTED} must be true or false, not {projected!r}.")
    if not isinstance(noise, int | float) or not noise >= 0:
        raise BadInput(f"{NOISE} must be a number of at least 0, not {noise!r}.")
    allow_rendering()
    # An error in the user's own function keeps its traceback.
    function = functions.function_named(env_id)
    with TaskClock.running():
        env = functions.build(function, env_id, kwargs) if function else _registered(env_id, kwargs)
    if goal and suite_of(env_id).is_tested and env.has_wrapper_attr("compute_reward"):
        raise BadInput(f"'{env_id}' has goals of its own. Leave out --achieved-goal, --desired-goal and their radius.")
    if isinstance(env.unwrapped, Batched) and (noise or projected):
        raise BadInput(
            f"'{env_id}' is a batched simulator, which can be given neither action noise nor invented goals."
        )
    env = GoalTask(env, **goal, may_reset=not is_robot) if goal else env
    if (projected or hasattr(env.unwrapped, "projection")) and is_projectable(env):
        with _refusing_arguments(env_id, kwargs):
            env = Projected(env, suite_of(env_id).projection(env_id))
    for suite in SUITES:
        suite.speed_up(env)
    env = as_trained_on(env, env_id, only_goal_keys, bounds)
    return NoisyActions(env, noise) if noise else env


def as_trained_on(env: gymnasium.Env, name: str, only_goal_keys: bool = False, bounds: Any = None) -> gymnasium.Env:
    """The environment with a vector of actions, and a dict of three vectors for its observation."""
    env = with_flat_actions(env, bounds)
    has_goal = isinstance(seen := env.observation_space, gymnasium.spaces.Dict) and seen.keys() & set(GOALS)
    return adapted(env, name, only_goal_keys) if has_goal else WithoutGoal(env, name)


def _registered(env_id: str, kwargs: dict[str, Any]) -> gymnasium.Env:
    spec, suite = _spec(env_id), suite_of(env_id)
    with _refusing_arguments(env_id, kwargs):
        build = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    if build is None or (spec.vector_entry_point and COPIES in kwargs):
        return _batched(env_id, kwargs)
    if isinstance(build, type) and issubclass(build, VectorEnv):
        raise _wrong_entry_point(env_id)
    defaults: dict[str, Any] = {"disable_env_checker": True}
    if spec.kwargs.get("render_mode", "human" if window.opens_by_default(build) else None) == "human":
        defaults["render_mode"] = None
    with _refusing_arguments(env_id, kwargs), suite.building(spec.id):
        try:
            env = open_copies.opened(gymnasium.make(spec.id, **defaults | suite.arguments(env_id, kwargs)))
        except TypeError as error:
            if "gymnasium.Env" in str(error) and "VectorEnv" in str(error):  # which a function has returned
                raise _wrong_entry_point(env_id) from error
            raise
    if "render_mode" not in kwargs:
        window.keep_shut(env)
    return env


def _batched(env_id: str, kwargs: dict[str, Any]) -> gymnasium.Env:
    spec = _spec(env_id)
    with _refusing_arguments(env_id, kwargs):
        env = open_copies.opened(Batched(gymnasium.make_vec(spec, **kwargs), env_id))
    return TimeLimit(env, limit) if (limit := kwargs.get("max_episode_steps", spec.max_episode_steps)) else env


def _wrong_entry_point(env_id: str) -> BadInput:
    return BadInput(f"'{env_id}' builds a Gymnasium VectorEnv. Register that as its vector_entry_point instead.")


@contextlib.contextmanager
def _refusing_arguments(env_id: str, kwargs: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, AssertionError, gymnasium.error.Error) as error:
        raise BadInput(f"cannot build '{env_id}' with arguments {kwargs} ({one_line(error)}).") from error


def _spec(env_id: str) -> EnvSpec:
    return gymnasium.registry[env_id.rpartition(":")[2]]
