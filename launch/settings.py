"""The settings that do not belong to one learner, and the resolved set of a run."""

import math
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from her_modules.relabel import STRATEGIES
from mpi_utils.watchdog import STALL_MINUTES
from rl_modules.envs import MOST_REPEATS
from rl_modules.settings import setting

Group = TypeVar("Group")

MOST_EPISODES = 1_000_000
# Raising these extends a run.
BUDGETS = ("n_epochs", "stop_at_success")


@dataclass(frozen=True)
class Experiment:
    env: str = setting(
        "FetchReach", "FetchReach, FetchPush, FetchPick, FetchSlide, HandReach, a Gymnasium id or module:Id"
    )
    env_kwargs: dict[str, Any] | None = setting(None, "arguments of gymnasium.make")
    env_noise: float | None = setting(None, "Gaussian noise that the environment adds to every action", 0)
    action_repeat: int | None = setting(None, "steps of the environment that each action is held for", 1, MOST_REPEATS)
    method: str = setting("ddpg", "the learning method")
    online: bool = setting(True, "collect episodes; with data or an offline method, after pretraining")
    preset: str = setting("fast", "our tuned settings, or the published ones", choices=("fast", "reference"))
    seed: int = setting(0, "decides all of a run's randomness", 0, 2**32 - 1)


@dataclass(frozen=True)
class Layout:
    """Where and how a run happens. None of these changes the experiment."""

    run_dir: str | None = setting(None, "where the run is written; by default named after its settings, in --save-dir")
    save_dir: str = setting("runs", "the folder of default run directories")
    device: str = setting("auto", "where updates run: auto (a GPU if there is one), cpu, cuda or the number of a GPU")
    learners: str = setting("auto", "ranks that compute gradients: auto, all or a number")
    kernel: bool = setting(True, "update small networks on the CPU by our own C kernel, where a compiler can build it")
    video: bool = setting(True, "record the final policy, where rendering works")
    curve: bool = setting(True, "draw the learning curve, curve.png")
    pictures: bool = setting(True, "draw the pictures of a method that has any, in pictures/")
    max_minutes: float | None = setting(None, "pause before this many minutes are up", 1e-3)
    save_minutes: float = setting(2.0, "also save within an epoch, this long after the last save", 0)
    stall_minutes: float = setting(STALL_MINUTES, "end the job if ranks wait this long for one another", 0.01)
    wandb: str = setting("off", "copy metrics, settings and videos to wandb", choices=("off", "offline", "online"))
    tensorboard: bool = setting(False, "write TensorBoard events to tensorboard/ in the run directory")


@dataclass(frozen=True)
class Budget:
    n_epochs: int = setting(50, "epochs; each ends with an evaluation", 1)
    n_cycles: int = setting(50, "cycles per epoch", 1)
    n_batches: int = setting(40, "updates per cycle", 1)
    batch_size: int = setting(256, "rows per update, over all learners", 1, 1_000_000)
    n_test_rollouts: int = setting(100, "episodes per evaluation, over all ranks", 1, MOST_EPISODES)
    eval: bool = setting(True, "evaluate after every epoch; otherwise only after the last")
    stop_at_success: float | None = setting(None, "finish at the first evaluation at or above this success rate", 0, 1)
    short_tests: bool = setting(False, "with --stop-at-success, end an evaluation once it cannot reach that rate")


@dataclass(frozen=True)
class Relabelling:
    replay_strategy: str = setting("future", "where relabelled goals come from", choices=tuple(STRATEGIES))
    relabel_percent: float = setting(0.8, "share of rows that get a relabelled goal", 0, 1)
    blended_percent: float = setting(0.0, "share of the other rows whose goal is moved part of the way to one", 0, 1)
    other_goal_percent: float = setting(0.0, "share of rows that take an unrelated row's goal", 0, 1)
    symmetry: bool = setting(False, "mirror and shift sampled rows by the symmetries that the task declares")

    @property
    def copies(self) -> float:
        """Relabelled rows for each original one."""
        share = 0 if self.replay_strategy == "none" else self.relabel_percent
        return share / (1 - share) if share < 1 else math.inf


@dataclass(frozen=True)
class Collection:
    episodes_per_cycle: int = setting(2, "episodes collected per cycle, over all ranks", 1, MOST_EPISODES)
    warmup_episodes: int = setting(0, "episodes of uniform actions before the first update", 0, MOST_EPISODES)
    buffer_size: int = setting(1_000_000, "steps that replay holds; offline, more data than this is refused", 1)
    exploration_noise: float = setting(0.2, "deviation of exploration noise, in units of half the action range", 0)
    noise_correlation: float = setting(0.0, "correlation of that noise from one step to the next", 0, 1)
    noise_power: float = setting(1.0, "exponent of that noise's normal draws; above 1, its tails are heavy", 1, 10)
    random_eps: float = setting(0.3, "share of exploration steps with a uniform action", 0, 1)
    near_goal: float = setting(0.0, "explore towards a point at most this far from the achieved goal; 0 is off", 0)
    moved_weight: float = setting(1.0, "how many times as often episodes that moved the achieved goal are drawn", 1e-6)
    moved_distance: float = setting(0.02, "how far the achieved goal must move along an axis to count", 0)
    moved_balanced: bool = setting(False, "draw each direction of that movement equally often")
    update_per_step: float | None = setting(None, "updates for each collected step, in place of --n-batches", 1e-6, 1e3)


@dataclass(frozen=True)
class OffPolicy:
    relabel_at: str = setting(
        "sample", "relabel rows when they are drawn, or store relabelled copies", choices=("sample", "store")
    )
    n_step: int = setting(1, "steps of reward in a target before it bootstraps", 1, 100)
    use_per: bool = setting(False, "prioritised replay: draw steps with large TD errors more often")
    per_alpha: float = setting(0.6, "exponent of the priorities", 0, 1)
    per_beta: float = setting(0.4, "exponent of the importance weights", 0, 1)
    reward_scale: float = setting(1.0, "factor of every training reward", 1e-9)
    lasting_success: bool = setting(False, "a success that ends the episode pays as if it went on for ever")
    init_policy: str | None = setting(None, "start from this policy.pt, run directory or model.pt")
    critic_warmup: int = setting(0, "updates of the critic before the policy's first", 0)
    halve_lr_every: int = setting(0, "updates after which Adam's rates halve, down to an eighth; 0 is never", 0)
    episode_steps: int = setting(0, "cut training episodes at this many steps; 0 is the task's limit, as in tests", 0)
    overlap: bool = setting(
        False, "collect while learning, one cycle ahead; off without a warm-up, or with --update-per-step"
    )


@dataclass(frozen=True)
class Pixels:
    encoder: str | None = setting(None, "learn from camera images, through this encoder of launch.pretrain")
    particles: int | None = setting(None, "keep this many of a view's particles, the most visible", 1)


@dataclass(frozen=True)
class Averaging:
    policy_polyak: float = setting(
        0.0, "act with an average of the policy that keeps this share per update", 0, 0.99999
    )


@dataclass(frozen=True)
class Rewarding:
    reward_type: str = setting(
        "binary",
        "the task's reward, that plus 1, the discriminator's, or a squared L2 or L1 distance",
        choices=("binary", "positive", "disc", "square", "laplace"),
    )
    threshold: float | None = setting(None, "goal distance of the training reward; scores keep the task's own", 0)


@dataclass(frozen=True)
class Data:
    dataset: tuple[str, ...] = setting((), "PATH or PATH:SHARE of each batch, in any readable format")
    expert_percent: float = setting(0.1, "share of the mixture's episodes that come from the expert folder", 0, 1)
    random_percent: float = setting(0.9, "share that come from the random folder", 0, 1)
    data_dir: str = setting("offline_data", "where the expert/ and random/ folders are")
    data_episodes: int = setting(
        10_000, "size of the mixture to generate where default data is missing", 1, MOST_EPISODES
    )


@dataclass(frozen=True)
class DataLimit:
    buffer_size: int | None = setting(None, "offline, the most steps that the data may hold; more is refused", 1)


@dataclass(frozen=True)
class FineTuning:
    pretrain_epochs: int = setting(2, "offline epochs before the --n-epochs online ones", 0)
    offline_share: float = setting(0.5, "share of each online batch that comes from the data", 0, 0.999)


class Settings:
    """One frozen instance of each group that the chosen method reads: `settings[Budget].batch_size`."""

    def __init__(self, groups: list[Any], notes: list[str], given: dict[str, Any], preset: dict[str, Any]) -> None:
        self._groups = {type(group): group for group in groups}
        self.notes = notes  # what the user should know about how the flags were read
        self.given, self.preset = given, preset  # the two sources that beat the groups' defaults, in this order

    def __getitem__(self, group: type[Group]) -> Group:
        instance: Group = self._groups[group]
        return instance

    def or_default(self, group: type[Group]) -> Group:
        """The group's defaults, where the method does not read it."""
        return self[group] if group in self else group()

    def __contains__(self, group: type) -> bool:
        return group in self._groups

    def defaults(self) -> dict[str, Any]:
        return {name: value for group in self._groups for name, value in asdict(group()).items()}

    def values(self, with_layout: bool = True) -> dict[str, Any]:
        groups = [group for group in self._groups.values() if with_layout or not isinstance(group, Layout)]
        return {name: value for group in groups for name, value in asdict(group).items()}
