"""Inputs that treat all entities alike."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from her_modules.episodes import Episodes, Sizes
from rl_modules.envs.entities import Entities, present
from rl_modules.networks.preprocessor import InputSettings, Preprocessor, Standardiser


class EntityPreprocessor(Preprocessor):
    """One mean and deviation per feature, over the observed entities of all views, so their order cannot matter.

    A state is the observation's rows and then the goal's, flattened. Absent rows are zeros, and the others end in 1.
    """

    def __init__(
        self, sizes: Sizes, settings: InputSettings, action_low: np.ndarray, action_high: np.ndarray, entities: Entities
    ) -> None:
        super().__init__(sizes, settings, action_low, action_high)
        self.entities, self.width = entities, sizes.obs + entities.goal_width(sizes.obs)
        # Learned and distance rewards read the flat goal.
        self.widths = {"entity": entities.features - 1, "goal": sizes.goal}
        self.standardise.clear()
        self.standardise.update({name: Standardiser(width, settings) for name, width in self.widths.items()})

    def forward(self, obs: Tensor, achieved: Tensor, goal: Tensor) -> Tensor:
        both = torch.cat([obs, goal[..., : self.entities.goal_width(obs.shape[-1])]], -1)
        rows = both.unflatten(-1, (-1, self.entities.features))
        there = present(rows)[..., None]
        return torch.cat([self.standardise["entity"](rows[..., :-1]).where(there, 0), there], -1).flatten(-2)

    def samples(self, episodes: Episodes) -> Iterator[dict[str, np.ndarray]]:
        limit = self.settings.clip_obs
        for _, chunk in episodes.chunks():
            rows = self.entities.rows(episodes.obs[chunk.rows()])
            raw = {"entity": rows[present(rows)][:, :-1], "goal": episodes.achieved[chunk.rows()]}
            yield {name: values.clip(-limit, limit) for name, values in raw.items()}
