"""A batched simulator, which is any Gymnasium VectorEnv, in the form of one environment."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from mpi_utils.errors import BadInput
from rl_modules.envs.vector import WHOLE_BATCH, Stacked, StepResult, each_array

_LAST_OBSERVATION = ("final_obs", "final_observation")
_LAST_INFO = "final_info"


class Batched(gymnasium.Env):
    """It plays the first copy, so that it can be wrapped and probed as any task is.

    After a reset with the option WHOLE_BATCH it plays all of them, and every value has a leading axis of copies.
    Either way it speaks numpy, and the step that ends a copy's episode gives that episode's last observation.
    What a copy gives after that means nothing, until the next reset.
    """

    def __init__(self, simulator: VectorEnv, name: str) -> None:
        self.simulator, self._name, self.copies = simulator, name, int(simulator.num_envs)
        self.observation_space, self.action_space = simulator.single_observation_space, simulator.single_action_space
        self._mode = AutoresetMode(simulator.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._device: torch.device | None = None  # of its arrays, if those are torch's
        self._is_whole, self._ended = False, np.zeros(self.copies, bool)
        self._spare: gymnasium.Env | None = None
        for name in ("compute_reward", "compute_terminated"):
            if function := self._function(name):
                setattr(self, name, partial(self._call, function))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._is_whole, self._ended = WHOLE_BATCH in (options or {}), np.zeros(self.copies, bool)
        # Many simulators take 32 bits, and give each copy the next number.
        seen, _ = self.simulator.reset(seed=None if seed is None else seed % 2**30)
        seen = each_array(self._to_numpy, seen)
        return seen if self._is_whole else each_array(lambda array: array[0], seen), {}

    def step(self, action: Any) -> Any:
        if self._mode == AutoresetMode.DISABLED and self._ended.any():
            self.simulator.reset(options={"reset_mask": self._ended})
        actions = np.array(action if self._is_whole else [action] * self.copies, self.action_space.dtype)
        seen, reward, terminated, truncated, info = each_array(
            self._to_numpy, self.simulator.step(self._to_own(actions))
        )
        reward, *flags = (np.reshape(each, self.copies) for each in (reward, terminated, truncated))
        terminated, truncated = (flag.astype(bool) for flag in flags)
        self._ended = terminated | truncated
        if self._ended.any() and (self._mode == AutoresetMode.SAME_STEP or info.keys() & set(_LAST_OBSERVATION)):
            seen, info = self._last_observation(seen, info), self._last_info(info)
        steps: StepResult = (seen, reward, terminated, truncated, info)
        return steps if self._is_whole else Stacked(steps, np.zeros(1, int))[0]

    def close(self) -> None:
        self.simulator.close()
        if self._spare:
            self._spare.close()

    def _function(self, name: str) -> Callable[..., Any] | None:
        """The simulator's own function of this name, or else that of the environments which it is made of."""
        layer = self.simulator
        while not hasattr(layer, name) and isinstance(layer, VectorWrapper):
            layer = layer.env
        one = layer.envs[0] if isinstance(layer, SyncVectorEnv) else None
        if isinstance(layer, AsyncVectorEnv) and layer.call("has_wrapper_attr", name)[0]:
            one = self._spare = self._spare or layer.env_fns[0]()  # an error would end the process of a real copy
        return getattr(layer, name, one.get_wrapper_attr(name) if one and one.has_wrapper_attr(name) else None)

    def _last_observation(self, seen: Any, info: dict[str, Any]) -> Any:
        """From a simulator that has already begun the next episodes."""
        last = next((info[key] for key in _LAST_OBSERVATION if key in info), None)
        if last is None:
            raise BadInput(
                f"'{self._name}' resets a copy in the step that ends its episode, and its info holds no final_obs, so "
                "each episode would lose its last observation. Have it give final_obs, or turn its autoreset off."
            )
        if not (isinstance(last, np.ndarray) and last.dtype == object):
            return each_array(self._where_ended, last, seen)
        for row in np.flatnonzero(self._ended).tolist():  # Gymnasium's own form: a whole observation for each copy
            each_array(partial(_put, row), seen, each_array(self._to_numpy, last[row]))
        return seen

    def _last_info(self, info: dict[str, Any]) -> dict[str, Any]:
        last = {key: values for key, values in info.get(_LAST_INFO, {}).items() if isinstance(values, np.ndarray)}
        others = {key: values for key, values in info.items() if key not in (*_LAST_OBSERVATION, _LAST_INFO)}
        return others | {
            key: self._where_ended(values, info.get(key, np.zeros_like(values))) for key, values in last.items()
        }

    def _where_ended(self, last: np.ndarray, present: np.ndarray) -> np.ndarray:
        return np.where(self._ended.reshape(-1, *[1] * (present.ndim - 1)), last, present)

    def _call(self, function: Callable[..., Any], achieved: Any, goal: Any, info: Any) -> Any:
        if self._device is not None and isinstance(info, dict):
            info = copy.copy(info)  # of its own class, since probing watches which keys are read
            info.update({key: self._to_own(value) for key, value in info.items()})
        return self._to_numpy(function(*each_array(self._to_own, (achieved, goal)), info))

    def _to_numpy(self, value: Any) -> Any:
        """A copy, since a simulator may write its next step into the same array."""
        if isinstance(value, torch.Tensor):
            self._device, value = value.device, value.numpy(force=True)
        return value.copy() if isinstance(value, np.ndarray) else value

    def _to_own(self, value: Any) -> Any:
        is_converted = self._device is not None and isinstance(value, np.ndarray | np.generic)
        return torch.tensor(value, device=self._device) if is_converted else value


def _put(row: int, batch: np.ndarray, value: Any) -> None:
    batch[row] = value
