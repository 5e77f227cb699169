"""Train a goal-conditioned policy. With no flags, DDPG+HER solves FetchReach."""

from typing import TYPE_CHECKING

from launch import entry

if TYPE_CHECKING:
    from mpi_utils.world import World


def main(world: "World", arguments: list[str]) -> None:
    # Imported here: after the thread caps are set, and where a failure ends every rank.
    from launch.train_flags import resolve_run
    from launch.training import Training

    Training(resolve_run(arguments, world.on_root), world).run()


if __name__ == "__main__":
    entry.run(main, pauses=True)
