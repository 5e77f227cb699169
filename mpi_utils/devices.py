"""Which device each rank computes on."""

from typing import TYPE_CHECKING

import torch

from mpi_utils.errors import BadInput, unknown_name

if TYPE_CHECKING:
    from mpi_utils.world import World


def gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def visible_gpus() -> list[str]:
    """The cards that the scheduler lets this process see. By UUID, since each task may see its own as number 0."""
    return [str(torch.cuda.get_device_properties(index).uuid) for index in range(gpu_count())]


def gpu_index(wanted: str, local_rank: int, visible: int) -> int | None:
    if wanted.isdecimal():
        return int(wanted) if int(wanted) < visible else None
    return local_rank % visible if visible else None


def choose_device(wanted: str, world: "World") -> tuple[torch.device, list[str | None]]:
    """The device that this rank would learn on, and every rank's card; no cards if updates run on the CPU."""
    if wanted not in ("auto", "cpu", "cuda") and not wanted.isdecimal():
        raise unknown_name("device", wanted, ("auto", "cpu", "cuda"))
    visible = [] if wanted == "cpu" else visible_gpus()
    index = gpu_index(wanted, world.seat.local_rank, len(visible))
    gpus = world.gather_all(None if index is None else visible[index])
    if gpus[0] is None and wanted not in ("auto", "cpu"):
        raise BadInput(
            f"--device {wanted} needs a GPU, and torch {torch.__version__} sees {len(visible)}. "
            "Ask the scheduler for one (--gpus-per-node=1) with a CUDA build of torch, or use --device cpu."
        )
    if gpus[0] is None:
        return torch.device("cpu"), []
    return torch.device("cpu") if index is None else torch.device("cuda", index), gpus
