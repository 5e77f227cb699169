"""A flag that another setting would make pointless is refused, never ignored."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

from mpi_utils.errors import BadInput
from rl_modules.acting.behaviours import Exploration
from rl_modules.acting.graph_search import GraphSearch
from rl_modules.data.options import Data, DataColumns, Demonstrations
from rl_modules.engine.budget import Budget
from rl_modules.engine.collection import Collection, CollectionOptions
from rl_modules.engine.sampling import Priorities, Relabelling
from rl_modules.envs.catalog import benchmark_of
from rl_modules.envs.task import Task, require_goal
from rl_modules.networks.entity_network import EntitySettings
from rl_modules.networks.mlp import MOST_LAYERS, NetworkSettings
from rl_modules.networks.precision import Precision
from rl_modules.perception.encoder import Pixels
from rl_modules.rewards.discriminator import DiscriminatorSettings
from rl_modules.rewards.task import Rewarding
from rl_modules.run.options import Experiment, Layout
from rl_modules.run.warm_start import WarmStart
from rl_modules.settings.layers import Settings
from rl_modules.settings.parsing import flag

_OF_ANY_DATA = ("dataset", "accept_data")
_MAY_BE_OFF = ("short_tests", "init_critics", "graph_search")  # any run can honour these as false
_MOST_COPIES = 100
_OF_GOALS = (
    *("relabel_percent", "blended_percent", "other_goal_percent", "symmetry", "steer", "near_goal"),
    *("reward_type", "threshold", "imitation", "resting_l2", "relative_goal", "close_columns", "aim_within"),
)


def idle_settings(settings: Settings) -> Iterator[tuple[Sequence[str], str]]:
    """The settings that this run would not read, each time with the reason, in words that follow "no meaning"."""
    experiment, has_data, dataset = settings[Experiment], Data in settings, settings.or_default(Data).dataset
    demos, init_policy = settings.or_default(Demonstrations).demos, settings.or_default(WarmStart).init_policy
    if settings[Budget].stop_at_success is None:
        yield ["short_tests"], "without --stop-at-success"
    if dataset:
        yield _names(Data, *_OF_ANY_DATA), "with --dataset"
    if has_data and benchmark_of(experiment.env):
        yield _names(Data, *_OF_ANY_DATA, "data_dir"), f"for {experiment.env}, which names its own data"
    if not (demos or dataset):
        yield _names(DataColumns), "without --dataset or --demos"
    if has_data or not (demos or experiment.robot or init_policy):
        yield ["guidance"], "with a dataset, or without --demos, --init-policy or --robot"
    # A user's method that lacks one of these groups may have a setting of its own by the same name.
    if WarmStart in settings and not init_policy:
        yield ["init_critics"], "without --init-policy, which names the run directory that holds the critics"
    if Priorities in settings and not settings[Priorities].use_per:
        yield ["per_alpha", "per_beta"], "without --use-per"
    if GraphSearch in settings:
        if not has_data:
            yield ["graph_search"], "without a dataset, through whose states it plans"
        if not settings[GraphSearch].graph_search:
            yield _names(GraphSearch, "graph_search"), "without --graph-search"
    if Rewarding in settings:
        if (reward_type := settings[Rewarding].reward_type) not in ("binary", "positive"):
            yield ["threshold"], f"with --reward-type {reward_type}"
        if reward_type != "disc":
            yield _names(DiscriminatorSettings), "without --reward-type disc"
    if EntitySettings in settings:
        if (network := settings[EntitySettings].network) == "mlp":
            yield ["token_size", "attention_heads", "matching_init"], "with --network mlp"
        if network != "eit":
            yield ["block_layers", "block_size", "norm_gains"], f"with --network {network}"
        if not settings[Pixels].encoder:
            yield ["particles"], "without --encoder"


def _names(group: type, *left_out: str) -> list[str]:
    return [field.name for field in fields(group) if field.name not in left_out]


def refuse_idle_flags(settings: Settings, given: dict[str, Any]) -> None:
    if given.get("relabel_percent") and settings[Relabelling].replay_strategy == "none":
        raise BadInput("--replay-strategy none relabels nothing, so it cannot honour a share of relabelled rows.")
    when_sampled = settings.or_default(CollectionOptions).relabel_at == "sample"
    if given.get("blended_percent") and not (settings[Relabelling].copies and when_sampled):
        raise BadInput("--blended-percent needs rows that are relabelled when they are sampled.")
    if "stop_at_success" in given and not settings[Budget].eval:
        raise BadInput("--stop-at-success needs evaluations, which --eval false turns off.")
    not_switched_off = {name: value for name, value in given.items() if value or name not in _MAY_BE_OFF}
    for names, when in idle_settings(settings):
        refuse_any(not_switched_off, names, when)
    data = settings.or_default(Data)
    if not (data.dataset or 0 < data.expert_percent + data.random_percent <= 1 + 1e-9):
        raise BadInput("--expert-percent and --random-percent must add up to more than 0 and at most 1.")
    _check_demos_and_robot(settings, given)
    has_pairs = (
        Data in settings
        or given.get("demos")
        or settings.or_default(Exploration).steer
        or settings.or_default(WarmStart).init_policy
    )
    if given.get("close_columns") and not has_pairs:
        raise BadInput(
            "--close-columns finds its pairs of columns in a dataset or by --steer, and this run has neither."
        )
    if "hidden_sizes" in given:
        refuse_any(given, ("hidden_size", "hidden_layers"), "with --hidden-sizes")
        if len(given["hidden_sizes"]) > MOST_LAYERS:
            raise BadInput(f"--hidden-sizes takes at most {MOST_LAYERS} layers.")
    if settings[Precision].precision == "bf16":
        _check_bf16(settings)
    if EntitySettings in settings:
        _check_entities(settings, given)
    if CollectionOptions in settings:
        _check_off_policy(settings, given)
    if Collection in settings and Data not in settings and "update_per_step" in given:
        refuse_any(given, ("n_batches",), "with --update-per-step")
    if "run_dir" in given and "save_dir" in given:
        raise BadInput("--run-dir names the whole path, so it cannot be combined with --save-dir.")


def require_fitting_task(settings: Settings, task: Task) -> None:
    """The checks that need the task itself."""
    method, name = settings.method, f"--method {settings[Experiment].method}"
    if method and task.spec.actions.is_discrete != method.is_discrete:
        kind, advice = ("continuous", "Leave out --method") if method.is_discrete else ("discrete", "Try --method dqn")
        raise BadInput(f"{name} cannot train on '{task.id}', whose actions are {kind}. {advice}.")
    if task.spec.goal:
        return
    if method and method.needs_goal:
        require_goal(task, name)
    switched_on = {key: value for key, value in settings.given.items() if value and value not in ("binary", "none")}
    refuse_any(switched_on, _OF_GOALS, f"for '{task.id}', which has no goal and is scored by its return")
    if not task.contract.success_key:
        refuse_any(settings.given, ["stop_at_success"], f"for '{task.id}', which has no goal and reports no success")


def refuse_any(given: dict[str, Any], names: Sequence[str], when: str) -> None:
    for name in names:
        if name in given:
            raise BadInput(f"{flag(name)} has no meaning {when}.")


def _check_demos_and_robot(settings: Settings, given: dict[str, Any]) -> None:
    demos, is_robot = settings.or_default(Demonstrations).demos, settings[Experiment].robot
    if demos and Data in settings:
        raise BadInput("--demos is for online runs without a dataset. With one, list the demonstrations in --dataset.")
    if not is_robot:
        if not settings[Budget].n_test_rollouts:
            raise BadInput("--n-test-rollouts must be at least 1, unless --robot true scores the training episodes.")
        return
    if Data in settings or Demonstrations not in settings:
        raise BadInput(
            "--robot true is for online runs of DDPG, TD3, SAC, TQC, DQN and ECRL. Give any data as --demos."
        )
    if settings[Collection].episodes_per_cycle > 1 or settings[CollectionOptions].overlap:
        raise BadInput("--robot true plays one episode and then learns. Leave out --episodes-per-cycle and --overlap.")
    if settings[Layout].do_nothing and not settings[Budget].n_test_rollouts:
        raise BadInput("--do-nothing true plays --n-test-rollouts episodes, which is 0 for a robot unless you give it.")


def _check_bf16(settings: Settings) -> None:
    if (network := settings.or_default(EntitySettings).network) != "mlp":
        raise BadInput(f"--precision bf16 is for --network mlp, and this run has --network {network}.")
    if settings[NetworkSettings].hidden_layers == 1:
        raise BadInput("--precision bf16 is for the products between hidden layers, and --hidden-layers 1 has none.")


def _check_entities(settings: Settings, given: dict[str, Any]) -> None:
    config, encoder = settings[EntitySettings], settings[Pixels].encoder
    switched_on = {name: value for name, value in given.items() if value}
    if config.network != "mlp" or encoder:
        of_flat_goals = ("relative_goal", "achieved_input", "close_columns", "aim_within")
        refuse_any(switched_on, of_flat_goals, "where the networks read entities")
    if config.network == "smorl" and not (settings.method and settings.method.sets_one_entity_goals):
        raise BadInput("--network smorl reads one entity of the goal, so it needs goals like those of --method smorl.")
    if config.token_size % config.attention_heads:
        raise BadInput(f"--attention-heads {config.attention_heads} does not divide --token-size {config.token_size}.")
    if not encoder:
        return
    refuse_any(switched_on, ("symmetry",), "with --encoder")
    if Data in settings and not settings[Data].dataset:
        raise BadInput("the default data is not from pixels. With --encoder, give a --dataset of a policy that has it.")


def _check_off_policy(settings: Settings, given: dict[str, Any]) -> None:
    if settings[CollectionOptions].relabel_at == "sample":
        return
    if Data in settings or settings.or_default(Demonstrations).demos:
        raise BadInput("--relabel-at store cannot relabel a dataset, which is never stored. Use --relabel-at sample.")
    if given.get("imitation"):
        raise BadInput("--imitation needs --relabel-at sample, since stored copies look like any other episode.")
    copies = settings[Relabelling].copies
    if not (copies <= _MOST_COPIES and abs(copies - round(copies)) < 1e-6):
        raise BadInput(f"--relabel-at store needs a whole --replay-k from 0 to {_MOST_COPIES}, not {copies:g}.")
