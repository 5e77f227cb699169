"""Rolls out a dataset, shared over ranks."""

import glob
import hashlib
import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from her_modules.episodes import Episodes
from mpi_utils.atomic import Taken, writing
from mpi_utils.console import Console, is_terminal
from mpi_utils.errors import BadInput, Paused
from mpi_utils.paths import file_name
from mpi_utils.pause import Pause
from mpi_utils.world import World
from offline_data.parts import Parts
from rl_modules.acting import behaviours
from rl_modules.acting.evaluation import episode_scores
from rl_modules.acting.policy import Policy
from rl_modules.acting.rollout import Behaviour, play
from rl_modules.data.origin import stream_purpose, task_record
from rl_modules.envs import catalog
from rl_modules.envs.task import Task
from rl_modules.records.provenance import versions

# Ranks take whole blocks, so an episode is batched with the same others, and rounded alike, at any rank count.
_BLOCK = 50
_SECONDS_BETWEEN_LINES = 15
# Some episodes that fill their rows without gaps, and their scores [episodes] by name.
Block = tuple[Episodes, dict[str, np.ndarray]]
Result = TypeVar("Result")


def default_folder(data_dir: Path, kind: str, task: Task, records_executed: bool = False) -> Path:
    noise = task.kwargs.get(catalog.NOISE)
    name = task.name.replace("/", "_").replace(":", "_")
    if task.suite.has_arguments_in_folders:
        name += "".join(
            f"-{key}{file_name(str(at))}" for key, at in sorted(task.kwargs.items()) if key != catalog.NOISE
        )
    return data_dir / kind / (f"{name}-noise{float(noise)}{'-executed' * records_executed}" if noise else name)


def numbered(first: Path) -> Iterator[Path]:
    """NAME, NAME-2, NAME-3 and so on."""
    return chain([first], (first.with_name(f"{first.name}-{number}") for number in count(2)))


def existing(first: Path) -> list[Path]:
    """Those of the numbered folders that exist, in order."""
    endings = (path.name.removeprefix(f"{first.name}-") for path in first.parent.glob(f"{glob.escape(first.name)}-*"))
    numbers = sorted(int(ending) for ending in endings if ending.isdecimal())
    return [first] * os.path.exists(first) + [first.with_name(f"{first.name}-{number}") for number in numbers]


def name_by_weights(policy: Policy) -> str:
    """Its path would not do: the file may be moved, or replaced by a later epoch's."""
    weights = b"".join(tensor.numpy().tobytes() for tensor in policy.state_dict().values())
    return f"{policy.origin.get('method', 'trained')}-{hashlib.sha256(weights).hexdigest()[:12]}"


def built_in_behaviour(policy: str, task: Task, action_noise: float, random_eps: float = 0.0) -> Behaviour:
    if policy == "random":
        return behaviours.uniform(task.spec)
    if not (script := task.suite.script(task.id)):
        raise BadInput(
            f"{task.name} has no scripted expert; docs/datasets.md lists those that do. Train one and pass its path."
        )
    return behaviours.exploring(script, task.spec, action_noise, random_eps)


@dataclass(frozen=True)
class Generator:
    task: Task
    world: World
    console: Console
    pause: Pause
    ends_as_goals: bool = False  # for a policy that had no goal: each episode is labelled with where it ended
    records_executed: bool = False  # each action is stored with the noise that the task added to it

    def __post_init__(self) -> None:
        if self.records_executed and not self.task.kwargs.get(catalog.NOISE):
            raise BadInput("--recorded-actions executed needs --env-noise, without which they are the chosen ones.")
        if self.records_executed and self.task.repeat > 1:
            raise BadInput(
                "--recorded-actions executed cannot record a repeated action, which has new noise each time."
            )

    def generate(self, behaviour: Behaviour, origin: dict[str, Any], episodes: int, out: Path) -> None:
        """`origin` names the policy, its action noise and the seed. Continues where an interrupted call stopped."""
        purpose = stream_purpose(origin["policy"])

        def play_block(numbers: range) -> Block:
            played = play(
                self.task, behaviour, origin["seed"], purpose, numbers, records_executed=self.records_executed
            )
            kept = _labelled_by_their_ends(played.episodes) if self.ends_as_goals else played.episodes
            return kept, episode_scores(played, self.task)

        executed = {"recorded_actions": "executed"} if self.records_executed else {}
        self.write(play_block, task_record(self.task) | origin | executed, episodes, out)

    def write(
        self, play_block: Callable[[range], Block], origin: dict[str, Any], episodes: int, out: Path, size: int = _BLOCK
    ) -> None:
        """The same for episodes from any source, whose `origin` names the task too.

        `play_block` makes the episodes of the given numbers, `size` at a time.
        """
        task, world, console = self.task, self.world, self.console
        parts = Parts(out, origin | {"versions": versions(task.packages)}, episodes)
        blocks = [range(first, min(first + size, episodes)) for first in range(0, episodes, size)]
        missing = world.on_root(lambda: parts.claim(len(blocks)))
        if missing is None:
            console.say(f"{out} is already complete")
            return
        done = episodes - sum(len(blocks[block]) for block in missing)
        resumed = f", continuing from {done:,}" if done else ""
        console.say(f"generating {episodes:,} {task.name} episodes by policy {origin['policy']} in {out}{resumed}")
        console.start_bar(episodes, "episode", done)
        began = last_line = time.perf_counter()
        world.waiting.phase = "generate"
        self.pause.start_timing()
        for at in range(0, len(missing), world.size):
            turn = missing[at : at + world.size]
            own = [play_block(blocks[block]) for block in turn[world.rank :][:1]]
            played = dict(zip(turn, chain(*world.gather_all(own)), strict=True))
            world.on_root(partial(_save, parts, played))
            self.pause.note_saved()
            added = sum(len(blocks[block]) for block in turn)
            console.advance(added)
            done += added
            if time.perf_counter() - last_line > _SECONDS_BETWEEN_LINES and not is_terminal():
                last_line, blocks_made = time.perf_counter(), at + len(turn)
                minutes = (last_line - began) / 60 * (len(missing) - blocks_made) / blocks_made
                console.say(f"{done:,} of {episodes:,} episodes, about {math.ceil(minutes)} min to go")
            if done < episodes and (cause := self.pause.cause()):
                console.end_bar()
                raise Paused(f"by {cause} at {done:,} of {episodes:,} episodes. The same command continues.")
        console.end_bar()
        world.on_root(lambda: _assemble(parts, len(blocks)))
        world.waiting.phase = "start-up"

    def do_or_await(self, work: Callable[[], Result], out: Path) -> Result:
        """The jobs of a sweep all miss the same default data, and one of them is enough to make it.

        `work` writes to `out`, and does nothing once that is complete.
        """
        is_first = True
        while True:
            try:
                return work()
            except Taken:
                if is_first:
                    self.console.say(f"waiting for the process that is generating {out}")
                is_first = False
            if cause := self.pause.cause():
                raise Paused(f"by {cause} while waiting for {out}. The same command continues.")


def _save(parts: Parts, played: dict[int, Block]) -> None:
    with writing(parts.folder):
        for number, block in played.items():
            parts.save(number, *block)


def _labelled_by_their_ends(episodes: Episodes) -> Episodes:
    ends = episodes.achieved[episodes.starts + episodes.lengths]
    return replace(Episodes.join([episodes]), goal=ends.repeat(episodes.lengths + 1, 0))


def _assemble(parts: Parts, blocks: int) -> None:
    with writing(parts.folder):
        parts.assemble(blocks)
