"""The CPU's counterpart of a CUDA graph: notes the operations that some work does, and repeats them in place.

A repeat has no autograd, no modules and no allocation, and gives the same bits as the work itself.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode

Work = Callable[[], object]
_aten = torch.ops.aten
# These round the same in any library, and numpy starts them sooner.
_EXACT = {
    _aten.add.Tensor: np.add,
    _aten.sub.Tensor: np.subtract,
    _aten.mul.Tensor: np.multiply,
    _aten.mul.Scalar: np.multiply,
    _aten.div.Tensor: np.divide,
    _aten.div.Scalar: np.divide,
    _aten.neg.default: np.negative,
    _aten.minimum.default: np.minimum,
}
_ALLOCATIONS = (_aten.empty, _aten.empty_like, _aten.empty_strided, _aten.new_empty)


def record(work: Work) -> Callable[[], None]:
    with _Tape() as tape:
        work()

    @torch.inference_mode()
    def repeat() -> None:
        with np.errstate(all="ignore"):
            for call in tape.calls:
                call()

    return repeat


def foreign(call: Work, tensors: Sequence[Tensor | None]) -> None:
    """Runs a call that torch cannot see, on the memory of these tensors."""
    call()
    if isinstance(tape := _get_current_dispatch_mode(), _Tape):
        tape.calls.append(call)
        tape.kept.append(tensors)


class _Tape(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Work] = []
        self.kept: list[object] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it would first import it, which takes seconds

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Aliases keep their shapes, whatever is done to the originals later.
        inputs, options = pytree.tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}))
        result = operation(*args, **(kwargs or {}))
        outputs = [leaf.detach() for leaf in pytree.tree_leaves(result) if isinstance(leaf, Tensor)]
        if torch.Tag.inplace_view in operation.tags or operation.overloadpacket in _ALLOCATIONS:
            return result
        if operation._schema.is_mutable:
            self.calls.append(
                _copies(operation, inputs)
                or _by_binding(operation, inputs, options)
                or partial(operation, *inputs, **options)
            )
        elif not outputs or torch.Tag.dynamic_output_shape in operation.tags:
            raise RuntimeError(f"{operation} lets the host see a value")
        elif not _memory(outputs) <= _memory((inputs, options)):  # a view follows its base
            self.calls.append(
                _by_numpy(operation, inputs, options, outputs) or _into(operation, inputs, options, outputs)
            )
        return result


def _memory(tree: Any) -> set[int]:
    return {leaf.untyped_storage().data_ptr() for leaf in pytree.tree_leaves(tree) if isinstance(leaf, Tensor)}


def _by_numpy(operation: Any, inputs: Any, options: dict[str, Any], outputs: list[Tensor]) -> Work | None:
    tensors = [leaf for leaf in pytree.tree_leaves((inputs, outputs)) if isinstance(leaf, Tensor)]
    if options or any(tensor.dtype is not torch.float32 for tensor in tensors):
        return None
    if operation in _EXACT and len(inputs) == _EXACT[operation].nin:
        arrays = (each.numpy() if isinstance(each, Tensor) else np.array(each, np.float32) for each in inputs)
        return partial(_EXACT[operation], *arrays, out=outputs[0].numpy())
    if operation is _aten.pow.Tensor_Scalar and inputs[1] in (1, 2):
        return partial(np.square if inputs[1] == 2 else np.positive, inputs[0].numpy(), out=outputs[0].numpy())
    if operation is _aten.cat.default and all(tensor.numel() for tensor in tensors):
        return partial(np.concatenate, [part.numpy() for part in inputs[0]], *inputs[1:], out=outputs[0].numpy())
    return None


def _copies(operation: Any, inputs: Any) -> Work | None:
    if operation is not _aten._foreach_copy_.default:
        return None
    pairs = [(target.numpy(), source.numpy()) for target, source in zip(*inputs[:2], strict=True)]

    def copy() -> None:
        for target, source in pairs:
            target[...] = source

    return copy


def _by_binding(operation: Any, inputs: Any, options: dict[str, Any]) -> Work | None:
    """torch's function of the same name, if it takes these arguments. It starts several times sooner."""
    name = operation.overloadpacket.__name__
    function: Any = getattr(torch, name, None) or getattr(Tensor, name, None)
    try:
        call = partial(function, *inputs, **options)
        call()
    except (TypeError, RuntimeError):
        return None
    return call


def _into(operation: Any, inputs: Any, options: dict[str, Any], outputs: list[Tensor]) -> Work:
    if len(outputs) == 1 and (call := _by_binding(operation, inputs, options | {"out": outputs[0]})):
        return call

    def compute_and_copy() -> None:
        results = operation(*inputs, **options)
        fresh = [results] if isinstance(results, Tensor) else [each for each in results if each is not None]
        for output, values in zip(outputs, fresh, strict=True):
            output.copy_(values)

    return compute_and_copy
