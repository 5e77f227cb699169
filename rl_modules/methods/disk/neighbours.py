"""DISk's reward (Shafiullah and Pinto 2022): move unlike the earlier skills, and like your own last steps.

It follows the method's description. docs/disk.md says where the authors' code does not.
"""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

import rl_modules as rl
from her_modules.episodes import Episodes
from her_modules.transitions import Transitions

_MOST_KEPT, _SMALLEST_MEAN = 20_000, 1e-6
_COMPARED = 512  # steps of earlier skills, drawn for each cycle


@dataclass(frozen=True)
class NeighbourSettings:
    neighbours: int = rl.setting(
        3, "the reward measures each step's distance to its k-th nearest neighbour; this is k", 1, 100
    )
    diversity_weight: float = rl.setting(
        1.0, "factor of the diversity reward after the first skill; 0 is the ablation", 0
    )
    consistency_weight: float = rl.setting(
        1.0, "factor of the consistency penalty after the first skill", 0, search="0.25:2:log"
    )
    first_penalty: float = rl.setting(1.0, "the first skill's weight of inconsistency, the paper's alpha", 0)
    first_bonus: float = rl.setting(1.0, "the first skill's reward for each step, the paper's beta", 0)
    consistency: str = rl.setting(
        "subtracted",
        "after the first skill, whether inconsistency is subtracted from the diversity reward, as in the paper, or "
        "divides it, so that no motion earns less than standing still",
        choices=("subtracted", "dividing"),
    )


def kth_nearest(points: np.ndarray, members: np.ndarray, k: int) -> np.ndarray:
    """Each point's distance to its k-th nearest member, or to the farthest if there are fewer."""
    from scipy.spatial import KDTree  # slow to import

    distances: np.ndarray = KDTree(members).query(points, [min(k, len(members))])[0][:, 0]
    return distances


def ramp(progress: float) -> float:
    """From 0 to 1 within a skill, so that it first finds unused motion and then becomes steady."""
    return (1 + math.tanh(4 * (2 * progress - 1))) / 2


def features_of(episodes: Episodes) -> np.ndarray:
    rows = episodes.step_rows()
    displacements: np.ndarray = episodes.achieved[rows + 1] - episodes.achieved[rows]
    return displacements


class NeighbourReward:
    """Computed on the host, once for many batches. All that it remembers is in `arrays`."""

    reads_fields = ("achieved", "next_achieved")
    bounds = (-math.inf, math.inf)

    def __init__(self, settings: NeighbourSettings, width: int, horizon: int) -> None:
        self.settings = settings
        self._earlier, self._recent = np.zeros((_MOST_KEPT, width), np.float32), np.zeros((horizon, width), np.float32)
        self._filled = np.zeros(2, np.int64)  # of those two
        self._sums = np.zeros(3)  # over this skill's cycles: mean diversity, mean inconsistency, and their number
        self.scales = np.ones(2)  # of diversity and of inconsistency
        self._compared, self._ramp = self._earlier[:0], 1.0

    def arrays(self) -> dict[str, np.ndarray]:
        return {name.lstrip("_"): getattr(self, name) for name in ("_earlier", "_recent", "_filled", "_sums", "scales")}

    def begin_skill(self, earlier: np.ndarray | None, rng: np.random.Generator) -> None:
        """`earlier` are the features of all earlier skills, in the present world."""
        self.scales[:] = (self.settings.first_bonus, self.settings.first_penalty) if earlier is None else 1 / self.means
        kept = self._earlier[:0] if earlier is None else rng.permutation(earlier)[:_MOST_KEPT]
        self._earlier[: len(kept)], self._filled[:], self._sums[:] = kept, (len(kept), 0), 0

    def begin_cycle(self, progress: float, rng: np.random.Generator) -> None:
        count = self._filled[0]
        self._compared = self._earlier[rng.choice(count, min(count, _COMPARED), replace=False)]
        self._ramp = ramp(progress) if count else 1.0
        if self._divides and self._sums[2]:
            self.scales[:] = 1 / self.means[0]

    def remember(self, features: np.ndarray) -> None:
        latest = np.concatenate([self._recent[: self._filled[1]], features])[-len(self._recent) :]
        self._recent[: len(latest)], self._filled[1] = latest, len(latest)

    def measure(self, features: np.ndarray) -> None:
        """Notes a batch's raw distances, whose means scale the next skill's reward."""
        self._sums += (*(term.mean() for term in self.raw(features)), 1)

    def scale_diversity_to(self, features: np.ndarray) -> None:
        """For a skill that cannot take its scale from its predecessor."""
        self.scales[: 1 + self._divides] = 1 / max(self.raw(features)[0].mean(), _SMALLEST_MEAN)

    @property
    def _divides(self) -> bool:
        return self.settings.consistency == "dividing" and bool(self._filled[0])

    @property
    def means(self) -> np.ndarray:
        return np.maximum(self._sums[:2] / max(self._sums[2], 1), _SMALLEST_MEAN)

    @property
    def weights(self) -> np.ndarray:
        later = (self.settings.diversity_weight, self.settings.consistency_weight * self._ramp)
        return self.scales * later if self._filled[0] else self.scales

    def raw(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Diversity, which is 1 for the first skill, and inconsistency."""
        k, recent = self.settings.neighbours, self._recent[: self._filled[1]]
        diversity = kth_nearest(features, self._compared, k) if len(self._compared) else np.ones(len(features))
        return diversity, kth_nearest(features, recent, k) if len(recent) else np.zeros(len(features))

    def of(self, features: np.ndarray) -> np.ndarray:
        (diversity, inconsistency), (bonus, penalty) = self.raw(features), self.weights
        gain, cost = bonus * diversity, penalty * inconsistency
        # The quotient is gain - cost while the cost is small, and never falls below the 0 of a step that is not new.
        reward: np.ndarray = gain * gain / (gain + cost + _SMALLEST_MEAN) if self._divides else gain - cost
        return reward

    def __call__(self, rows: Transitions) -> Tensor:
        return rows.achieved.new_tensor(self.of((rows.next_achieved - rows.achieved).cpu().numpy()))
