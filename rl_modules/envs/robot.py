"""A task that is one physical machine: what can be learned of it without an action, and how it is stepped."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import gymnasium
import numpy as np

from her_modules.episodes import OUTCOME
from mpi_utils.errors import Paused, one_line
from mpi_utils.pause import received_signal
from rl_modules.envs.manners import Seeding
from rl_modules.envs.probe import Contract, contract_of, own_compute_terminated, require_compute_reward
from rl_modules.envs.reward_probe import Trial, Unusable, probe_reward, tolerant
from rl_modules.envs.spec import TaskSpec
from rl_modules.envs.vector import Observation, StepResult

_SEEDING = Seeding(31)  # whether it takes more bits could only be found by resetting it
_FAR = 100.0  # times the first distance to the goal, or 1 if that is less


class Halted(Paused):
    """The machine may be sent nothing more in this launch."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"by {cause}. The same command continues.")
        self.cause = cause

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Halted, (self.cause,)


@dataclass(frozen=True)
class OneRobot:
    """Steps at most one episode. It raises Halted after a signal, and if the connection to the machine fails."""

    env: gymnasium.Env

    def reset(self, seeds: Sequence[int]) -> list[Observation]:
        with _unless_halted():
            return [_SEEDING.reset(self.env, seed) for seed in seeds]

    def step(self, episodes: Sequence[int], actions: np.ndarray) -> list[StepResult]:
        with _unless_halted():
            return [self.env.step(action) for action in actions]


@contextmanager
def _unless_halted() -> Iterator[None]:
    if name := received_signal():
        raise Halted(name)
    try:
        yield
    except (OSError, EOFError) as error:  # time-outs, sockets' errors and pyserial's are all of these
        raise Halted(f"a lost connection to the robot ({one_line(error)})") from error


def at_rest(env: gymnasium.Env, spec: TaskSpec) -> tuple[TaskSpec, Contract, list[Trial]]:
    """What `probe` gives, from one reset and no action. Also the pairs of goals on which the reward was tried."""
    if spec.keeps_own_clock or spec.batch_size:
        raise Unusable(
            "--robot true needs a single task that declares the length of its episodes, as in "
            """--env-kwargs '{"max_episode_steps": 50}'"""
        )
    reward, spec = require_compute_reward(env), spec.with_columns(outcome=len(OUTCOME), demonstrated=1)
    if spec.goal is None:
        return spec, Contract(reward, probed=True, rewards_in_batches=True), []
    with _unless_halted():
        seen, info = env.reset(seed=0)
    achieved, goal = (np.array(seen[key], float) for key in ("achieved_goal", "desired_goal"))
    trials = [Trial(achieved, goal, goal, math.nan, dict(info))]
    reward = tolerant(reward, trials[0])
    if float(reward(achieved, goal, info)) == float(reward(goal, goal, info)):  # it happens to start at its goal
        trials = [trials[0]._replace(achieved=goal + _FAR * max(float(np.linalg.norm(achieved - goal)), 1))]
    facts = probe_reward(reward, own_compute_terminated(env, trials[0]), trials)
    return spec.with_columns(info=facts.info.width), contract_of(facts, reward, ""), trials
