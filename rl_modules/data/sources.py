"""A run's loaded data as sources to sample from, with what identifies it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from her_modules.episodes import Episodes
from her_modules.indices import ReplaySource
from mpi_utils.normalizer import Normalizer
from mpi_utils.world import World
from rl_modules.data import motion
from rl_modules.data.training_data import Part
from rl_modules.networks.preprocessor import Preprocessor

_BOUNDLESS = 1e15  # a deviation that standardises any value to nearly 0


@dataclass
class TrainingData:
    """Empty until `adopt`.

    Attributes:
        lines: For the banner.
        checksum: Of the episodes in use and their shares.
        source_checksum: Of all the episodes that a seed may choose.
    """

    parts: list[Part] = field(default_factory=list)
    lines: dict[str, str] = field(default_factory=dict)
    checksum: int = 0
    source_checksum: int = 0

    def adopt(self, parts: list[Part], world: World) -> None:
        """A collective."""
        self.parts, self.lines = parts, {f"data {number}": part.description for number, part in enumerate(parts, 1)}
        used = _checksums([part.episodes for part in parts], world)
        self.checksum = zlib.crc32(repr((used, [round(part.share, 9) for part in parts])).encode())
        wholes = [part.source or part.episodes for part in parts]
        is_whole = all(len(whole) == len(part.episodes) for whole, part in zip(wholes, parts, strict=True))
        self.source_checksum = zlib.crc32(repr(used if is_whole else _checksums(wholes, world)).encode())

    def fit(self, inputs: Preprocessor, normalizer: Normalizer, world: World, finds_pairs: bool) -> None:
        """Standardises the inputs by the data, and with `finds_pairs` chooses any close columns. A collective."""
        shares = [(part.episodes, world.share(range(len(part.episodes)))) for part in self.parts]
        own = [episodes.select(slice(share.start, share.stop)) for episodes, share in shares]
        normalizer.merge(world, (chunk for episodes in own for chunk in inputs.samples(episodes)))
        inputs.adopt(normalizer)
        if inputs.differences and finds_pairs:
            pairs = inputs.differences.fit([part.unheld or part.episodes for part in self.parts])
            self.lines["close"] = ", ".join(f"obs[{pair.first}] - obs[{pair.second}]" for pair in pairs) or "none"

    def fit_to_motion(self, inputs: Preprocessor, normalizer: Normalizer, gap_steps: int, hides_echoes: bool) -> None:
        """After `fit`: measures the gap to a goal in what `gap_steps` usually cover, and hides any `motion.echoes`."""
        datasets = [part.episodes for part in self.parts]
        normalizer.assume("gap", np.zeros(inputs.sizes.goal), motion.usual_move(datasets, gap_steps))
        if hides_echoes:
            hidden = motion.echoes(datasets)
            # Any other goal was chosen, so all of it matters.
            names = {"obs", "achieved", "gap"} if motion.goal_is_the_observation(datasets) else {"obs"}
            for name in names & inputs.widths.keys():
                mean, deviation = normalizer.moments(name)
                normalizer.assume(name, mean, np.where(hidden, _BOUNDLESS, deviation))
            self.lines["hidden"] = ", ".join(f"obs[{column}]" for column in np.flatnonzero(hidden)) or "none"
        inputs.adopt(normalizer)

    def sources(self) -> list[ReplaySource]:
        return [ReplaySource(part.get_episodes, part.share, part.priority) for part in self.parts]

    def held_out(self) -> list[ReplaySource]:
        return [ReplaySource(part.get_episodes, part.share) for each in self.parts if (part := each.validation)]


def _checksums(datasets: Sequence[Episodes], world: World) -> list[int]:
    terms = np.array([episodes.checksum(world.rank, world.size) for episodes in datasets])
    world.sum_(terms)
    return [int(term) for term in terms]
