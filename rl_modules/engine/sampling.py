"""How a run samples its sources: hindsight goals, symmetries and priorities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from her_modules.error_priority import ErrorPriority
from her_modules.indices import ReplaySource
from her_modules.relabel import STRATEGIES, Relabeller
from her_modules.sampler import Narrow, Sampler
from her_modules.symmetry import Symmetry
from mpi_utils.console import Console
from rl_modules.engine.placement import Placement
from rl_modules.envs.task import Task
from rl_modules.settings import setting
from rl_modules.structure.symmetries.search import MOST_COLUMNS, SymmetrySearch


@dataclass(frozen=True)
class Relabelling:
    heading = "Hindsight goals"
    replay_strategy: str = setting(
        "future",
        "which state of its episode becomes a transition's hindsight goal: a later one, the final one, any, or none",
        choices=tuple(STRATEGIES),
    )
    relabel_percent: float = setting(0.8, "share of sampled transitions that get a hindsight goal", 0, 1)
    blended_percent: float = setting(
        0.0,
        "of the transitions that keep their goal, the share whose goal is moved a random part of the way "
        "towards a hindsight goal",
        0,
        1,
        rare=True,
    )
    other_goal_percent: float = setting(
        0.0, "share of sampled transitions that take the goal of a random other transition", 0, 1, rare=True
    )
    symmetry: bool | str = setting(
        False,
        "mirror and shift sampled transitions. true uses the symmetries that the task declares, or else those that "
        "its episodes show; discover ignores any declaration",
        choices=("discover",),
    )
    find_symmetry: bool = setting(
        True,
        "let --symmetry true look for symmetries where none are declared",
        rare=True,
    )

    @property
    def copies(self) -> float:
        """Relabelled rows for each original one."""
        share = 0 if self.replay_strategy == "none" else self.relabel_percent
        return share / (1 - share) if share < 1 else math.inf


@dataclass(frozen=True)
class Priorities:
    """Prioritised replay (Schaul et al. 2016, arXiv 1511.05952)."""

    heading = "Off-policy options"
    use_per: bool = setting(False, "prioritised replay: draw steps with large TD errors more often")
    per_alpha: float = setting(0.6, "with --use-per, the exponent of the priorities", 0, 1, rare=True)
    per_beta: float = setting(0.4, "with --use-per, the exponent of the importance weights", 0, 1, rare=True)


class Sampling:
    """Makes a run's samplers, and holds what they share.

    Attributes:
        symmetry: The one to start with.
        searches: Whether the run's own steps decide on the symmetry from then on.
        search: What does so, on the ranks that learn.
        state: The priorities, for checkpoints.
    """

    def __init__(
        self, config: Relabelling, priorities: Priorities, task: Task, placement: Placement, seed: int, console: Console
    ) -> None:
        self.config, self._priorities, self._task, self._placement = config, priorities, task, placement
        self.warnings: list[str] = []
        self.symmetry, self.searches = self._first_symmetry()
        self.search = None
        if self.searches and placement.learners:
            self.search = SymmetrySearch(task, placement.learners, seed, bool(self.symmetry), console.say)
        self.state: dict[str, Tensor] = {}
        self._samplers: dict[object, Sampler] = {}
        self._prioritised = 0

    @property
    def relabeller(self) -> Relabeller:
        config = self.config
        return Relabeller(
            config.replay_strategy, config.relabel_percent, config.other_goal_percent, config.blended_percent
        )

    def sampler(self, sources: Sequence[ReplaySource], narrow: Narrow | None = None) -> Sampler:
        """Jobs that read the same sources share one, so that each sees the priorities that another has set."""
        if (key := (*sources, narrow)) not in self._samplers:
            device, info_width = self._placement.device, self._task.contract.info.width
            self._samplers[key] = Sampler(sources, self.relabeller, self.symmetry, device, info_width, narrow)
            if self.search:
                self.search.samplers.append(self._samplers[key])
        return self._samplers[key]

    def prioritised(self, source: ReplaySource) -> ReplaySource:
        """The source, with priorities by TD error if --use-per asks for them."""
        config = self._priorities
        if not (config.use_per and self._placement.learners):
            return source
        errors = ErrorPriority(len(source.episodes().obs), config.per_alpha, config.per_beta)
        for name, array in errors.arrays().items():
            self.state[f"pool.{self._prioritised}.{name}"] = torch.from_numpy(array)
        self._prioritised += 1
        return replace(source, errors=errors)

    def _first_symmetry(self) -> tuple[Symmetry, bool]:
        config, task, sizes = self.config, self._task, self._task.spec.sizes
        if not config.symmetry or task.encoder or not task.spec.goal:
            return Symmetry(), False
        declared = Symmetry() if config.symmetry == "discover" else task.symmetry
        # A table without a declaration has none, and entities may change places between steps.
        finds = config.symmetry == "discover" or (config.find_symmetry and not task.entities)
        searches = task.declares_symmetry if declared else finds
        if searches and sizes.obs + sizes.goal + sizes.action > MOST_COLUMNS:
            self.warnings.append(f"symmetries are not sought or tested in a task of more than {MOST_COLUMNS} columns")
            return declared, False
        return declared, searches
