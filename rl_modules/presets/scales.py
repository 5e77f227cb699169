"""The formulas that preset files call. Each turns scales of the task into a condition or a value."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from rl_modules.envs import REPEAT, catalog
from rl_modules.envs.spec import TaskSpec
from rl_modules.presets.measurements import Measurements, measure, measure_repeat, spec_of
from rl_modules.presets.time_scale import FEWEST_ACTIONS
from rl_modules.settings.layers import UNMEASURED, Layers

_SHORT, _SHORTEST_TRIP = 50, 100  # in actions
_KEPT = 0.7


class Unmeasured(Exception):
    """A formula needs a scale that only building the task would give."""


class Scales:
    """A task's scales, each found when a formula first asks for it.

    `asked` holds the user's settings. `builds` is whether the task may be built, and `is_measurable` whether random
    episodes tell anything of it. `below` holds the layers so far, and `defaults` what lies beneath them.
    """

    def __init__(
        self,
        env: str,
        asked: Mapping[str, Any],
        builds: bool,
        is_measurable: bool,
        below: Layers,
        defaults: Mapping[str, Any],
    ) -> None:
        self._env, self._asked, self._most_copies, self._builds = env, asked, asked.get("envs_per_rank"), builds
        self._is_measurable, self._below, self._defaults = is_measurable, below, defaults

    def named(self, name: str) -> Any:
        """A formula's argument: a scale, or else a setting's value so far."""
        if hasattr(Scales, name):
            return getattr(self, name)
        if self._below.sources.get(name) == UNMEASURED:
            raise Unmeasured
        return self._below.values.get(name, self._defaults.get(name))

    @property
    def _task(self) -> tuple[str, dict[str, Any]]:
        """With the noise and the repeat that it will have."""
        return self._env, catalog.task_arguments({"action_repeat": self.named("action_repeat")} | dict(self._asked))

    @cached_property
    def _measured(self) -> Measurements:
        if not self._builds:
            raise Unmeasured
        return measure(*self._task, self._most_copies)

    @property
    def _spec(self) -> TaskSpec:
        if not self._builds:
            raise Unmeasured
        return spec_of(*self._task, self._most_copies)

    # Scales

    @property
    def horizon(self) -> int:
        """The actions in an episode."""
        if "_measured" in vars(self):
            return self._measured.horizon
        return -(-self._time_limit // catalog.action_repeat(self._task[1]))

    @cached_property
    def _time_limit(self) -> int:
        env, kwargs = self._task
        if kwargs.get(catalog.ROBOT) and self._builds:  # it is opened only once
            return self._spec.time_limit
        found = (catalog.horizon if self._builds else catalog.declared_horizon)(env, catalog.with_repeat(kwargs, 1))
        if not (found or self._builds):
            raise Unmeasured
        return found or 1  # building the task says why it has no limit

    @property
    def columns(self) -> int:
        """The numbers in an observation."""
        return self._spec.sizes.obs

    @property
    def trip(self) -> int:
        """The actions that leave room for the way to a goal. A generous time limit would fill replay with idling."""
        return round(min(max(_SHORTEST_TRIP, 1.5 * self._measured.steps_to_goal), self.horizon))

    # Conditions

    def over(self, actions: int) -> bool:
        return self.horizon > actions

    def measured(self) -> bool:
        return self._is_measurable and not self.without_goal() and bool(self._measured)

    def without_goal(self) -> bool:
        if not self._is_measurable or catalog.surely_has_goals(self._env, catalog.task_arguments(self._asked)):
            return False
        return not self._spec.goal

    def batched(self) -> bool:
        return self._is_measurable and catalog.may_be_batched(self._env) and bool(self._spec.batch_size)

    def object(self) -> bool:
        """The achieved goal mostly rests."""
        return self.measured() and self._measured.rests

    # Values

    def hold(self, part: float = 1) -> int | None:
        """A part of the steps that the task's pace lets an action be held for. None if that is one, or is given."""
        is_given = "action_repeat" in self._asked or REPEAT in self._task[1]
        if is_given or self._asked.get("robot") or not self._is_measurable or self._time_limit < 2 * FEWEST_ACTIONS:
            return None
        if not self._builds:
            raise Unmeasured
        return steps if (steps := measure_repeat(*self._task, self._most_copies, part)) > 1 else None

    def episode(self) -> int:
        """The actions in a training episode, at first. Its last ones would mostly be spent at rest."""
        return min(round(_KEPT * max(self.trip, _SHORT)), self.horizon)

    def in_rewards(self, weight: float) -> float:
        """The weight of a term beside the value, which is given for a reward of -1 away from the goal and 0 at it."""
        return float(f"{weight * self._measured.reward_gap:.3g}")

    def for_held_actions(self, updates: int) -> int:
        """A held action costs more of the simulator, and so earns more updates."""
        return round(updates * catalog.action_repeat(self._task[1]) ** 0.5)

    def per_step(self, updates: int, actions: int) -> float:
        """So many updates for so many actions, for each of the environment's steps."""
        return round(updates / (actions * catalog.action_repeat(self._task[1])), 3)

    def whole_batches(self, episodes: int, least: int = 1) -> int:
        """At least so many episodes, in at least so many batches of a batched simulator."""
        return max(math.ceil(episodes / self._spec.batch_size), least) * self._spec.batch_size

    def for_a_batch(self, value: float | None, power: float) -> float | None:
        """The value times a power of the factor by which a cycle's episodes grow to fill whole batches."""
        episodes = self.named("episodes_per_cycle")
        if value is None:
            return None
        scaled = float(value * (self.whole_batches(episodes) / episodes) ** power)
        return math.ceil(scaled) if isinstance(value, int) else float(f"{scaled:.3g}")

    def steps_of_batches(self, count: int, least: int) -> int:
        return max(count * self._spec.batch_size * self._spec.horizon, least)

    def units(self, each: int, least: int, most: int) -> int:
        """So many for each column of an observation, in multiples of the `least`, up to the `most`."""
        return min(least * math.ceil(each * self.columns / least), most)

    def radii(self, count: float) -> float:
        """So many times the distance that counts as a success."""
        return float(f"{count * self._measured.radius:.3g}")

    def rotations(self) -> tuple[str, ...]:
        return self._measured.rotations

    def discount(self, actions: int) -> float:
        return round(min(max(1 - 2.5 / actions, 0.9), 0.99), 3)

    def long_episodes(self, actions: int) -> int:
        """For a cycle, where each has so many actions."""
        return 4 if actions <= 2 * _SHORT else 2

    def long_cycles(self, steps: int, actions: int) -> int:
        """The cycles of such episodes that hold so many steps."""
        return math.ceil(steps / (self.long_episodes(actions) * actions))

    def fitting(self, total: int, each: int, least: int = 0, most: int = 10**9) -> int:
        """How many of `each` fit into `total`, within bounds."""
        return min(max(total // each, least), most)

    def covering(self, total: int, *factors: float) -> int:
        """How many of the product of the factors it takes to reach `total`."""
        return math.ceil(total / math.prod(factors))

    def times(self, *factors: float) -> float:
        return math.prod(factors)

    def at_most(self, value: float, most: float) -> float:
        return min(value, most)

    def episodes_of(self, steps: int) -> int:
        """The training episodes that hold about so many steps."""
        return max(1, round(steps / min(self.named("episode_steps") or self.horizon, self.horizon)))

    def cycles_for_half(self, steps: int) -> int:
        """With cycles of so many steps, those of an epoch that has a quarter of the episodes."""
        return math.ceil(self._half_of_the_episodes / self.episodes_of(steps) / self.named("n_epochs") / 2)

    def epochs_for_half(self, steps: int) -> int:
        """Such epochs that hold half of the episodes."""
        return math.ceil(self._half_of_the_episodes / self.episodes_of(steps) / self.cycles_for_half(steps))

    @property
    def _half_of_the_episodes(self) -> float:
        return float(math.prod(map(self.named, ("n_epochs", "n_cycles", "episodes_per_cycle"))) / 2)
