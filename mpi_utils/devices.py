"""Which device each rank computes on."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch

from mpi_utils.errors import BadInput, one_line, unknown_name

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


def gpu(index: int) -> torch.device:
    return torch.device("cuda", index)


def fault_of(device: torch.device) -> str | None:
    """Why a visible card cannot compute, as when it is too old for this torch, full, or kept for another process."""
    try:
        halves = torch.full((8, 8), 0.5, device=device)
        (halves @ torch.special.ndtri(halves)).sum().item()  # ndtri is compiled at run time, which needs NVRTC
    except RuntimeError as error:
        return one_line(error)
    return None


def choose_device(
    wanted: str, world: "World", note: Callable[[str], None] = lambda line: None
) -> tuple[torch.device, list[str | None]]:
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
    # One rank tries each card, since every process that does takes some of its memory.
    device = torch.device("cpu") if index is None else gpu(index)
    tries = index is not None and gpus.index(gpus[world.rank]) == world.rank
    faults = world.gather_all(fault_of(device) if tries else None)
    for rank, fault in enumerate(faults):
        if fault and wanted != "auto":
            raise BadInput(f"the GPU of rank {rank} cannot compute ({fault}). Use another, or --device cpu.")
        if fault:
            outcome = "it is left out" if rank else "updates run on the CPU"
            note(f"the GPU of rank {rank} cannot compute ({fault}), so {outcome}")
    gpus = [None if faults[gpus.index(card)] else card for card in gpus]
    if gpus[0] is None:
        return torch.device("cpu"), []
    return device if gpus[world.rank] else torch.device("cpu"), gpus


def make_current(device: torch.device) -> None:
    """Streams, graphs and pinned memory belong to the current card, which would otherwise be the first."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
