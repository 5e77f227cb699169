"""The inputs of a policy without a goal, such as a skill."""

import numpy as np
from torch import Tensor

from her_modules.episodes import Sizes
from rl_modules.networks.preprocessor import InputSettings, Preprocessor, Standardiser


class ObservationPreprocessor(Preprocessor):
    def __init__(self, sizes: Sizes, settings: InputSettings, action_low: np.ndarray, action_high: np.ndarray) -> None:
        super().__init__(sizes, settings, action_low, action_high)
        self.widths, self.width = {"obs": sizes.obs}, sizes.obs
        self.standardise.clear()
        self.standardise["obs"] = Standardiser(sizes.obs, settings)

    def forward(self, obs: Tensor, achieved: Tensor, goal: Tensor) -> Tensor:
        state: Tensor = self.standardise["obs"](obs)
        return state
