"""Shows an encoder's particles on the images that they were found in."""

from itertools import product

import numpy as np

from rl_modules.envs.entities import POSITION, present
from rl_modules.perception.encoder import Encoder

SHOWN_SIDE = 192


def with_particles(images: np.ndarray, entities: np.ndarray, encoder: Encoder | None) -> np.ndarray:
    """Images [samples, views, side, side, 3], enlarged, with a dot on each visible particle."""
    factor = -(-SHOWN_SIDE // images.shape[2])
    shown = images.repeat(factor, 2).repeat(factor, 3)
    if encoder and encoder.kind == "dlp":
        side = shown.shape[2]
        sample, view, _ = np.nonzero(present(entities))
        row, column = ((entities[present(entities)][:, POSITION] + 1) * side / 2).astype(int).clip(3, side - 4).T
        for down, right in product(range(-2, 3), repeat=2):
            shown[sample, view, row + down, column + right] = 0
    return shown
