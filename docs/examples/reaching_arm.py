"""A task made of a MuJoCo model: the arm of arm.xml must bring its tip to within 4 cm of a goal."""

from pathlib import Path

import gymnasium

from rl_modules import MujocoGoalEnv

ARGUMENTS = {"xml_path": Path(__file__).with_name("arm.xml"), "achieved": "tip", "radius": 0.04}
gymnasium.register("ReachingArm-v0", MujocoGoalEnv, max_episode_steps=50, kwargs=ARGUMENTS)
