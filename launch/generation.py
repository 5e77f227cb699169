"""Rolls out a dataset, shared over ranks."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from launch.console import Console, is_terminal
from launch.provenance import versions
from mpi_utils.errors import BadInput
from offline_data.parts import Parts
from rl_modules import behaviours
from rl_modules.envs import catalog
from rl_modules.envs.scripted import EXPERTS
from rl_modules.envs.task import Task
from rl_modules.evaluation import episode_scores
from rl_modules.rollout import Behaviour, play

if TYPE_CHECKING:
    from mpi_utils.world import World

# Ranks take whole blocks, so an episode is batched with the same others, and rounded alike, at any rank count.
_BLOCK = 50
_SECONDS_BETWEEN_LINES = 15


def default_folder(data_dir: Path, kind: str, task: Task) -> Path:
    noise = task.kwargs.get(catalog.NOISE)
    name = task.name.replace("/", "_").replace(":", "_")
    return data_dir / kind / (f"{name}-noise{float(noise)}" if noise else name)


def built_in_behaviour(policy: str, task: Task, action_noise: float) -> Behaviour:
    if policy == "random":
        return behaviours.uniform(task.contract)
    if task.name not in EXPERTS:
        raise BadInput(f"{task.name} has no scripted expert; {', '.join(EXPERTS)} do. Train one and pass its path.")
    return behaviours.exploring(EXPERTS[task.name], task.contract, action_noise, 0)


def generate(
    task: Task, behaviour: Behaviour, origin: dict[str, Any], episodes: int, out: Path, world: "World", console: Console
) -> None:
    """`origin` names the policy, its action noise and the seed. Continues where an interrupted call stopped."""
    parts = Parts(out, {"env": task.id, "env_kwargs": task.kwargs, **origin, "versions": versions()}, episodes)
    blocks = [range(first, min(first + _BLOCK, episodes)) for first in range(0, episodes, _BLOCK)]
    missing = world.on_root(lambda: parts.claim(len(blocks)))
    if missing is None:
        console.say(f"{out} is already complete")
        return
    done = episodes - sum(len(blocks[block]) for block in missing)
    resumed = f", continuing from {done:,}" if done else ""
    console.say(f"generating {episodes:,} {task.name} episodes by policy {origin['policy']} in {out}{resumed}")
    console.start_bar(episodes, "episode", done)
    # Expert and random data of one seed get different starts and goals.
    purpose, last_line = "dataset" if origin["policy"] == "random" else "expert dataset", time.perf_counter()
    for at in range(0, len(missing), world.size):
        turn = missing[at : at + world.size]
        own = (
            play(task, behaviour, origin["seed"], purpose, blocks[turn[world.rank]]) if world.rank < len(turn) else None
        )
        for block, played in zip(turn, filter(None, world.gather_all(own)), strict=True):
            if world.is_root:
                parts.save(block, played.episodes, episode_scores(played))
            console.advance(len(blocks[block]))
            done += len(blocks[block])
        if time.perf_counter() - last_line > _SECONDS_BETWEEN_LINES and not is_terminal():
            console.say(f"{done:,} of {episodes:,} episodes")
            last_line = time.perf_counter()
    console.end_bar()
    world.on_root(lambda: parts.assemble(len(blocks)))
