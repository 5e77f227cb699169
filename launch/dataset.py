"""Describe a dataset, or convert it between the native, GoFAR, Minari and OGBench formats."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from launch.cli import entry
from launch.cli.flags import Parser
from mpi_utils.errors import BadInput, unknown_name
from rl_modules.data.options import DataColumns
from rl_modules.settings import description_of
from rl_modules.settings.parsing import choice, flag, number

if TYPE_CHECKING:
    from mpi_utils.world import World

_ACTIONS = ("info", "convert")


def parser(action: str) -> Parser:
    from offline_data.formats import FORMATS

    parser = Parser(f"dataset {action}", __doc__)
    parser.add_argument(
        "source", type=Path, metavar="PATH", help="a dataset in any readable format, or a run directory for its replay"
    )
    parser.add_argument("--env", help="the task, to check the data against and to record")
    parser.add_shared("--env-kwargs", "arguments of gymnasium.make")
    for field in fields(DataColumns):
        many = "+" if field.default == () else None
        parser.add_argument(flag(field.name), nargs=many, metavar="COLUMNS", help=description_of(field).help)
    if action == "info":
        parser.add_switch("--json", "print one JSON object")
    else:
        parser.add_argument("destination", type=Path, metavar="DST", help="must not exist yet")
        parser.add_argument("--to", required=True, type=choice("format", FORMATS), metavar="|".join(FORMATS))
        parser.add_switch("--accept-data", "record the task of --env although the data was made on another")
        parser.add_argument(
            "--steps", type=number(int, 1), help="keep each episode's first steps; GoFAR's code needs 49"
        )
    return parser


def main(world: "World", arguments: list[str]) -> None:
    if not arguments:
        raise BadInput(f"say what to do: {' or '.join(_ACTIONS)}.")
    if arguments[0] in ("-h", "--help"):
        raise entry.HelpShown("\n".join(parser(action).format_help() for action in _ACTIONS))
    if arguments[0] not in _ACTIONS:
        raise unknown_name("action", arguments[0], _ACTIONS)
    flags = parser(arguments[0]).parse(arguments[1:])

    from launch.tools import datasets

    world.on_root(lambda: (datasets.info if arguments[0] == "info" else datasets.convert)(flags))


if __name__ == "__main__":
    entry.run(main)
