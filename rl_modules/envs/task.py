"""A goal environment behind the one interface that the trainer uses."""

import weakref
from collections.abc import Callable
from dataclasses import astuple, replace
from functools import cached_property
from typing import Any, ClassVar, cast

import gymnasium
import numpy as np

from her_modules.symmetry import Symmetry
from mpi_utils.errors import BadInput, one_line
from mpi_utils.watchdog import TaskClock
from rl_modules.envs import catalog, open_copies
from rl_modules.envs.entities import Entities
from rl_modules.envs.functions import scope
from rl_modules.envs.goal_task import GoalTask
from rl_modules.envs.manners import Seeding, repeats, require_gymnasium_api
from rl_modules.envs.packages import packages_of
from rl_modules.envs.probe import Contract, probe, refusing, unprobed
from rl_modules.envs.reward_probe import Trial
from rl_modules.envs.robot import OneRobot, at_rest
from rl_modules.envs.spec import GOAL_KEYS, TaskSpec, declared_spec
from rl_modules.envs.suite import Stepper
from rl_modules.envs.tasks.suites import suite_of
from rl_modules.envs.vector import InABatch, OneByOne, VectorEnv
from rl_modules.envs.without_goal import WithoutGoal, seeming_goal

# More copies at once save little of the policy's time, and cost a model each.
MOST_COPIES = 16


class Task:
    """Owns a pool of copies of one environment, and answers for its rewards on any pair of goals.

    `info` is [rows, width] in the layout of `contract.info`. It may be left out where the reward reads none.

    Attributes:
        spec: Its columns, its actions and its goal.
        contract: How it rewards and ends.
        suite: What its family declares about it. Probing finds out the rest.
        encoder: The image encoder that it is seen through, if any.
        is_robot: Whether it is one physical machine, which is sent no action but those of episodes.
        tried_at_rest: For a robot, the pairs of goals on which its reward was tried.
    """

    # The task that holds the copies which a limit allows. Another with a limit closes them before it opens its own.
    _holder: ClassVar["weakref.ref[Task] | None"] = None

    def __init__(
        self,
        name: str,
        kwargs: dict[str, Any] | None = None,
        encoder: Any = None,
        most_copies: int | None = None,
        probes: bool = True,
    ) -> None:
        """`most_copies` limits the copies that are open at once. Without it, a task that needs to be alone is found.

        Without `probes` the task is sent no action. Episodes can then be played and scored, but not relabelled.
        """
        self.id = catalog.resolve(name)
        self.name = catalog.short_name(self.id)
        self.is_robot = bool((kwargs or {}).get(catalog.ROBOT))
        most_copies = 1 if self.is_robot else most_copies
        self.kwargs, self.encoder, self.copy_limit, self._probes = kwargs or {}, encoder, most_copies, probes
        self.tried_at_rest: list[Trial] = []
        self.suite, self.benchmark = suite_of(self.id), catalog.benchmark_of(self.id)
        self.repeat = catalog.action_repeat(self.kwargs)
        self._pool: list[gymnasium.Env] = []
        self._world: int | None = None
        self.ranks_per_core = 1  # ranks that take turns on a core gain nothing from a full set of copies each
        self._scope, self._is_closed = scope(), False
        self._judge = self._env = self.envs(1)[0]
        self.render_modes = tuple(self._env.metadata.get("render_modes", ()))
        # A task whose arguments name a world stays in it.
        self.worlds: int = 1 if "world" in self.kwargs else getattr(self._env.unwrapped, "worlds", 1)
        self.entities: Entities | None = getattr(self._env.unwrapped, "entities", None)
        self.fixed_tasks = self.benchmark.fixed_tasks if self.benchmark else 1  # episodes take turns at them
        self.maze_walls = self.suite.walls(self._env.unwrapped)
        self.symmetry = Symmetry() if encoder else self.suite.symmetry(self.id, self._env.unwrapped)
        self.findings: list[str] = []  # for the user
        self.expected_time_limit: int | None = None  # of a task that keeps its own clock, as a saved policy knows it
        self._seeding = Seeding()
        self._asked_before: tuple[tuple[Any, ...], np.ndarray] | None = None
        with TaskClock.running(), refusing(self.id):
            self.spec = declared_spec(self._env, self.repeat, self.suite.achieved_columns(self._env.unwrapped))
            # Those that play episodes side by side. One batched simulator may already fill a GPU.
            self.most_copies = 1 if self.spec.batch_size else most_copies
            if not (self.suite.is_tested or self.is_robot):
                self._meet()
            self.spec, self.contract = self._examined()

        # Our tests check the symmetries that a suite declares. Those that the task itself does are checked in the run.
        declared = self._attribute("symmetry")
        self.declares_symmetry = isinstance(declared, Symmetry)
        if isinstance(declared, Symmetry):
            if not declared.fits(*astuple(self.spec.sizes)):
                raise BadInput(f"the symmetry that '{self.id}' declares does not fit its {self.spec.sizes}.")
            self.symmetry = declared

        probes = probes and not self.is_robot
        self.flat_layout, made = self._attribute("flat_layout"), _observing_layer(self._env)
        self.goal_columns = made.goal_columns if isinstance(made, GoalTask | WithoutGoal) else None
        is_unknown = probes and self.id not in self.suite.tasks
        if is_unknown and isinstance(made, WithoutGoal) and (flags := seeming_goal(self._env, made.goal_columns)):
            self.findings.append(f"its observation seems to hold a goal. To learn from hindsight goals, give {flags}")
        if isinstance(made, GoalTask) and made.left_out:
            self.findings.append(
                f"the columns {', '.join(made.left_out)} follow the goal, so the state leaves them out"
            )
        if self.flat_layout:
            keys = dict.fromkeys(str(path[0]) for path, _, _ in self.flat_layout["observation"])
            self.findings.append(
                f"its observations are flattened, and the networks read {', '.join(keys)} and the goal"
            )
        if probes and self.spec.goal and not self.contract.success_key:
            self.findings.append("its info does not give success at every step, so the best reward counts as success")

    def _attribute(self, name: str) -> Any:
        return self._env.get_wrapper_attr(name) if self._env.has_wrapper_attr(name) else None

    @cached_property
    def packages(self) -> list[str]:
        """The installed packages that its code comes from."""
        return packages_of(self._env)

    @property
    def has_further_keys(self) -> bool:
        """Whether the networks read other keys of the task's observation than the usual three."""
        return any(path[0] not in GOAL_KEYS for path, _, _ in (self.flat_layout or {}).get("observation", ()))

    @property
    def time_limit(self) -> int:
        """No episode is played for longer than this many of the environment's steps."""
        return self.spec.time_limit

    @property
    def episodes_at_once(self) -> int:
        most = self.spec.batch_size or self.most_copies
        most = most or (self._stepper(stock=True) and self.suite.most_in_a_batch)
        return most or max(1, MOST_COPIES // self.ranks_per_core)

    def with_arguments(self, changes: dict[str, Any]) -> "Task":
        """The same task with other arguments, under the same limit on copies."""
        limit = self.copy_limit or self.most_copies
        return Task(self.id, self.kwargs | changes, self.encoder, limit, self._probes)

    def hold_actions(self, steps: int) -> None:
        """Changes the action repeat in place, since some simulators can be built only once."""
        self.repeat, self.spec = steps, replace(self.spec, repeat=steps)
        self.kwargs = catalog.with_repeat(self.kwargs, steps)

    def _examined(self) -> tuple[TaskSpec, Contract]:
        if self.is_robot and self._probes:
            spec, contract, self.tried_at_rest = at_rest(self._env, self.spec)
            return spec, contract
        return probe(self._env, self._judge, self.spec) if self._probes else (self.spec, unprobed(self._env))

    def _meet(self) -> None:
        """Finds out how many copies may run at once, and sets one aside to compute rewards."""
        require_gymnasium_api(self._env, may_step=self._probes)
        self._seeding = Seeding.of(self._env)
        if not self._probes:
            return
        if not repeats(self._env, self._seeding):
            self.findings.append("reset(seed) does not repeat its episodes, so neither runs nor scores repeat exactly")
            self.most_copies = self.most_copies or 1  # nor could a shared simulator be told apart
        if self.most_copies == 1:
            return
        try:
            other = catalog.make(self.id, self.kwargs)
        except Exception as error:  # each simulator refuses in a way of its own
            self.most_copies = 1
            self.findings.append(f"a second copy cannot be built ({one_line(error)}), so each rank runs one")
            return
        if other.unwrapped is self._env.unwrapped:
            raise BadInput(f"'{self.id}' returned the same environment twice. It must build a new one each time.")
        if self.most_copies or repeats(self._env, self._seeding, other):
            # A reward function that reads the simulator's state gives the same answers, as long as that stands still.
            self._judge = other
            self._seeding.reset(other, 0)
            self.most_copies = self.most_copies and self.most_copies - 1  # the limit counts this copy too
            return
        self.most_copies = 1
        self.findings.append("its copies affect one another, as with one shared simulator, so each rank runs one")
        for each in (other, self._pool.pop()):  # the second may have left its own objects in the first one's world
            open_copies.close(each, warns=False)  # closing the one has closed the other's simulator too
        self._judge = self._env = self.envs(1)[0]

    def require_steady_reward(self, *rows: Any) -> None:
        """Asks again for the rewards of the last call's rows, and notes those of these."""
        if self._asked_before and not np.allclose(
            self.reward(*self._asked_before[0]), self._asked_before[1], atol=1e-5, equal_nan=True
        ):
            raise BadInput(
                f"the compute_reward of '{self.id}' now gives other rewards for the same goals, so it reads the "
                "simulator's present state and relabelled rewards would be wrong. Pass what it needs through info."
            )
        self._asked_before = rows, self.reward(*rows)

    def envs(self, count: int) -> list[gymnasium.Env]:
        if self.copy_limit and len(self._pool) < count:
            self._close_other_holder()
            Task._holder = weakref.ref(self)
        if self._is_closed and count:
            self._reopen()
        while len(self._pool) < count:
            env = catalog.make(self.id, self.kwargs)
            if any(env.unwrapped is other.unwrapped for other in self._pool):
                raise BadInput(f"'{self.id}' returned the same environment twice. It must build a new one each time.")
            if self.encoder:
                self.suite.see_through(self.id, env.unwrapped, self.encoder)
            self._pool.append(env)
        if self._world is not None:
            for env in self._pool:
                env.set_wrapper_attr("world", self._world)
        return self._pool[:count]

    def close(self) -> None:
        """Closes all its copies. It opens new ones if it is used again."""
        for env in (*self._pool, self._judge):
            open_copies.close(env)
        self._pool, self._is_closed = [], True

    def make_room(self) -> None:
        """Closes every copy that counts towards its limit, so that another process may open one."""
        self._close_other_holder()
        self.close()

    def _close_other_holder(self) -> None:
        holder = Task._holder and Task._holder()
        if holder and holder is not self and holder._scope is self._scope:
            holder.close()

    def _open_if_closed(self) -> None:
        if self._is_closed:
            self.envs(1)

    def _reopen(self) -> None:
        had_judge, self._is_closed = self._judge is not self._env, False
        self._judge = self._env = self.envs(1)[0]
        if had_judge:
            self._judge = catalog.make(self.id, self.kwargs)
            self._seeding.reset(self._judge, 0)
        with TaskClock.running(), refusing(self.id):
            _, new = self._examined()
        # The earlier functions belong to copies that are closed.
        self.contract = replace(
            self.contract, compute_reward=new.compute_reward, compute_terminated=new.compute_terminated
        )

    def enter(self, world: int) -> None:
        """Later episodes are in this world, if the task changes at all."""
        self._world = world if self.worlds > 1 else None

    def batch(self, count: int, stock: bool = False) -> VectorEnv:
        """With `stock`, a task that is not our own is stepped by nothing but its own code."""
        if count and self.is_robot:
            return OneRobot(self.envs(1)[0])
        if count and self.spec.batch_size:
            return InABatch(self.envs(1)[0], self.spec.batch_size, self._seeding.reset, self.spec.actions.idle)
        if count and (stepper := self._stepper(stock or not self.contract.rewards_in_batches)):
            return stepper(self.envs, count, self.spec)
        return OneByOne(self.envs(count), self._seeding.reset)

    def _stepper(self, stock: bool) -> Stepper | None:
        """Noise and video go through a wrapper or an environment of each episode's own."""
        return None if {catalog.NOISE, "render_mode"} & self.kwargs.keys() else self.suite.stepper(self.id, stock)

    def goal_scores(self, achieved: np.ndarray, goal: np.ndarray) -> dict[str, np.ndarray]:
        """The task's own metrics [rows] for the last steps of episodes, if it has any."""
        return self.suite.scores(self._env.unwrapped, achieved, goal)

    def reward(self, achieved: np.ndarray, goal: np.ndarray, info: np.ndarray | None = None) -> np.ndarray:
        """Rewards [rows] for the goals achieved after each action."""
        info = self._or_absent(info, len(goal))
        if self.contract.rewards_in_batches and not (np.isnan(info).any() and not np.isnan(info).all()):
            compute_reward = self._function("compute_reward")
            return np.asarray(compute_reward(achieved, goal, self.contract.info.unpack(info)), np.float32)
        return np.array(self._by_rows("compute_reward", achieved, goal, info), np.float32)

    def rewarded(self, achieved: np.ndarray, goal: np.ndarray, info: np.ndarray | None = None) -> np.ndarray:
        """Which steps earn the best reward, in a task whose reward is sparse."""
        return np.isclose(self.reward(achieved, goal, info), self.contract.reward_bounds[1])

    def terminated(self, achieved: np.ndarray, goal: np.ndarray, info: np.ndarray | None = None) -> np.ndarray:
        """Which steps end the episode under these goals, in a task that ends on success."""
        if self.contract.ends_with_best_reward:
            return self.rewarded(achieved, goal, info)
        info = self._or_absent(info, len(goal))
        if self.contract.compute_terminated and not np.isnan(info).any():
            self._open_if_closed()
            return np.asarray(self.contract.compute_terminated(achieved, goal, self.contract.info.unpack(info)), bool)
        return np.array(self._by_rows("compute_terminated", achieved, goal, info), bool)

    def _function(self, name: str) -> Callable[..., Any]:
        self._open_if_closed()
        own = self.contract.compute_reward if name == "compute_reward" else None
        return own or cast(Callable[..., Any], self._judge.get_wrapper_attr(name))

    def _or_absent(self, info: np.ndarray | None, rows: int) -> np.ndarray:
        return np.full((rows, self.contract.info.width), np.nan) if info is None else info

    def _by_rows(self, name: str, achieved: np.ndarray, goal: np.ndarray, info: np.ndarray) -> list[Any]:
        function, unpack = self._function(name), self.contract.info.unpack
        return [function(*pair, unpack(entries)) for *pair, entries in zip(achieved, goal, info, strict=True)]


def _observing_layer(env: gymnasium.Env) -> gymnasium.Env:
    """The outermost layer of the environment that has an observation space of its own."""
    while isinstance(env, gymnasium.Wrapper) and env.observation_space is env.env.observation_space:
        env = env.env
    return env


def require_goal(task: Task, needed_by: str) -> None:
    if not task.spec.goal:
        raise BadInput(
            f"{needed_by} needs a task with goals, and '{task.id}' has none. Name their columns with --achieved-goal, "
            """--desired-goal and --success-radius, or have goals invented with --env-kwargs '{"projected": true}'."""
        )
