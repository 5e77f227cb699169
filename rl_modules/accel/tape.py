"""The CPU's counterpart of a CUDA graph: notes the operations that some work does, and repeats them in place.

A repeat has no autograd, no modules and no allocation, and gives the same bits as the work itself.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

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


class _Call(NamedTuple):
    run: Work
    reads: set[int]  # the addresses of storages
    makes: set[int] | None  # None if it changes a tensor in place


class Repeat:
    """Recorded work. Calling it does all of the work again."""

    def __init__(self, calls: Sequence[_Call], kept: object) -> None:
        self._all, self._kept = [call.run for call in calls], kept
        self._for_changes: list[Work] = []
        needed: set[int] = set()
        for call in reversed(calls):
            if call.makes is None or call.makes & needed:
                needed |= call.reads
                self._for_changes.insert(0, call.run)

    @torch.inference_mode()
    def __call__(self, only_changes: bool = False) -> None:
        """`only_changes` leaves out the results that no change in place depends on, such as the value of a loss."""
        with np.errstate(all="ignore"):
            for call in self._for_changes if only_changes else self._all:
                call()


def record(work: Work) -> Repeat:
    with _Tape() as tape:
        work()
    return Repeat(tape.calls, tape.kept)


def foreign(call: Work, tensors: Sequence[Tensor | None]) -> None:
    """Runs a call that torch cannot see, on the memory of these tensors."""
    call()
    if isinstance(tape := _get_current_dispatch_mode(), _Tape):
        tape.calls.append(_Call(call, _memory(tensors), None))
        tape.kept.append(tensors)


class _Tape(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[_Call] = []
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
        reads = _memory((inputs, options))
        if operation._schema.is_mutable:
            run = _for_each(operation, inputs) or _by_binding(operation, inputs, options)
            self.calls.append(_Call(run or partial(operation, *inputs, **options), reads, None))
        elif not outputs or torch.Tag.dynamic_output_shape in operation.tags:
            raise RuntimeError(f"{operation} lets the host see a value")
        elif operation is _aten.ones_like.default and result.dtype is torch.float32:
            # A backward pass starts from this, and would otherwise seem to need the value of its loss.
            self.calls.append(_Call(partial(outputs[0].numpy().fill, 1), set(), _memory(outputs)))
        elif not _memory(outputs) <= reads:  # a view follows its base
            run = _by_numpy(operation, inputs, options, outputs) or _into(operation, inputs, options, outputs)
            self.calls.append(_Call(run, reads, _memory(outputs)))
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


def _for_each(operation: Any, inputs: Any) -> Work | None:
    if operation is _aten._foreach_add_.Scalar and all(each.dtype is torch.float32 for each in inputs[0]):
        calls = [partial(np.add, each.numpy(), np.float32(inputs[1]), out=each.numpy()) for each in inputs[0]]
    elif operation is _aten._foreach_copy_.default:
        calls = [partial(to.numpy().__setitem__, ..., source.numpy()) for to, source in zip(*inputs[:2], strict=True)]
    else:
        return None

    def run() -> None:
        for call in calls:
            call()

    return run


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
