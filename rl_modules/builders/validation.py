"""Logs the agent's losses on data that is held out."""

from dataclasses import replace

from rl_modules.builders.context import AGENT, RunContext
from rl_modules.engine.plan import Plan

_BATCHES = 20


def with_validation(plan: Plan, context: RunContext) -> Plan:
    """The plan, whose every evaluation also gives each `Loss/NAME` as `Validation/NAME`, if the run has such data."""
    if not context.validation:
        return plan
    sampler = context.sampler(context.validation)

    def losses() -> dict[str, float]:
        metrics = next(job for job in plan.jobs() if job.name == AGENT).losses_on(sampler, _BATCHES)
        return {name.replace("Loss/", "Validation/"): value for name, value in metrics.items() if "Loss/" in name}

    return replace(plan, report=lambda: (plan.report() if plan.report else {}) | context.world.on_root(losses))
