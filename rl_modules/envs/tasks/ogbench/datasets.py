"""OGBench's state-based datasets by name, and what is known of each without its package."""

from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar

TASKS = 5  # fixed pairs of a start and a goal, in every environment
DIRECTIONAL_ANT = "online-ant-xy-v0"  # the task of the expert that plays the ant mazes
_ARM_COLUMNS, _CUBE_COLUMNS, _BUTTON_COLUMNS = 19, 9, 4
_CUBES = {"single": 1, "double": 2, "triple": 3, "quadruple": 4}
_MAZES = ("medium", "large", "giant", "teleport")
# By environment, or else by family.
_TIME_LIMITS = {"humanoidmaze": 2000, "humanoidmaze-giant": 4000, "scene": 750, "cube-single": 200}
_TIME_LIMITS |= dict.fromkeys(("cube-double", "puzzle-3x3", "puzzle-4x4"), 500)
_EPISODES = {"cube-triple": 3000, "puzzle-4x5": 3000, "cube-quadruple": 5000, "puzzle-4x6": 5000}
# The published steps and entropy. A gait needs no long foresight, and with more it stays stuck in some directions.
_ANT_EXPERT = {"env": DIRECTIONAL_ANT, "method": "sac", "n_epochs": 16, "target_entropy": -0.5, "gamma": 0.95}
_ANT_EXPERT |= {"update_per_step": 0.5, "n_test_rollouts": 4, "do_nothing": False, "video": False}


@dataclass(frozen=True)
class OGBenchDataset:
    """The parts of a name such as cube-single-play-v0. With `oracle_goals`, a goal holds only what success reads."""

    title: ClassVar = "OGBench"
    fixed_tasks: ClassVar = TASKS
    test_episodes: ClassVar = 50 * TASKS

    family: str
    size: str
    kind: str
    oracle_goals: bool = False

    @property
    def environment(self) -> str:
        return "-".join(filter(None, (self.family, self.size)))

    @property
    def name(self) -> str:
        """That of its data, which does not depend on the form of the goals."""
        return f"{self.environment}-{self.kind}-v0"

    @property
    def id(self) -> str:
        return self.name.replace("-v0", "-oraclerep-v0") if self.oracle_goals else self.name

    @property
    def is_maze(self) -> bool:
        return self.kind not in ("play", "noisy")

    @property
    def default_method(self) -> str:
        """HAWR takes a goal literally, and an arm's whole observation also asks for a cube turned a certain way."""
        return "hawr" if self.is_maze or self.oracle_goals else "gciql"

    @property
    def can_be_generated(self) -> bool:
        """The package lacks the experts of the other two families, which took 12 and 40 million steps to train."""
        return self.family not in ("antsoccer", "humanoidmaze")

    @property
    def expert_settings(self) -> dict[str, Any] | None:
        return _ANT_EXPERT if self.family == "antmaze" else None

    @property
    def time_limit(self) -> int:
        return _TIME_LIMITS.get(self.environment, _TIME_LIMITS.get(self.family, 1000))

    @property
    def episodes_and_steps(self) -> tuple[int, int]:
        """The published size of data that can be generated."""
        if self.kind == "stitch":
            return 5000, 200
        if self.kind == "explore":
            return 10_000, 500
        return (500, 2000) if self.size == "giant" else (_EPISODES.get(self.environment, 1000), 1000)

    @property
    def pace(self) -> tuple[int, int]:
        """A block is a few seconds' worth: a pause waits for one, and a kill loses one."""
        return {"pointmaze": (25_000, 40_000), "antmaze": (2500, 10_000)}.get(self.family, (500, 2000))

    @property
    def success_test(self) -> list[tuple[list[int], float]]:
        """Groups of an observation's columns, each with how near the goal's it must be, in the observation's units."""
        if self.is_maze:
            return [([15, 16] if self.family == "antsoccer" else [0, 1], 1.0 if self.family == "pointmaze" else 0.5)]
        cubes = {"cube": _CUBES.get(self.size, 0), "scene": 1, "puzzle": 0}[self.family]
        buttons = int(self.size[0]) * int(self.size[2]) if self.family == "puzzle" else 2 * (self.family == "scene")
        first_button = _ARM_COLUMNS + _CUBE_COLUMNS * cubes
        drawer = first_button + _BUTTON_COLUMNS * buttons
        # Each is 4 cm, on a scale of its own. A button's state is one-hot.
        groups = [([at, at + 1, at + 2], 0.4) for at in range(_ARM_COLUMNS, first_button, _CUBE_COLUMNS)]
        groups += [([at + 1], 0.5) for at in range(first_button, drawer, _BUTTON_COLUMNS)]
        return groups + ([([drawer], 0.72), ([drawer + 2], 0.6)] if self.family == "scene" else [])


_PUBLISHED = (
    *product(("pointmaze", "antmaze"), _MAZES, ("navigate", "stitch")),
    *product(("antmaze",), ("medium", "large", "teleport"), ("explore",)),
    *product(("humanoidmaze",), _MAZES[:3], ("navigate", "stitch")),
    *product(("antsoccer",), ("arena", "medium"), ("navigate", "stitch")),
    *product(("cube",), _CUBES, ("play", "noisy")),
    *product(("scene",), ("",), ("play", "noisy")),
    *product(("puzzle",), ("3x3", "4x4", "4x5", "4x6"), ("play", "noisy")),
)
DATASETS = {
    each.id: each
    for parts in _PUBLISHED
    for each in (OGBenchDataset(*parts), OGBenchDataset(*parts, oracle_goals=True))
}
