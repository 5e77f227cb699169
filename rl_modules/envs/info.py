"""The entries of a step's `info` that the reward function reads, as one row of numbers that replay can keep."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

SUCCESS_KEYS = ("is_success", "success", "score/success")
INTERVENTION = "intervention"  # the action that a person took in the policy's place, if any


def intervention_in(info: Mapping[str, Any]) -> dict[str, Any]:
    """For a wrapper that makes an info of its own to pass on."""
    return {INTERVENTION: info[INTERVENTION]} if INTERVENTION in info else {}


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
    """NaN stands for an entry that a step did not give.

    Success is kept as false, since it is that of the step's own goal. A bonus for it is thus an extra reward.
    """

    examples: dict[str, np.ndarray] = field(default_factory=dict)
    required: bool = False  # whether rewards are wrong without them

    @property
    def width(self) -> int:
        return sum(example.size for example in self.examples.values())

    @property
    def keys_by_column(self) -> list[str]:
        return [key for key, example in self.examples.items() for _ in range(example.size)]

    def pack(self, info: Mapping[str, Any]) -> np.ndarray:
        row = np.full(self.width, math.nan, np.float32)
        for key, _, span in self._spans():
            if key in info:
                row[span] = 0 if key in SUCCESS_KEYS else np.ravel(info[key])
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
