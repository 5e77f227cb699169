"""OUTPACE's plan: SAC with a learned reward, a goal proposer, and three buffers."""

import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor

import rl_modules as rl
from her_modules.indices import ReplaySource
from mpi_utils.errors import BadInput
from rl_modules.acting import behaviours
from rl_modules.engine.budget import Budget
from rl_modules.engine.collection import Collection, Collector
from rl_modules.engine.outcomes import Endings
from rl_modules.engine.plan import Stage
from rl_modules.envs.inferred_arena import arena_of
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
from rl_modules.rewards.base import Reward
from rl_modules.rewards.distance import ThresholdReward
from rl_modules.run.context import AGENT, PlannedJob

_EXAMPLES = 100
_QUERIES = 16  # points in an update of the classifier
_SHORTEST_PATH = 0.4  # of the arena's noise


class CurriculumAgent(rl.Hooks):
    """Builds OUTPACE's plan, and renews its curriculum after each cycle."""

    def __init__(self, context: rl.RunContext) -> None:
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
        agent = SAC(context.inputs, settings[rl.NetworkSettings], settings[SACSettings], self.reward.bounds)
        self.agent = context.synchronised(agent)
        self.agent.adam_eps = self.potential.adam_eps = self.config.adam_eps
        self.policy, self._average = context.policy(self.agent)

        recent_size, spec = settings[PotentialSettings].recent_size, context.task.spec
        if recent_size < spec.horizon:
            raise BadInput(f"--recent-size {recent_size} cannot hold one episode of {spec.horizon} steps.")
        replays = [context.replay(size, shared=True, on_every_rank=True) for size in (None, recent_size, recent_size)]
        main, recent, walks = (buffer for buffer, _ in replays)
        self._main, self._recent, self._walks = (replace(source, keeps_goals=True) for _, source in replays)
        paths = PathPool(self.config.pool_size, spec.horizon, spec.sizes.goal, _SHORTEST_PATH * self.arena.noise)
        self.curriculum = Curriculum(
            self.config,
            Segments(self.arena, main, recent, walks, paths, np.zeros(1, np.int64)),
            *self._examples_and_final_goals(),
            evidence,
            self.classifier,
            self.potential,
            context.sampling.relabeller,
            context.world,
            context.seed,
        )

    def plan(self) -> rl.Plan:
        checksum = zlib.crc32(self.curriculum.examples.tobytes()) if self.config.goal_examples else 0
        return self.context.plan(self.policy, self._stages(), self, checksum=checksum)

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
        return arena.clip(rl.stream(self.context.seed, "goal examples").normal(goals, arena.noise)), arena.final_goals

    def _stages(self) -> list[Stage]:
        context, collector, share = self.context, self._collector(), self.config.walk_share
        first_fit, helpers = self._helper_jobs(in_every_cycle=True), self._helper_jobs(in_every_cycle=False)
        sources = [replace(self._main, share=1 - share), replace(self._walks, share=share)]
        endings = Endings(self.arena.reached, self.config.done_on_success)
        agent = context.job(AGENT, self.agent, sources, self.reward, self._average, endings=endings, published=False)
        return [
            *context.warm_up(collector),
            context.stage("first fit", first_fit, cycles=context.settings[MetaNMLSettings].classifier_first_rounds),
            context.stage("online", [agent, *helpers], collector),
        ]

    def _collector(self) -> Collector:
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
            behaviour = walker.acting_at_random(behaviour, behaviours.uniform(context.task.spec))
        return context.collector(behaviour, None, writer=curriculum.segments, proposer=walker)

    def _helper_jobs(self, in_every_cycle: bool) -> list[PlannedJob]:
        """The potential's and the classifier's."""
        context, settings, reward = self.context, self.context.settings, ThresholdReward(self.arena.radius)
        aim, nml = settings[PotentialSettings], settings[MetaNMLSettings]
        steps_per_cycle = settings[Collection].episodes_per_cycle * context.task.spec.horizon

        def job(
            name: str, learner: rl.Learner, source: ReplaySource, rows: int, updates: int, steps: int
        ) -> PlannedJob:
            every = 1 if in_every_cycle else max(1, round(steps / steps_per_cycle))
            return context.job(
                name,
                learner,
                [source],
                reward,
                None,
                updates,
                batch_size=rows,
                every=every,
                endings=Endings(None, None),
            )

        sizes = (aim.potential_batch_size, aim.potential_updates, aim.potential_every)
        jobs = [job("potential", self.potential, self._recent, *sizes)]
        if self.meta_nml:
            sizes = (_QUERIES, nml.classifier_updates, nml.classifier_every)
            jobs.append(job("classifier", self.meta_nml, self._main, *sizes))
        return jobs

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
