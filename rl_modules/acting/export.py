"""A policy as a file that runs without this package: ONNX, or a program of torch.export."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from her_modules.episodes import OBSERVATION_KEYS, Sizes
from mpi_utils.errors import BadInput, Failure, one_line, require_extra
from rl_modules.acting.policy import Policy
from rl_modules.envs.flat_layout import columns_of, has_images
from rl_modules.envs.goal_columns import GoalColumns, spans
from rl_modules.envs.images import IMAGE_SCALES

OUTPUT = "action"
_EXAMPLE_ROWS, _CHECKED_ROWS = 7, (1, 50)
# Rounding stays well below this, and a wrong translation far above.
_TOLERANCE = 1e-4  # in units of half the action's range, where that exceeds 1
Runner = Callable[[Sequence[np.ndarray]], np.ndarray]


class _Acting(nn.Module):
    """From raw float32 rows to deterministic actions within the task's bounds."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.inputs, self.actor, self.action_shape = policy.inputs, policy.actor, policy.action_shape
        self.first_choice = policy.first_choice

    def forward(self, observation: Tensor, achieved_goal: Tensor, desired_goal: Tensor) -> Tensor:
        outputs: Tensor = self.actor(self.inputs.for_acting(observation, achieved_goal, desired_goal))
        if self.first_choice is not None:
            return self.first_choice + outputs.argmax(1)
        actions = self.inputs.task_action(outputs[:, : self.inputs.sizes.action].tanh())
        return actions if self.action_shape is None else actions.reshape(-1, *self.action_shape)


class _OnOwnObservations(nn.Module):
    """The same from the arrays of a task's own observation, which hold its goals."""

    def __init__(self, policy: Policy, columns: GoalColumns) -> None:
        super().__init__()
        self.acting, self.columns = _Acting(policy), columns

    def forward(self, *arrays: Tensor) -> Tensor:
        flat = torch.cat([columns_of(*pair) for pair in zip(arrays, self.columns.leaves, strict=True)], 1)
        action: Tensor = self.acting(**self.columns.split(flat))
        return action


def _own_columns(policy: Policy) -> GoalColumns | None:
    """How the exported form reads its task's own arrays. None where it takes a goal task's three vectors."""
    layout = policy.origin.get("flat_layout")
    return GoalColumns.of_layout(layout) if layout and has_images(layout["observation"]) else policy.goal_columns


def input_shapes(policy: Policy, sizes: Sizes) -> dict[str, list[int]]:
    """The exported form's inputs in their order, each with its shape after the batch's axis."""
    if columns := _own_columns(policy):
        return {name: shape for name, (_, shape, _) in zip(spans(columns.leaves), columns.leaves, strict=True)}
    return {key: [sizes.of(name)] for name, key in OBSERVATION_KEYS.items()}


def exported(policy: Policy, name: str, form: str, sizes: Sizes | None = None) -> tuple[bytes, float]:
    """The file's contents, and its largest difference from the policy on random inputs.

    `form` is "onnx" or "pt2". `sizes` are the inputs' widths, by default those of training. `name` is for messages.
    """
    _refuse_what_has_no_such_form(policy, name)
    if form == "onnx":
        require_extra("onnx", "--to onnx", "onnx", "onnxscript", "onnxruntime")
    sizes, columns = sizes or policy.inputs.sizes, _own_columns(policy)
    names = list(input_shapes(policy, sizes))
    example = tuple(map(torch.from_numpy, _plausible(policy, sizes, _EXAMPLE_ROWS)[0]))
    batches = ({0: torch.export.Dim("batch")},) * len(names)
    acting, shapes = (_OnOwnObservations(policy, columns), (batches,)) if columns else (_Acting(policy), batches)
    try:
        with _quietly():
            program = torch.export.export(acting.eval(), example, dynamic_shapes=shapes)
            _forget_source(program)
            contents, run = _as_onnx(program, names, shapes) if form == "onnx" else _as_pt2(program)
            checks = [_plausible(policy, sizes, count) for count in _CHECKED_ROWS]
            gaps = np.concatenate([abs(run(arrays) - policy(seen)) for arrays, seen in checks])
    except Exception as error:  # export fails in many ways of its own
        raise BadInput(f"{name} cannot be exported, since its actor does not translate ({one_line(error)}).") from error
    scale = ((policy.inputs.action_high - policy.inputs.action_low) / 2).clamp(min=1).numpy()
    if not (gaps.reshape(len(gaps), -1) / scale).max() <= _TOLERANCE:
        raise Failure(f"the exported form of {name} differs from it by {gaps.max():.2g}, so nothing was written.")
    return contents, float(gaps.max())


def _refuse_what_has_no_such_form(policy: Policy, name: str) -> None:
    if policy.encoder:
        raise BadInput(
            f"{name} cannot be exported: it acts on camera images, through an encoder that runs outside its network. "
            "Use load_policy."
        )
    if policy.skills is not None:
        raise BadInput(f"{name} holds {len(policy.skills)} skill(s), and a file takes one. Choose it with --skill.")
    if policy.parts:
        raise BadInput(
            f"{name} cannot be exported: its {next(iter(policy.parts)).replace('_', '-')} change in the course of an "
            "episode, and an exported policy has no memory. Use load_policy."
        )


def _forget_source(program: Any) -> None:
    """Each operation notes the lines of source that made it, with their absolute paths."""
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            node.meta.pop("stack_trace", None)


def _as_pt2(program: Any) -> tuple[bytes, Runner]:
    torch.export.save(program, file := io.BytesIO())
    loaded = torch.export.load(io.BytesIO(file.getvalue())).module()
    return file.getvalue(), lambda rows: loaded(*map(torch.from_numpy, rows)).detach().numpy()


def _as_onnx(program: Any, names: list[str], shapes: Any) -> tuple[bytes, Runner]:
    import onnxruntime
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    model = torch.onnx.export(program, input_names=names, output_names=[OUTPUT], dynamic_shapes=shapes, verbose=False)
    assert model is not None
    ClearMetadataAndDocStringPass()(model.model)  # translating notes lines of source of its own
    contents = model.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(contents, providers=["CPUExecutionProvider"])
    return contents, lambda rows: session.run(None, dict(zip(names, rows, strict=True)))[0]


def _plausible(policy: Policy, sizes: Sizes, count: int) -> tuple[list[np.ndarray], dict[str, np.ndarray]]:
    """Random inputs of the exported form, and the same as a goal task's observation."""
    obs, achieved, goal = parts = _plausible_rows(policy, sizes, count)
    if not (columns := _own_columns(policy)):
        return parts, dict(zip(OBSERVATION_KEYS.values(), parts, strict=True))
    named = spans(columns.leaves)
    flat = np.zeros((count, sum(map(len, named.values()))), np.float32)
    for terms, values in ((columns.achieved, achieved), (columns.desired, goal), ([columns.kept], obs)):
        for term in terms:
            flat[:, term] = values
    arrays, rng = [], np.random.default_rng(count)
    for span, leaf in zip(named.values(), columns.leaves, strict=True):
        _, shape, kind = leaf
        if kind in IMAGE_SCALES:
            arrays.append(rng.uniform(0, 255 / IMAGE_SCALES[kind], (count, *shape)).astype(np.float32))
            flat[:, span] = columns_of(arrays[-1], leaf)
        else:
            arrays.append(flat[:, span].reshape(count, *shape))
    return arrays, columns.split(flat)


def _plausible_rows(policy: Policy, sizes: Sizes, count: int) -> list[np.ndarray]:
    """Near the normalizer's means, where no input is clipped and so every one counts."""
    rng, standardise = np.random.default_rng(count), policy.inputs.standardise
    parts = []
    for feature, width in (("obs", sizes.obs), ("goal", sizes.goal), ("goal", sizes.goal)):
        moments: Any = standardise[feature] if feature in standardise and not policy.entities else None
        values = rng.normal(moments.mean, moments.deviation, (count, width)) if moments else rng.random((count, width))
        parts.append(values.astype(np.float32))
    return parts


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporters warn of much that does not concern the user."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
