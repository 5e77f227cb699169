"""DISk's plan. For each skill: re-collect the earlier ones, purge replay, warm up, train a fresh SAC, and freeze it."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import rl_modules as rl
from her_modules.episodes import Episodes
from mpi_utils.errors import BadInput
from rl_modules.acting import behaviours
from rl_modules.acting.skill_library import Library, tensors_of
from rl_modules.acting.skill_rollouts import play_each
from rl_modules.acting.skill_scores import scored_episodes, skill_scores
from rl_modules.engine.budget import Budget
from rl_modules.engine.collection import Collection
from rl_modules.engine.outcomes import Endings
from rl_modules.methods.disk.neighbours import NeighbourReward, NeighbourSettings, features_of
from rl_modules.methods.sac import SAC, SACSettings
from rl_modules.networks.observation_preprocessor import ObservationPreprocessor
from rl_modules.run.context import AGENT
from rl_modules.settings.parsing import number

_MEASURED_ROWS = 256


@dataclass(frozen=True)
class SkillSettings:
    steps_per_skill: tuple[str, ...] = rl.setting(
        (),
        "environment steps to train each skill for: one number, or one for each skill, of which the last repeats",
        replaces=("n_cycles",),
    )
    skills_per_world: int = rl.setting(2, "skills learned before a changing task moves on to its next world", 1)
    recollect_episodes: int = rl.setting(
        10, "episodes that each earlier skill plays again, for a new skill to differ from", 1, 10_000
    )
    kept_replay: float = rl.setting(0.5, "share of replay's episodes that a new skill keeps", 0, 1)
    test_steps: int = rl.setting(500, "steps in an evaluation episode", 1, 100_000)
    blocks: int | None = rl.setting(None, "on AntBlocks-v0, the blocks in the ring; if unset, 40", 1)
    blocks_at_once: int | None = rl.setting(
        None, "on AntBlocks-v0, the blocks that vanish with each new world; if unset, a quarter of them", 1
    )

    @property
    def budgets(self) -> list[int]:
        return [number(int, 1)(part) for item in self.steps_per_skill for part in item.replace(",", " ").split()]


class SkillAgent(rl.Hooks):
    """Builds DISk's plan, which has a warm-up and a training stage for each skill, and moves it from skill to skill."""

    def __init__(self, context: rl.RunContext) -> None:
        self.context, self.config, self.collection = (
            context,
            context.settings[SkillSettings],
            context.settings[Collection],
        )
        task, spec = context.task, context.task.spec
        if task.contract.info.required:
            raise BadInput(f"the reward of '{task.id}' reads info, so its achieved goal is not all that it achieves.")
        context.read_with(
            ObservationPreprocessor(spec.sizes, context.inputs.settings, spec.actions.low, spec.actions.high)
        )
        self.reward = NeighbourReward(context.settings[NeighbourSettings], spec.sizes.goal, spec.horizon)
        self.agent = context.synchronised(self._fresh_agent())
        self.policy, average = context.policy(self.agent)
        width = sum(tensor.numel() for tensor in tensors_of(context.inputs, self.agent.actor))
        self.library = self.policy.skills = Library(context.settings[Budget].n_epochs, width, self.config.test_steps)
        self.buffer, replay = context.replay(shared=True)
        self._learning = context.job(
            AGENT, self.agent, [replay], self.reward, average, endings=Endings(None, None), published=False
        )
        self._test_task = task.with_arguments({"max_episode_steps": self.config.test_steps})
        self._steps, self._steps_due = torch.zeros((), dtype=torch.int64), 0.0  # of the present stage

    def plan(self) -> rl.Plan:
        context, budget, collection = self.context, self.context.settings[Budget], self.collection
        exploring = context.collector(context.exploration(self.policy), self.buffer)
        at_random = replace(
            exploring,
            behaviour=behaviours.uniform(context.task.spec),
            episodes_per_cycle=min(collection.episodes_per_cycle, collection.warmup_episodes),
        )
        stages = []
        for skill in range(budget.n_epochs):
            stages.append(context.stage(f"warm-up {skill}", [], at_random, cycles=1))
            stages.append(context.stage(f"skill {skill}", [self._learning], exploring, self._cycles(skill)))
        return context.plan(self.policy, stages, self, grows=("policy.skills.weights",), headline="skill_separation")

    def state(self) -> dict[str, Tensor | np.ndarray]:
        return {"steps": self._steps}

    def learner_state(self) -> dict[str, Tensor | np.ndarray]:
        return {f"reward.{name}": array for name, array in self.reward.arrays().items()}

    def _budget(self, skill: int) -> int:
        """The skill's environment steps."""
        budgets = self.config.budgets or [self.context.settings[Budget].n_cycles * self._steps_per_cycle()]
        return budgets[min(skill, len(budgets) - 1)]

    def _cycles(self, skill: int) -> int:
        return math.ceil(self._budget(skill) / self._steps_per_cycle())

    def _steps_per_cycle(self) -> int:
        return self.collection.episodes_per_cycle * self.context.task.time_limit

    def _fresh_agent(self) -> SAC:
        return SAC(self.context.inputs, self.context.networks, self.context.settings[SACSettings], self.reward.bounds)

    def _begin(self, skill: int) -> None:
        context, rng = self.context, rl.stream(self.context.seed, "skill", skill)
        self.library.world.fill_(min(skill // self.config.skills_per_world, context.task.worlds - 1))
        context.task.enter(int(self.library.world))
        earlier = None
        if skill:
            count, purpose = self.config.recollect_episodes, f"re-collection {skill}"
            played = play_each(context.task, self.policy.each_skill(), count, context.world, context.seed, purpose)
            earlier = features_of(played.episodes)
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        self.agent.load_state_dict(context.synchronised(self._fresh_agent()).state_dict())
        self.policy.actor.load_state_dict(self.agent.actor.state_dict())
        context.normalizer.forget()
        self._steps.zero_()
        self._steps_due = self.collection.warmup_episodes * context.task.time_limit
        if job := self._learning.job:
            job.optimizer.forget()
            held = len(self.buffer.episodes)
            self.buffer.keep_only(rng.choice(held, round(held * self.config.kept_replay), replace=False))
            self.reward.begin_skill(earlier, rng)

    def before_cycle(self, stage: str, cycle: int) -> None:
        context, skill = self.context, len(self.library)
        if stage.startswith("warm-up"):
            return self._begin(skill)
        cycles = self._cycles(skill)
        context.task.enter(int(self.library.world))  # a resumed run starts here
        self.reward.begin_cycle(cycle / cycles, rl.stream(context.seed, f"reference {skill}", cycle))
        if cycle == 1:
            # The first skill had nothing to differ from.
            is_own_scale = skill == 1 or (skill and self.reward.settings.consistency == "dividing")
            if is_own_scale and context.placement.learners:
                warm_up = features_of(self.buffer.episodes)[-int(self._steps) // context.task.repeat :]
                self.reward.scale_diversity_to(warm_up)
            self._steps.zero_()
        self._steps_due = self._budget(skill) * cycle / cycles

    def wants_episodes(self, stage: str) -> bool:
        """Budgets are steps, so episodes that end early are made up for."""
        return int(self._steps) < self._steps_due

    def on_episodes(self, episodes: Episodes) -> None:
        self._steps += int((episodes.lengths * self.context.task.repeat).clip(max=self.context.task.time_limit).sum())
        self.reward.remember(features_of(episodes))

    def after_updates(self, stage: str, cycle: int) -> None:
        """Measures the reward's two terms, whose means scale the next skill's reward."""
        assert self._learning.job is not None
        sampler = self._learning.job.sampler
        in_run = sum(1 + self._cycles(skill) for skill in range(len(self.library))) + 1 + cycle
        draws = rl.stream(self.context.seed, "measured", in_run).random((_MEASURED_ROWS, sampler.draws_per_row))
        rows = sampler.sample(draws)
        self.reward.measure((rows.next_achieved - rows.achieved).cpu().numpy())

    def after_cycle(self, stage: str, cycle: int) -> None:
        if stage.startswith("skill") and cycle == self._cycles(len(self.library)):
            self.library.freeze(self.policy.inputs, self.policy.actor)

    def evaluate(self) -> dict[str, float]:
        self._test_task.enter(int(self.library.world))
        skills, episodes = self.policy.each_skill(), self.context.settings[Budget].n_test_rollouts
        return skill_scores(scored_episodes(self._test_task, skills, episodes, self.context.world), range(len(skills)))

    def metrics(self) -> dict[str, float]:
        """Means over the skill's batches, and the same under its last weights."""
        raw = dict(zip(("diversity", "inconsistency"), self.reward.means.tolist(), strict=True))
        scaled = zip(raw, (self.reward.means * self.reward.weights).tolist(), strict=True)
        return {f"Train/{name}": mean for name, mean in raw.items()} | {
            f"Train/scaled_{name}": at for name, at in scaled
        }

    def draw(self, folder: Path) -> None:
        from rl_modules.methods.disk.pictures import draw_paths  # slow to import, and only rank 0 needs it

        self._test_task.enter(int(self.library.world))
        draw_paths(self._test_task, self.policy.each_skill(), self.context.world.alone(), folder)
