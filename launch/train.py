"""Train a goal-conditioned policy. With no flags, DDPG+HER solves FetchReach."""

from typing import TYPE_CHECKING

from launch import entry

if TYPE_CHECKING:
    from mpi_utils.world import World


def main(world: "World", arguments: list[str]) -> None:
    # Imported here: after the thread caps are set, and where a failure ends every rank.
    from launch.run_directory import pinned_preset
    from launch.train_flags import resolve
    from launch.training import Training

    settings = resolve(arguments)
    Training(resolve(arguments, world.on_root(lambda: pinned_preset(settings))), world).run()


if __name__ == "__main__":
    entry.run(main, pauses=True)
