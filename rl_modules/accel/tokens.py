"""Runs a small transformer through tokens.c. A network describes itself to it as a `Program` of steps on tokens."""

import ctypes
from array import array
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from rl_modules.accel import compiler
from rl_modules.accel.fused import Fused

_AFFINE, _NORM, _MASK, _ATTEND = range(4)
_NO_PARAMETER = (-1, 0, 0)


@cache
def kernel() -> ctypes.CDLL:
    library, pointer, count = compiler.library(Path(__file__).with_suffix(".c")), ctypes.c_void_p, ctypes.c_int
    library.memory_needed.argtypes, library.memory_needed.restype = [pointer, count], ctypes.c_size_t
    library.scratch_needed.argtypes, library.scratch_needed.restype = [pointer], ctypes.c_size_t
    library.forward.argtypes = [pointer, pointer, count, *[pointer] * 4]
    library.backward.argtypes = [pointer, pointer, count, *[pointer] * 5]
    return library


class Span(NamedTuple):
    """Where some tokens lie among a sample's values: token t has `width` of them, from start + t * step."""

    start: int
    tokens: int
    width: int
    step: int

    def part(self, first: int, tokens: int) -> "Span":
        return self._replace(start=self.start + first * self.step, tokens=tokens)


NOTHING = Span(-1, 0, 0, 0)


class Program:
    """The steps of one pass. A sample's values begin with its `inputs`, and each step's result follows.

    Every parameter is [members, ...]. A method that takes `to` writes there, and otherwise to new values.
    """

    def __init__(self, parameters: Sequence[Tensor], inputs: int) -> None:
        self._indices = {parameter: index for index, parameter in enumerate(parameters)}
        self._inputs, self._values = inputs, inputs
        self._steps: list[list[int]] = []

    def new(self, tokens: int, width: int, spare: int = 0) -> Span:
        span = Span(self._values, tokens, width, width + spare)
        self._values += tokens * span.step
        return span

    def linear(
        self,
        x: Span,
        weight: Tensor,
        bias: Tensor | None = None,
        added: Span = NOTHING,
        rectified: bool = False,
        to: Span | None = None,
    ) -> Span:
        """x @ weight + bias + added, and then a ReLU if it is `rectified`."""
        to = to or self.new(x.tokens, weight.shape[-1])
        return self._step(_AFFINE, x, to, added, rectified, self._parameter(weight), self._parameter(bias))

    def shifted(self, x: Span, vectors: Tensor | None, row: int, to: Span) -> Span:
        """x plus this row of the learned vectors. Either may be left out."""
        return self._step(_AFFINE, NOTHING, to, x, bias=self._parameter(vectors, row * to.width))

    def relu(self, x: Span) -> Span:
        return self._step(_AFFINE, NOTHING, self.new(x.tokens, x.width), x, rectified=True)

    def norm(self, x: Span) -> Span:
        return self._step(_NORM, x, self.new(x.tokens, x.width, spare=1))

    def mask(self, presence: Span, to: Span) -> Span:
        """What to add to the scores of keys, which count where `presence` exceeds 0.5, or always without it."""
        return self._step(_MASK, presence, to)

    def attend(self, queries: Span, keys: Span, values: Span, mask: Span, heads: int) -> Span:
        shares, to = self.new(queries.tokens, heads * keys.tokens), self.new(queries.tokens, queries.width)
        return self._step(_ATTEND, queries, to, heads=heads, attention=(keys, values, mask, shares))

    def numbers(self, result: Span) -> list[int]:
        """tokens.c's Program, after its count of members."""
        return [self._inputs, self._values, len(self._steps), *result, *(n for step in self._steps for n in step)]

    def _parameter(self, parameter: Tensor | None, start: int = 0) -> tuple[int, int, int]:
        return _NO_PARAMETER if parameter is None else (self._indices[parameter], start, parameter.shape[1:].numel())

    def _step(
        self,
        kind: int,
        x: Span,
        to: Span,
        added: Span = NOTHING,
        rectified: bool = False,
        weight: tuple[int, int, int] = _NO_PARAMETER,
        bias: tuple[int, int, int] = _NO_PARAMETER,
        heads: int = 0,
        attention: Sequence[Span] = (NOTHING,) * 4,
    ) -> Span:
        spans = (number for span in (x, to, added, *attention) for number in span)
        self._steps.append([kind, rectified, heads, *weight, *bias, *spans])
        return to


class FusedTokens(Fused):
    """A transformer with `members` that read the same input. `write` fills the program for an input of some width."""

    adds_gradients = True

    def __init__(
        self, widths: Sequence[int], parameters: Sequence[Tensor], members: int, write: Callable[[Program, int], Span]
    ) -> None:
        self.widths, self.parameters, self.members, self._write = widths, parameters, members, write
        self._programs: dict[int, tuple[list[int], Tensor]] = {}

    def library(self) -> ctypes.CDLL:
        return kernel()

    def fits(self, x: Tensor) -> bool:
        return x.dim() == 2

    def described(self, x: Tensor) -> tuple[list[int], Tensor]:
        if (width := x.shape[1]) not in self._programs:
            program = Program(self.parameters, width)
            numbers = program.numbers(self._write(program, width))
            scratch = torch.empty(kernel().scratch_needed(array("i", [1, *numbers]).tobytes()), dtype=torch.float32)
            self._programs[width] = numbers, scratch
        return self._programs[width]
