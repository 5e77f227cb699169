"""The entries of a step's `info` that the reward function reads, as one row of numbers that replay can keep."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np


class Watched(dict[str, Any]):
    """An info dict that notes which keys are asked for."""

    def __init__(self, info: Mapping[str, Any], asked: set[str]) -> None:
        super().__init__(info)
        self._asked = asked

    def __getitem__(self, key: str) -> Any:
        self._asked.add(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self._asked.add(key)
        return super().get(key, default)

    def __contains__(self, key: Any) -> bool:
        self._asked.add(key)
        return super().__contains__(key)


@dataclass(frozen=True)
class InfoLayout:
    """NaN stands for an entry that a step did not give."""

    examples: dict[str, np.ndarray] = field(default_factory=dict)
    required: bool = False  # whether rewards are wrong without them

    @property
    def width(self) -> int:
        return sum(example.size for example in self.examples.values())

    def pack(self, info: Mapping[str, Any]) -> np.ndarray:
        row = np.full(self.width, math.nan, np.float32)
        for key, _, span in self._spans():
            if key in info:
                row[span] = np.ravel(info[key])
        return row

    def unpack(self, values: np.ndarray) -> dict[str, Any]:
        """From one row, or from [rows, width] to entries that are batches."""
        return {
            key: values[..., span].reshape(values.shape[:-1] + example.shape).astype(example.dtype)[()]
            for key, example, span in self._spans()
            if not np.isnan(values[..., span]).any()
        }

    def _spans(self) -> Iterator[tuple[str, np.ndarray, slice]]:
        start = 0
        for key, example in self.examples.items():
            yield key, example, slice(start, start + example.size)
            start += example.size
