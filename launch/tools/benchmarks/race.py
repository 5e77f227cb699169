"""How far each peer gets on the same cores, in a multiple of the time of our own run."""

from functools import cache
from typing import Any

from launch.tools.benchmarks.racer import PEERS, Racer
from mpi_utils.errors import BadInput, require_extra, unknown_name
from mpi_utils.world import World
from rl_modules.envs.task import Task, require_goal

_SECONDS_BETWEEN_SCORES = 30  # ranks that wait much longer for the root would call it stalled


def require(peers: list[str], env: str) -> None:
    """Refuses a race that could not be run, before our own run has taken its time."""
    for name in peers:
        if name not in PEERS:
            raise unknown_name("peer", name, PEERS)
        require_extra("bench", "--peer-time", PEERS[name]["algorithm"].partition(".")[0])
    require_goal(task := Task(env), "--peer-time")
    task.close()
    if task.spec.actions.is_discrete:
        raise BadInput(f"the peers of --peer-time need continuous actions, and those of '{env}' are discrete.")


def measure(
    world: World, settings: dict[str, Any], env: str, seed: int, seconds: float, solved_at: float
) -> dict[str, Any]:
    """The peer trains on the root until it has solved the task or used its time. Returns its last point and curve."""
    racer = cache(lambda: Racer(Task(env), settings, seed))

    def next_point() -> dict[str, float]:
        racer().train_until(min(racer().seconds + _SECONDS_BETWEEN_SCORES, seconds))
        return racer().score(solved_at if racer().seconds < seconds else None)

    slept, world.sleeps = world.sleeps, True  # a rank that polls would take a core from the peer
    curve = [world.on_root(next_point)]
    while curve[-1]["seconds"] < seconds and curve[-1]["success_rate"] < solved_at:
        curve.append(world.on_root(next_point))
    world.sleeps = slept
    best = max(point["success_rate"] for point in curve)
    return curve[-1] | {"solved": best >= solved_at, "best_success_rate": best, "curve": curve}


def describe(peer: str, figures: dict[str, Any], our_seconds: float) -> str:
    outcome = "solved after" if figures["solved"] else "not solved in"
    lines = [
        f"\n{PEERS[peer]['algorithm']} with HER: {outcome} {figures['seconds'] / our_seconds:.0f} times our time",
        f"{'seconds':>9}{'env steps':>12}{'success':>9}",
    ]
    lines += [f"{at['seconds']:>9.0f}{at['env_steps']:>12,}{at['success_rate']:>9.2f}" for at in figures["curve"]]
    return "\n".join(lines)
