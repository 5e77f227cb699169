"""Examines a run at each evaluation, and tells the user of its outcome and diagnosis. Only rank 0 uses it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mpi_utils.console import Console
from rl_modules.acting.outcome import SOLVED_AT, SUCCESS, Row, outcome
from rl_modules.engine.budget import Budget
from rl_modules.engine.job import Job
from rl_modules.engine.loop import Loop
from rl_modules.engine.readings import newest_values, rewarded_share
from rl_modules.run import diagnosis, symptoms
from rl_modules.run.diagnosis import Evidence
from rl_modules.run.snapshots import Snapshots

_TRAINED = "Train/env_return"


@dataclass
class Examiner:
    loop: Loop
    budget: Budget
    snapshots: Snapshots
    console: Console
    # Of the latest evaluation. Checkpoints hold both, since a resume may have no evaluation left to make.
    findings: dict[str, str] = field(default_factory=dict)
    solved_at_start: float = 0.0  # the share of stored episodes; it stands in for a missing do-nothing score
    _told: set[str] = field(default_factory=set)

    @property
    def _target(self) -> float:
        return SOLVED_AT if self.budget.stop_at_success is None else self.budget.stop_at_success

    def examine(self, row: Row) -> Row:
        """Takes the row of the evaluation that was just made, and returns further metrics for it."""
        job = next((job for job in self.loop.stage.jobs if job.paced), None)
        if job is None or self.loop.plan.scores_itself:
            return {}
        values, metrics = newest_values(job), {}
        if (share := rewarded_share(job)) is not None:
            metrics["Train/rewarded_rows"] = share
        if values:
            metrics |= {"Train/mean_q": float(values.q.mean()), "Train/real_return": float(values.returns.mean())}
        self.findings = {}
        if row.get(SUCCESS, self._target) < self._target:
            stored = [episodes for source in job.sampler.sources if len(episodes := source.episodes())]
            is_proposed = bool((collector := self.loop.stage.collector) and collector.proposer)
            evidence = Evidence(
                job.task, stored, self.loop.tested, row, values, is_proposed, self.loop.progress.contacts
            )
            self.findings = evidence.findings()
            self.solved_at_start = _solved_at_start(job)
        return metrics

    def tell_of_a_stall(self, history: Sequence[Row]) -> None:
        """Each kind of finding is told once in a stall."""
        is_stalled = SUCCESS in history[-1] and diagnosis.has_stalled(history)
        found = self._with_any_fall(history) if is_stalled else {}
        for kind in sorted(found.keys() - self._told):
            self.console.say(f"diagnosis: The run has stalled. {found[kind]}")
        self._told = self._told | found.keys() if is_stalled else set()

    def verdict(self, history: Sequence[Row]) -> dict[str, Any]:
        """The `outcome` and the `diagnosis` of a run that ends with this history."""
        # These stand in for a missing score of doing nothing.
        idle = {"DoNothing/success_rate": self.solved_at_start, "DoNothing/env_return": history[0].get(_TRAINED, 0)}
        budget, final = self.budget, idle | history[-1]
        ended = outcome(final, self.loop.plan.headline, self._target, self._episodes(final))
        if SUCCESS not in final:
            return {"outcome": ended, "diagnosis": []}
        findings = list(self._with_any_fall(history).values())
        if not findings and ended != "solved" and (ended == "not_learned" or budget.stop_at_success):
            collector = self.loop.plan.stages[-1].collector
            cut = collector.most_steps if collector and not collector.safe_cut else None
            findings = [diagnosis.without_a_cause(history, self._target, cut)]
        return {"outcome": ended, "diagnosis": findings}

    def _episodes(self, row: Row) -> int:
        return self.budget.n_test_rollouts or int(row["Test/episodes"])

    def _with_any_fall(self, history: Sequence[Row]) -> dict[str, str]:
        if history[-1][SUCCESS] >= self._target:
            return {}
        fall = diagnosis.better_earlier(self.snapshots.best(history), history[-1], self._episodes(history[-1]))
        return self.findings | ({"fall": fall} if fall else {})


def _solved_at_start(job: Job) -> float:
    episodes = symptoms.spread(job.sampler.sources[-1].episodes())
    if not (job.task.contract.two_valued and len(episodes)) or job.task.benchmark:
        return 0.0
    starts = episodes.starts[:1000]
    return float(job.task.rewarded(episodes.achieved[starts], episodes.goal[starts]).mean())
