import numpy as np
import pytest

from launch.cli.train_flags import resolve
from rl_modules.envs.tasks.ogbench import maze_data
from rl_modules.envs.tasks.ogbench.datasets import DATASETS

# From OGBench's impls/hyperparameters.sh: the discount, the cloning weights of GCIQL, QRL and CRL, and HIQL's
# temperature and sub-goal steps.
PUBLISHED = {
    "pointmaze-giant-stitch-v0": (0.995, 0.003, 0.0003, 0.03, 3, 25),
    "antmaze-large-navigate-v0": (0.99, 0.3, 0.003, 0.1, 3, 25),
    "antmaze-medium-explore-v0": (0.99, 0.01, 0.001, 0.003, 10, 25),
    "humanoidmaze-medium-stitch-v0": (0.995, 0.1, 0.001, 0.1, 3, 100),
    "antsoccer-arena-navigate-v0": (0.99, 0.1, 0.003, 0.3, 3, 25),
    "cube-double-play-v0": (0.99, 1, 0.3, 3, 3, 10),
    "scene-noisy-v0": (0.99, 0.03, 0.03, 0.1, 3, 10),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_reference_preset_resolves_to_the_published_commands(name):
    methods = ("gciql", "qrl", "crl", "hiql", "gcivl")
    *cloning, hiql, gcivl = (resolve(["--env", name, "--method", m, "--preset", "reference"]).values() for m in methods)
    (discount,) = {values["gamma"] for values in (*cloning, hiql, gcivl)}
    weights = [values["bc_weight"] for values in cloning]
    assert (discount, *weights, hiql["awr_temperature"], hiql["sub_goal_steps"]) == PUBLISHED[name]


def test_after_a_teleport_the_oracle_steers_from_where_it_landed(monkeypatch):
    monkeypatch.setattr(maze_data, "_POINT_NOISE", 0.0)
    collector, jumps = maze_data.PointCollector(DATASETS["pointmaze-teleport-stitch-v0"]), 0
    maze = collector._maze
    for seed in range(30):
        seen, actions = collector.play(np.random.default_rng(seed))
        for step in np.flatnonzero(np.linalg.norm(np.diff(seen, axis=0), axis=1) > 2):
            landed = seen[step + 1] - 0.2 * actions[step]
            way = maze.get_oracle_subgoal(landed, maze.cur_goal_xy)[0] - landed
            if np.linalg.norm(way) > 1:  # it may land on its goal
                np.testing.assert_allclose(actions[step], way / np.linalg.norm(way), atol=1e-3)
                jumps += 1
    assert jumps


def test_a_run_that_names_no_method_gets_the_best_for_its_dataset_and_one_that_names_any_keeps_it():
    def chosen(name, *flags):
        values = resolve(["--env", f"{name}-v0", *flags]).values()
        return values["method"], values["graph_search"]

    assert chosen("pointmaze-teleport-stitch") == ("hawr", True)
    assert chosen("pointmaze-teleport-stitch", "--graph-search", "false") == ("hawr", False)
    assert chosen("pointmaze-teleport-stitch", "--method", "ddpg") == ("ddpg", False)
    assert chosen("cube-single-play-oraclerep") == ("hawr", False)
    assert chosen("cube-single-play") == ("gciql", False)
