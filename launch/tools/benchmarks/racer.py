"""Another library's learner with HER, which trains on the task's own environment and is scored as our runs are."""

import copy
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml

from mpi_utils.cores import allowed_cores
from mpi_utils.world import SoloWorld
from rl_modules.acting.evaluation import evaluate
from rl_modules.envs import catalog
from rl_modules.envs.task import Task
from rl_modules.envs.vector import Observation

PEERS: dict[str, dict[str, Any]] = yaml.safe_load(Path(__file__).with_name("peers.yaml").read_text(encoding="utf-8"))
_TEST_EPISODES = 100


class Racer:
    """One peer, with settings as in peers.yaml. It may use every core that this process can.

    Attributes:
        seconds: How long it has trained. Building and scoring it do not count.
    """

    def __init__(self, task: Task, settings: dict[str, Any], seed: int) -> None:
        from stable_baselines3 import HerReplayBuffer
        from stable_baselines3.common.logger import Logger
        from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
        from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

        self.task, self.seconds = task, 0.0
        copies, arguments = settings["copies"], copy.deepcopy(settings["arguments"])
        if noise := settings.get("noise"):
            zeros = np.zeros(task.spec.sizes.action)
            arguments["action_noise"] = OrnsteinUhlenbeckActionNoise(zeros, zeros + noise["sigma"], noise["theta"], 1)
        # Its replay can sample only whole episodes.
        arguments["learning_starts"] = max(arguments["learning_starts"], copies * task.time_limit)
        envs = DummyVecEnv([lambda: catalog.make(task.id, task.kwargs)] * copies)
        self._envs = VecNormalize(envs, norm_reward=False, **settings.get("normalize", {}))
        module, algorithm = settings["algorithm"].rsplit(".", 1)
        self.model = getattr(import_module(module), algorithm)(
            "MultiInputPolicy", self._envs, replay_buffer_class=HerReplayBuffer, device="cpu", seed=seed, **arguments
        )
        self.model.set_logger(Logger(None, []))

    def train_until(self, seconds: float) -> None:
        threads, began = torch.get_num_threads(), time.perf_counter() - self.seconds
        torch.set_num_threads(len(allowed_cores()))
        while self.seconds < seconds:
            self.model.learn(1, reset_num_timesteps=False)
            self.seconds = time.perf_counter() - began
        torch.set_num_threads(threads)

    def score(self, aim: float | None = None) -> dict[str, float]:
        """A point of its curve. With an `aim`, it rests on fewer episodes if it plainly misses that success rate."""
        scores = evaluate(self.task, self.act, SoloWorld(), _TEST_EPISODES, aim=aim)
        spent = {"seconds": self.seconds, "env_steps": self.model.num_timesteps}
        scores.setdefault("Test/episodes", _TEST_EPISODES)
        return spent | {name: scores[f"Test/{name}"] for name in ("success_rate", "final_distance", "episodes")}

    def act(self, observation: Observation, rngs: object) -> np.ndarray:
        return self.model.predict(self._envs.normalize_obs(observation), deterministic=True)[0]
