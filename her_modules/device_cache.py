"""Keeps the rows of replay where the learner computes."""

import warnings
from collections.abc import Callable
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from her_modules.episodes import Episodes

_MOST_OF_FREE_MEMORY = 0.5


class DeviceCache:
    """A replay source's rows as tensors on the learner's device.

    On the CPU these are the source's own arrays. A GPU gets a copy, and after that only the episodes that are new. Of
    a read-only file it gets only the episodes that the source holds.
    """

    def __init__(self, episodes: Episodes, device: torch.device) -> None:
        self.device = device
        self._upload(episodes)

    def _upload(self, episodes: Episodes) -> None:
        with warnings.catch_warnings(action="ignore"):  # mapped files are read-only, and are only read
            self._host = {name: torch.from_numpy(getattr(episodes, name)) for name in episodes.columns}
        self._columns, self._starts, self._copied = self._host, episodes.starts, episodes.dropped + len(episodes)
        self._held: np.ndarray | None = None  # the rows that were copied, unless that was all
        if self.device.type == "cpu":
            return
        is_part = not episodes.obs.flags.writeable and episodes.steps + len(episodes) < len(episodes.obs)
        held = np.unique(episodes.rows()) if is_part else None
        size = 4 * len(episodes.obs if held is None else held) * sum(each.shape[1] for each in self._host.values())
        if _fits(size, self.device):
            which = slice(None) if held is None else torch.from_numpy(held)
            self._held = held
            self._columns = {name: column[which].to(self.device) for name, column in self._host.items()}
        else:
            warnings.warn(
                f"{size / 1e9:.3g} GB of episodes would take over half of the GPU's free memory. They stay on the "
                "host, and every batch is copied from there, which is slower.",
                stacklevel=1,
            )

    def catch_up(self, episodes: Episodes) -> None:
        if self._held is not None and episodes.starts is not self._starts:
            self._upload(episodes)
        new = episodes.since(self._copied)
        self._copied = episodes.dropped + len(episodes)
        for name, column in self._columns.items():
            if len(new) and column is not self._host[name]:
                rows = torch.from_numpy(new.rows())
                column.index_copy_(0, rows.to(column.device), self._host[name][rows].to(column.device))

    def take(self, name: str, rows: np.ndarray) -> Tensor:
        column, places = self._columns[name], rows if self._held is None else np.searchsorted(self._held, rows)
        return column.index_select(0, torch.from_numpy(places).to(column.device)).to(self.device)


_caches: WeakValueDictionary[tuple[Callable[[], Episodes], torch.device], DeviceCache] = WeakValueDictionary()


def cache_of(episodes: Callable[[], Episodes], device: torch.device) -> DeviceCache:
    """One for all the samplers that read these episodes."""
    cache = _caches[episodes, device] = _caches.get((episodes, device)) or DeviceCache(episodes(), device)
    return cache


def _fits(size: int, device: torch.device) -> bool:
    return device.type != "cuda" or size <= _MOST_OF_FREE_MEMORY * torch.cuda.mem_get_info(device)[0]
