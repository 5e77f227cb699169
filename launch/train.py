"""Train a goal-conditioned policy. With no flags, DDPG+HER solves FetchReach."""

import json
from typing import TYPE_CHECKING

from launch.cli import entry

if TYPE_CHECKING:
    from mpi_utils.world import World


def main(world: "World", arguments: list[str]) -> None:
    # Imported here: after the thread caps are set, and where a failure ends every rank.
    from launch.cli.train_flags import parse
    from rl_modules.run.trainer import Trainer
    from rl_modules.settings.resolve import resolve_run

    values = parse(arguments)
    only_prints = values.pop("print_settings", False)
    settings = resolve_run(values, world.on_root)
    if not only_prints:
        Trainer(settings, world).run()
    elif world.is_root:
        print(json.dumps(settings.explained(), indent=2))


if __name__ == "__main__":
    entry.run(main, pauses=True)
