"""For --init-critics: takes all that a learner has besides its actor from an earlier run's checkpoint."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from mpi_utils.errors import BadInput
from rl_modules.engine.checkpoint_files import Slot, newest_whole
from rl_modules.run.files import CHECKPOINT, read_config
from rl_modules.settings.groups import Settings
from rl_modules.settings.parsing import flag

_PREFIX = "agent.learner."
# These change what a critic's weights mean, and no shape shows it.
_MUST_AGREE = ("layer_norm", "value_baseline")


def read_learner(run: Path, settings: Settings, warn: Callable[[str], None]) -> dict[str, np.ndarray]:
    found = newest_whole([Slot(run / CHECKPOINT / name) for name in "ab"], warn) if run.is_dir() else None
    if found is None:
        raise BadInput(f"--init-critics needs a run directory with its checkpoint, and {run} is none.")
    theirs, own = read_config(run)["settings"], settings.values()
    for name in _MUST_AGREE:
        if theirs.get(name, False) != own.get(name, False):
            value = str(theirs.get(name, False)).lower()
            raise BadInput(f"the critics in {run} were trained with {flag(name)} {value}, and this run's are not.")
    return {name.removeprefix(_PREFIX): array for name, array in found[0].arrays.items() if name.startswith(_PREFIX)}


@torch.no_grad()
def adopt_critics(saved: dict[str, np.ndarray], run: Path, learner: nn.Module, kept: list[nn.Module]) -> None:
    """Every network of the learner but those `kept` takes its saved weights."""
    left_out = {parameter for network in kept for parameter in network.parameters()}
    for name, parameter in learner.named_parameters():
        if parameter in left_out:
            continue
        if name not in saved or saved[name].shape != parameter.shape:
            raise BadInput(
                f"the critics in {run} do not fit this run's ({name}). Use the same method and number of critics."
            )
        parameter.copy_(torch.from_numpy(saved[name]))
