"""Looks for the hand and its touches again as replay grows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from her_modules.episodes import Episodes
from her_modules.replay_buffer import ReplayBuffer
from mpi_utils.group import Group
from mpi_utils.streams import stream
from rl_modules.envs.spec import TaskSpec
from rl_modules.networks.close_columns import Differences
from rl_modules.structure.contacts.feats import Feat, rarest_feats
from rl_modules.structure.contacts.hand import Hand
from rl_modules.structure.contacts.touches import Touches, find_touches, has_object

ROUND = 20  # episodes, at least, from one look to the next
_GROWTH = 1.1  # and so many times as many episodes
_ENOUGH_TOUCHES = 200
_OPENING = 6  # actions
_MOST_STEPS = 100_000  # the newest of each buffer, which a look reads

# What the latest look found, as JSON: after how many `episodes`, whether the task `has_object`, the `hand`, the count
# of `touches`, the `touching` place, and the `feats`.
Findings = dict[str, Any]


class ContactSearch:
    """Every rank holds one. Rank 0 looks, and sends the others what it found."""

    def __init__(
        self, spec: TaskSpec, buffers: Sequence[ReplayBuffer], world: Group, seed: int, say: Callable[[str], None]
    ) -> None:
        self.spec, self._buffers, self._world, self._seed, self._say = spec, buffers, world, seed, say
        self.findings: Findings = {}
        self.hand: Hand | None = None
        self.touches: Touches | None = None
        self.feats: list[Feat] = []
        self.demonstrations: list[Episodes] = []
        self.differences: Differences | None = None  # of the networks' inputs, which then get the hand's offsets

    def update(self, findings: Findings, episodes: int) -> Findings:
        """Looks if that is due, and returns the findings that now hold. It runs before each cycle's episodes."""
        self._adopt(findings)  # a resumed run's
        before = findings.get("episodes", 0)
        if findings.get("has_object", True) and episodes >= max(before + ROUND, _GROWTH * before):
            findings = self._world.on_root(partial(self._look, findings, episodes))
        self._adopt(findings)
        return findings

    def _adopt(self, findings: Findings) -> None:
        if findings is self.findings or not findings:
            return
        if not self.findings or described(findings) != described(self.findings):
            self._say(f"contacts: {described(findings)}")
        self.findings = findings
        self.hand = Hand(**_arrays(hand)) if (hand := findings.get("hand")) else None
        self.touches = Touches(**_arrays(touching)) if (touching := findings.get("touching")) else None
        self.feats = [Feat(**_arrays(feat)) for feat in findings.get("feats", ())]
        if self.differences and self.hand and self.touches:
            self.differences.adopt(self.touches.pairs(self.hand, self.spec.sizes.obs))

    def _look(self, earlier: Findings, played: int) -> Findings:
        stored = [buffer.episodes for buffer in self._buffers]
        newest = [
            each.select(each.lengths[::-1].cumsum()[::-1] <= _MOST_STEPS) for each in stored + self.demonstrations
        ]
        episodes = Episodes.join([replace(each, info=None, outcome=None, demonstrated=None) for each in newest])
        # Demonstrations move the object for much of their time, and it rests until it is first touched.
        seen = replace(episodes, lengths=np.minimum(episodes.lengths, _OPENING)) if self.demonstrations else episodes
        findings: Findings = {"episodes": played, "has_object": bool(earlier) or has_object(seen)}
        return findings | self._contacts(episodes, earlier) if findings["has_object"] else findings

    def _contacts(self, episodes: Episodes, earlier: Findings) -> Findings:
        """The hand and its place at the object stay as they are once enough touches have shown them."""
        low, high = self.spec.actions.low, self.spec.actions.high
        actions, (rows, count) = (2 * episodes.action - (high + low)) / (high - low), find_touches(episodes)
        hand, touches = self.hand, self.touches
        if earlier.get("touches", 0) < _ENOUGH_TOUCHES:
            hand = Hand.find(episodes, actions, stream(self._seed, "hand", 0)) or hand
            touches = Touches.fit(episodes, rows, hand) if hand and len(rows) else None
        found: Findings = {"touches": max(count, earlier.get("touches", 0))} | ({"hand": _lists(hand)} if hand else {})
        if hand and touches:
            feats = rarest_feats(episodes, actions, rows, hand, touches)
            found |= {"touching": _lists(touches), "feats": [_lists(feat) for feat in feats]}
        return found


def described(findings: Findings) -> str:
    if not findings["has_object"]:
        return "the achieved goal moves with nearly every action, so there is no object to steer to"
    if "hand" not in findings:
        return "no column of the observation is a place that the actions steer, so random actions seek the object"
    columns, axes = (np.array(findings["hand"][name]) for name in ("columns", "axes"))
    where = "to where it has touched the object" if "touching" in findings else "all over its reach, to find the object"
    return f"the hand is at {columns[axes].tolist()} in the observation, and is steered {where}"


def _lists(found: Hand | Touches | Feat) -> dict[str, Any]:
    return {name: values.tolist() for name, values in vars(found).items()}


def _arrays(lists: dict[str, Any]) -> dict[str, np.ndarray]:
    return {name: np.array(values) for name, values in lists.items()}
