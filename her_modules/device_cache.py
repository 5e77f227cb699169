"""Keeps the rows of replay where the learner computes."""

import warnings

import numpy as np
import torch
from torch import Tensor

from her_modules.episodes import Episodes

_MOST_OF_FREE_MEMORY = 0.5


class DeviceCache:
    """A replay source's rows as tensors on the learner's device.

    On the CPU these are the source's own arrays. A GPU gets a copy, and after that only the episodes that are new.
    """

    def __init__(self, episodes: Episodes, device: torch.device) -> None:
        self.device = device
        with warnings.catch_warnings(action="ignore"):  # mapped files are read-only, and are only read
            self._host = {name: torch.from_numpy(getattr(episodes, name)) for name in episodes.columns}
        home = device if _fits(sum(column.nbytes for column in self._host.values()), device) else torch.device("cpu")
        self._columns = {name: column.to(home) for name, column in self._host.items()}
        self._copied = episodes.dropped + len(episodes)

    def catch_up(self, episodes: Episodes) -> None:
        new = episodes.since(self._copied)
        self._copied = episodes.dropped + len(episodes)
        for name, column in self._columns.items():
            if len(new) and column is not self._host[name]:
                rows = torch.from_numpy(new.rows())
                column.index_copy_(0, rows.to(column.device), self._host[name][rows].to(column.device))

    def take(self, name: str, rows: np.ndarray) -> Tensor:
        column = self._columns[name]
        return column.index_select(0, torch.from_numpy(rows).to(column.device)).to(self.device)


def _fits(size: int, device: torch.device) -> bool:
    return device.type != "cuda" or size <= _MOST_OF_FREE_MEMORY * torch.cuda.mem_get_info(device)[0]
