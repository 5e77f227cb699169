"""Tells from its files alone whether a run is finished, so that the task need not be built."""

import zlib
from collections.abc import Iterable
from pathlib import Path

from mpi_utils.errors import BadInput
from mpi_utils.paths import user_path
from rl_modules.acting.policy_file import read_contents
from rl_modules.data.options import Data, Demonstrations
from rl_modules.perception.encoder import Pixels
from rl_modules.records.files import METRICS, POLICY, SUMMARY, read_metrics, read_summary
from rl_modules.run.directory import RunDirectory


def is_plainly_finished(directory: RunDirectory) -> bool:
    """False too where only a full launch can tell: if results are damaged, or the data may have changed."""
    if not directory.is_finished() or directory.has_moved_data() or fault_in_results(directory.path):
        return False
    settings, stamps = directory.settings, directory.earlier.get("input_stamps", {})
    if not (Data in settings or settings.or_default(Demonstrations).demos or settings.or_default(Pixels).encoder):
        return True
    return bool(stamps) and stamps == input_stamps(stamps.keys() - {"."})


def input_stamps(paths: Iterable[str]) -> dict[str, int]:
    """A number for each file or folder, which changes when it is written to, and one for where relative paths start."""
    stamps = {".": zlib.crc32(bytes(user_path(".")))}
    for path in paths:
        files = [file for file in sorted((user_path(path), *user_path(path).rglob("*"))) if file.is_file()]
        facts = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        stamps[path] = zlib.crc32(repr(facts).encode())
    return stamps


def fault_in_results(run: Path) -> str | None:
    """What is wrong with a finished run's policy or log, if anything."""
    try:
        read_contents(run / POLICY)
        is_whole = read_metrics(run)[-1:] == [read_summary(run).get("final")]
    except BadInput as error:
        return str(error).removesuffix(".")
    return None if is_whole else f"{run / METRICS} does not end as {SUMMARY} says"
