"""What the update step asks of anything that learns."""

from collections.abc import Sequence

from torch import Tensor, nn

from mpi_utils.errors import BadInput

Batch = dict[str, Tensor]  # each [rows, ...]
Metrics = dict[str, Tensor]  # each a scalar
# The one metric that is not a scalar: the size of each row's TD error, for prioritised replay.
ERRORS = "errors"


class Trainable(nn.Module):
    """Networks and the loss that trains them. A subclass gives `learning_rates` and `loss`.

    `loss` touches only tensors and draws no randomness of its own. It is a mean over rows that it treats independently,
    so that the slices of a batch on different ranks add up to the whole. A loss whose rows interact lists `Blocks`
    among its method's settings, and lets only the rows of one block do so.

    Attributes:
        adam_eps: Adam's epsilon.
        weight_decay: Each update shrinks the weights by this times their learning rate, as AdamW does.
        actor_delay: Only every this many updates use `loss`. Those in between use `loss_without_actor`.
        recordable: A promise that `loss` does the same tensor operations every time, and reads no Python value that
            changes. Its updates are then recorded once and replayed, which is faster. Subclasses do not inherit it.
    """

    recordable = False
    adam_eps = 1e-8
    weight_decay = 0.0
    actor_delay = 1

    def learning_rates(self) -> dict[nn.Module, float]:
        """The trained networks, each with its Adam rate. The actor comes first."""
        raise NotImplementedError

    def delayed(self) -> Sequence[nn.Module]:
        """The networks that `loss_without_actor` leaves out. They come first in `learning_rates`."""
        return []

    def targets(self) -> Sequence[tuple[nn.Module, nn.Module]]:
        """Pairs of a trained network and the target that trails it."""
        return ()

    def loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        """One scalar that trains all the networks, and scalar metrics by the names to log them under."""
        raise NotImplementedError

    def loss_without_actor(self, batch: Batch) -> tuple[Tensor, Metrics]:
        """The same without the `delayed` networks, under `actor_delay` and `--critic-warmup`."""
        raise BadInput(f"{type(self).__name__} needs a loss_without_actor(batch) for updates that skip its actor.")
