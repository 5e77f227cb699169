"""LeRobot's datasets, v2 and v3 (github.com/huggingface/lerobot). Their state columns are read, and never written.

v2 has a Parquet file for each episode and v3 many episodes in a file. In both, each row names its episode and frame.
"""

import importlib
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from mpi_utils.errors import BadInput, require_extra
from offline_data.dataset import Dataset, check_fits_memory
from offline_data.formats.named_states import NamedEpisode, dataset_of

INFO = "meta/info.json"
_ACTION, _REWARD, _EPISODE, _FRAME = "action", "next.reward", "episode_index", "frame_index"


def read(folder: Path) -> Dataset:
    info = json.loads((folder / INFO).read_bytes())
    if not (version := str(info.get("codebase_version"))).startswith(("v2", "v3")):
        raise BadInput(f"{folder} is a LeRobot dataset of version {version}. Versions 2 and 3 are read.")
    require_extra("lerobot", f"reading the LeRobot dataset {folder}", "pyarrow")
    features = info["features"]
    if _ACTION not in features:
        raise BadInput(f"{folder} has no column '{_ACTION}'. It has {', '.join(features)}.")
    seen = [name for name in features if name.startswith("observation")]
    states = [name for name in seen if features[name]["dtype"] not in ("image", "video", "string")]
    names = [*states, _ACTION, _EPISODE, _FRAME, *([_REWARD] if _REWARD in features else [])]
    check_fits_memory(folder, 12 * info["total_frames"] * sum(math.prod(features[name]["shape"]) for name in states))
    parquet = importlib.import_module("pyarrow.parquet")
    tables = [parquet.read_table(file, columns=names) for file in sorted(folder.glob("data/*/[!.]*.parquet"))]
    if (rows := sum(map(len, tables))) < max(info["total_frames"], 1):
        raise BadInput(f"{folder}/data holds {rows:,} of the {info['total_frames']:,} frames that {INFO} counts.")
    columns = {name: np.vstack([_rows(table[name]) for table in tables if len(table)]) for name in names}
    order = np.lexsort((columns[_FRAME][:, 0], columns[_EPISODE][:, 0]))
    episodes = [
        NamedEpisode(
            {name: columns[name][own] for name in states},
            columns[_ACTION][own],
            columns[_REWARD][own] if _REWARD in columns else None,
        )
        for own in np.split(order, np.flatnonzero(np.diff(columns[_EPISODE][order, 0])) + 1)
    ]
    return dataset_of(folder, "lerobot", episodes, [name for name in seen if name not in states])


def _rows(column: Any) -> np.ndarray:
    """[rows, values] of a column of numbers, or of lists of them."""
    return np.array(column.to_pylist()).reshape(len(column), -1)
