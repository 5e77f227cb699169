"""The one training loop. It knows stages, sources and jobs, and no method."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING

from mpi_utils.flat import broadcast_module_
from rl_modules.acting.behaviours import greedy
from rl_modules.acting.evaluation import evaluate
from rl_modules.acting.rollout import Rollouts, play
from rl_modules.engine import guards
from rl_modules.engine.plan import Collector, Plan, Stage

if TYPE_CHECKING:
    from mpi_utils.group import Group

PHASES = ("collect", "learn", "evaluate", "save", "wait")


@dataclass
class Progress:
    """Totals over ranks. Every random draw follows from these counts, so there is no generator to save."""

    epoch: int = 0
    cycles: int = 0
    episodes: int = 0
    env_steps: int = 0
    updates: int = 0
    job_cycles: dict[str, int] = field(default_factory=dict)  # by name, so that a later stage draws new batches
    losses: dict[str, list[float]] = field(default_factory=dict)  # of this epoch's cycles


class Loop:
    def __init__(
        self, plan: Plan, world: "Group", test_episodes: int, test_every_epoch: bool = True, aim: float | None = None
    ) -> None:
        """An evaluation before the last is cut short once it cannot reach the success rate `aim`."""
        self.plan, self.world, self.test_episodes = plan, world, test_episodes
        self.test_every_epoch, self.aim = test_every_epoch, aim
        self.progress = Progress()
        self.seconds = dict.fromkeys(PHASES, 0.0)  # this rank's, with its waiting taken out of the others

    def run(self) -> Iterator[dict[str, float] | None]:
        """Goes on from `progress`, and yields after every cycle: None, or at an epoch's end the losses and scores."""
        before = 0
        for stage in self.plan.stages:
            for cycle in range(self.progress.cycles - before + 1, stage.cycles + 1):
                self._cycle(stage, cycle)
                with self.phase("learn"):
                    self.progress.cycles += 1
                    if stage.after_cycle:
                        stage.after_cycle(self.progress.cycles)
                ends_epoch = stage.updates_per_cycle and cycle % stage.cycles_per_epoch == 0
                yield self._end_epoch(last=cycle == stage.cycles) if ends_epoch else None
            before += stage.cycles

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        waiting = self.world.waiting
        began, waited_before, waiting.phase = time.perf_counter(), waiting.seconds, name
        yield
        waited, waiting.phase = waiting.seconds - waited_before, f"after {name}"
        self.seconds[name] += time.perf_counter() - began - waited
        self.seconds["wait"] += waited

    def _cycle(self, stage: Stage, cycle: int) -> None:
        source, steps_before, held_back = stage.source, self.progress.env_steps, None
        with self.phase("collect"):
            if stage.before_cycle:
                stage.before_cycle(cycle)
            if source and source.collectors:
                held_back = self._play(source)
            elif source and not source.due:
                self._keep(source, self._play(source))
            while source and source.due and source.due():
                self._keep(source, self._play(source))
        if stage.updates_per_cycle or stage.prepares:
            with self.phase("learn"):
                self._learn(stage, stage.updates_due(steps_before, self.progress.env_steps))
        if source and held_back:
            with self.phase("collect"):
                self._keep(source, held_back)

    def _play(self, source: Collector) -> Rollouts:
        """This rank's share of the next episodes. It calls no collective."""
        plan, first = self.plan, self.progress.episodes
        own = self.world.share(range(first, first + source.episodes_per_cycle), source.collectors)
        return play(
            plan.task, source.behaviour, plan.seed, "training", own, source.proposer, most_steps=source.most_steps
        )

    def _keep(self, source: Collector, own: Rollouts) -> None:
        plan, progress = self.plan, self.progress
        played = Rollouts.join(self.world.gather_all(own))
        episodes = played.episodes
        guards.require_finite_episodes(episodes, progress.episodes)
        plan.normalizer.merge(self.world, plan.policy.inputs.samples(own.episodes))
        plan.policy.inputs.adopt(plan.normalizer)
        if source.store:
            source.store.add(episodes)
        if source.keeper:
            source.keeper.keep(episodes, progress.episodes)
        if source.watcher:
            source.watcher(episodes)
        progress.episodes += len(episodes)
        progress.env_steps += int(played.env_steps.sum())

    def _learn(self, stage: Stage, updates: int) -> None:
        progress = self.progress
        due = range(progress.updates, progress.updates + updates)
        for job in stage.jobs:
            cycle = progress.job_cycles.get(job.name, 0)
            for name, value in job.run(cycle, due).items():
                progress.losses.setdefault(name, []).append(value)
            progress.job_cycles[job.name] = cycle + 1
        progress.updates += updates
        guards.require_finite_weights(stage.jobs, self.world, progress.updates)
        if not self.plan.all_ranks_learn:
            for network in (self.plan.policy, *self.plan.published):
                broadcast_module_(self.world, network)

    def _end_epoch(self, last: bool) -> dict[str, float]:
        self.progress.epoch += 1
        losses = {name: fmean(values) for name, values in self.progress.losses.items()}
        self.progress.losses.clear()
        with self.phase("evaluate"):
            guards.require_equal_replicas(self.plan, self.world)
            if not (self.test_every_epoch or last):
                return losses
            plan, aim = self.plan, None if last else self.aim
            if plan.score:
                scores = plan.score()
            else:
                scores = evaluate(plan.task, greedy(plan.policy), self.world, self.test_episodes, aim=aim)
            return scores | (self.plan.report() if self.plan.report else {}) | losses
