"""Exploration that makes contact: training episodes in which the hand is steered to the object."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rl_modules.acting.rollout import Behaviour
from rl_modules.envs.spec import GOAL_KEYS
from rl_modules.envs.vector import Observation
from rl_modules.structure.contacts.feats import Feat
from rl_modules.structure.contacts.hand import Hand, length
from rl_modules.structure.contacts.search import ContactSearch
from rl_modules.structure.contacts.touches import FEW, Touches

_LONGEST_HOLD = 5  # actions
_NEAR_THE_START = (0.1, 0.4)  # deviations, as parts of the box that the hand has visited
_ALONG_A_SIDE = 0.7  # of the episodes that seek the object
_AGAIN, _HANDLED, _DETOURS = 0.4, 0.3, 0.5  # the steered episodes that repeat a feat, handle the object, and detour
_NOISE = 0.2  # on a steered action
_PATIENCE = 3  # actions that bring the hand no nearer
# In paces:
_SCATTERS, _ARRIVED, _NEARER, _LONGEST_MOVE, _ASTRAY = (0.3, 1.0, 1.7), 0.5, 0.1, 4.0, 4.0

Actions = Iterator[np.ndarray | None]  # in [-1, 1]. With None, and after the last, the policy acts


def playing(search: ContactSearch) -> Behaviour:
    """For a warm-up: random actions that are held, and that begin at the object once the hand is known."""
    return _following(_Episode.play, search, None)


def steered(behaviour: Behaviour, search: ContactSearch, share: float) -> Behaviour:
    """In this share of episodes, the behaviour takes over only once the hand is at the object."""
    return _following(lambda episode: episode.opening(share), search, behaviour)


def _following(script: Callable[["_Episode"], Actions], search: ContactSearch, then: Behaviour | None) -> Behaviour:
    """Each episode follows its script, and `then` acts wherever that gives no action."""
    low, high = search.spec.actions.low, search.spec.actions.high
    running: dict[np.random.Generator, tuple[_Episode, Actions]] = {}
    following: list[tuple[int, _Episode, Actions]] = []  # those whose script has not ended, with their rows

    def begun(rng: np.random.Generator) -> tuple[_Episode, Actions]:
        return (episode := _Episode(search, rng)), script(episode)

    def act(seen: Observation, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        nonlocal running, following
        if list(running) != list(rngs):
            running = {rng: running.get(rng) or begun(rng) for rng in rngs}
            following = [(row, *each) for row, each in enumerate(running.values())]
        following = [each for each in following if not each[1].is_past_its_script]
        scripted, goals = {}, seen["desired_goal"].copy()
        for row, episode, its_actions in following:
            episode.obs, episode.achieved, episode.goal = (seen[key][row] for key in GOAL_KEYS)
            try:
                if (action := next(its_actions)) is not None:
                    scripted[row] = (high + low + action * (high - low)) / 2
            except StopIteration:
                episode.is_past_its_script = True
            goals[row] = episode.goal
        actions = then(seen | {"desired_goal": goals}, rngs) if then else np.zeros((len(rngs), len(low)))
        for row, action in scripted.items():
            actions[row] = action
        return actions

    return act


class _Episode:
    """The scripts of one episode. Each reads the latest observation whenever it is asked for an action."""

    obs: np.ndarray
    achieved: np.ndarray
    goal: np.ndarray  # that the policy is shown, which a script may change
    is_past_its_script = False
    _grip: np.ndarray  # what the free motors do at the object

    def __init__(self, search: ContactSearch, rng: np.random.Generator) -> None:
        self.rng, self._hand, self._motors = rng, search.hand, search.spec.sizes.action
        self._feats, self._has_object = search.feats, search.findings.get("has_object", True)
        # A few touches may be the wrong place, so half of the episodes then go on seeking.
        self._touches = search.touches if search.findings.get("touches", 0) >= FEW or rng.random() < 0.5 else None

    def opening(self, share: float) -> Actions:
        """What comes before the policy's own part, in this share of episodes."""
        hand, touches, rng = self._hand, self._touches, self.rng
        if not hand or rng.random() >= share:
            return
        if not touches:
            yield from self.play()
            return
        yield from self._begin(hand, touches)
        if rng.random() < _HANDLED:
            yield from self._handle(hand, touches, 1)
        if rng.random() < _DETOURS:
            yield from self._detour()

    def _detour(self) -> Actions:
        """The policy first takes the object to a random place beside the straight way, which may be blocked."""
        way = self.goal - self.achieved
        aside = np.linalg.norm(way) / 2 * self.rng.standard_normal(len(way))
        place = self.achieved + self.rng.random() * way + aside
        for _ in range(self.rng.integers(_LONGEST_HOLD, 3 * _LONGEST_HOLD)):
            self.goal = place
            yield None

    def play(self) -> Actions:
        """A whole episode without the policy."""
        hand, touches = self._hand, self._touches
        if hand and not touches:
            yield from self._seek(hand)
        while True:
            if hand and touches:
                yield from self._begin(hand, touches)
                yield from self._handle(hand, touches, _LONGEST_HOLD)
            else:
                yield from self._held(self._random()) if self._has_object else [self._random()]

    def _seek(self, hand: Hand) -> Actions:
        """Visits places near the hand's start, all over its reach, and wherever the observation hints at a thing."""
        rng, start, width = self.rng, self.obs[hand.columns], hand.high - hand.low
        # Objects rest on something that also stops the hand, so most episodes keep to one side of its reach.
        is_kept = (np.arange(len(start)) == rng.choice(np.flatnonzero(hand.axes))) & (rng.random() < _ALONG_A_SIDE)
        side = np.where(rng.uniform(hand.low, hand.high) > start, hand.low, hand.high)
        # In the hand's own units, a resting value may be a coordinate of the object. In others, it is as good as any.
        resting = np.unique(np.append(np.delete(self.obs, hand.inputs), self.achieved))
        hints = [
            resting[abs(resting - middle) < 0.6 * size]
            for middle, size in zip(hand.low + width / 2, width, strict=True)
        ]
        while True:
            near = rng.normal(start, rng.uniform(*_NEAR_THE_START) * width)
            place = np.where(is_kept, side, near if rng.random() < 0.5 else rng.uniform(hand.low, hand.high))
            if rng.random() < 0.5:
                place = np.array([rng.choice(np.append(*choices)) for choices in zip(hints, place, strict=True)])
            yield from self._go(hand, place, hand.axes)
            yield self._random()

    def _begin(self, hand: Hand, touches: Touches) -> Actions:
        if self._feats and self.rng.random() < _AGAIN:
            yield from self._again(hand, touches, self._feats[self.rng.integers(len(self._feats))])
        else:
            yield from self._approach(hand, touches)

    def _again(self, hand: Hand, touches: Touches, feat: Feat) -> Actions:
        """Takes the feat's actions, corrected so that the hand keeps to its path."""
        path, is_free = feat.path + touches.place(self.obs, self.achieved), hand.free_motors(touches.matters)
        yield from self._go(hand, path[0], touches.matters, feat.actions[0] * is_free)
        for action, place in zip(feat.actions, path, strict=True):
            back, stay = (hand.action(self.obs, way, touches.matters) for way in (self._way(hand, place), 0 * place))
            yield (action + back - stay + _NOISE / 2 * self.rng.standard_normal(self._motors)).clip(-1, 1)
        self._grip = feat.actions[-1] * is_free

    def _approach(self, hand: Hand, touches: Touches) -> Actions:
        """To the object's middle or to an earlier touch, give or take a little."""
        rng = self.rng
        remembered = touches.offsets[rng.integers(len(touches.offsets))] * rng.integers(2)
        offset = remembered + rng.choice(_SCATTERS) * hand.pace * rng.standard_normal(len(hand.pace))
        yield from self._go(hand, touches.place(self.obs, self.achieved) + offset, touches.matters)

    def _handle(self, hand: Hand, touches: Touches, moves: int) -> Actions:
        """Moves at random for as long as the object is near. The free motors keep one action, as a grasp needs."""
        is_free = hand.free_motors(touches.matters)
        yield from [self._grip] * self.rng.integers(4)
        for _ in range(moves):
            yield from self._held(np.where(is_free, self._grip, self._random()))
            if length(self._way(hand, touches.place(self.obs, self.achieved)), touches.matters) > _ASTRAY:
                return

    def _go(self, hand: Hand, place: np.ndarray, matters: np.ndarray, grip: np.ndarray | None = None) -> Actions:
        """Steers to the place, or as near as the hand gets."""
        grip = np.sign(self._random()) * hand.free_motors(matters) if grip is None else grip
        self._grip = grip * self.rng.choice([-1, -1, -1, 1], self._motors)  # a grasp is a change at the object
        nearest, waited = np.array(np.inf), 0
        while (distance := length(way := self._way(hand, place), matters)) > _ARRIVED and waited < _PATIENCE:
            nearest, waited = (distance, 0) if distance < nearest - _NEARER else (nearest, waited + 1)
            action = hand.action(self.obs, way * min(1, _LONGEST_MOVE / distance), matters)
            yield (action + grip + _NOISE * self.rng.standard_normal(self._motors)).clip(-1, 1)

    def _way(self, hand: Hand, place: np.ndarray) -> np.ndarray:
        return np.asarray((place - self.obs[hand.columns]) / hand.pace)

    def _held(self, action: np.ndarray) -> list[np.ndarray]:
        return [action] * self.rng.integers(1, _LONGEST_HOLD + 1)

    def _random(self) -> np.ndarray:
        return self.rng.uniform(-1, 1, self._motors)
