"""The settings of a run as a whole: which experiment it is, and where and how it happens. Imports nothing slow."""

from dataclasses import dataclass
from typing import Any

from mpi_utils.watchdog import STALL_MINUTES
from rl_modules.envs import MOST_REPEATS
from rl_modules.records.files import VIDEO_FORMATS
from rl_modules.settings import setting
from rl_modules.settings.parsing import json_object, number

# Raising these extends a run.
BUDGETS = ("n_epochs", "stop_at_success")


@dataclass(frozen=True)
class Experiment:
    heading = "Task and method"
    env: str = setting(
        "FetchReach",
        "the task: FetchReach, FetchPush, FetchPick, FetchSlide, HandReach, MetaWorld/NAME-v3 or a Gymnasium id. For "
        "your own, module:Id if the module registers that id, or module:function if that builds the environment",
    )
    env_kwargs: dict[str, Any] | None = setting(None, "keyword arguments for building the environment")
    achieved_goal: str | None = setting(
        None,
        "for a task without goals of its own, the columns of its observation that must reach the goal: 4:7 or 4,5,6, "
        "or for a dict KEY or KEY:4:7. Parts joined by + are added up. Give --desired-goal and --success-radius too",
    )
    desired_goal: str | None = setting(
        None, "with --achieved-goal, the columns that hold the goal, or the word zero if the goal is the origin"
    )
    success_radius: float | None = setting(
        None, "with --achieved-goal, the distance from the goal that counts as a success", 1e-12
    )
    env_noise: float | None = setting(
        None, "standard deviation of Gaussian noise that the environment adds to every action", 0, rare=True
    )
    action_repeat: int | None = setting(
        None, "environment steps that each action is held for; online, the fast preset measures it", 1, MOST_REPEATS
    )
    robot: bool = setting(
        False,
        "the task is one physical machine: open it once, never probe it, explore gently, score the episodes that it "
        "plays anyway, and stop its actions at once on Ctrl-C",
    )
    whole_observation: bool = setting(
        True,
        "feed the networks every key of the task's observation, and not only the first",
        rare=True,
    )
    method: str = setting(
        "ddpg", "the learning method: one of those listed above, or module:name for your own. Discrete actions get dqn"
    )
    online: bool = setting(
        True, "learn from new episodes. With a dataset or an offline method, true fine-tunes after offline training"
    )
    preset: str = setting(
        "fast",
        "the set of defaults: fast is tuned by us, reference is the published one, large is fast with enough "
        "work in a cycle for 32 to 64 ranks, and sample-efficient spends more time to need fewer steps of the task",
        choices=("fast", "reference", "large", "sample-efficient"),
    )
    seed: int = setting(0, "the seed of all the run's randomness", 0, 2**32 - 1)


@dataclass(frozen=True)
class Layout:
    """Where and how a run happens. None of these changes the experiment."""

    heading = "Files, devices and logging"
    run_dir: str | None = setting(
        None,
        "the run's directory; an existing run there is resumed. If unset, a name made from the settings, in --save-dir",
        replaces=("save_dir",),
    )
    save_dir: str = setting("runs", "the folder for runs that have no --run-dir")
    device: str = setting(
        "auto",
        "where updates run: auto (a GPU, if its first update agrees with the CPU's), cpu, cuda or the number of a GPU",
    )
    learners: str = setting("auto", "how many ranks compute gradients: auto, all or a number")
    envs_per_rank: int | None = setting(
        None,
        "copies of the task that a rank runs side by side; if unset, 16, which ranks on one core share, or 1 if "
        "copies affect one another",
        1,
        1000,
    )
    threads: int | None = setting(
        None, "threads of each rank; if unset, OMP_NUM_THREADS, or its share of the cores up to 4", 1, 1024
    )
    kernel: bool = setting(
        True, "update small networks on the CPU with our C kernel, if a compiler can build it", rare=True
    )
    video: bool = setting(True, "record a video of the final policy, if rendering works")
    video_every: int = setting(0, "also record a video after every this many epochs; 0 is never", 0)
    video_format: str = setting("png", "animated PNG, or MP4, which needs the extra `mp4`", choices=VIDEO_FORMATS)
    keep_every: int = setting(0, "keep the policy of every this many epochs, as policies/epoch-E.pt; 0 keeps none", 0)
    curve: bool = setting(True, "draw the learning curve, curve.png")
    pictures: bool = setting(True, "draw the method's own pictures, if it has any, in pictures/")
    do_nothing: bool = setting(
        True, "score a policy that does nothing, before training, to show beside each score", rare=True
    )
    quiet: bool = setting(False, "print nothing but warnings, errors and any diagnosis")
    max_minutes: float | None = setting(None, "save and pause before this many minutes are up", 1e-3)
    save_minutes: float = setting(
        2.0, "also save a checkpoint within an epoch, this many minutes after the last one", 0, rare=True
    )
    stall_minutes: float = setting(
        STALL_MINUTES, "end the job if a rank waits this many minutes for another, or for the task", 0.01, rare=True
    )
    wandb: str = setting(
        "off", "copy metrics, settings, videos and pictures to wandb", choices=("off", "offline", "online")
    )
    tensorboard: bool = setting(False, "write TensorBoard events to tensorboard/ in the run directory")


# How the commands other than `train`, and `rl_modules.evaluate`, read the flags that several of them have.
SHARED_FLAGS: dict[str, dict[str, Any]] = {
    "--env-kwargs": {"type": json_object, "metavar": "JSON"},
    "--env-noise": {"type": number(float, 0)},
    "--episodes": {"type": number(int, 1, 1_000_000)},
    "--max-minutes": {"type": number(float, 1e-3)},
    "--seed": {"type": number(int, 0, 2**32 - 1), "default": 0},
    "--skill": {"type": number(int, 0)},
}
