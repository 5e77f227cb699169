"""OUTPACE's plan: SAC with a learned reward, a goal proposer, and three stores."""

import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from her_modules.sampler import Pool
from launch.goal_examples import read_goal_examples
from launch.recipes.workshop import Workshop
from launch.settings import Budget, Collection
from mpi_utils.errors import BadInput
from mpi_utils.streams import stream
from rl_modules import behaviours
from rl_modules.envs.inferred_arena import arena_of
from rl_modules.goals import walk
from rl_modules.goals.curriculum import Curriculum, CurriculumSettings
from rl_modules.goals.evidence import Evidence, KernelRatio
from rl_modules.goals.matching import PathPool
from rl_modules.goals.meta_nml import MetaNML, MetaNMLSettings
from rl_modules.goals.reach_rate import reach_rate
from rl_modules.goals.segments import Segments
from rl_modules.job import Job
from rl_modules.learners.base import Learner
from rl_modules.learners.sac import SAC, SACSettings
from rl_modules.networks.mlp import NetworkSettings
from rl_modules.outcomes import Endings
from rl_modules.plan import Plan, Source, Stage
from rl_modules.rewards.aim import AIMReward, Potential, PotentialSettings
from rl_modules.rewards.base import Reward
from rl_modules.rewards.distance import ThresholdReward
from rl_modules.update import Update

_EXAMPLES = 100
_SHORTEST_PATH = 0.4  # of the arena's noise


class CurriculumAgent:
    def __init__(self, shop: Workshop) -> None:
        self.shop, settings = shop, shop.settings
        self.chosen, self.arena = settings[CurriculumSettings], arena_of(shop.task)
        self.potential = shop.synchronised(Potential(shop.inputs, self.arena, settings[PotentialSettings]))
        evidence, self.meta_nml = Evidence(self.arena), None
        if self.chosen.classifier == "meta-nml" and self.chosen.reads_uncertainty:
            self.meta_nml = shop.synchronised(MetaNML(shop.inputs, self.arena, evidence, settings[MetaNMLSettings]))
        self.classifier = self.meta_nml or KernelRatio(evidence)
        aims = self.chosen.curriculum_reward == "aim"
        self.reward: Reward = AIMReward(self.potential) if aims else ThresholdReward(self.arena.radius)
        agent = SAC(shop.inputs, settings[NetworkSettings], settings[SACSettings], self.reward.bounds)
        self.agent = shop.synchronised(agent)
        self.agent.adam_eps = self.potential.adam_eps = self.chosen.adam_eps
        self.policy, self._average = shop.policy(self.agent)

        recent_size, contract = settings[PotentialSettings].recent_size, shop.task.contract
        if recent_size < contract.horizon:
            raise BadInput(f"--recent-size {recent_size} cannot hold one episode of {contract.horizon} steps.")
        replays = [shop.replay(), shop.replay(recent_size), shop.replay(recent_size)]
        main, recent, walks = (store for store, _ in replays)
        self._main, self._recent, self._walks = (replace(pool, keeps_goals=True) for _, pool in replays)
        paths = PathPool(
            self.chosen.pool_size, contract.horizon, contract.sizes.goal, _SHORTEST_PATH * self.arena.noise
        )
        self.curriculum = Curriculum(
            self.chosen,
            Segments(self.arena, main, recent, walks, paths, np.zeros(1, np.int64)),
            *self._examples_and_final_goals(),
            evidence,
            self.classifier,
            self.potential,
            shop.sampler([]).relabeller,
            shop.world,
            shop.seed,
        )

    def plan(self) -> Plan:
        plan, curriculum = self.shop.plan(self.policy, self._stages()), self.curriculum
        # After the stages, whose updates move the parameters into flat vectors.
        state = {f"curriculum.{name}": torch.from_numpy(array) for name, array in curriculum.arrays().items()}
        for prefix, network in (("potential", self.potential), ("classifier", self.classifier)):
            state |= {f"{prefix}.{name}": tensor for name, tensor in network.state_dict().items()}
        return replace(
            plan,
            data_checksum=zlib.crc32(curriculum.examples.tobytes()) if self.chosen.goal_examples else 0,
            published=[self.potential, *([self.meta_nml] if self.meta_nml else [])],
            acting_state=state,
            report=self._report,
            draw=self._draw,
        )

    def _examples_and_final_goals(self) -> tuple[np.ndarray, np.ndarray]:
        arena, file = self.arena, self.chosen.goal_examples
        if file:
            points = self.shop.world.on_root(lambda: read_goal_examples(file, arena))
            return points, points
        goals = np.resize(arena.final_goals, (max(_EXAMPLES, len(arena.final_goals)), len(arena.low)))
        return arena.clip(stream(self.shop.seed, "goal examples").normal(goals, arena.noise)), arena.final_goals

    def _stages(self) -> list[Stage]:
        shop, settings, curriculum = self.shop, self.shop.settings, self.curriculum
        budget, collection, source = settings[Budget], settings[Collection], self._source()
        helpers, jobs = self._helper_jobs(), self._agent_jobs()
        every = max(1, round(self.chosen.curriculum_every / collection.episodes_per_cycle))
        (warm_up,), always = shop.warm_up(source), partial(curriculum.advance, matches=True)
        rounds = settings[MetaNMLSettings].classifier_first_rounds
        first_fit = [replace(job, every=1) for job in helpers]
        return [
            replace(warm_up, after_cycle=partial(curriculum.advance, matches=False)),
            Stage("first fit", 1, rounds, jobs=first_fit, prepares=True, after_cycle=always),
            Stage(
                "online", budget.n_epochs, budget.n_cycles, source, [*jobs, *helpers], budget.n_batches,
                updates_per_step=collection.update_per_step,
                after_cycle=lambda cycle: curriculum.advance(cycle, matches=cycle % every == 0),
            ),
        ]  # fmt: skip

    def _source(self) -> Source:
        shop, curriculum = self.shop, self.curriculum
        scorers = {
            "uncertainty": walk.by_uncertainty(self.classifier),
            "potential": walk.by_potential(curriculum.potential_of),
            "off": None,
        }
        walker = walk.Walker(self.arena, curriculum.goals, scorers.get(self.chosen.walk, walk.unscored))
        behaviour = shop.exploration(self.policy)
        if self.chosen.walk == "actions":
            behaviour = walker.acting_at_random(behaviour, behaviours.uniform(shop.task.contract))
        return Source(behaviour, shop.settings[Collection].episodes_per_cycle, None, curriculum.segments, walker)

    def _agent_jobs(self) -> list[Job]:
        shop, share = self.shop, self.chosen.walk_share
        if not shop.learners:
            return []
        sampler = shop.sampler([replace(self._main, share=1 - share), replace(self._walks, share=share)])
        endings = Endings(self.arena.reached, self.chosen.done_on_success)
        return [shop.agent_job(Update(self.agent, shop.learners, self._average), sampler, self.reward, endings)]

    def _helper_jobs(self) -> list[Job]:
        """The potential's and the classifier's."""
        shop, aim, nml = self.shop, self.shop.settings[PotentialSettings], self.shop.settings[MetaNMLSettings]
        steps_per_cycle = shop.settings[Collection].episodes_per_cycle * shop.task.contract.horizon

        def jobs(name: str, learner: Learner | None, pool: Pool, rows: int, updates: int, steps: int) -> list[Job]:
            if learner and rows < (learners := len(shop.learner_ranks)):
                raise BadInput(f"{learners} learners cannot share the {name}'s batch of {rows}. Lower --learners.")
            if not (learner and shop.learners):
                return []
            parts = (
                Update(learner, shop.learners),
                shop.sampler([pool]),
                ThresholdReward(self.arena.radius),
                shop.task,
            )
            every = max(1, round(steps / steps_per_cycle))
            return [Job(name, *parts, shop.seed, rows, updates, endings=Endings(None, None), every=every)]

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

    def _report(self) -> dict[str, float]:
        shop, metrics = self.shop, self.curriculum.progress()
        rate = partial(reach_rate, shop.task, self.arena, behaviours.greedy(self.policy))
        if episodes := self.chosen.uniform_test_rollouts:
            metrics["Test/uniform_success_rate"] = rate(self.arena.uniform, shop.world, episodes)
        if self.chosen.goal_examples:
            examples, episodes = self.curriculum.examples, shop.settings[Budget].n_test_rollouts
            metrics["Test/example_success_rate"] = rate(lambda rng: rng.choice(examples), shop.world, episodes)
        return metrics

    def _draw(self, folder: Path) -> None:
        from launch.curriculum_pictures import draw_all  # matplotlib is slow to import

        draw_all(self.curriculum, self.shop.task, self.policy, folder)
