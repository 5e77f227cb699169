"""What a run says about itself before it starts."""

import json
from pathlib import Path

from launch.recipes.workshop import Workshop
from launch.settings import Experiment


def show_banner(shop: Workshop, run: Path) -> None:
    world, experiment, task = shop.world, shop.settings[Experiment], shop.task
    shop.console.table(
        {
            "task": f"{task.id} {json.dumps(task.kwargs)}" if task.kwargs else task.id,
            "method": f"{experiment.method}, preset {experiment.preset}, seed {experiment.seed}",
            **shop.data_lines,
            "ranks": f"{world.size} on {world.cores} core(s) of {world.nodes} node(s), {world.threads} thread(s) each",
            "learners": str(len(shop.learner_ranks)),
            "device": shop.device.type + (", with the C kernel" if shop.uses_kernel else ""),
            "MPI": world.library,
            "run": str(run),
        }
    )
    if world.sleeps:
        shop.console.say("note: ranks outnumber cores, so waiting ranks sleep; the extra ones add no speed")
    for note in shop.notes:
        shop.console.say(f"note: {note}")
