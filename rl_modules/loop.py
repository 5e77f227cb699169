"""The one training loop. It knows stages, sources and jobs, and no method."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from her_modules.episodes import Episodes
from mpi_utils.flat import broadcast_module_
from rl_modules.behaviours import greedy
from rl_modules.evaluation import evaluate
from rl_modules.plan import Plan, Source, Stage
from rl_modules.rollout import play

if TYPE_CHECKING:
    from mpi_utils.group import Group


@dataclass
class Progress:
    """Counts are totals over ranks. `seconds` is this rank's time in each phase, with its waiting taken out."""

    epoch: int = 0
    cycles: int = 0
    episodes: int = 0
    env_steps: int = 0
    updates: int = 0
    seconds: dict[str, float] = field(
        default_factory=lambda: dict.fromkeys(("collect", "learn", "evaluate", "wait"), 0.0)
    )


class Loop:
    def __init__(self, plan: Plan, world: "Group", test_episodes: int, test_every_epoch: bool = True) -> None:
        self.plan, self.world, self.test_episodes = plan, world, test_episodes
        self.test_every_epoch = test_every_epoch
        self.progress = Progress()
        self._cycles_run: Counter[str] = Counter()  # by job name, so that a later stage draws new batches

    def run(self) -> Iterator[dict[str, float] | None]:
        """Yields after every cycle: None within an epoch, and at its end the losses and any scores."""
        for stage in self.plan.stages:
            for cycle in range(1, stage.cycles + 1):
                if stage.source:
                    with self._timed("collect"):
                        self._collect(stage.source)
                if stage.updates_per_cycle:
                    with self._timed("learn"):
                        self._learn(stage)
                self.progress.cycles += 1
                ends_epoch = stage.updates_per_cycle and cycle % stage.cycles_per_epoch == 0
                yield self._end_epoch(stage, last=cycle == stage.cycles) if ends_epoch else None

    def _collect(self, source: Source) -> None:
        plan, progress = self.plan, self.progress
        indices = range(progress.episodes, progress.episodes + source.episodes_per_cycle)
        own = play(plan.task, source.behaviour, plan.seed, "training", self.world.share(indices)).episodes
        plan.normalizer.merge(self.world, plan.policy.inputs.samples(own))
        plan.policy.inputs.adopt(plan.normalizer)
        episodes = Episodes.join(self.world.gather_all(own))
        if source.store:
            source.store.add(episodes)
        progress.episodes += len(episodes)
        progress.env_steps += episodes.steps

    def _learn(self, stage: Stage) -> None:
        for job in stage.jobs:
            job.run(self._cycles_run[job.name])
            self._cycles_run[job.name] += 1
        self.progress.updates += stage.updates_per_cycle
        if not self.plan.all_ranks_learn:
            broadcast_module_(self.world, self.plan.policy)

    def _end_epoch(self, stage: Stage, last: bool) -> dict[str, float]:
        self.progress.epoch += 1
        with self._timed("evaluate"):
            losses = {name: value for job in stage.jobs for name, value in job.take_metrics().items()}
            if not (self.test_every_epoch or last):
                return losses
            return evaluate(self.plan.task, greedy(self.plan.policy), self.world, self.test_episodes) | losses

    @contextmanager
    def _timed(self, phase: str) -> Iterator[None]:
        began, waited_before = time.perf_counter(), self.world.clock.seconds
        yield
        waited = self.world.clock.seconds - waited_before
        self.progress.seconds[phase] += time.perf_counter() - began - waited
        self.progress.seconds["wait"] += waited
