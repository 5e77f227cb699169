"""Plays the episodes of OGBench's arm datasets, with the package's oracles and by the published procedures."""

import importlib
from typing import Any

import numpy as np

from rl_modules.envs.suite import Trajectory
from rl_modules.envs.tasks.ogbench.datasets import OGBenchDataset
from rl_modules.envs.tasks.ogbench.simulator import Simulator

_STACKING = {"single": (0, 0), "double": (0, 0.25), "triple": (0.05, 0.35), "quadruple": (0.1, 0.5)}
_MOST_ARM_NOISE, _ARM_NOISE_SCALES = 0.1, np.array([1, 1, 1, 3, 10])


class ArmCollector:
    """Does one random sub-task after another: by noisy plans for `play`, and by noisy reactions for `noisy`."""

    def __init__(self, dataset: OGBenchDataset) -> None:
        self._dataset = dataset
        self._simulator = Simulator(dataset, terminate_at_goal=False, mode="data_collection")

    def play(self, rng: np.random.Generator) -> Trajectory:
        while (path := self._attempt(rng)) is None:
            pass
        return path

    def _attempt(self, rng: np.random.Generator) -> Trajectory | None:
        dataset, env, is_noisy = self._dataset, self._simulator.env, self._dataset.kind == "noisy"
        stacking = rng.uniform(*_STACKING.get(dataset.size, (0.5, 0.5)))
        deviations = is_noisy * rng.uniform(0, _MOST_ARM_NOISE) * _ARM_NOISE_SCALES
        random_share = is_noisy * (0.2 if dataset.family == "puzzle" else 0.1)
        state, info = self._simulator.reset(rng)
        seen, actions = [state], []
        with self._simulator.own_randomness():
            oracle = self._oracle(state, info)
            for _ in range(dataset.episodes_and_steps[1]):
                if rng.random() < random_share:
                    actions.append(rng.uniform(-1, 1, len(deviations)))
                else:
                    actions.append(rng.normal(oracle.select_action(seen[-1], info), deviations).clip(-1, 1))
                state, *_, info = env.step(actions[-1])
                seen.append(state)
                if dataset.family == "scene" and _is_out_of_sight(*info["privileged/block_0_pos"][1:]):
                    return None
                if oracle.done:
                    oracle = self._oracle(*env.set_new_target(p_stack=stacking))
        return np.array(seen), np.array(actions)

    def _oracle(self, state: np.ndarray, info: dict[str, Any]) -> Any:
        """The one for the sub-task that `info` names, ready to begin it."""
        target, family = info["privileged/target_task"], self._dataset.family
        style = "markov" if self._dataset.kind == "noisy" else "plan"
        arguments: dict[str, Any] = {"min_norm": 0.4} if style == "markov" else {"noise": 0.1, "noise_smoothing": 0.5}
        arguments |= {"gripper_always_closed": True} if family == "puzzle" else {}
        arguments |= {"max_step": 100} if (family, target, style) == ("scene", "cube", "markov") else {}
        module = importlib.import_module(f"ogbench.manipspace.oracles.{style}.{target}_{style}")
        oracle = getattr(module, f"{target.title()}{style.title()}Oracle")(env=self._simulator.env, **arguments)
        oracle.reset(state, info)
        return oracle


def _is_out_of_sight(y: float, z: float) -> bool:
    """Whether the scene's cube has left the table to the right, or to the left without being in the drawer."""
    return y >= 0.29 or (y <= -0.3 and not 0.06 <= z <= 0.08)
