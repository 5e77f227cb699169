"""What this suite declares about its tasks."""

from rl_modules.envs.projected import Projection
from rl_modules.envs.suite import Suite
from rl_modules.envs.tasks.locomotion.projections import STOCK


class Locomotion(Suite):
    tasks = {
        "GatedPoint-v0": ("gated_point:GatedPoint", 25, {}),
        "AntBlocks-v0": ("changing_ants:AntBlocks", 100, {}),
        "AntBrokenLeg-v0": ("changing_ants:AntBrokenLeg", 100, {}),
    }
    packages = ("gymnasium.envs.",)

    @property
    def has_goals(self) -> bool:
        return False

    def projection(self, env_id: str) -> Projection:
        return STOCK.get(env_id, Projection())
