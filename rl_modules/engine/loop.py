"""The one training loop. It knows stages, collectors and jobs, and no method."""

from collections.abc import Callable, Iterator
from statistics import fmean

import numpy as np
import torch

from mpi_utils.errors import Ending, Failure, Paused
from mpi_utils.flat import broadcast_tensors_
from mpi_utils.group import Group
from mpi_utils.streams import stream
from rl_modules.acting.behaviours import greedy
from rl_modules.acting.evaluation import means_of, scores_by_episode, scores_of
from rl_modules.acting.rollout import OnSteps, Rollouts, play
from rl_modules.engine import guards, transport
from rl_modules.engine.collection import Collector
from rl_modules.engine.cut import Cut
from rl_modules.engine.cycles import Cycles
from rl_modules.engine.extra_rewards import beyond_bounds, require_finite
from rl_modules.engine.hooks import overrides
from rl_modules.engine.job import Between
from rl_modules.engine.plan import Plan, Stage
from rl_modules.engine.tally import Tally
from rl_modules.envs.robot import Halted


class Loop(Cycles):
    """Runs a plan's stages in order. Each cycle collects and then learns, and each epoch ends with an evaluation."""

    plan: Plan
    stage: Stage  # the one that is running
    on_steps: OnSteps | None = None  # for training and evaluation episodes. It may raise Paused
    between_updates: Between | None = None  # so may this
    before_jobs: Callable[[Stage], None] | None = None  # on every rank, in each cycle that has updates

    def __init__(
        self, plan: Plan, world: Group, test_episodes: int, test_every_epoch: bool = True, aim: float | None = None
    ) -> None:
        """An evaluation before the last is cut short once it plainly misses the success rate `aim`."""
        super().__init__(world)
        self.plan, self.test_episodes = plan, test_episodes
        self.test_every_epoch, self.aim = test_every_epoch, aim
        self.tested: dict[str, np.ndarray] = {}  # the scores of the latest evaluation's episodes
        self._receivers: dict[int, list[int]] = {}  # of each collector's rows

    def run(self) -> Iterator[dict[str, float] | None]:
        """Goes on from `progress`, and yields after every cycle: None, or at an epoch's end the losses and scores."""
        before = 0
        for stage in self.plan.stages:
            self.stage = stage
            for cycle in range(self.progress.cycles - before + 1, stage.cycles + 1):
                self._cycle(stage, cycle)
                if self.halted_by:
                    yield None
                with self.phase("learn"):
                    self.progress.cycles += 1
                    self._call("after_cycle", cycle)
                ends_epoch = stage.updates_per_cycle and cycle % stage.cycles_per_epoch == 0
                yield self._end_epoch(last=cycle == stage.cycles) if ends_epoch else None
            before += stage.cycles

    def _cycle(self, stage: Stage, cycle: int) -> None:
        collector, steps_before, held_back = stage.collector, self.progress.env_steps, None
        with self.phase("collect"):
            if collector and self.plan.contacts:
                self.progress.contacts = self.plan.contacts.update(self.progress.contacts, self.progress.episodes)
            self._call("before_cycle", cycle)
            if collector and overrides(self.plan.hooks, "wants_episodes"):
                while self.plan.hooks.wants_episodes(stage.name):
                    self._keep(stage, collector, self._play(collector))
            elif collector and collector.ranks:
                held_back = self._play(collector)
            elif collector and self.plan.task.is_robot:
                self._keep_a_robots(stage, collector, self._play(collector))
            elif collector:
                self._keep(stage, collector, self._play(collector))
        if (stage.updates_per_cycle or stage.prepares) and not self.halted_by:
            with self.phase("learn"):
                self._learn(stage, cycle, stage.updates_due(steps_before, self.progress.env_steps))
        if collector and held_back:
            with self.phase("collect"):
                self._keep(stage, collector, held_back)

    def _call(self, hook: str, cycle: int) -> None:
        """With torch's generator seeded for this hook, stage and cycle."""
        if overrides(self.plan.hooks, hook):
            seeds = stream(self.plan.seed, f"{hook} {self.stage.name}", cycle)
            torch.default_generator.manual_seed(int(seeds.integers(2**63)))
            getattr(self.plan.hooks, hook)(self.stage.name, cycle)

    def episode_steps(self, collector: Collector) -> int | None:
        """Where the collector's next episodes are cut."""
        return self.progress.cut.get("steps", collector.most_steps) if collector.safe_cut else collector.most_steps

    def _play(self, collector: Collector) -> Rollouts | Ending:
        """This rank's share of the next episodes. It calls no collective, so `_keep` tells the others of an ending."""
        plan, first = self.plan, self.progress.episodes
        own = self.world.share(range(first, first + collector.episodes_per_cycle), collector.ranks)
        arguments = (plan.task, collector.behaviour, plan.seed, "training", own, collector.proposer)
        try:
            with plan.policy.acting_on_the_cpu():
                played = play(*arguments, most_steps=self.episode_steps(collector), on_steps=self.on_steps)
        except Paused as paused:
            return paused
        try:
            guards.require_finite_episodes(played.episodes, own.start)
        except Failure as failure:
            return failure
        return played

    def _keep(self, stage: Stage, collector: Collector, own: Rollouts | Ending) -> None:
        """Two collectives: one sums what every rank must know of the episodes, and one moves their rows."""
        plan, progress, world = self.plan, self.progress, self.world
        tally = Tally(world, plan, collector, own)
        for name, total in tally.extra_rewards.items():
            progress.extra_rewards[name] = progress.extra_rewards.get(name, 0.0) + total
        require_finite(progress.extra_rewards)
        plan.normalizer.add(tally.moments)
        plan.policy.inputs.adopt(plan.normalizer)
        if id(collector) not in self._receivers:
            reads_rows = (
                collector.writer
                or overrides(plan.hooks, "on_episodes")
                or (collector.buffer and collector.buffer.writes)
            )
            self._receivers[id(collector)] = transport.ranks_where(world, bool(reads_rows))
        players, receivers = collector.ranks or range(world.size), self._receivers[id(collector)]
        episodes = transport.gathered(world, tally.own, players, tally.lengths, tally.terminated, receivers)
        if collector.buffer:
            collector.buffer.add(episodes)
        if collector.writer:
            collector.writer.keep(episodes, progress.episodes)
        plan.hooks.on_episodes(episodes)
        if stage.updates_per_cycle:  # a warm-up says nothing of the policy
            for name, total in tally.scores.items():
                progress.played[name] = progress.played.get(name, 0.0) + total
        if collector.safe_cut and (shortest := collector.most_steps):
            cut = Cut(**progress.cut) if progress.cut else Cut(shortest)
            progress.cut = cut.after(tally.lengths, tally.moved, tally.arrivals, shortest, plan.task.spec.horizon)
        progress.episodes += len(episodes)
        progress.env_steps += int(tally.scores["episode_length"])

    def _keep_a_robots(self, stage: Stage, collector: Collector, own: Rollouts | Ending) -> None:
        """Its episode is kept as far as it went. If that is to its end, it counts towards the epoch's score."""
        if isinstance(own, Halted):
            self.halted_by = own.cause
            return
        self._keep(stage, collector, own)
        assert isinstance(own, Rollouts)
        if own.halted:
            self.halted_by = own.halted.cause
        elif stage.updates_per_cycle:
            for name, values in scores_of(own, self.plan.task).items():
                self.progress.scored.setdefault(name, []).extend(values.tolist())

    def _learn(self, stage: Stage, cycle: int, updates: int) -> None:
        progress = self.progress
        due = range(progress.updates, progress.updates + updates)
        if search := self.plan.search:
            progress.symmetries = search.update(progress.symmetries, progress.env_steps, progress.episodes)
        if self.plan.learns:
            self._call("before_updates", cycle)
        if self.before_jobs:
            self.before_jobs(stage)
        paused = self._run_jobs(stage, due)
        if self.plan.learns and not paused:
            self._call("after_updates", cycle)
        progress.updates += updates
        # The learners meet a NaN or a pause together. The others hear of it with the weights.
        broken = guards.jobs_with_nan(stage.jobs)
        self._publish(of_root := torch.tensor([bool(broken), bool(paused)], dtype=torch.float32))
        if broken or of_root[0]:
            raise guards.met_nan(broken[0] if broken else "learner", progress.updates)
        if of_root[1]:
            self.world.unless_ended(paused)

    def _run_jobs(self, stage: Stage, due: range) -> Paused | None:
        """Returns the pause that cut the updates short, if one did."""
        progress = self.progress
        for job in stage.jobs:
            job.open_bounds(*beyond_bounds(progress.extra_rewards))
            done = progress.job_cycles.get(job.name, 0)
            try:
                metrics = job.run(done, due, self.between_updates)
            except Paused as paused:
                return paused
            for name, value in metrics.items():
                progress.losses.setdefault(name, []).append(value)
            progress.job_cycles[job.name] = done + 1
        return None

    def publish(self) -> None:
        """Sends the weights that acting reads from the learners to the ranks that only collect."""
        self._publish()

    def _publish(self, *more: torch.Tensor) -> None:
        if not self.plan.all_ranks_learn:
            networks = torch.nn.ModuleList([self.plan.policy, *self.plan.published])
            broadcast_tensors_(self.world, [*(parameter.detach() for parameter in networks.parameters()), *more])

    def _end_epoch(self, last: bool) -> dict[str, float]:
        self.progress.epoch += 1
        losses = {name: fmean(values) for name, values in self.progress.losses.items()}
        episodes = self.progress.played.pop("episodes", 0)
        losses = {f"Train/{name}": total / episodes for name, total in self.progress.played.items()} | losses
        self.progress.losses.clear()
        self.progress.played.clear()
        played, self.progress.scored = {name: np.array(each) for name, each in self.progress.scored.items()}, {}
        with self.phase("evaluate"):
            guards.require_equal_replicas(self.plan, self.world)
            if not (self.test_every_epoch or last):
                return losses
            hooks = self.plan.hooks
            scores = hooks.evaluate() if self.plan.scores_itself else self._scores(None if last else self.aim, played)
            logged = hooks.extra_scores() | self.world.on_root(hooks.metrics)
            return scores | losses | {name: float(value) for name, value in logged.items()}

    def _scores(self, aim: float | None, played: dict[str, np.ndarray]) -> dict[str, float]:
        """A robot's are those of the episodes that it `played` anyway, unless it makes a whole evaluation."""
        if self.test_episodes:
            arguments = (self.plan.task, greedy(self.plan.policy), self.world, self.test_episodes)
            try:
                with self.plan.policy.acting_on_the_cpu():
                    self.tested = scores_by_episode(*arguments, 0, aim, self.on_steps)
                return means_of(self.tested, self.test_episodes)
            except Halted as halted:
                self.halted_by = halted.cause
        self.tested = played
        return means_of(played) | {"Test/episodes": len(played["env_return"])} if played else {}
