"""The hand: the columns of the observation that the actions move directly, and a model of how they do."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from her_modules.episodes import Episodes

_AHEAD = 2  # actions over which a move is predicted. A torque hardly shows in the place after one
_RESTING = 0.02  # a column rests if most steps change it by less than this many of its deviations
_QUICK = 0.45  # one whose steps are larger than this is no place, but a speed or a gripper
_SHORT = 0.5  # so is one whose whole range takes this part of the steps that the others' do
_ALIKE = 0.95  # a correlation
_TRAILS = 0.5  # the same, of a column's lead over another with its last move
_STEERED = 0.2  # of the error that the state alone leaves, the action must explain this much
_WEAK = 0.15  # a motor with this part of the strongest one's effect, or less, does not steer
_MOST_COLUMNS, _MOST_ROWS, _WAVES = 32, 4000, 48
_PENALTIES = (1.0, 0.1, 0.01, 0.001)  # on the terms that are not linear, for each row
_DAMPING = 0.02


@dataclass(frozen=True)
class Hand:
    """A move of the hand is linear in the action, with gains that depend on the state, as an arm's do.

    Attributes:
        columns: The hand's. They may repeat one another, and under joint control they include the joints.
        axes: Which of those stand for the ones that repeat them.
        low, high: The box that the hand has visited.
        pace: The usual size of each column's change in a step.
        effects: [motors, columns] the usual size of each gain.
        inputs, mean, deviation, waves: The columns that the gains depend on, and how they become features.
        weights: [1 + motors, features, columns] for a move, in paces.
    """

    columns: np.ndarray
    axes: np.ndarray
    low: np.ndarray
    high: np.ndarray
    pace: np.ndarray
    effects: np.ndarray
    inputs: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    waves: np.ndarray
    weights: np.ndarray

    @classmethod
    def find(cls, episodes: Episodes, actions: np.ndarray, rng: np.random.Generator) -> Self | None:
        """`actions` are the episodes', scaled to [-1, 1]. None if they steer no column that is a place."""
        rows = _thinned(np.intersect1d(episodes.step_rows(), episodes.step_rows() - (_AHEAD - 1)))
        if len(rows) < 2 * _WAVES:
            return None
        now, after, later = (episodes.obs[rows + ahead].astype(float) for ahead in (0, 1, _AHEAD))
        pace, deviation = np.sqrt(np.square(after - now).mean(0)), now.std(0)
        inputs = np.setdiff1d(np.arange(len(pace)), resting_columns(episodes))[:_MOST_COLUMNS]
        is_speed = (_correlations(after[:, inputs], (after - now)[:, inputs]) > _ALIKE).any(1)
        is_place = ~is_speed & (pace < _QUICK * deviation)[inputs]
        if not (columns := inputs[is_place]).size:
            return None
        mean, deviation = now.mean(0)[inputs], deviation[inputs]
        waves = rng.normal(size=(len(inputs) + 1, _WAVES)) * np.append(is_place / len(columns) ** 0.5, np.pi)[:, None]
        features = _features((now[:, inputs] - mean) / deviation, waves)
        weights, is_steered = _fitted(features, actions[rows], (later - now)[:, columns] / pace[columns], len(inputs))
        if not is_steered.any():
            return None
        travel = np.ptp(now[:, columns], axis=0) / pace[columns]
        is_steered &= travel > _SHORT * np.median(travel[is_steered])
        columns, weights = columns[is_steered], weights[..., is_steered]
        places = now[:, columns]
        effects = np.sqrt(np.square(features @ weights[1:]).mean(1))
        moves = (after - now)[:, columns]
        repeats = np.maximum(_correlations(places, places), _correlations(moves, moves)) > _ALIKE
        rank = promptest_first(episodes, columns).argsort()
        axes = ~(repeats & (rank < rank[:, None])).any(1)
        return cls(
            columns, axes, places.min(0), places.max(0), pace[columns], effects, inputs, mean, deviation, waves, weights
        )

    def free_motors(self, matters: np.ndarray) -> np.ndarray:
        """Whether each motor leaves the columns that matter in place, as a gripper's does."""
        effects = np.linalg.norm(self.effects * matters, axis=1)
        return np.asarray(effects < _WEAK * effects.max())

    def action(self, obs: np.ndarray, move: np.ndarray, matters: np.ndarray) -> np.ndarray:
        """The least action that comes nearest to this move, in paces. `matters` weighs the columns."""
        terms = _features((obs[self.inputs] - self.mean) / self.deviation, self.waves) @ self.weights
        gains = terms[1:] * matters * ~self.free_motors(matters)[:, None]
        normal = gains @ gains.T
        damping = (_DAMPING * normal.diagonal().max() + 1e-12) * np.eye(len(normal))
        action = np.linalg.solve(normal + damping, gains @ ((move - terms[0]) * matters))
        return np.asarray(action / max(1.0, abs(action).max()))


def resting_columns(episodes: Episodes) -> np.ndarray:
    rows = _thinned(episodes.step_rows())
    now, after = episodes.obs[rows], episodes.obs[rows + 1]
    return np.flatnonzero(np.median(abs(after - now), 0) <= _RESTING * now.std(0, float))


def promptest_first(episodes: Episodes, columns: np.ndarray) -> np.ndarray:
    """An order of these columns, in which those that trail another come last, as those of an earlier frame do."""
    rows = _thinned(episodes.step_rows())
    now, after = (episodes.obs[rows + ahead][:, columns].astype(float) for ahead in (0, 1))
    now, after = ((each - after.mean(0)) / after.std(0).clip(1e-30) for each in (now, after))
    # One that trails another differs from it by a part of that one's last move. Matrices are [leader, other].
    moves = after - now
    alike, with_move = after.T @ after / len(rows), moves.T @ after / len(rows)
    lead_size = np.sqrt((2 - 2 * abs(alike)).clip(0))
    lead_along_move = with_move.diagonal()[:, None] - np.sign(alike) * with_move
    move_size = np.sqrt(np.square(moves).mean(0))[:, None]
    trails = (abs(alike) > _ALIKE) & (lead_size > 1e-4) & (lead_along_move > _TRAILS * lead_size * move_size)
    return np.argsort(trails.any(0), kind="stable")


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: -(-len(rows) // _MOST_ROWS) or 1]


def _correlations(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """[columns of one, columns of the other], without their signs."""
    one, other = ((each - each.mean(0)) / each.std(0).clip(1e-30) for each in (one, other))
    return np.asarray(abs(one.T @ other) / len(one))


def _features(state: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """A constant, the state, and random Fourier features of it (Rahimi and Recht 2007)."""
    state = state.clip(-4, 4)
    return np.concatenate([np.ones((*state.shape[:-1], 1)), state, np.cos(state @ waves[:-1] + waves[-1])], -1)


def _fitted(features: np.ndarray, actions: np.ndarray, moves: np.ndarray, inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """A ridge regression's weights, and whether the action steers each column. Held-out rows decide on both."""
    rows, width = features.shape
    design = (np.hstack([np.ones((rows, 1)), actions])[:, :, None] * features[:, None]).reshape(rows, -1)
    is_curved = np.ones((1 + actions.shape[1], width), bool)
    is_curved[:, 0] = is_curved[0, : 1 + inputs] = False
    held_out = np.arange(rows) // 50 % 4 == 0  # in blocks, since neighbouring rows are alike
    normal, right = design[~held_out].T @ design[~held_out], design[~held_out].T @ moves[~held_out]

    def best(terms: int) -> tuple[np.ndarray, np.ndarray]:
        ridges = (np.diag(rows * np.where(is_curved.ravel()[:terms], penalty, 1e-5)) for penalty in _PENALTIES)
        fits = [np.linalg.solve(normal[:terms, :terms] + ridge, right[:terms]) for ridge in ridges]
        errors = np.array([np.square(design[held_out, :terms] @ fit - moves[held_out]).mean(0) for fit in fits])
        return np.stack([fits[fit][:, column] for column, fit in enumerate(errors.argmin(0))], 1), errors.min(0)

    (weights, error), (_, error_of_the_state) = best(design.shape[1]), best(width)
    return weights.reshape(-1, width, moves.shape[1]), error < (1 - _STEERED) * error_of_the_state


def length(way: np.ndarray, matters: np.ndarray) -> np.ndarray:
    """Of ways [..., columns]: the weighted root mean square, which repeated columns do not change."""
    return np.asarray(np.linalg.norm(way * matters, axis=-1) / max(np.linalg.norm(matters), 1e-30))
