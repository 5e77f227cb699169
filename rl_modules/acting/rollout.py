"""Plays episodes, several environments to one policy call. Training, evaluation and datasets all use this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from her_modules.episodes import COLUMNS, EXTRA_REWARD, OBSERVATION_KEYS, SUCCEEDED, Episodes
from mpi_utils.errors import BadInput, Failure
from mpi_utils.watchdog import TaskClock
from rl_modules.acting.episode_groups import draws_of, groups_of
from rl_modules.acting.payments import Payments, as_number
from rl_modules.envs.info import INTERVENTION, SUCCESS_KEYS
from rl_modules.envs.noisy import EXECUTED_ACTION
from rl_modules.envs.projected import OWN_REWARD
from rl_modules.envs.robot import Halted
from rl_modules.envs.spec import GOAL_KEYS
from rl_modules.envs.task import Task
from rl_modules.envs.vector import Observation, Stacked, StepResult

# Actions [envs, action] for a batch of observations. Row i may draw from generator i only.
Behaviour = Callable[[Observation, Sequence[np.random.Generator]], np.ndarray]

# Is told how many steps were just taken. It may raise an Ending.
OnSteps = Callable[[int], None]


class Proposer(Protocol):
    """Sets the goals of training episodes in the environment's place. Such an episode goes on after any success."""

    def __call__(self, seen: Observation, step: int, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        """Goals [envs, goal] for this step. After step 0, `seen` holds the goals that it gave last."""


@dataclass(frozen=True)
class Rollouts:
    """Episodes that were just played, with their scores."""

    episodes: Episodes
    success: np.ndarray  # [episodes, time limit] after each of the environment's steps; False past the episode's end
    env_return: np.ndarray  # [episodes]
    repeated_steps: np.ndarray | int = 0  # [episodes] steps that took an earlier step's action again
    halted: Halted | None = None  # why a robot's last episode was cut short

    @property
    def env_steps(self) -> np.ndarray:
        return self.episodes.lengths + self.repeated_steps

    @property
    def final_success(self) -> np.ndarray:
        """[episodes] whether each one's last step succeeded."""
        return self.success[np.arange(len(self.episodes)), self.env_steps - 1]

    @classmethod
    def join(cls, parts: Sequence["Rollouts"]) -> "Rollouts":
        return cls(
            Episodes.join([part.episodes for part in parts]),
            np.concatenate([part.success for part in parts]),
            np.concatenate([part.env_return for part in parts]),
            np.concatenate([part.env_steps - part.episodes.lengths for part in parts]),
            parts[-1].halted,
        )


def play(
    task: Task,
    behaviour: Behaviour,
    seed: int,
    purpose: str,
    indices: range,
    proposer: Proposer | None = None,
    stock: bool = False,
    most_steps: int | None = None,
    on_steps: OnSteps | None = None,
    records_executed: bool = False,
    keeps_observations: bool = True,
) -> Rollouts:
    """Episode i draws its start, its goal and its exploration from (seed, purpose, i) alone.

    `most_steps` cuts it short, as a time limit does. `records_executed` keeps actions with the task's noise added.
    Without `keeps_observations`, the episodes' `obs` has no columns, which saves memory where only scores are wanted.
    """
    sets = (
        _Together(task, *draws_of(task, seed, purpose, group), proposer, stock, records_executed, keeps_observations)
        for group in groups_of(task, indices)
    )
    parts = []
    for together in sets:
        parts.append(together.play(behaviour, most_steps, on_steps))
        if (halted := parts[-1].halted) and (purpose != "training" or not parts[-1].episodes.steps):
            raise halted
    played = Rollouts.join(parts)
    # The loop checks training episodes itself, once all ranks have them.
    values = (played.env_return, *(getattr(played.episodes, name) for name in COLUMNS))
    if purpose != "training" and not all(np.isfinite(each).all() for each in values):
        raise _not_finite(task)
    return played


def _not_finite(task: Task) -> Failure:
    return Failure(f"an episode of '{task.id}' has NaN or infinity in an observation, an action or a reward.")


class _Together:
    """Episodes that advance in step with each other."""

    def __init__(
        self,
        task: Task,
        rngs: list[np.random.Generator],
        seeds: list[int],
        proposer: Proposer | None,
        stock: bool,
        records_executed: bool,
        keeps_observations: bool,
    ) -> None:
        self.task, self.proposer, self.batch = task, proposer, task.batch(len(rngs), stock)
        self.rngs, self.seeds = rngs, seeds
        spec, count, self.records_executed = task.spec, len(rngs), records_executed
        shape = (count, spec.horizon + 1)
        widths = dict(spec.columns) | ({} if keeps_observations else {"obs": 0})
        self.columns = {name: np.zeros((*shape, width), np.float32) for name, width in widths.items()}
        self.latest_obs = None if keeps_observations else np.zeros((count, spec.sizes.obs), np.float32)
        self.success, self.terminated = np.zeros((count, task.time_limit), bool), np.zeros(count, bool)
        self.env_return, self.lengths, self.env_steps = np.zeros(count), *np.zeros((2, count), np.int64)
        self.payments = Payments(task, bool(proposer))

    def play(self, behaviour: Behaviour, most_steps: int | None, on_steps: OnSteps | None) -> Rollouts:
        columns, horizon = self.columns, self.task.spec.horizon
        with TaskClock.running():
            first = self.batch.reset(self.seeds)
        for episode, observation in enumerate(first):
            self._record(episode, 0, observation)
        running, halted = list(range(len(self.rngs))), None
        for step in range(horizon)[:most_steps]:
            if not running:
                break
            rows = np.array(running)
            seen = {key: columns[name][rows, step] for name, key in OBSERVATION_KEYS.items()}
            if self.latest_obs is not None:
                seen["observation"] = self.latest_obs[rows]
            rngs = [self.rngs[episode] for episode in running]
            if self.proposer:
                columns["goal"][rows, step] = seen["desired_goal"] = self.proposer(seen, step, rngs)
            columns["action"][rows, step] = behaviour(seen, rngs)
            try:
                running = self._act(running, step)
            except Halted as cause:
                columns["action"][rows, step], halted = 0, cause
                break
            if on_steps:
                on_steps(len(rngs) * self.task.repeat)
        flat = {name: column.reshape(len(column) * (horizon + 1), column.shape[2]) for name, column in columns.items()}
        starts = np.arange(len(self.rngs)) * (horizon + 1)
        episodes = Episodes(**flat, starts=starts, lengths=self.lengths, terminated=self.terminated, dropped=0)
        if "outcome" in columns and len(episodes):
            self.payments.split(episodes)
        return Rollouts(episodes, self.success, self.env_return, self.env_steps - self.lengths, halted)

    def _act(self, running: list[int], step: int) -> list[int]:
        """The episodes that go on."""
        latest: dict[int, StepResult] = {}
        recorded: list[int] = []
        for _ in range(self.task.repeat):
            if running:
                for episode in running if latest else ():  # before the next step, which may write over what it gave
                    self.payments.passed(episode * (self.task.spec.horizon + 1) + step, latest[episode])
                # Indexing by a list makes a copy, which an environment is free to change.
                with TaskClock.running():
                    outcomes = self.batch.step(running, self.columns["action"][running, step])
                if isinstance(outcomes, Stacked) and self.task.repeat == 1:
                    recorded, running, outcomes = self._record_at_once(np.array(running), step, outcomes)
                latest.update(zip(running, outcomes, strict=True))
                running = [episode for episode in running if self._goes_on(episode, latest[episode])]
        for episode, outcome in latest.items():
            self._end_step(episode, step, outcome)
        return sorted(recorded + running)

    def _record_at_once(self, running: np.ndarray, step: int, steps: Stacked) -> tuple[list[int], list[int], Stacked]:
        """Records the ordinary steps of a batch. Returns their episodes, and the other episodes with their steps.

        A step is ordinary if it neither ends its episode nor moves its goal.
        """
        (seen, reward, terminated, truncated, info), key = steps.whole, self.task.contract.success_key
        is_plain = self.task.contract.probed and "info" not in self.columns and step + 1 < self.task.time_limit
        is_ordinary = ~steps.of(terminated | truncated) & is_plain
        is_ordinary &= (steps.of(seen["desired_goal"]).astype(np.float32) == self.columns["goal"][running, step]).all(1)
        if key:  # a success that is missing or NaN is refused one episode at a time
            is_given = info.get(f"_{key}", key in info)
            is_ordinary &= steps.of(is_given & (info.get(key) == info.get(key)))
        own, episodes = Stacked(steps.whole, steps.rows[is_ordinary]), running[is_ordinary]
        if len(episodes):
            seen = {name: own.of(values) for name, values in seen.items()}
            succeeded = own.of(info[key]) if key else self.task.rewarded(seen["achieved_goal"], seen["desired_goal"])
            self._record(episodes, step + 1, seen)
            self.success[episodes, step], self.lengths[episodes], self.env_steps[episodes] = succeeded, *[step + 1] * 2
            self.env_return[episodes] += own.of(info.get(OWN_REWARD, reward))
            self.columns["outcome"][episodes, step, EXTRA_REWARD] = own.of(reward)
            self.columns["outcome"][episodes, step, SUCCEEDED] = self.success[episodes, step]
        return episodes.tolist(), running[~is_ordinary].tolist(), Stacked(steps.whole, steps.rows[~is_ordinary])

    def _goes_on(self, episode: int, outcome: StepResult) -> bool:
        seen, reward, terminated, truncated, info = outcome
        self.success[episode, self.env_steps[episode]] = succeeded = self._succeeded(seen, info)
        self.env_return[episode] += info.get(OWN_REWARD, as_number(reward))
        self.env_steps[episode] += 1
        if self.env_steps[episode] == self.task.time_limit:
            if self.task.spec.keeps_own_clock and self.task.contract.probed and not (terminated or truncated):
                raise BadInput(
                    f"an episode of '{self.task.id}' went on past step {self.task.time_limit}, where its first ones "
                    """were truncated. Give its time limit, as in --env-kwargs '{"max_episode_steps": 500}'."""
                )
            # Many tasks set both flags when time is up. That is no failure, so learners must bootstrap from it.
            terminated = terminated and (not truncated or (succeeded and self.task.contract.ends_on_success))
        self.terminated[episode] = terminated and not (self.proposer and succeeded)
        return not (truncated or self.terminated[episode])

    def _succeeded(self, seen: Observation, info: dict[str, Any]) -> bool:
        """What the step's info says, or else whether the step earned the best reward."""
        contract = self.task.contract
        if not self.task.spec.goal:
            return bool(info.get(contract.success_key))
        is_known = contract.probed and not self.task.is_robot
        key = contract.success_key if is_known else next((key for key in SUCCESS_KEYS if key in info), "")
        if key:
            if key not in info:
                raise Failure(f"a step of '{self.task.id}' gave no info['{key}']. Every step must.")
            if info[key] != info[key]:
                raise Failure(f"a step of '{self.task.id}' gave NaN for info['{key}'].")
            return bool(info[key])
        achieved, goal = (np.array(seen[name]) for name in GOAL_KEYS[1:])
        if contract.probed:
            return bool(self.task.rewarded(achieved[None], goal[None])[0])
        return self._computed(achieved, goal, info) >= self._computed(goal, goal, info)

    def _computed(self, achieved: np.ndarray, goal: np.ndarray, info: dict[str, Any]) -> float:
        return float(self.task.contract.compute_reward(achieved, goal, info))

    def _end_step(self, episode: int, step: int, outcome: StepResult) -> None:
        (observation, reward, _, _, info), contract, columns = outcome, self.task.contract, self.columns
        self.lengths[episode] += 1
        self._record(episode, step + 1, observation)
        if self.records_executed:
            columns["action"][episode, step] = info[EXECUTED_ACTION]
        if (taken := info.get(INTERVENTION)) is not None:
            columns["action"][episode, step] = self.task.spec.actions.as_vector(taken)
            if "demonstrated" in columns:
                columns["demonstrated"][episode, step] = 1
        if "info" in columns:
            columns["info"][episode, step] = contract.info.pack(info)
        if "outcome" in columns:
            columns["outcome"][episode, step, EXTRA_REWARD] = as_number(reward)  # all of it, until it is split
            columns["outcome"][episode, step, SUCCEEDED] = self.success[episode, self.env_steps[episode] - 1]
        goals = columns["goal"][episode, step : step + 2]
        if self.proposer:
            goals[1] = goals[0]
        elif goals[0].tobytes() != goals[1].tobytes():
            self._settle_goal(episode, step, as_number(reward), info)

    def _settle_goal(self, episode: int, step: int, reward: float, info: dict[str, Any]) -> None:
        """The goal moved. A step keeps the one that it was rewarded under, which mazes show one step late."""
        goals, achieved = self.columns["goal"][episode, step : step + 2], self.columns["achieved"][episode, step + 1]
        under_old, under_new = (abs(self._computed(achieved, goal, info) - reward) for goal in goals)
        if under_new < under_old:
            goals[0] = goals[1]

    def _record(self, episode: int | np.ndarray, row: int, observation: Observation) -> None:
        for name, key in OBSERVATION_KEYS.items():
            if name != "obs" or self.latest_obs is None:
                self.columns[name][episode, row] = observation[key]
        if self.latest_obs is not None:
            self.latest_obs[episode] = observation["observation"]
            if not np.isfinite(self.latest_obs[episode]).all():
                raise _not_finite(self.task)
