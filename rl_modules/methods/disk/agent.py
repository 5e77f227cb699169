"""DISk's plan. For each skill: re-collect the earlier ones, purge replay, warm up, train a fresh SAC, and freeze it."""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from her_modules import old_names
from her_modules.episodes import Episodes
from her_modules.relabel import Relabeller
from her_modules.sampler import Sampler
from mpi_utils.errors import BadInput
from mpi_utils.streams import stream
from rl_modules.acting import behaviours
from rl_modules.acting.skill_rollouts import play_each
from rl_modules.acting.skill_scores import scored_episodes, skill_scores
from rl_modules.builders.context import RunContext
from rl_modules.engine.optimizer import FlatOptimizer
from rl_modules.engine.outcomes import Endings
from rl_modules.engine.plan import Collector, Plan, Stage
from rl_modules.envs.task import Task
from rl_modules.methods.disk.library import Library, tensors_of
from rl_modules.methods.disk.neighbours import NeighbourReward, NeighbourSettings, features_of
from rl_modules.methods.sac import SAC, SACSettings
from rl_modules.networks.observation_preprocessor import ObservationPreprocessor
from rl_modules.settings import setting
from rl_modules.settings.groups import Budget, Collection
from rl_modules.settings.parsing import number

_MEASURED_ROWS = 256


@dataclass(frozen=True)
class SkillSettings:
    steps_per_skill: tuple[str, ...] = setting(
        (),
        "environment steps to train each skill for: one number, or one for each skill, of which the last repeats",
        replaces=("n_cycles",),
    )
    skills_per_world: int = setting(2, "skills learned before a changing task moves on to its next world", 1)
    recollect_episodes: int = setting(10, "episodes of each earlier skill that a new one must differ from", 1, 10_000)
    kept_replay: float = setting(0.5, "share of replay's episodes that a new skill keeps", 0, 1)
    test_steps: int = setting(500, "length of an evaluation episode", 1, 100_000)

    @property
    def budgets(self) -> list[int]:
        return [number(int, 1)(part) for item in self.steps_per_skill for part in item.replace(",", " ").split()]


class SkillAgent:
    shop, chosen = old_names.attribute("context"), old_names.attribute("config")

    @old_names.also_takes(shop="context")
    def __init__(self, context: RunContext) -> None:
        self.context, self.config, self.collection = (
            context,
            context.settings[SkillSettings],
            context.settings[Collection],
        )
        task, contract = context.task, context.task.contract
        if contract.info.required:
            raise BadInput(f"the reward of '{task.id}' reads info, so its achieved goal is not all that it achieves.")
        context.read_with(
            ObservationPreprocessor(contract.sizes, context.inputs.settings, contract.action_low, contract.action_high)
        )
        self.reward = NeighbourReward(context.settings[NeighbourSettings], contract.sizes.goal, contract.horizon)
        self.agent = context.synchronised(self._fresh_agent())
        self.policy, self._average = context.policy(self.agent)
        width = sum(tensor.numel() for tensor in tensors_of(context.inputs, self.agent.actor))
        self.library = self.policy.skills = Library(context.settings[Budget].n_epochs, width, self.config.test_steps)
        self.store, pool = context.replay()
        self._sampler = Sampler([pool], Relabeller("none", 0), device=context.device)
        self._update = FlatOptimizer(self.agent, context.learners, self._average) if context.learners else None
        self._test_task = Task(task.id, task.kwargs | {"max_episode_steps": self.config.test_steps})
        self._ends_skill = False
        self._steps, self._steps_due = torch.zeros((), dtype=torch.int64), 0.0  # of the present stage

    def plan(self) -> Plan:
        context = self.context
        jobs = (
            [context.agent_job(self._update, self._sampler, self.reward, Endings(None, None))] if self._update else []
        )
        stages = [stage for skill in range(context.settings[Budget].n_epochs) for stage in self._stages(skill)]
        remembered = {f"reward.{name}": torch.from_numpy(array) for name, array in self.reward.arrays().items()}
        return replace(
            context.plan(
                self.policy, [replace(stage, jobs=jobs) if stage.updates_per_cycle else stage for stage in stages]
            ),
            acting_state={"steps": self._steps},
            learning_state=remembered if context.learners else {},
            grows=("policy.skills.weights",),
            score=self._score,
            headline="skill_separation",
            report=lambda: context.world.on_root(self._terms),
            draw=self._draw,
        )

    def _stages(self, skill: int) -> list[Stage]:
        context, budget, collection = self.context, self.context.settings[Budget], self.collection
        each, horizon = collection.episodes_per_cycle, context.task.time_limit
        budgets = self.config.budgets or [budget.n_cycles * each * horizon]
        steps = budgets[min(skill, len(budgets) - 1)]
        cycles = math.ceil(steps / (each * horizon))
        store = self.store if context.learners else None
        source = Collector(context.exploration(self.policy), each, store, watcher=self._watch, due=self._is_due)
        at_random = replace(
            source,
            behaviour=behaviours.uniform(context.task.contract),
            episodes_per_cycle=min(each, collection.warmup_episodes),
        )
        return [
            Stage(f"warm-up {skill}", 1, 1, at_random, before_cycle=lambda cycle: self._begin(skill)),
            Stage(
                f"skill {skill}", 1, cycles, source,
                updates_per_cycle=budget.n_batches,
                updates_per_step=collection.update_per_step,
                before_cycle=partial(self._before_cycle, skill, steps, cycles),
                after_cycle=self._after_cycle,
            ),
        ]  # fmt: skip

    def _fresh_agent(self) -> SAC:
        return SAC(self.context.inputs, self.context.networks, self.context.settings[SACSettings], self.reward.bounds)

    def _begin(self, skill: int) -> None:
        context, rng = self.context, stream(self.context.seed, "skill", skill)
        self.library.world.fill_(min(skill // self.config.skills_per_world, context.task.worlds - 1))
        context.task.enter(int(self.library.world))
        earlier = None
        if skill:
            count, purpose = self.config.recollect_episodes, f"re-collection {skill}"
            played = play_each(context.task, self.policy.each_skill(), count, context.world, context.seed, purpose)
            earlier = features_of(played.episodes)
        torch.manual_seed(rng.integers(2**63))
        self.agent.load_state_dict(context.synchronised(self._fresh_agent()).state_dict())
        self.policy.actor.load_state_dict(self.agent.actor.state_dict())
        context.normalizer.forget()
        self._steps.zero_()
        self._steps_due = self.collection.warmup_episodes * context.task.time_limit
        if self._update:
            self._update.forget()
            held = len(self.store.episodes)
            self.store.keep_only(rng.choice(held, round(held * self.config.kept_replay), replace=False))
            self.reward.begin_skill(earlier, rng)

    def _before_cycle(self, skill: int, steps: int, cycles: int, cycle: int) -> None:
        context = self.context
        context.task.enter(int(self.library.world))  # a resumed run starts here
        self.reward.begin_cycle(cycle / cycles, stream(context.seed, f"reference {skill}", cycle))
        if cycle == 1:
            if skill == 1 and context.learners:
                self.reward.scale_diversity_to(
                    features_of(self.store.episodes)[-int(self._steps) // context.task.repeat :]
                )
            self._steps.zero_()
        self._steps_due, self._ends_skill = steps * cycle / cycles, cycle == cycles

    def _is_due(self) -> bool:
        """Budgets are steps, so episodes that end early are made up for."""
        return int(self._steps) < self._steps_due

    def _watch(self, episodes: Episodes) -> None:
        self._steps += int((episodes.lengths * self.context.task.repeat).clip(max=self.context.task.time_limit).sum())
        self.reward.remember(features_of(episodes))

    def _after_cycle(self, cycles: int) -> None:
        if self.context.learners:
            draws = stream(self.context.seed, "measured", cycles).random((_MEASURED_ROWS, self._sampler.draws_per_row))
            rows = self._sampler.sample(draws)
            self.reward.measure((rows.next_achieved - rows.achieved).cpu().numpy())
        if self._ends_skill:
            self.library.freeze(self.policy.inputs, self.policy.actor)

    def _score(self) -> dict[str, float]:
        self._test_task.enter(int(self.library.world))
        skills, episodes = self.policy.each_skill(), self.context.settings[Budget].n_test_rollouts
        return skill_scores(scored_episodes(self._test_task, skills, episodes, self.context.world), range(len(skills)))

    def _terms(self) -> dict[str, float]:
        """Means over the skill's batches, and the same under its last weights."""
        raw = dict(zip(("diversity", "inconsistency"), self.reward.means.tolist(), strict=True))
        scaled = zip(raw, (self.reward.means * self.reward.weights).tolist(), strict=True)
        return {f"Train/{name}": mean for name, mean in raw.items()} | {
            f"Train/scaled_{name}": at for name, at in scaled
        }

    def _draw(self, folder: Path) -> None:
        from rl_modules.methods.disk.pictures import draw_paths  # slow to import, and only rank 0 needs it

        self._test_task.enter(int(self.library.world))
        draw_paths(self._test_task, self.policy.each_skill(), self.context.world.alone(), folder)
