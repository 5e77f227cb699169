"""Trains an encoder over ranks. Update j draws one global batch and its noise from (seed, j), as an agent's does."""

import argparse
import json
import math
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from mpi_utils.devices import choose_device
from mpi_utils.errors import BadInput, Failure, Paused
from mpi_utils.flat import broadcast_module_
from mpi_utils.pause import Pause
from mpi_utils.streams import stream
from rl_modules.engine.optimizer import FlatOptimizer, TargetSettings, UpdateStep, flushing_denormals
from rl_modules.envs import catalog
from rl_modules.envs.task import Task
from rl_modules.envs.tasks.tabletop.cameras import VIEWS
from rl_modules.envs.tasks.tabletop.frames import FRAMES_PER_EPISODE, Frames, random_episode
from rl_modules.envs.tasks.tabletop.scenes import SCENES
from rl_modules.perception.encoder import KINDS, Encoder, as_tensor
from rl_modules.pretraining.folder import Folder
from rl_modules.pretraining.labels import Viewer, fit_matcher
from rl_modules.pretraining.scores import held_out_scores
from rl_modules.run.console import Console

if TYPE_CHECKING:
    from mpi_utils.world import World

_UPDATES_PER_CHECK, _EPISODES_PER_CHECK, _LINES, _SECONDS_BETWEEN_SAVES = 10, 50, 20, 60
_MOST_HELD_OUT, _MOST_FOR_FITTING, _MOST_FOR_BACKGROUND = 2000, 2000, 200


class Pretraining:
    def __init__(self, flags: argparse.Namespace, world: "World") -> None:
        self.world, self.console, self.pause = world, Console(world.is_root), Pause(world, flags.max_minutes)
        self.seed, self.size, task = flags.seed, _size(flags), _task(flags)
        assert task.table is not None
        self.table = task.table
        torch.set_num_threads(world.threads)
        torch.manual_seed(stream(self.seed, "weights").integers(2**63))
        self.encoder = Encoder.untrained(flags.kind, self.size, VIEWS[: flags.views])
        broadcast_module_(world, self.encoder.model)
        self.viewer = Viewer(self.table, self.encoder)
        self.device, gpus = choose_device(flags.device, world)
        # Rendering the batch is a good part of an update, so on the CPU every rank that can have a row takes one.
        ranks = world.learner_ranks("auto" if gpus else str(min(world.size, self.size.batch_size)), 1_000_000, gpus)
        self.learners = world.subgroup(ranks[: self.size.batch_size])
        settings = {"env": task.id, "env_kwargs": task.kwargs, "kind": flags.kind, "views": flags.views}
        settings |= {"seed": self.seed} | asdict(self.size)
        self.folder = Folder(flags.out or Folder.default(task.id, flags.kind, flags.size), settings)

    def run(self) -> None:
        world, folder = self.world, self.folder
        world.on_root(folder.claim)
        with ExitStack() as on_exit:
            if world.is_root:
                on_exit.callback(folder.release)
            if world.on_root(folder.is_finished):
                self.console.say(f"{folder.path} is already finished")
                return
            self.console.say(f"pretraining in {folder.path}: {json.dumps(folder.settings)}")
            frames = self._collect("frames", self.size.frames)
            held_out = self._collect("held-out frames", min(self.size.frames // 5, _MOST_HELD_OUT))
            self._train(frames)
            world.waiting.phase = "score"
            world.on_root(lambda: self._finish(frames, held_out))

    def _collect(self, purpose: str, count: int) -> Frames:
        episodes, parts = range(math.ceil(count / FRAMES_PER_EPISODE)), []
        self.world.waiting.phase = "collect"
        for at in episodes[::_EPISODES_PER_CHECK]:
            if at and (cause := self.pause.cause()):
                raise Paused(f"by {cause} while collecting frames. The same command continues.")
            numbers = self.world.share(episodes[at : at + _EPISODES_PER_CHECK])
            own = [random_episode(self.table, self.seed, purpose, number) for number in numbers]
            parts += [part for of_rank in self.world.gather_all(own) for part in of_rank]
        return Frames.join(parts).select(slice(count))

    def _train(self, frames: Frames) -> None:
        world, model, total = self.world, self.encoder.model, self.size.updates
        model.meet(as_tensor(self.viewer.images(_spread(frames, _MOST_FOR_BACKGROUND))))
        update = FlatOptimizer(model.to(self.device), self.learners) if self.learners else None
        done, saved = world.on_root(self.folder.saved)
        if done:
            self.console.say(f"resuming at {done:,} updates")
            world.together(lambda: self.folder.restore(saved, update.tensors()) if update else None)
        world.waiting.phase, last_save = "learn", time.perf_counter()
        self.pause.start_timing()
        while done < total:
            before, done = done, min(done + _UPDATES_PER_CHECK, total)
            metrics = world.gather_all(self._learn(update, frames, range(before, done)) if update else {})[0]
            if not all(map(math.isfinite, metrics.values())):
                raise Failure(f"the encoder met NaN or infinity by update {done:,}. Try another --seed.")
            if done * _LINES // total > before * _LINES // total:
                losses = "  ".join(f"{name.removeprefix('Loss/')} {value:.3g}" for name, value in metrics.items())
                self.console.say(f"update {done:>7,} of {total:,}  {losses}")
            cause = self.pause.cause() if done < total else None
            overdue = world.gather_all(time.perf_counter() - last_save > _SECONDS_BETWEEN_SAVES)[0]
            if cause or overdue or done == total:
                world.on_root(partial(self.folder.save, done, update.tensors() if update else {}))
                last_save = time.perf_counter()
            if cause:
                raise Paused(f"by {cause} at {done:,} of {total:,} updates. The same command continues.")

    def _learn(self, update: FlatOptimizer, frames: Frames, numbers: range) -> dict[str, float]:
        size, model, own = self.size, self.encoder.model, update.learners.share(range(self.size.batch_size))
        step = UpdateStep(update, update.gradient.new_tensor(len(own) / size.batch_size), TargetSettings())
        for number in numbers:
            rng, progress = stream(self.seed, "encoder", number), number / size.updates
            chosen = rng.integers(size.frames, size=size.batch_size)[own]
            noise = rng.random((size.batch_size, len(self.encoder.views), model.noise_width), np.float32)[own]
            batch = {"images": as_tensor(self.viewer.images(frames.select(chosen))), "noise": torch.from_numpy(noise)}
            batch["progress"] = torch.tensor(progress)
            with flushing_denormals():
                metrics = step.first_half({name: tensor.to(self.device) for name, tensor in batch.items()})
                step.allreduce()
                update.descend(rate_factor=min(50 * (number + 1) / size.updates, 1, 2 * (1 - progress)))
        means = (torch.stack(list(metrics.values())) * step.weight).cpu().double().numpy()
        update.learners.sum_(means)
        return dict(zip(metrics, means.tolist(), strict=True))

    def _finish(self, frames: Frames, held_out: Frames) -> None:
        from rl_modules.pretraining.pictures import draw_encoder

        self.encoder.model.cpu().requires_grad_(False)
        if self.encoder.matcher:
            fit_matcher(self.encoder.matcher, self.viewer.labelled(_spread(frames, _MOST_FOR_FITTING)), self.seed)
        scores = held_out_scores(self.viewer, held_out)
        self.console.table({name: f"{value:.3f}" for name, value in scores.items()})
        self.folder.finish(self.encoder, scores, draw_encoder(self.viewer, _spread(held_out, 6)))
        self.console.say(f"finished: train with --encoder {self.folder.path}")


def _spread(frames: Frames, count: int) -> Frames:
    return frames.select(np.linspace(0, len(frames.colours) - 1, min(count, len(frames.colours))).astype(np.int64))


def _size(flags: argparse.Namespace) -> Any:
    if flags.appearance_kl is not None and flags.kind != "dlp":
        raise BadInput(f"--appearance-kl has no meaning for --kind {flags.kind}.")
    given = {name: getattr(flags, name) for name in ("frames", "updates", "batch_size", "appearance_kl")}
    return replace(KINDS[flags.kind][1][flags.size], **{name: at for name, at in given.items() if at is not None})


def _task(flags: argparse.Namespace) -> Task:
    env_id = catalog.resolve(flags.env)
    if env_id not in SCENES:
        raise BadInput(f"'{env_id}' has no cameras for an encoder. These do: {', '.join(SCENES)}.")
    fewest, most = SCENES[env_id].object_range
    if ours := {catalog.NOISE, catalog.REPEAT} & (flags.env_kwargs or {}).keys():
        raise BadInput(f"{ours.pop()} has no meaning for random frames.")
    return Task(env_id, {"n_objects": [fewest, min(most, 3)], "random_colours": True} | (flags.env_kwargs or {}))
