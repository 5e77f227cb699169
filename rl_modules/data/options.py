"""The settings that choose a run's data. Imports nothing slow."""

from dataclasses import dataclass

from rl_modules.settings import setting


@dataclass(frozen=True)
class Data:
    heading = "Datasets"
    dataset: tuple[str, ...] = setting(
        (),
        "datasets to train on, in any readable format. PATH:SHARE gives each its share of a batch",
        replaces=("expert_percent", "random_percent"),
    )
    expert_percent: float = setting(
        0.1, "without --dataset, the share of episodes that come from the expert folder", 0, 1
    )
    random_percent: float = setting(
        0.9, "without --dataset, the share of episodes that come from the random folder", 0, 1
    )
    data_dir: str = setting("offline_data", "where the expert/, random/ and ogbench/ folders are")
    data_episodes: int = setting(
        10_000,
        "without --dataset, the episodes in all. Unless it is given, folders that you made are used whole",
        1,
        1_000_000,
    )
    recorded_actions: str = setting(
        "chosen",
        "without --dataset, whether the data holds each action before or after --env-noise was added to it",
        choices=("chosen", "executed"),
    )
    script_random_eps: float = setting(
        0.2,
        "where a script makes the expert data, the probability that a step takes a random action",
        0,
        1,
        rare=True,
    )
    accept_data: bool = setting(
        False, "train on data that was made on another task, or by an automatic expert that learned nothing"
    )


@dataclass(frozen=True)
class DataColumns:
    """How to read a file that has no goals, such as robomimic's and LeRobot's."""

    heading = "Datasets"
    data_observation: tuple[str, ...] = setting(
        (), "for a file without goals, the parts of the task's observation in order, each KEY or KEY:4:7; if unset, all"
    )
    data_achieved: str | None = setting(
        None, "for a file without goals, the columns of the achieved goal; if unset, where the task has them"
    )
    data_desired: str | None = setting(
        None, "with --data-achieved, the columns of the desired goal; if unset, it is where each episode ends"
    )


@dataclass(frozen=True)
class Demonstrations:
    heading = "Datasets"
    demos: tuple[str, ...] = setting(
        (),
        "a few good episodes in any readable format. Online training starts from their clone, and keeps replaying them",
    )
    guidance: float = setting(
        0.0,
        "weight of the policy's pull towards demonstrated actions, and at first towards those of its clone or of "
        "--init-policy",
        0,
    )


@dataclass(frozen=True)
class DataPriority:
    heading = "Datasets"
    data_moved_weight: float = setting(
        1.0,
        "draw the data's episodes that moved the achieved goal this many times as often as others, "
        "and each direction of movement equally often; 1 draws all alike",
        1,
        search="1,5,20",
    )
    data_moved_distance: float = setting(
        0.02, "for --data-moved-weight, how far the achieved goal must move along an axis", 0, rare=True
    )


@dataclass(frozen=True)
class DataLimit:
    heading = "Datasets"
    buffer_size: int | None = setting(None, "offline, the most steps that the data may hold; more is refused", 1)
