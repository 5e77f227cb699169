"""A checkpoint's files: plain arrays and JSON in zip archives, whose CRCs reveal damage. Only rank 0 uses them."""

import json
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from her_modules.episodes import Episodes
from her_modules.replay_buffer import ReplayBuffer
from mpi_utils.atomic import replacing
from mpi_utils.errors import BadInput, one_line

FORMAT, FORMAT_VERSION = "mpi-gcrl-checkpoint", 1
STATE = "state.npz"
_VALUES_PER_SEGMENT = 4_000_000  # a save copies one segment at a time, and a resume sends one at a time


class Damaged(Exception):
    pass


class Segment(NamedTuple):
    """A buffer's episodes from number `first` up to `stop`. Its file is written once."""

    buffer: int
    first: int
    stop: int

    @property
    def name(self) -> str:
        return f"replay-{self.buffer}-{self.first}-{self.stop}.npz"


@dataclass
class Saved:
    record: dict[str, Any]
    arrays: dict[str, np.ndarray]
    segments: list[Segment]


@dataclass
class Slot:
    """A folder with one whole checkpoint. Slots share no file, so damage to one never reaches another."""

    folder: Path
    segments: list[Segment] = field(default_factory=list)  # known to be whole

    def write(self, record: dict[str, Any], arrays: dict[str, np.ndarray], buffers: list[ReplayBuffer]) -> None:
        """Until the state file is replaced, the slot's earlier checkpoint stays whole."""
        self.folder.mkdir(parents=True, exist_ok=True)
        segments = [segment for number, buffer in enumerate(buffers) for segment in self._write_new(number, buffer)]
        header = {"format": FORMAT, "format_version": FORMAT_VERSION, "segments": segments, "record": record}
        _write(self.folder / STATE, arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
        self.segments = segments
        needed = {segment.name for segment in segments}
        for path in (*self.folder.glob("replay-*.npz"), *self.folder.glob(".*.part")):
            if path.name not in needed:
                path.unlink()

    def read(self) -> Saved | None:
        """None if nothing was ever completed here."""
        path = self.folder / STATE
        if not path.exists():
            return None
        arrays = _read(path)
        try:
            header = json.loads(arrays.pop("header").tobytes())
            if (version := header["format_version"]) != FORMAT_VERSION:
                raise BadInput(
                    f"{path} has format version {version}; this release reads {FORMAT_VERSION}. Upgrade mpi-gcrl."
                )
            saved = Saved(header["record"], arrays, [Segment(*segment) for segment in header["segments"]])
        except (KeyError, TypeError, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise Damaged(f"{path} is not a checkpoint ({one_line(error)})") from error
        for segment in saved.segments:
            _read(self.folder / segment.name)
        self.segments = saved.segments
        return saved

    def episodes(self, segment: Segment) -> Episodes:
        return Episodes.from_file(_read(self.folder / segment.name))

    def _write_new(self, number: int, buffer: ReplayBuffer) -> list[Segment]:
        held = buffer.episodes
        segments = [segment for segment in self.segments if segment.buffer == number and segment.stop > held.dropped]
        first = segments[-1].stop if segments else held.dropped
        steps = _VALUES_PER_SEGMENT // sum(getattr(held, name).shape[1] for name in held.columns)
        while len(new := held.since(first)):
            count = 1 + int(np.searchsorted(new.lengths.cumsum(), steps))
            part = Episodes.join([new.select(slice(count))])
            segments.append(Segment(number, first, first + len(part)))
            arrays = {name: getattr(part, name) for name in (*part.columns, "lengths", "terminated")}
            _write(self.folder / segments[-1].name, arrays)
            first += len(part)
        return segments


def newest_whole(slots: Sequence[Slot], warn: Callable[[str], None]) -> tuple[Saved, Slot] | None:
    """The checkpoint that is furthest on, of those that are not damaged. None if nothing was ever saved."""
    whole, faults = [], []
    for slot in slots:
        try:
            if saved := slot.read():
                whole.append((saved, slot))
        except Damaged as fault:
            faults.append(str(fault))
    if faults and not whole:
        raise BadInput(
            f"no checkpoint is whole: {'; '.join(faults)}. Restore {slots[0].folder.parent} from a backup, "
            "or choose another --run-dir."
        )
    # An episode that a robot's pause cut short is saved without ending its cycle.
    newest = max(whole, key=lambda pair: itemgetter("cycles", "episodes")(pair[0].record["progress"]), default=None)
    for damage in faults:
        assert newest is not None
        warn(f"warning: {damage}. Falling back to the checkpoint in {newest[1].folder}.")
    return newest


def _write(path: Path, arrays: dict[str, Any]) -> None:
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def _read(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            if member := archive.testzip():
                raise zipfile.BadZipFile(f"the checksum of {member} is wrong")
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except Exception as error:  # a damaged file can raise nearly anything
        raise Damaged(f"{path} is damaged ({one_line(error)})") from error
