"""Camera images among a task's observations."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation

import rl_modules as rl
from commands import ROOT, python
from launch import export
from mpi_utils.errors import BadInput
from rl_modules.envs.adapter import own_leaves
from rl_modules.envs.goal_columns import end_to_end
from runs import KEYWORDS
from toy_tasks import Watched

PICTURE = np.random.default_rng(0).integers(256, size=(24, 32, 3), dtype=np.uint8)


def code(image):
    return end_to_end(own_leaves(spaces.Box(0, 255, image.shape, image.dtype), "a task"), image)


def test_the_code_is_the_same_for_channels_first_for_fractions_and_in_a_stack():
    for same in (PICTURE.transpose(2, 0, 1), PICTURE.astype(np.float32) / 255):
        np.testing.assert_allclose(code(same), code(PICTURE), atol=1e-4)
    np.testing.assert_allclose(
        code(np.stack([PICTURE[::-1], PICTURE])), np.hstack([code(PICTURE[::-1]), code(PICTURE)])
    )


@pytest.mark.slow
@pytest.mark.usefixtures("one_thread")
def test_a_point_is_steered_by_its_picture_alone_and_the_saved_and_exported_policies_take_pictures(tmp_path):
    blind = {"achieved_input": False, "relative_goal": False, "close_columns": 0}
    small = {"hidden_size": 32, "batch_size": 64, "n_epochs": 1, "n_cycles": 15, "video": False, "curve": False}
    result = rl.train(Watched, run_dir=tmp_path / "run", symmetry=False, **blind, **small)
    assert result.metrics[-1]["Test/success_rate"] >= 0.8 > 0.2 > result.metrics[-1]["DoNothing/success_rate"]

    policy, env = rl.load_policy(result.run_dir), Watched()
    seen = [env.reset(seed=seed)[0] for seed in range(8)]
    np.testing.assert_array_equal(policy(seen[0] | {"achieved_goal": np.ones(2)}), policy(seen[0]))
    export.main([str(result.run_dir), "--to", "pt2", "--out", str(tmp_path / "policy.pt2")])
    arrays = [np.float32([each[key] for each in seen]) for key in ("observation", "achieved_goal", "desired_goal")]
    exported = torch.export.load(tmp_path / "policy.pt2").module()(*map(torch.tensor, arrays))
    np.testing.assert_allclose(exported, [policy(each) for each in seen], atol=1e-3)


@pytest.mark.parametrize(
    ("key", "shape", "message"),
    [("desired_goal", (24, 32, 3), "its goals are images"), ("observation", (7, 7, 3), "an image needs sides of 16")],
)
def test_what_cannot_be_read_is_refused(tmp_path, key, shape, message):
    def build():
        env = gymnasium.make("Point-v0", disable_env_checker=True)
        space = spaces.Dict({**env.observation_space, key: spaces.Box(0, 1, shape)})
        return TransformObservation(env, lambda seen: seen | {key: np.zeros(shape, "f")}, space)

    with pytest.raises(BadInput, match=message):
        rl.train(build, run_dir=tmp_path, **KEYWORDS)


@pytest.mark.slow
@pytest.mark.usefixtures("gl")
def test_copies_that_render_with_mujoco_keep_their_own_images_when_others_close():
    script = f"""
import gc, os
os.environ["MUJOCO_GL"] = "disable"  # as the commands have it
import numpy as np, rl_modules as rl
def arm():
    return rl.make_env("{ROOT}/docs/examples/camera_arm.py:CameraArm-v0")
def code(env, seed):
    return env.reset(seed=seed)[0]["observation"]
def pictured():
    env = rl.make_env("{ROOT}/docs/examples/reaching_arm.py:ReachingArm-v0", render_mode="rgb_array")
    env.reset(seed=0)
    return env, env.render()
first, (modelled, picture) = arm(), pictured()
expected = code(first, 0)
for other in (arm(), pictured()[0]):
    other.reset(seed=1)
    assert (code(first, 0) == expected).all()
    other.close()
    gc.collect()
    assert (code(first, 0) == expected).all() and (modelled.render() == picture).all()
print(np.ptp(picture) > 50, (code(first, 1) != expected).any())
"""
    assert python("-c", script).stdout.split() == ["True", "True"]
