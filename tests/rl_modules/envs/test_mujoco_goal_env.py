"""A goal task that is made of a user's MJCF file."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import rl_modules as rl
from commands import ROOT
from mpi_utils.errors import BadInput

ARM = ROOT / "docs" / "examples" / "arm.xml"
BALL = '<body name="ball" pos="1 0 0"><freejoint/><geom type="sphere" size="0.1"/></body></worldbody>'


def changed(folder, old, new):
    (folder / "model.xml").write_text(ARM.read_text().replace(old, new))
    return folder / "model.xml"


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_its_goals_are_within_reach_and_its_achieved_goal_is_that_of_the_present_pose():
    check_env(env := rl.MujocoGoalEnv(ARM, achieved="tip"), skip_render_check=True)
    goals = np.array([env.reset(seed=seed)[0]["desired_goal"] for seed in range(50)])
    assert np.linalg.norm(goals, axis=1).max() <= 0.45
    assert goals.std(0).min() > 0.05
    assert abs(env.data.qpos).max() < 0.2  # drawing a goal leaves the start as it was
    tip, (base, shoulder, elbow) = env.step(np.ones(3))[0]["achieved_goal"], env.data.qpos
    out = 0.25 * np.exp(1j * shoulder) + 0.2 * np.exp(1j * (shoulder + elbow))
    np.testing.assert_allclose(tip, [out.real * np.cos(base), out.real * np.sin(base), -out.imag])


def test_a_loose_object_takes_its_goals_from_a_box(tmp_path):
    model = changed(tmp_path, "</worldbody>", BALL)
    with pytest.raises(BadInput, match="Give their box"):
        rl.MujocoGoalEnv(model, achieved="ball")
    seen = rl.MujocoGoalEnv(model, achieved="ball", goals=[[2, 3, 0], [2.1, 3.1, 0]]).reset(seed=0)[0]
    np.testing.assert_allclose([seen["achieved_goal"], seen["desired_goal"]], [[1, 0, 0], [2.05, 3.05, 0]], atol=0.05)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"tip"', '"tips"', "nearest valid one is 'tips'"), ("</mujoco>", "", "cannot load")],
)
def test_a_model_that_does_not_fit_is_refused(tmp_path, old, new, message):
    with pytest.raises(BadInput, match=message):
        rl.MujocoGoalEnv(changed(tmp_path, old, new), achieved="tip")
