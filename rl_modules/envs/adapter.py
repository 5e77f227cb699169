"""Makes any goal task with numbers for observations look like one with three flat float vectors."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import FrameStackObservation, TransformAction

from mpi_utils.errors import BadInput
from rl_modules.envs.flat_layout import NEWEST, FlatLayout, Leaf, as_declared, flattened, has_images, width_of
from rl_modules.envs.goal_columns import BARE
from rl_modules.envs.images import SMALLEST_SIDE, image_type

_ACTION_SHAPE, _FIRST_CHOICE = "unflattened_action_shape", "first_discrete_action"
GOALS = ("achieved_goal", "desired_goal")


def adapted(env: gymnasium.Env, name: str, only_goal_keys: bool = False) -> gymnasium.Env:
    """The environment itself, if it has that form already or is no goal task at all."""
    space = env.observation_space
    if not isinstance(space, spaces.Dict) or not all(key in space.spaces for key in GOALS):
        return env
    if all(space[key].shape == (0,) for key in GOALS):  # it has no goal, and has been given this form before
        return env
    others = sorted((key for key in space.spaces if key not in GOALS), key=lambda key: (key != "observation", key))
    stacked = any(
        isinstance(wrapper, FrameStackObservation) and _goal_spaces(wrapper) == _goal_spaces(env)
        for wrapper in above_compute_reward(env)
    )
    leaves = partial(_leaves, name=name, most_axes=2 + stacked)
    layout = {
        "observation": [leaf for key in others[: 1 if only_goal_keys else None] for leaf in leaves(space[key], [key])]
    }
    layout |= {key: list(leaves(space[key], [key])) for key in GOALS}
    if any(has_images(layout[key]) for key in GOALS):
        raise BadInput(f"cannot train on '{name}': its goals are images. Give them as numbers, such as a position.")
    layout["observation"] = layout["observation"] or layout["achieved_goal"]
    if stacked:  # compute_reward judges one frame's goals
        layout |= {key: [([*path, NEWEST], shape[1:], dtype) for path, shape, dtype in layout[key]] for key in GOALS}
    is_flat = all(
        [(path, len(shape), dtype.startswith("float")) for path, shape, dtype in parts] == [([key], 1, True)]
        for key, parts in layout.items()
    )
    return env if is_flat else Flattened(env, layout)


def above_compute_reward(env: gymnasium.Env) -> list[gymnasium.Wrapper]:
    """The wrappers, outermost first, around the layer of the task that defines compute_reward."""
    wrappers = []
    while isinstance(env, gymnasium.Wrapper):
        function = getattr(env, "compute_reward", None)
        # A wrapper may only hand on the method of the environment within it.
        if function and not isinstance(env, Flattened) and getattr(function, "__self__", env) is env:
            break
        wrappers.append(env)
        env = env.env
    return wrappers


def _goal_spaces(env: gymnasium.Env) -> list[Any]:
    space = env.observation_space
    return [space.spaces.get(key) for key in GOALS] if isinstance(space, spaces.Dict) else []


class Flattened(gymnasium.ObservationWrapper):
    """Every key but the two goals becomes part of `observation`. The task's own functions get goals as it declares."""

    def __init__(self, env: gymnasium.Env, layout: FlatLayout) -> None:
        super().__init__(env)
        self.flat_layout = layout
        widths = {key: sum(map(width_of, leaves)) for key, leaves in layout.items()}
        self.observation_space = spaces.Dict(
            {key: spaces.Box(-np.inf, np.inf, (width,), np.float64) for key, width in widths.items()}
        )
        for function in ("compute_reward", "compute_terminated"):
            if env.has_wrapper_attr(function):
                setattr(self, function, partial(self._call, env.get_wrapper_attr(function)))

    def observation(self, observation: Any) -> dict[str, np.ndarray]:
        return flattened(self.flat_layout, observation)

    def _call(self, function: Callable[..., Any], achieved: np.ndarray, goal: np.ndarray, info: Any) -> Any:
        declared = (
            as_declared(self.flat_layout[key], np.asarray(flat))
            for key, flat in zip(GOALS, (achieved, goal), strict=True)
        )
        return function(*declared, info)


def with_flat_actions(env: gymnasium.Env, bounds: Any = None) -> gymnasium.Env:
    """The environment with a vector of actions, which lie within `bounds`, [low, high], if those are given.

    Discrete actions each get a score, and the one with the highest is taken.
    """
    space = env.action_space
    if isinstance(space, spaces.Discrete):
        if bounds is not None:
            raise BadInput(f"action_bounds have no meaning for the discrete actions {space}.")
        first, scores = int(space.start), spaces.Box(0, 1, (int(space.n),))
        env = TransformAction(env, lambda action: first + _highest(action), scores)
        setattr(env, _FIRST_CHOICE, first)
        return env
    if not isinstance(space, spaces.Box) or (bounds is None and len(space.shape) == 1):
        return env
    try:
        given = (space.low, space.high) if bounds is None else bounds
        low, high = (np.broadcast_to(np.asarray(each, space.dtype), space.shape) for each in given)
        flat = spaces.Box(
            np.maximum(low, space.low).ravel(), np.minimum(high, space.high).ravel(), dtype=low.dtype.type
        )
    except (TypeError, ValueError) as error:
        raise BadInput(
            f"action_bounds must be [low, high], each one number or one for each action, not {bounds!r}."
        ) from error
    env = TransformAction(env, lambda action: action.reshape((*action.shape[:-1], *space.shape)), flat)
    if flat.shape != space.shape:
        setattr(env, _ACTION_SHAPE, space.shape)
    return env


def _highest(scores: np.ndarray) -> Any:
    """A plain int, or an array for a batch."""
    return scores.argmax(-1) if scores.ndim > 1 else int(scores.argmax())


def _leaves(space: spaces.Space[Any], path: list[str | int], name: str, most_axes: int = 2) -> Iterator[Leaf]:
    """The arrays in an observation of this space, which lies at `path`. `name` is the task's, for messages."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from _leaves(part, [*path, key], name, most_axes)
    elif space.shape is None or space.dtype is None or space.dtype.kind not in "fiub":
        raise _unreadable(name, path, "is not numbers")
    elif len(space.shape) > most_axes:
        if not (kind := image_type(space.shape, space.dtype)):
            raise _unreadable(name, path, f"has the shape {space.shape}, and an image needs sides of {SMALLEST_SIDE}")
        yield path, list(space.shape), kind
    elif math.prod(space.shape):
        yield path, list(space.shape), space.dtype.name


def _unreadable(name: str, path: list[str | int], reason: str) -> BadInput:
    return BadInput(
        f"cannot train on '{name}': its observation's {path[-1]!r} {reason}. "
        "Leave it out, or turn it into a vector, in an ObservationWrapper."
    )


def own_leaves(space: spaces.Space[Any], name: str) -> list[Leaf]:
    """The arrays of a whole observation. One that is no dict counts as a dict of one key."""
    return list(_leaves(space if isinstance(space, spaces.Dict) else spaces.Dict({BARE: space}), [], name))


def first_choice(env: gymnasium.Env) -> int | None:
    """The number of the task's first action, if its actions are discrete."""
    return int(env.get_wrapper_attr(_FIRST_CHOICE)) if env.has_wrapper_attr(_FIRST_CHOICE) else None


def action_shape(env: gymnasium.Env) -> list[int] | None:
    """The shape in which the task itself takes an action, if `with_flat_actions` has made a vector of it."""
    return list(env.get_wrapper_attr(_ACTION_SHAPE)) if env.has_wrapper_attr(_ACTION_SHAPE) else None
