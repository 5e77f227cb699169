"""The one interface behind which a family of tasks keeps all that is particular to it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Protocol

import gymnasium
import numpy as np

from her_modules.symmetry import Symmetry
from mpi_utils.errors import BadInput
from rl_modules.envs.projected import Projection
from rl_modules.envs.spec import TaskSpec
from rl_modules.envs.vector import Observation, VectorEnv

# Actions [rows, action] for a batch of observations.
Script = Callable[[Observation], np.ndarray]
# The action for one observation of a task without a goal.
Expert = Callable[[np.ndarray], np.ndarray]
# The observations [steps + 1, obs] and the actions [steps, action] of one episode.
Trajectory = tuple[np.ndarray, np.ndarray]
# Takes a function that gives so many copies of the task, the number of episodes, and the task's spec.
# Of the steps of a held action, only the last one's `observation` is read.
Stepper = Callable[[Callable[[int], Sequence[gymnasium.Env]], int, TaskSpec], VectorEnv]


class Benchmark(Protocol):
    """A task that comes with its own dataset and its own way of scoring. None of its episodes starts solved."""

    title: ClassVar[str]  # of the benchmark. In lower case, it names the folder of its data
    fixed_tasks: ClassVar[int]  # pairs of a start and a goal. The remainder of a reset's seed chooses among them
    test_episodes: ClassVar[int]

    @property
    def name(self) -> str:
        """That of its dataset."""

    @property
    def environment(self) -> str:
        """The same for all datasets of one environment."""

    @property
    def default_method(self) -> str:
        """The method of a run that names none."""

    @property
    def can_be_generated(self) -> bool: ...

    @property
    def expert_settings(self) -> dict[str, Any] | None:
        """If a trained expert plays its data: the settings of the run that trains it, with the task under `env`."""

    @property
    def episodes_and_steps(self) -> tuple[int, int]:
        """The published number of episodes, and the steps in each."""

    @property
    def pace(self) -> tuple[int, int]:
        """The steps of data that one core makes in a second, roughly, and the steps in a block that is saved whole."""


class Suite:
    """What a family of tasks declares about itself. This base declares nothing, so it stands for a user's own task.

    Attributes:
        tasks: Those to register, by id, each with its `module:Class` in the suite's folder, time limit and arguments.
        packages: It also owns the registered tasks whose entry points begin with one of these.
        short_names: The ids that some of its tasks can be named for short.
        most_in_a_batch: The episodes that its stepper takes at once, if it needs no copy of the task for each.
        has_arguments_in_folders: Whether the name of a task's default data folder holds its arguments.
    """

    tasks: Mapping[str, tuple[str, int, dict[str, Any]]] = {}
    packages: tuple[str, ...] = ()
    short_names: Mapping[str, str] = {}
    most_in_a_batch: int | None = None
    has_arguments_in_folders = False

    @property
    def is_tested(self) -> bool:
        """Whether our tests hold its tasks to Gymnasium's API and to their names.

        Their seeding and their copies then need no probing, and their data no check by playing it again.
        """
        return bool(self.tasks or self.packages)

    @property
    def has_goals(self) -> bool:
        """Whether all its tasks are known to have goals, and continuous actions."""
        return self.is_tested

    def labels(self, env_id: str) -> tuple[str, ...]:
        """Words for the kind of task, by which preset files can choose values."""
        return ()

    def is_retired(self, env_id: str) -> bool:
        """Whether an older version of a task must not be used, although it is still registered."""
        return False

    def arguments(self, env_id: str, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments to build it with."""
        return given

    def building(self, env_id: str) -> AbstractContextManager[None]:
        """Holds while a copy is built."""
        return nullcontext()

    def speed_up(self, env: gymnasium.Env) -> None:
        """Is shown each new copy of any task, since a user's task may be built on one of the suite's."""

    def see_through(self, env_id: str, env: Any, encoder: Any) -> None:
        """Makes the copy's observations what the encoder makes of camera images."""
        raise BadInput(f"'{env_id}' has no cameras for an encoder. The table tasks do: docs/ecrl.md.")

    def symmetry(self, env_id: str, env: Any) -> Symmetry:
        """The task's symmetries, which a run takes on trust. Here and below, `env` is an unwrapped copy."""
        return Symmetry()

    def achieved_columns(self, env: Any) -> list[int] | None:
        """The columns of the observation that are the achieved goal."""
        return None

    def walls(self, env: Any) -> np.ndarray | None:
        """[walls, 2, 2] the low and high corners of each, if it is a maze in the first two columns of a goal."""
        return None

    def scores(self, env: Any, achieved: np.ndarray, goal: np.ndarray) -> dict[str, np.ndarray]:
        """The task's own metrics [rows] for the last steps of episodes."""
        return {}

    def stepper(self, env_id: str, stock: bool) -> Stepper | None:
        """A faster way to step several episodes. With `stock`, none that replaces another package's own code."""
        return None

    def script(self, env_id: str) -> Script | None:
        """A scripted expert."""
        return None

    def projection(self, env_id: str) -> Projection:
        """How goals are invented for the task, if it has none and declares no projection of its own."""
        return Projection()

    def benchmark(self, env_id: str) -> Benchmark | None:
        return None

    def data_player(self, env_id: str, expert: Expert | None) -> Callable[[np.random.Generator], Trajectory]:
        """For a benchmark whose data can be generated: what plays an episode, with the `expert` that it asks for."""
        raise NotImplementedError
