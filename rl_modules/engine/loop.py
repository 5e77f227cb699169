"""The one training loop. It knows stages, collectors and jobs, and no method."""

from collections.abc import Iterator
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from mpi_utils.errors import Paused
from mpi_utils.flat import broadcast_module_
from rl_modules.acting.behaviours import greedy
from rl_modules.acting.evaluation import evaluate
from rl_modules.acting.rollout import OnSteps, Rollouts, play
from rl_modules.engine import guards
from rl_modules.engine.cycles import Cycles
from rl_modules.engine.extra_rewards import account, count_unconfirmed
from rl_modules.engine.plan import Collector, Plan, Stage

if TYPE_CHECKING:
    from mpi_utils.group import Group


class Loop(Cycles):
    """Runs a plan's stages in order. Each cycle collects and then learns, and each epoch ends with an evaluation."""

    plan: Plan
    on_steps: OnSteps | None = None  # for training and evaluation episodes. It may raise Paused

    def __init__(
        self, plan: Plan, world: "Group", test_episodes: int, test_every_epoch: bool = True, aim: float | None = None
    ) -> None:
        """An evaluation before the last is cut short once it cannot reach the success rate `aim`."""
        super().__init__(world)
        self.plan, self.test_episodes = plan, test_episodes
        self.test_every_epoch, self.aim = test_every_epoch, aim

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

    def _cycle(self, stage: Stage, cycle: int) -> None:
        source, steps_before, held_back = stage.source, self.progress.env_steps, None
        with self.phase("collect"):
            if stage.before_cycle:
                stage.before_cycle(cycle)
            if source and source.collectors:
                held_back = self._play(source)
            elif source and not source.due:
                self._keep(stage, source, self._play(source))
            while source and source.due and source.due():
                self._keep(stage, source, self._play(source))
        if stage.updates_per_cycle or stage.prepares:
            with self.phase("learn"):
                self._learn(stage, cycle, stage.updates_due(steps_before, self.progress.env_steps))
        if source and held_back:
            with self.phase("collect"):
                self._keep(stage, source, held_back)

    def _play(self, source: Collector) -> Rollouts | Paused:
        """This rank's share of the next episodes. It calls no collective, so `_keep` tells the others of a pause."""
        plan, first = self.plan, self.progress.episodes
        own = self.world.share(range(first, first + source.episodes_per_cycle), source.collectors)
        arguments = (plan.task, source.behaviour, plan.seed, "training", own, source.proposer)
        try:
            return play(*arguments, most_steps=source.most_steps, on_steps=self.on_steps)
        except Paused as paused:
            return paused

    def _keep(self, stage: Stage, source: Collector, own: Rollouts | Paused) -> None:
        plan, progress = self.plan, self.progress
        played = Rollouts.join(self.world.unless_ended(own))
        assert isinstance(own, Rollouts)
        episodes = played.episodes
        guards.require_finite_episodes(episodes, progress.episodes)
        account(progress.extra_rewards, episodes)
        if plan.task.contract.two_valued and not source.proposer:
            count_unconfirmed(progress.extra_rewards, episodes, plan.task.contract.reward_bounds[1])
        plan.normalizer.merge(self.world, plan.policy.inputs.samples(own.episodes))
        plan.policy.inputs.adopt(plan.normalizer)
        if source.store:
            source.store.add(episodes)
        if source.keeper:
            source.keeper.keep(episodes, progress.episodes)
        if source.watcher:
            source.watcher(episodes)
        if stage.updates_per_cycle:  # a warm-up says nothing of the policy
            self._count(played)
        progress.episodes += len(episodes)
        progress.env_steps += int(played.env_steps.sum())

    def _count(self, played: Rollouts) -> None:
        each = {
            "episodes": np.ones(len(played.episodes)),
            "env_return": played.env_return,
            "episode_length": played.env_steps,
        }
        if not self.plan.score:  # a method that scores itself has no use for the task's goals
            each["success_rate"] = played.final_success
        for name, values in each.items():
            self.progress.played[name] = self.progress.played.get(name, 0.0) + float(values.sum())

    def _learn(self, stage: Stage, cycle: int, updates: int) -> None:
        progress = self.progress
        due = range(progress.updates, progress.updates + updates)
        if search := self.plan.search:
            progress.symmetries = search.update(progress.symmetries, progress.env_steps, progress.episodes)
        if stage.before_updates:
            stage.before_updates(cycle)
        for job in stage.jobs:
            job.open_bounds(*(bool(progress.extra_rewards.get(side)) for side in ("penalties", "bonuses")))
            done = progress.job_cycles.get(job.name, 0)
            for name, value in job.run(done, due).items():
                progress.losses.setdefault(name, []).append(value)
            progress.job_cycles[job.name] = done + 1
        if stage.after_updates:
            stage.after_updates(cycle)
        progress.updates += updates
        guards.require_finite_weights(stage.jobs, self.world, progress.updates)
        self.publish()

    def publish(self) -> None:
        """Sends the weights that acting reads from the learners to the ranks that only collect."""
        if not self.plan.all_ranks_learn:
            for network in (self.plan.policy, *self.plan.published):
                broadcast_module_(self.world, network)

    def _end_epoch(self, last: bool) -> dict[str, float]:
        self.progress.epoch += 1
        losses = {name: fmean(values) for name, values in self.progress.losses.items()}
        episodes = self.progress.played.pop("episodes", 0)
        losses = {f"Train/{name}": total / episodes for name, total in self.progress.played.items()} | losses
        self.progress.losses.clear()
        self.progress.played.clear()
        with self.phase("evaluate"):
            guards.require_equal_replicas(self.plan, self.world)
            if not (self.test_every_epoch or last):
                return losses
            plan, aim = self.plan, None if last else self.aim
            if plan.score:
                scores = plan.score()
            else:
                scores = evaluate(plan.task, greedy(plan.policy), self.world, self.test_episodes, 0, aim, self.on_steps)
            return scores | losses | (self.plan.report() if self.plan.report else {})
