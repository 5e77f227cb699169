"""OUTPACE's plan: SAC with a learned reward, a goal proposer, and three stores."""

import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor

from her_modules import old_names
from her_modules.indices import ReplaySource
from mpi_utils.errors import BadInput
from mpi_utils.streams import stream
from rl_modules.acting import behaviours
from rl_modules.builders.context import RunContext
from rl_modules.engine.hooks import Hooks
from rl_modules.engine.job import Job
from rl_modules.engine.optimizer import FlatOptimizer
from rl_modules.engine.outcomes import Endings
from rl_modules.engine.plan import Collector, Plan, Stage
from rl_modules.envs.inferred_arena import arena_of
from rl_modules.learners.base import Learner
from rl_modules.methods.outpace import walk
from rl_modules.methods.outpace.aim import AIMReward, Potential, PotentialSettings, ShapedAIMReward
from rl_modules.methods.outpace.curriculum import Curriculum, CurriculumSettings
from rl_modules.methods.outpace.evidence import Evidence, KernelRatio
from rl_modules.methods.outpace.goal_examples import read_goal_examples
from rl_modules.methods.outpace.matching import PathPool
from rl_modules.methods.outpace.meta_nml import MetaNML, MetaNMLSettings
from rl_modules.methods.outpace.reach_rate import reach_rate
from rl_modules.methods.outpace.segments import Segments
from rl_modules.methods.outpace.tables import write_tables
from rl_modules.methods.sac import SAC, SACSettings
from rl_modules.networks.mlp import NetworkSettings
from rl_modules.rewards.base import Reward
from rl_modules.rewards.distance import ThresholdReward
from rl_modules.settings.groups import Budget, Collection

_EXAMPLES = 100
_SHORTEST_PATH = 0.4  # of the arena's noise


class CurriculumAgent(Hooks):
    """Builds OUTPACE's plan, and renews its curriculum after each cycle."""

    shop, chosen = old_names.attribute("context"), old_names.attribute("config")

    @old_names.also_takes(shop="context")
    def __init__(self, context: RunContext) -> None:
        self.context, settings = context, context.settings
        self.config, self.arena = settings[CurriculumSettings], arena_of(context.task)
        self.potential = context.synchronised(Potential(context.inputs, self.arena, settings[PotentialSettings]))
        evidence, self.meta_nml = Evidence(self.arena), None
        if self.config.classifier == "meta-nml" and self.config.reads_uncertainty:
            self.meta_nml = context.synchronised(
                MetaNML(context.inputs, self.arena, evidence, settings[MetaNMLSettings])
            )
        self.classifier = self.meta_nml or KernelRatio(evidence)
        self.reward = self._reward()
        agent = SAC(context.inputs, settings[NetworkSettings], settings[SACSettings], self.reward.bounds)
        self.agent = context.synchronised(agent)
        self.agent.adam_eps = self.potential.adam_eps = self.config.adam_eps
        self.policy, self._average = context.policy(self.agent)

        recent_size, contract = settings[PotentialSettings].recent_size, context.task.contract
        if recent_size < contract.horizon:
            raise BadInput(f"--recent-size {recent_size} cannot hold one episode of {contract.horizon} steps.")
        replays = [context.replay(size, shared=True, on_every_rank=True) for size in (None, recent_size, recent_size)]
        main, recent, walks = (store for store, _ in replays)
        self._main, self._recent, self._walks = (replace(pool, keeps_goals=True) for _, pool in replays)
        paths = PathPool(
            self.config.pool_size, contract.horizon, contract.sizes.goal, _SHORTEST_PATH * self.arena.noise
        )
        self.curriculum = Curriculum(
            self.config,
            Segments(self.arena, main, recent, walks, paths, np.zeros(1, np.int64)),
            *self._examples_and_final_goals(),
            evidence,
            self.classifier,
            self.potential,
            context.sampler([]).relabeller,
            context.world,
            context.seed,
        )

    def plan(self) -> Plan:
        return replace(
            self.context.plan(self.policy, self._stages(), self),
            data_checksum=zlib.crc32(self.curriculum.examples.tobytes()) if self.config.goal_examples else 0,
            published=[self.potential, *([self.meta_nml] if self.meta_nml else [])],
        )

    def state(self) -> dict[str, Tensor | np.ndarray]:
        state: dict[str, Tensor | np.ndarray] = {}
        for prefix, arrays in (
            ("curriculum", self.curriculum.arrays()),
            ("potential", self.potential.state_dict()),
            ("classifier", self.classifier.state_dict()),
        ):
            state |= {f"{prefix}.{name}": array for name, array in arrays.items()}
        return state

    def after_cycle(self, stage: str, cycle: int) -> None:
        settings = self.context.settings
        number = (
            cycle
            + {"warm-up": 0, "first fit": 1, "online": 1 + settings[MetaNMLSettings].classifier_first_rounds}[stage]
        )
        every = max(1, round(self.config.curriculum_every / settings[Collection].episodes_per_cycle))
        self.curriculum.advance(number, matches=stage == "first fit" or (stage == "online" and number % every == 0))

    def _reward(self) -> Reward:
        if self.config.curriculum_reward == "sparse":
            return ThresholdReward(self.arena.radius)
        if self.potential.settings.shaped_reward:
            return ShapedAIMReward(self.potential, self.context.settings[SACSettings].gamma)
        return AIMReward(self.potential)

    def _examples_and_final_goals(self) -> tuple[np.ndarray, np.ndarray]:
        arena, file = self.arena, self.config.goal_examples
        if file:
            points = self.context.world.on_root(lambda: read_goal_examples(file, arena))
            return points, points
        goals = np.resize(arena.final_goals, (max(_EXAMPLES, len(arena.final_goals)), len(arena.low)))
        return arena.clip(stream(self.context.seed, "goal examples").normal(goals, arena.noise)), arena.final_goals

    def _stages(self) -> list[Stage]:
        settings, source = self.context.settings, self._source()
        budget, ratio = settings[Budget], settings[Collection].update_per_step
        helpers, jobs = self._helper_jobs(), self._agent_jobs()
        first_fit = [replace(job, every=1) for job in helpers]
        return [
            *self.context.warm_up(source),
            Stage("first fit", 1, settings[MetaNMLSettings].classifier_first_rounds, jobs=first_fit, prepares=True),
            Stage("online", budget.n_epochs, budget.n_cycles, source, [*jobs, *helpers], budget.n_batches, ratio),
        ]

    def _source(self) -> Collector:
        context, curriculum = self.context, self.curriculum
        scorers = {
            "uncertainty": walk.by_uncertainty(self.classifier),
            "potential": walk.by_potential(curriculum.potential_of),
            "off": None,
        }
        scorer = scorers.get(self.config.walk, walk.unscored) if self.config.curriculum else None
        walker = walk.Walker(self.arena, curriculum.goals, scorer)
        behaviour = context.exploration(self.policy)
        if self.config.walk == "actions":
            behaviour = walker.acting_at_random(behaviour, behaviours.uniform(context.task.contract))
        return Collector(behaviour, context.settings[Collection].episodes_per_cycle, None, curriculum.segments, walker)

    def _agent_jobs(self) -> list[Job]:
        context, share = self.context, self.config.walk_share
        if not context.learners:
            return []
        sampler = context.sampler([replace(self._main, share=1 - share), replace(self._walks, share=share)])
        endings = Endings(self.arena.reached, self.config.done_on_success)
        return [
            context.agent_job(FlatOptimizer(self.agent, context.learners, self._average), sampler, self.reward, endings)
        ]

    def _helper_jobs(self) -> list[Job]:
        """The potential's and the classifier's."""
        context, aim, nml = (
            self.context,
            self.context.settings[PotentialSettings],
            self.context.settings[MetaNMLSettings],
        )
        steps_per_cycle = context.settings[Collection].episodes_per_cycle * context.task.contract.horizon

        def jobs(
            name: str, learner: Learner | None, pool: ReplaySource, rows: int, updates: int, steps: int
        ) -> list[Job]:
            if learner and rows < (learners := len(context.learner_ranks)):
                raise BadInput(f"{learners} learners cannot share the {name}'s batch of {rows}. Lower --learners.")
            if not (learner and context.learners):
                return []
            parts = (
                FlatOptimizer(learner, context.learners),
                context.sampler([pool]),
                ThresholdReward(self.arena.radius),
                context.task,
            )
            every = max(1, round(steps / steps_per_cycle))
            return [Job(name, *parts, context.seed, rows, updates, endings=Endings(None, None), every=every)]

        return [
            *jobs(
                "potential",
                self.potential,
                self._recent,
                aim.potential_batch_size,
                aim.potential_updates,
                aim.potential_every,
            ),
            *jobs(
                "classifier",
                self.meta_nml,
                self._main,
                nml.classifier_tasks,
                nml.classifier_updates,
                nml.classifier_every,
            ),
        ]

    def extra_scores(self) -> dict[str, float]:
        context, metrics = self.context, self.curriculum.progress()
        rate = partial(reach_rate, context.task, self.arena, behaviours.greedy(self.policy))
        if episodes := self.config.uniform_test_rollouts:
            metrics["Test/uniform_success_rate"] = rate(self.arena.uniform, context.world, episodes)
        if self.config.goal_examples:
            examples, episodes = self.curriculum.examples, context.settings[Budget].n_test_rollouts
            metrics["Test/example_success_rate"] = rate(lambda rng: rng.choice(examples), context.world, episodes)
        return metrics

    def draw(self, folder: Path) -> None:
        from rl_modules.methods.outpace.pictures import draw_all  # matplotlib is slow to import

        draw_all(self.curriculum, self.context.task, self.policy, folder)
        write_tables(self.curriculum, folder)
