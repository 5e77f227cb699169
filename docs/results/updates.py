"""Times an update under two values of one flag, in turns: updates.py --FLAG FIRST SECOND [flags of launch.train]"""

import json
from typing import TYPE_CHECKING

from launch.cli import entry

if TYPE_CHECKING:
    from mpi_utils.world import World

_ROUNDS = 9


def main(world: "World", arguments: list[str]) -> None:
    from launch.tools.benchmarks.one_core import compare_updates

    flag, first, second, *others = arguments
    figures = compare_updates(world, {value: [*others, flag, value] for value in (first, second)}, _ROUNDS)
    print(json.dumps(figures | {"speed_up": figures[f"{first}_ms"] / figures[f"{second}_ms"]}))


if __name__ == "__main__":
    entry.run(main)
