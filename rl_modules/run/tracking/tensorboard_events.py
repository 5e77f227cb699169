"""TensorBoard events, against the count of updates."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mpi_utils.errors import BadInput


def require_tensorboard() -> None:
    if find_spec("tensorboard") is None:
        raise BadInput("--tensorboard needs the extra `tensorboard`: pip install tensorboard")


class TensorBoard:
    """Each launch writes the whole history to one new file, so a resume leaves no gap and no duplicate."""

    def __init__(self, folder: Path, history: list[dict[str, Any]]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        for earlier in folder.glob("events.out.tfevents.*.mpi-gcrl"):
            earlier.unlink()
        self._writer = SummaryWriter(str(folder), filename_suffix=".mpi-gcrl")
        for row in history:
            self.log(row)

    def log(self, row: dict[str, Any]) -> None:
        for name, value in row.items():
            self._writer.add_scalar(name, value, row["updates"])
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
