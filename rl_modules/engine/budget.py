"""How long a run trains, and how it is evaluated."""

from dataclasses import dataclass

from rl_modules.settings import setting

MOST_EPISODES = 1_000_000
_MOST = 100_000_000  # of epochs, cycles and updates in a cycle


@dataclass(frozen=True)
class Budget:
    heading = "Length of training, and evaluation"
    n_epochs: int = setting(
        50, "epochs to train for. An epoch is --n-cycles cycles, an evaluation and a checkpoint", 1, _MOST
    )
    n_cycles: int = setting(
        50, "cycles per epoch. A cycle collects some episodes and then makes some updates", 1, _MOST
    )
    n_batches: int = setting(40, "gradient updates per cycle", 1, _MOST)
    batch_size: int = setting(256, "transitions per update, in total over all ranks", 1, 1_000_000)
    n_test_rollouts: int = setting(
        100,
        "episodes per evaluation, in total over all ranks. With --robot, 0 scores the training episodes instead",
        0,
        MOST_EPISODES,
    )
    eval: bool = setting(True, "evaluate after every epoch; false evaluates only after the last")
    stop_at_success: float | None = setting(None, "finish at the first evaluation at or above this success rate", 0, 1)
    short_tests: bool = setting(
        False,
        "with --stop-at-success, stop an evaluation early once so many episodes have failed that it plainly misses. "
        "The score of doing nothing stops early too. Both run in full at the end of the budget",
        rare=True,
    )
