"""How a run came out, and if it fell short, why: findings from what it measured, each with what to try."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from her_modules.episodes import Episodes
from her_modules.movement import NEAR
from rl_modules.acting.outcome import LEAST_GAIN, SUCCESS, Row, is_higher
from rl_modules.engine.readings import Values
from rl_modules.envs.task import Task
from rl_modules.records.files import BEST
from rl_modules.run import symptoms
from rl_modules.structure.contacts.search import Findings, described

_STALLED_AFTER = 3  # evaluations without a better score
_FEWEST = 20  # episodes or steps, from which to conclude anything
_MANY, _HARDLY_ANY = 0.25, 0.005  # shares
_MOST_GOALS = 100
_LEAST_FALL = 0.15  # of the success rate


def has_stalled(history: Sequence[Row]) -> bool:
    rates = [history[0].get("DoNothing/success_rate", 0.0), *(row[SUCCESS] for row in history)]
    earlier, latest = rates[:-_STALLED_AFTER], rates[-_STALLED_AFTER:]
    return bool(earlier) and max(latest) < max(earlier) + LEAST_GAIN


@dataclass(frozen=True)
class Evidence:
    """What a run that has not solved its task has measured by an evaluation. Each finding is a sentence, or None."""

    task: Task
    stored: Sequence[Episodes]  # that it learns from
    tested: dict[str, np.ndarray]  # the scores of the evaluation's episodes
    row: Row
    values: Values | None
    has_proposed_goals: bool = False  # its episodes were rewarded under other goals than they were scored by
    contacts: Findings | None = None  # if it is steered

    def findings(self) -> dict[str, str]:
        """By kind. Of the first three, each would only be a consequence of the one before."""
        has_enough = sum(map(len, self.stored)) >= _FEWEST and not self.task.encoder
        found = {
            "reach": has_enough and (self._idle_actions() or self._unmoved_object() or self._unvisited_goals()),
            "reward": not self.has_proposed_goals and self._misleading_reward(),
            "values": self._diverged_values(),
        }
        return {kind: finding for kind, finding in found.items() if finding}

    def _idle_actions(self) -> str | None:
        if any(symptoms.actions_matter(each, self.task.spec.actions.is_discrete) for each in self.stored):
            return None
        return (
            "The actions do nothing: no value of the observation follows them. Check that step() passes the action "
            "to the simulator, in the units that it expects, and that it returns a new observation."
        )

    def _unmoved_object(self) -> str | None:
        parts = [symptoms.spread(episodes) for episodes in self.stored]
        moved, count = symptoms.moving_episodes(parts), sum(map(len, parts))
        if moved > _HARDLY_ANY * count:
            return None
        advice = "start some episodes beside the object"
        if not self.contacts:
            advice += ", or try --steer 0.5, which seeks it"
        elif self.contacts["has_object"]:
            advice += "" if "hand" in self.contacts else ", or add the place of the robot's hand to the observation"
            advice += f". So far, {described(self.contacts)}"
        return (
            f"{moved:,} of {count:,} episodes moved the object (the achieved goal), so hindsight has nothing to learn "
            f"from. Check that the robot can reach it and that achieved_goal follows it. Then {advice}."
        )

    def _unvisited_goals(self) -> str | None:
        starts, goals, succeeded = (self.tested[name][:_MOST_GOALS] for name in ("start", "goal", "success_rate"))
        if (~succeeded).sum() < _MANY * max(len(goals), _FEWEST):
            return None
        failed = goals[~succeeded]
        nearest = symptoms.nearest_achieved([symptoms.spread(episodes) for episodes in self.stored], failed)
        is_far = np.linalg.norm(nearest - failed, axis=1) > NEAR * np.linalg.norm(goals - starts, axis=1).mean()
        if self.task.contract.two_valued:
            is_far &= ~self.task.rewarded(nearest, failed)
        if is_far.sum() < max(_MANY * len(goals), len(failed) / 2):
            return None
        gaps = abs(nearest - failed)[is_far].mean(0)
        curriculum = "" if self.has_proposed_goals else ", or try --method outpace, which explores towards far goals"
        return (
            f"No episode came near {is_far.sum()} of {len(goals)} goals of the evaluation, so hindsight never offers "
            f"them. The nearest achieved goals are off by {gaps.max():.3g} in column {gaps.argmax()} on average. Check "
            "that these goals can be reached, and are in the units and the frame of achieved_goal. If so, start some "
            f"episodes nearer to them{curriculum}."
        )

    def _misleading_reward(self) -> str | None:
        best = self.task.contract.reward_bounds[1] if self.task.contract.two_valued else None
        counts = symptoms.disagreement(symptoms.spread(self.stored[-1]), best)
        if counts.paid_failures > max(_FEWEST, _MANY * counts.paid):
            seen = f"{counts.paid_failures:,} of the {counts.paid:,} steps that earned the best reward were no success"
        elif counts.unpaid_successes > max(_FEWEST, _MANY * counts.successes):
            seen = f"{counts.unpaid_successes:,} of the {counts.successes:,} successful steps were paid as failures are"
        else:
            return None
        return (
            f"The reward disagrees with success: {seen}. Training follows compute_reward and the score follows "
            f"info['{self.task.contract.success_key}'], so give both the same test, with the same sign and threshold."
        )

    def _diverged_values(self) -> str | None:
        if self.values is None:
            return None
        q, _, rewards, gamma = self.values
        low, high = (reward / (1 - gamma) for reward in rewards)
        # Soft values also hold a bonus for entropy.
        bonus = abs(self.row.get("Train/alpha", 0.0) * self.row.get("Train/entropy", 0.0)) / (1 - gamma)
        if abs(q - q.clip(low, high)).mean() <= (high - low) / 2 + bonus or low == high:
            return None
        return (
            f"The critic's values have diverged: they run from {q.min():.3g} to {q.max():.3g}, where the rewards allow "
            f"only returns from {low:.3g} to {high:.3g}. Try a lower --lr-critic or --gamma, and --layer-norm true. "
            "If the rewards are far from 1 in size, bring them there with --reward-scale."
        )


def better_earlier(best: Row, final: Row, episodes: int) -> str | None:
    fewest = min(row.get("Test/episodes", episodes) for row in (best, final))
    if not is_higher(best[SUCCESS], final[SUCCESS], _LEAST_FALL, fewest):
        return None
    return (
        f"The policy was better earlier: its success fell from {best[SUCCESS]:.2f} at epoch {best['epoch']} to "
        f"{final[SUCCESS]:.2f}. Use {BEST}, which holds that epoch's policy. For a steadier run, try a lower "
        "--lr-actor and --lr-critic, or --policy-polyak 0.99."
    )


def without_a_cause(history: Sequence[Row], target: float, cut: int | None) -> str:
    """For a run that fell short with no other finding. `cut` is a length that its training episodes never exceed."""
    opening = f"Success is {history[-1][SUCCESS]:.2f}, short of {target:.2f}, and the run's measurements show no fault."
    if cut:
        return f"{opening} Training episodes are cut at {cut} actions, which may be too soon: try --episode-steps 0."
    if has_stalled(history):
        return (
            f"{opening} It has stopped rising: watch the video, check that the observation holds all that the task "
            "depends on, and try a larger --gamma or --hidden-size, or launch.tune."
        )
    return f"{opening} It may only need more time: the same command with a larger --n-epochs continues it."
