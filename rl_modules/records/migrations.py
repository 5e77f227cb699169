"""Brings what earlier releases stored into the form of this one. It changes no file."""

from typing import Any

Record = dict[str, Any]

# The defaults that have changed, as they were in the runs that record no `preset_layers`.
_FIRST_INPUTS: Record = {"achieved_input": False, "clip_obs": 200.0}
_FIRST_DEFAULTS = _FIRST_INPUTS | {"whole_observation": False, "find_symmetry": False, "script_random_eps": 0.0}
# Settings that are gone. A run that recorded them goes on without.
REMOVED_SETTINGS = frozenset(
    {"late_action_l2", "late_from", "halve_symmetry_every", "most_lr_halvings", "action_limit"}
    | {"logsumexp_weight", "reference_sample", "classifier_tasks"}
)


def run_config(config: Record) -> Record:
    """The config.json of a run directory."""
    if "preset_layers" in config:
        return config
    return config | {"preset_values": _FIRST_DEFAULTS | config.get("preset_values", {}), "preset_layers": {}}


def policy(contents: Record) -> Record:
    """The contents of a policy's file.

    Version 2 added stochastic actors, and the achieved goal as an input. Version 3 added entities, sub-goals, encoders
    and skills. Version 4 added activations, other actors, rotations in goals, close columns and a distance for
    sub-goals, and keeps sub-goals and skills among `parts`.
    """
    parts = {kind: contents[kind] for kind in ("sub_goals", "skills") if contents.get(kind)}
    # A policy that records no layout was trained without any further keys of the observation.
    origin = contents["origin"] | ({} if "flat_layout" in contents["origin"] else {"reads_one_key": True})
    return {"parts": parts} | contents | {"inputs": _FIRST_INPUTS | contents["inputs"], "origin": origin}
