"""Measure speed: updates and collection on one core beside the peer and the floor, then a whole run and a race."""

import json
from typing import TYPE_CHECKING, Any

from launch.cli import entry
from launch.cli.flags import Parser
from mpi_utils.errors import BadInput
from rl_modules.settings.parsing import number

if TYPE_CHECKING:
    from mpi_utils.world import World


def parser() -> Parser:
    parser = Parser("bench", __doc__)
    parser.add_argument("--env", default="FetchPush", help="the task (default FetchPush)")
    parser.add_argument("--method", default="ddpg", help="the method (default ddpg)")
    parser.add_shared("--seed")
    parser.add_argument("--rounds", type=number(int, 1), default=9, help="timings to take the median of (default 9)")
    parser.add_switch("--solve", "train with the fast preset until the task is solved (default true)", default=True)
    parser.add_argument(
        "--stop-at-success", type=number(float, 0, 1), default=0.9, help="what counts as solved (default 0.9)"
    )
    parser.add_argument(
        "--peer-time",
        type=number(float, 0, 1000),
        default=0,
        help="afterwards, give each peer up to this many times the wall time of our whole run on the same cores, and "
        "report its curve (default 0: do not)",
    )
    parser.add_argument(
        "--peers",
        nargs="+",
        help="who races: sb3 (Stable-Baselines3), sbx, or by default both",
    )
    parser.add_switch("--json", "print one JSON object")
    return parser


def main(world: "World", arguments: list[str]) -> None:
    flags = parser().parse(arguments)

    from launch.tools.benchmarks import one_core, race, whole_run
    from launch.tools.benchmarks.racer import PEERS
    from mpi_utils.console import Console

    if flags.peers and not flags.peer_time:
        raise BadInput("--peers chooses who races, and there is no race without --peer-time. Add --peer-time 30.")
    peers = flags.peers or (list(PEERS) if flags.peer_time else [])
    if peers:
        if not flags.solve:
            raise BadInput(
                "--peer-time is a multiple of the time of our whole run, so it cannot go with --solve false."
            )
        world.on_root(lambda: race.require(peers, flags.env))
    console = Console(world.is_root and not flags.json)
    experiment = ["--env", flags.env, "--method", flags.method, "--seed", str(flags.seed)]
    on_the_cpu = [*experiment, "--device", "cpu"]
    figures: dict[str, Any] = {"env": flags.env, "method": flags.method, "ranks": world.size, "mpi": world.library}
    figures["one_core"] = world.on_root(lambda: one_core.measure(world.alone(), on_the_cpu, flags.rounds))
    console.say(one_core.describe(figures["one_core"]))
    if flags.solve:
        figures["whole_run"] = whole_run.measure(world, experiment, flags.stop_at_success)
        console.say(whole_run.describe(figures["whole_run"]))
    for peer in peers:
        ours = world.on_root(lambda: figures["whole_run"]["seconds"])
        raced = race.measure(world, PEERS[peer], flags.env, flags.seed, flags.peer_time * ours, flags.stop_at_success)
        figures.setdefault("peers", {})[peer] = raced
        console.say(race.describe(peer, raced, ours))
    if flags.json and world.is_root:
        print(json.dumps(figures))


if __name__ == "__main__":
    entry.run(main)
