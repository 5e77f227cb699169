"""What a run says about itself before it starts."""

import json
from pathlib import Path

from rl_modules.engine.collection import Collection, CollectionOptions
from rl_modules.run.context import RunContext
from rl_modules.run.options import Experiment


def show_banner(context: RunContext, run: Path) -> None:
    world, experiment, task = context.world, context.settings[Experiment], context.task
    context.console.table(
        {
            "task": f"{task.id} {json.dumps(task.kwargs)}" if task.kwargs else task.id,
            "method": f"{experiment.method}, preset {experiment.preset}, seed {experiment.seed}",
            **context.training_data.lines,
            **({} if task.spec.goal else {"goal": "none, so it learns from the task's own reward"}),
            **({"actions": f"each is held for {task.repeat} steps"} if task.repeat > 1 else {}),
            **_cut(context),
            **_batch(task.spec.batch_size),
            "ranks": f"{world.size} on {world.cores} core(s) of {world.nodes} node(s), {world.threads} thread(s) each",
            "learners": str(len(context.placement.learner_ranks)),
            "device": context.placement.device.type
            + ", with the C kernel" * context.placement.uses_kernel
            + ", in bf16" * context.placement.uses_bf16,
            "MPI": world.library,
            "run": str(run),
        }
    )
    if world.sleeps:
        context.console.say("note: ranks outnumber cores, so waiting ranks sleep; the extra ones add no speed")
    for note in context.placement.notes:
        context.console.say(f"note: {note}")
    for warning in context.warnings:
        context.console.say(f"warning: {warning}")


def _batch(copies: int) -> dict[str, str]:
    promise = "Any -np gives the same starts and goals, and the same episodes unless the copies share random numbers"
    return {"batch": f"{copies:,} copies, which are seeded together. {promise}"} if copies else {}


def _cut(context: RunContext) -> dict[str, str]:
    options, horizon = context.settings.or_default(CollectionOptions), context.task.spec.horizon
    if Collection not in context.settings or not 0 < options.episode_steps < horizon:
        return {}
    until = ", while the run's episodes show that to be safe" if options.safe_cut else ""
    return {"episodes": f"cut at {options.episode_steps} of {horizon} actions in training{until}"}
