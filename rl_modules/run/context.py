"""What a method's `build` is given: the calls with which it puts a plan together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from her_modules.indices import ReplaySource
from her_modules.priority import MovementPriority
from her_modules.replay_buffer import ReplayBuffer
from her_modules.sampler import Narrow
from mpi_utils.console import Console
from mpi_utils.errors import BadInput
from mpi_utils.normalizer import Normalizer
from mpi_utils.pause import Pause
from mpi_utils.streams import stream
from mpi_utils.world import World
from rl_modules.acting import behaviours
from rl_modules.acting.behaviours import Exploration
from rl_modules.acting.gentle import gentle
from rl_modules.acting.policy import Policy
from rl_modules.acting.rollout import Behaviour, Proposer
from rl_modules.data.demonstrations import load_demonstrations
from rl_modules.data.expert import ExpertTrainer
from rl_modules.data.options import Data, DataColumns, Demonstrations
from rl_modules.data.sources import TrainingData
from rl_modules.data.training_data import load_training_data, used_settings
from rl_modules.engine.budget import Budget
from rl_modules.engine.collection import Collection, CollectionOptions, Collector, EpisodeWriter
from rl_modules.engine.guide import Guide
from rl_modules.engine.hooks import Hooks, overrides
from rl_modules.engine.job import Job, UpdateSettings
from rl_modules.engine.optimizer import EMA, Averaging, FlatOptimizer, TargetSettings
from rl_modules.engine.outcomes import Endings, MultiStep, NStep
from rl_modules.engine.plan import Plan, Stage
from rl_modules.engine.sampling import Relabelling
from rl_modules.engine.writers import WithCopies
from rl_modules.envs.catalog import PROJECTED
from rl_modules.learners.base import Learner, target_of
from rl_modules.networks.preprocessor import Preprocessor, Standardising
from rl_modules.rewards.base import Reward
from rl_modules.rewards.replayed import Replayed
from rl_modules.rewards.task import TaskReward, WithOutcomes
from rl_modules.run import parts
from rl_modules.run.directory import run_path
from rl_modules.run.options import Experiment
from rl_modules.settings.layers import Settings
from rl_modules.structure.contacts import steering
from rl_modules.structure.contacts.search import ROUND, ContactSearch

AGENT = "agent"  # the name of the job that trains the policy
SomeLearner = TypeVar("SomeLearner", bound=Learner)


class PlannedJob(NamedTuple):
    """A job as every rank knows it. Only the ranks that learn hold the job itself."""

    name: str
    job: Job | None


class RunContext:
    """The settings, the task and the ranks of a run, with a method to build each part of a plan.

    `build` runs on every rank, and must make the same parts in the same order on each. The methods here leave out
    whatever a rank does not need.

    Attributes:
        settings: `settings[SomeGroup]` is the run's instance of that group.
        task: The environment. `task.spec` has its columns, actions and horizon, and `task.contract` how it rewards.
        inputs: The preprocessor. States are [rows, inputs.width], and actions [rows, inputs.sizes.action].
        networks: Builds actors and critics of the shape that the flags ask for.
        placement: The device, and the ranks that learn.
        block_rows: The rows of a batch that a loss may compare, if the method has the group `Blocks`.
        seed: The run's seed. torch's generator is seeded from it before `build`.
        warnings: For the banner, on what bears on the result.
    """

    def __init__(
        self,
        settings: Settings,
        world: World,
        console: Console | None = None,
        pause: Pause | None = None,
        train_expert: ExpertTrainer | None = None,
    ) -> None:
        self.settings, self.world, self.console = settings, world, console or Console(speaks=False)
        self.seed, self._pause, self._train_expert = settings[Experiment].seed, pause or Pause(world), train_expert
        self.placement, self.task = parts.placement_of(settings, world), parts.task_of(settings)
        self.task.ranks_per_core = max(1, world.size // world.cores)
        self.block_rows = self.placement.block_rows
        self.inputs, self.networks = parts.inputs_and_networks(settings, self.task)
        self.inputs.smallest_deviation = settings[Standardising].smallest_deviation
        self.normalizer = Normalizer(self.inputs.widths)
        self.sampling = parts.sampling_of(settings, self.task, self.placement, self.console)
        self.training_data, self._replayed = TrainingData(), Replayed(self.task)
        self.warnings = [
            *settings.notes,
            *(f"about the task: {each}" for each in self.task.findings),
            *self.sampling.warnings,
        ]
        self._contacts: ContactSearch | None = None
        self._acting: Policy | None = None  # the policy that explores
        self._optimizers: dict[Learner, FlatOptimizer] = {}
        self._published: dict[Learner, None] = {}
        torch.set_num_threads(world.threads)
        torch.default_generator.manual_seed(int(stream(self.seed, "weights").integers(2**63)))

    @property
    def used(self) -> dict[str, Any]:
        """What became of the settings that apply only where the task and the other settings allow it."""
        sampling = self.sampling
        symmetry = bool(sampling.symmetry or sampling.searches) and sampling.config.symmetry
        used = {"achieved_input": "achieved" in self.inputs.widths, "overlap": self.placement.overlaps}
        return used | {"symmetry": symmetry} | used_settings(self.training_data.parts)

    def read_with(self, inputs: Preprocessor) -> None:
        """For a method whose networks read something other than a state and a goal."""
        self.inputs, self.normalizer = inputs, Normalizer(inputs.widths)

    def synchronised(self, learner: SomeLearner) -> SomeLearner:
        """The new learner, with the same weights on every rank, and on the device that it will train on."""
        return self.placement.synchronised(learner)

    def data(self) -> list[ReplaySource]:
        """The datasets, with shares that add up to 1. Fits the normalizer to them, once."""
        settings, data = self.settings, self.training_data
        arguments = (self.seed, self.task, self.world, self.console, self._pause, self._train_expert)
        data.adopt(load_training_data(settings, run_path(settings), *arguments), self.world)
        self.warnings += [note for note in settings.notes if note not in self.warnings]
        data.fit(self.inputs, self.normalizer, self.world, finds_pairs=not settings.values().get("init_policy"))
        self._replayed.datasets += [part.episodes for part in data.parts]
        return [self.sampling.prioritised(source) for source in data.sources()]

    def demonstrations(self) -> list[ReplaySource]:
        """Those of --demos, with shares that add up to 1. A new policy's inputs are standardised by them, for good."""
        settings, data = self.settings, self.training_data
        names, columns = settings[Demonstrations].demos, settings[DataColumns]
        data.adopt(load_demonstrations(names, columns, self.task, self.world, self.warnings), self.world)
        if not settings.values().get("init_policy"):
            data.fit(self.inputs, self.normalizer, self.world, finds_pairs=True)
            self.normalizer.freeze()
        self._replayed.datasets += [part.episodes for part in data.parts]
        return [self.sampling.prioritised(source) for source in data.sources()]

    def replay(
        self, size: int | None = None, shared: bool = False, on_every_rank: bool = False
    ) -> tuple[ReplayBuffer, ReplaySource]:
        """A replay buffer of `size` steps, by default --buffer-size, and the source that samples from it.

        If it is `shared`, the learners of a node hold one copy of its rows, or with `on_every_rank` all its ranks do.
        Nothing but the buffer's own methods may then change the rows, and those ranks must call them together.
        """
        config = self.settings[Collection]
        buffer = self.placement.buffer(self.task.spec, size or config.buffer_size, shared, on_every_rank)
        self._replayed.buffers.append(buffer)
        priority = MovementPriority(config.moved_weight, config.moved_distance, config.moved_balanced)
        return buffer, self.sampling.prioritised(ReplaySource(lambda: buffer.episodes, priority=priority))

    def policy(self, agent: Learner) -> tuple[Policy, EMA | None]:
        """The policy that acts for the agent, and under --policy-polyak the moving average that its job must update."""
        polyak = self.settings[Averaging].policy_polyak
        average = EMA(agent.actor, target_of(agent.actor), polyak) if polyak else None
        actor, origin = average.copy if average else agent.actor, {"first_choice": self.task.spec.actions.first_choice}
        return Policy(self.inputs, actor, origin, self.task.encoder), average

    def exploration(self, policy: Policy, fade: Callable[[], float] = lambda: 1.0) -> Behaviour:
        """The policy with the noise that the flags ask for. `fade` gives a factor of that noise, at any moment."""
        self._acting = policy
        return self._borne(
            self.steered(behaviours.exploration(policy, self.task.spec, self.settings[Exploration], fade))
        )

    def _borne(self, behaviour: Behaviour) -> Behaviour:
        """The exploring behaviour as the task can bear it."""
        if not (self.task.is_robot and self._acting) or (actions := self.task.spec.actions).is_discrete:
            return behaviour
        return gentle(behaviour, behaviours.greedy(self._acting), actions, lambda: self._replayed.buffers[0].added)

    def steered(self, behaviour: Behaviour) -> Behaviour:
        """The behaviour, in whose episodes the hand is first steered to the object as often as --steer says."""
        if not ((share := self.settings[Exploration].steer) and self.task.spec.goal):
            return behaviour
        arguments = (self.task.spec, self._replayed.buffers, self.world, self.seed, self.console.say)
        self._contacts = self._contacts or ContactSearch(*arguments)
        if self.settings.or_default(Demonstrations).demos:
            self._contacts.demonstrations = [part.episodes for part in self.training_data.parts]
        elif Data not in self.settings and not self.settings.values().get("init_policy"):  # or they bring their own
            self._contacts.differences = self.inputs.differences
        return steering.steered(behaviour, self._contacts, share)

    def collector(
        self,
        behaviour: Behaviour,
        buffer: ReplayBuffer | None,
        *,
        writer: EpisodeWriter | None = None,
        proposer: Proposer | None = None,
    ) -> Collector:
        """Plays --episodes-per-cycle episodes with the behaviour in each cycle, and stores them in the buffer.

        A `writer` stores them in its own way instead. A `proposer` sets their goals in the task's place.
        """
        options, placement = self.settings.or_default(CollectionOptions), self.placement
        buffer = buffer if placement.learners else None
        if buffer and options.relabel_at == "store" and self.task.spec.goal:
            config = self.settings[Relabelling]
            writer, buffer = WithCopies(buffer, round(config.copies), config.replay_strategy, self.seed), None
        steps = options.episode_steps if 0 < options.episode_steps < self.task.spec.horizon else None
        ranks = self.world.collector_ranks(placement.learner_ranks) if placement.overlaps else None
        each = self.settings[Collection].episodes_per_cycle
        return Collector(
            behaviour, each, buffer, writer, proposer, ranks, steps, options.safe_cut and steps is not None
        )

    def warm_up(self, source: Collector, at_random: bool = True, *, proposer: Proposer | None = None) -> list[Stage]:
        """The stages that fill the collector's buffers before the first update, if there are any."""
        episodes = self.settings[Collection].warmup_episodes
        behaviour = behaviours.uniform(self.task.spec) if at_random else source.behaviour
        if self.task.is_robot and episodes:  # each episode is saved as it ends
            random = self._borne(steering.playing(self._contacts) if self._contacts else behaviour)
            return [Stage("warm-up", 1, episodes, replace(source, behaviour=random if at_random else behaviour))]
        first = replace(source, behaviour=behaviour, episodes_per_cycle=episodes, proposer=proposer, ranks=None)
        if not (episodes and at_random and self._contacts):
            return [Stage("warm-up", 1, 1, first)] if episodes else []
        # In rounds, each of which uses what those before it have shown.
        each, play = max(ROUND, source.episodes_per_cycle), replace(first, behaviour=steering.playing(self._contacts))
        rounds = max(episodes // each - 1, 0)
        opening = Stage("warm-up", 1, 1, replace(play, episodes_per_cycle=episodes - rounds * each))
        return [opening, *[Stage("warm-up", 1, rounds, replace(play, episodes_per_cycle=each))] * bool(rounds)]

    def discount(self, needed_by: str) -> float:
        """The learner's discount factor, for the parts outside it that must use the same."""
        if len(found := self._discounts()) != 1:
            raise BadInput(
                f"{needed_by} needs the method's discount factor. Give the method exactly one setting that is "
                "named gamma or discount."
            )
        return found.pop()

    def _discounts(self) -> set[float]:
        return {value for name, value in self.settings.values().items() if name in ("gamma", "discount")}

    def with_outcomes(self, reward: Reward) -> Reward:
        """The task's reward, with any penalty that its step() adds and with the cost of a failure."""
        return WithOutcomes(reward, min(self._discounts(), default=0.0), self._replayed)

    def job(
        self,
        name: str,
        learner: Learner,
        sources: Sequence[ReplaySource],
        reward: Reward | None = None,
        average: EMA | None = None,
        updates_per_cycle: int | None = None,
        *,
        batch_size: int | None = None,
        every: int = 1,
        endings: Endings | None = None,
        narrow: Narrow | None = None,
        published: bool = True,
        guide: Guide | None = None,
    ) -> PlannedJob:
        """Trains a learner on batches from the sources, with the task's own reward unless another is given.

        The job named "agent" is the one whose updates are counted and evaluated, and it makes --n-batches updates in
        each cycle. Any other makes `updates_per_cycle`, by default as many. All jobs of a learner share one optimiser.

        Args:
            average: From `policy`.
            batch_size: In place of --batch-size.
            every: The cycles from one round of updates to the next.
            endings: Which steps end an episode under a relabelled goal; by default as the task says.
            narrow: Keeps a part of each sampled goal.
            published: Whether ranks that only collect get the learner's weights. They always get the policy's.
            guide: Adds to each batch the actions that `regularised` pulls the policy towards.
        """
        settings, budget, placement = self.settings, self.settings[Budget], self.placement
        if name == AGENT and updates_per_cycle is not None:
            raise BadInput("the agent's updates per cycle follow --n-batches. Set that in the method's preset.")
        if batch_size and batch_size < (count := len(placement.learner_ranks)):
            raise BadInput(f"{count} learners cannot share the {name}'s batch of {batch_size}. Lower --learners.")
        if published:
            self._published[learner] = None
        if not placement.learners:
            return PlannedJob(name, None)
        if learner not in self._optimizers:
            self._optimizers[learner] = FlatOptimizer(learner, placement.learners, average)
        steps = settings.or_default(MultiStep).n_step if name == AGENT else 1
        job = Job(
            name,
            self._optimizers[learner],
            self.sampling.sampler(sources, narrow),
            reward or self.with_outcomes(TaskReward(self.task)),
            self.task,
            self.seed,
            batch_size or budget.batch_size,
            updates_per_cycle or budget.n_batches,
            targets=settings.or_default(TargetSettings),
            n_step=NStep(steps, self.discount("--n-step") if steps > 1 else 1.0),
            endings=endings,
            settings=settings.or_default(UpdateSettings) if name == AGENT else UpdateSettings(),
            paced=name == AGENT,
            every=every,
            block_rows=1 if batch_size else self.block_rows,
            guide=guide,
        )
        return PlannedJob(name, job)

    def stage(
        self,
        name: str,
        jobs: Sequence[PlannedJob],
        collector: Collector | None = None,
        cycles: int | None = None,
        *,
        epochs: int | None = None,
    ) -> Stage:
        """A stage whose every cycle uses the collector, if there is one, and then runs the jobs in order.

        It lasts --n-epochs or `epochs` epochs of --n-cycles, or else one epoch of `cycles`. If the agent's job is among
        the jobs, each epoch ends with an evaluation.
        """
        budget, own = self.settings[Budget], [each.job for each in jobs if each.job]
        length = (budget.n_epochs if epochs is None else epochs, budget.n_cycles) if cycles is None else (1, cycles)
        if all(each.name != AGENT for each in jobs):
            return Stage(name, *length, collector, own, prepares=bool(jobs))
        ratio = self.settings[Collection].update_per_step if collector else None
        return Stage(name, *length, collector, own, budget.n_batches, ratio)

    def plan(
        self,
        policy: Policy,
        stages: Sequence[Stage],
        hooks: Hooks | None = None,
        *,
        headline: str = "success_rate",
        grows: Sequence[str] = (),
        checksum: int = 0,
    ) -> Plan:
        """The plan that runs these stages in order.

        Args:
            headline: The `Test/` score that logs, curves and the best epoch go by.
            grows: The names of saved tensors that have more rows under a larger budget.
            checksum: Of any input of the method's own, which a resume must find unchanged.
        """
        hooks, task, learns = hooks or Hooks(), self.task, bool(self.placement.learners)
        if task.kwargs.get(PROJECTED) and not overrides(hooks, "evaluate"):
            self.warnings.append("about the task: any goals are invented, so success rates are not the task's own")
        return Plan(
            task,
            policy,
            self.normalizer,
            stages,
            self.seed,
            learns,
            all_ranks_learn=len(self.placement.learner_ranks) == self.world.size,
            hooks=hooks,
            data_checksum=checksum + self.training_data.checksum + (task.encoder.checksum() if task.encoder else 0),
            published=list(self._published),
            acting_state=_as_tensors(hooks.state()),
            learning_state=self.sampling.state | _as_tensors(hooks.learner_state() if learns else {}),
            headline=headline if task.spec.goal else "env_return",
            grows=grows,
            search=self.sampling.search,
            contacts=self._contacts,
        )


def _as_tensors(state: dict[str, Any]) -> dict[str, Tensor]:
    return {name: torch.as_tensor(values).detach() for name, values in state.items()}
