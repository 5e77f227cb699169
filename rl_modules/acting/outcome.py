"""How well a policy does, in one word."""

import math
from typing import Any

Row = dict[str, Any]

SUCCESS, SOLVED_AT = "Test/success_rate", 0.9
LEAST_GAIN = 0.05  # of the success rate


def outcome(final: Row, headline: str, target: float, episodes: int) -> str:
    """One of solved, learned and not_learned. `final` is the last evaluation, of this many `episodes`."""
    if SUCCESS not in final:  # skills that do nothing all end in one place, and so score 0
        return "learned" if final[f"Test/{headline}"] > final.get(f"DoNothing/{headline}", 0) else "not_learned"
    if final[SUCCESS] >= target:
        return "solved"
    idle = final["DoNothing/success_rate"]
    return "learned" if is_higher(final[SUCCESS], idle, LEAST_GAIN, episodes) else "not_learned"


def is_higher(rate: float, other: float, least: float, episodes: int) -> bool:
    """By `least`, and by two standard errors of the difference."""
    mean = (rate + other) / 2
    return rate - other >= max(least, 2 * math.sqrt(2 * mean * (1 - mean) / episodes))
