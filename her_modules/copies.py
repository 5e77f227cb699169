"""Relabelling at store time: each episode is stored with copies whose goal it went on to achieve."""

from dataclasses import replace

import numpy as np

from her_modules.episodes import Episodes


def with_hindsight_copies(episode: Episodes, strategy: str, draws: np.ndarray) -> Episodes:
    """One episode, then a copy for each uniform draw. With `future`, a copy stops at the step that achieves its goal.

    That stop is a cut and not a termination, so learners bootstrap through it.
    """
    (start,), (length,) = episode.starts, episode.lengths
    achieved_at = np.full(len(draws), length) if strategy == "final" else 1 + (draws * length).astype(np.int64)
    lengths = np.append(length, achieved_at if strategy == "future" else np.full(len(draws), length))
    # A copy cannot say which goal its episode had, so it cannot tell whether that goal caused the ending.
    terminated = np.append(episode.terminated, np.zeros(len(draws), bool))
    overlapping = replace(episode, starts=np.full(len(lengths), start), lengths=lengths, terminated=terminated)
    copied = Episodes.join([overlapping])
    copied.goal[length + 1 :] = np.repeat(episode.achieved[start + achieved_at], lengths[1:] + 1, axis=0)
    return copied
