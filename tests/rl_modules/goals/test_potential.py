import numpy as np
import pytest
from scipy.stats import spearmanr

from launch.cli.train_flags import resolve
from rl_modules.builders.context import RunContext
from rl_modules.methods.outpace.agent import CurriculumAgent
from scripted_paths import along

GOAL = np.array([0.0, 8])


@pytest.fixture(scope="module")
def fitted(alone):
    """On paths that follow the U-maze's corridor to its end, at half a unit a step."""
    agent = CurriculumAgent(RunContext(resolve(["--method", "outpace", "--env", "PointUMaze-v0"]), alone))
    job, way = agent.plan().stages[-1].jobs[1], np.delete(agent.arena.way, np.s_[9::9], 0)
    agent.curriculum.segments.keep(along(np.random.default_rng(0).normal(way, 0.1, (50, *way.shape)), GOAL), 0)
    for cycle in range(0, 30 * job.every, job.every):
        job.run(cycle)
    agent.curriculum.advance(0, matches=False)
    return agent, way


def test_it_counts_steps_along_the_corridor_and_not_distance_through_the_wall(fitted):
    agent, way = fitted
    potential = agent.curriculum.potential_of
    assert spearmanr(-potential(way, GOAL), np.arange(len(way))[::-1]).statistic > 0.8
    start, corner = potential(np.array([[0.0, 0], [8, 0]]), GOAL)
    assert start < corner


def test_the_reward_is_negative_and_rises_towards_the_goal(fitted):
    agent, _ = fitted
    job = agent.plan().stages[-1].jobs[0]
    batch = next(job.batches(range(1)))
    assert (batch["reward"] < 0).all()
    assert batch["reward"][batch["continues"] == 0].mean() > batch["reward"].mean() + 0.2
