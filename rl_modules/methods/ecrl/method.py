"""ECRL, and SMORL as ECRL compares with it."""

import math
from functools import partial
from typing import Any

from mpi_utils.errors import BadInput
from rl_modules.builders.method import Method, Preset
from rl_modules.engine.optimizer import TargetSettings
from rl_modules.envs.tasks.tabletop.scenes import STEPS_PER_OBJECT
from rl_modules.methods.ecrl.agent import EntityAgent, EntityAgentSettings, SMORLSettings
from rl_modules.methods.ecrl.learner import ECRLSettings
from rl_modules.networks.entity_network import EntitySettings
from rl_modules.settings.checks import refuse_any
from rl_modules.settings.groups import Collection, OffPolicy, Pixels, Settings

_BOTH: Preset = {"network": "eit", "actor_delay": 2, "reward_scale": 2.0}
REFERENCE: Preset = _BOTH | {
    "token_size": 64,
    "attention_heads": 8,
    "block_layers": 3,
    "block_size": 256,
    "norm_gains": True,
    "matching_init": 0.0,
    "lr_actor": 5e-4,
    "lr_critic": 5e-4,
    "batch_size": 512,
    "episodes_per_cycle": 16,
    "n_batches": 240,
    "update_per_step": 0.5,
    "warmup_episodes": 64,
    "n_test_rollouts": 96,
}
FAST: Preset = _BOTH | {
    "hidden_size": 64,
    "hidden_layers": 2,
    "layer_norm": True,
    "batch_size": 128,
    "gamma": 0.9,
    "action_l2": 0.1,
    "polyak": 0.9,
    "target_step": "update",
    "value_baseline": True,
    "imitation": 5.0,
    "imitation_discount": 0.8,
    "use_per": True,
    "moved_weight": 10.0,
    "symmetry": True,
    "episodes_per_cycle": 10,
    "n_batches": 50,
    "n_epochs": 10,
}
_SMORL = {
    "reference": {"network": "smorl", "token_size": 32, "attention_heads": 4},
    "fast": {"network": "smorl", "hidden_size": 128},
}
# Steps, replay size, and the episodes between which exploration fades, for one, two, and more objects.
_PUBLISHED = (
    (480_000, 100_000, 8000, 16_000),
    (3_000_000, 100_000, 16_000, 24_000),
    (6_000_000, 200_000, 24_000, 32_000),
)


def _preset(own: dict[str, Any], name: str, task: str, has_data: bool) -> Preset:
    values = (FAST if name == "fast" else REFERENCE) | own.get(name, {})
    # Hindsight would set goals outside the corridor, and so teach nothing of its order.
    return values | ({"relabel_percent": 0.0} if (name, task) == ("reference", "PushCubesOrdered-v0") else {})


def _for_horizon(name: str, horizon: int) -> Preset:
    """On the tables, the horizon tells the number of objects."""
    objects = min(math.ceil(horizon / STEPS_PER_OBJECT), len(_PUBLISHED))
    budget: Preset
    if name == "reference":
        steps, size, start, end = _PUBLISHED[objects - 1]
        budget = {"n_epochs": math.ceil(steps / (800 * horizon)), "buffer_size": size}
    else:
        cycles = (20, 50, 100)[objects - 1]
        budget = {"n_cycles": cycles, "warmup_episodes": 500 * objects, "buffer_size": 300_000}
        budget |= {"policy_polyak": 0.99} if objects > 2 else {}
        start, end = (budget["warmup_episodes"] + cycles * part for part in (50, 90))
    return budget | {"noise_decay_start": start, "noise_decay_end": end}


def _check(settings: Settings, given: dict[str, Any]) -> None:
    config = settings[EntityAgentSettings]
    if Collection not in settings:
        refuse_any(given, ("noise_decay_start", "noise_decay_end", "final_noise"), "offline")
    if config.noise_decay_end < config.noise_decay_start:
        raise BadInput(
            f"--noise-decay-end {config.noise_decay_end} is before --noise-decay-start {config.noise_decay_start}."
        )
    if not settings[ECRLSettings].imitation:
        refuse_any(given, ("imitation_discount", "imitation_margin"), "without --imitation")
    if SMORLSettings in settings:
        if settings[EntitySettings].network == "mlp":
            raise BadInput(
                "--method smorl needs a network over entities. The flat baseline is --method ecrl --network mlp."
            )
        if settings[Pixels].encoder and config.chamfer == "off":
            raise BadInput(
                "--chamfer off cannot be honoured: no true object belongs to the particle that SMORL serves."
            )


def _method(title: str, own: dict[str, Any], *more_groups: type) -> Method:
    return Method(
        (ECRLSettings, EntityAgentSettings, OffPolicy, TargetSettings, *more_groups),
        partial(_preset, own),
        lambda context: EntityAgent(context).plan(),
        explores=True,
        for_horizon=_for_horizon,
        check=_check,
        takes_entities=True,
        title=title,
        sets_one_entity_goals=SMORLSettings in more_groups,
    )


METHODS = {"ecrl": _method("ECRL", {}), "smorl": _method("SMORL", _SMORL, SMORLSettings)}
