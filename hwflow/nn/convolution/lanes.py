"""Write SIMD code as Python: eight complex numbers at a time, compiled into numba's loops.

A function marked `@simd` runs once, at compile time. Its arithmetic emits vector instructions,
and its Python loops unroll. LLVM's own vectoriser finds none of this in an FFT.
"""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

WIDTH = 8
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_FUSED = ("contract", "nsz")

inner = njit(error_model="numpy", fastmath=True)
"""Compiles the loops round `@simd` calls, with no check for division by zero."""


@dataclass(frozen=True)
class Index:
    """An integer known only at run time."""

    builder: ir.IRBuilder
    value: ir.Value

    def __add__(self, other: "Index | int") -> "Index":
        return Index(self.builder, self.builder.add(self.value, self._operand(other)))

    def __mul__(self, other: "Index | int") -> "Index":
        return Index(self.builder, self.builder.mul(self.value, self._operand(other)))

    def _operand(self, other: "Index | int") -> ir.Value:
        return other.value if isinstance(other, Index) else self.value.type(other)


@dataclass(frozen=True)
class Lanes:
    """Eight complex numbers, as one vector of real parts and one of imaginary parts."""

    builder: ir.IRBuilder
    real: ir.Value
    imag: ir.Value

    def __add__(self, other: "Lanes") -> "Lanes":
        return self._each(self.builder.fadd, other.real, other.imag)

    def __sub__(self, other: "Lanes") -> "Lanes":
        return self._each(self.builder.fsub, other.real, other.imag)

    def __mul__(self, other: "Lanes | complex") -> "Lanes":
        multiply = self.builder.fmul
        if isinstance(other, Lanes):
            turned = self._turned()._each(multiply, other.imag, other.imag)
            return self._each(multiply, other.real, other.real) + turned
        parts = ((self, other.real), (self._turned(), other.imag))
        first, *rest = (
            lanes._each(multiply, _VECTOR(factor), _VECTOR(factor))
            for lanes, factor in parts
            if abs(factor) > 1e-12
        )
        return sum(rest, first)

    def conjugate(self) -> "Lanes":
        return Lanes(self.builder, self.real, self.builder.fneg(self.imag))

    def shuffled(self, other: "Lanes", picks: list[int]) -> "Lanes":
        """Lanes picked from these (0 to 7) and from `other`'s (8 to 15)."""
        real = _shuffle(self.builder, self.real, other.real, picks)
        return Lanes(self.builder, real, _shuffle(self.builder, self.imag, other.imag, picks))

    def _turned(self) -> "Lanes":
        return Lanes(self.builder, self.builder.fneg(self.imag), self.real)

    def _each(self, operation: Callable[..., ir.Value], real: ir.Value, imag: ir.Value) -> "Lanes":
        first = operation(self.real, real, flags=_FUSED)
        return Lanes(self.builder, first, operation(self.imag, imag, flags=_FUSED))


@dataclass(frozen=True)
class Memory:
    """A contiguous array. `memory[i]` is its i-th Lanes, held as 8 real then 8 imaginary floats."""

    builder: ir.IRBuilder
    data: ir.Value

    def __getitem__(self, index: Index) -> Lanes:
        return Lanes(self.builder, *self._load(index * (2 * WIDTH)))

    def __setitem__(self, index: Index, lanes: Lanes) -> None:
        self._store(index * (2 * WIDTH), [lanes.real, lanes.imag])

    def gather(self, index: Index) -> Lanes:
        """Eight neighbours of a complex64 array."""
        halves = self._load(index * 2)
        picks = (list(range(part, 2 * WIDTH, 2)) for part in (0, 1))
        return Lanes(self.builder, *(_shuffle(self.builder, *halves, each) for each in picks))

    def scatter(self, index: Index, lanes: Lanes) -> None:
        """The inverse of `gather`."""
        woven = [lane + part for lane in range(WIDTH) for part in (0, WIDTH)]
        halves = (woven[:WIDTH], woven[WIDTH:])
        self._store(index * 2, [_shuffle(self.builder, lanes.real, lanes.imag, p) for p in halves])

    def broadcast(self, index: Index) -> Lanes:
        """One element of a complex64 array, in every lane."""
        floats = (self.builder.load(self._float(index * 2 + part)) for part in (0, 1))
        zero = ir.IntType(32)(0)
        firsts = (self.builder.insert_element(_VECTOR(None), value, zero) for value in floats)
        return Lanes(self.builder, *(_shuffle(self.builder, v, v, [0] * WIDTH) for v in firsts))

    def _float(self, offset: Index) -> ir.Value:
        floats = self.builder.bitcast(self.data, ir.FloatType().as_pointer())
        return self.builder.gep(floats, [offset.value])

    def _vector(self, offset: Index) -> ir.Value:
        return self.builder.bitcast(self._float(offset), _VECTOR.as_pointer())

    def _load(self, offset: Index) -> tuple[ir.Value, ir.Value]:
        low, high = (self.builder.load(self._vector(offset + by), align=4) for by in (0, WIDTH))
        return low, high

    def _store(self, offset: Index, vectors: list[ir.Value]) -> None:
        for by, vector in zip((0, WIDTH), vectors, strict=True):
            self.builder.store(vector, self._vector(offset + by), align=4)


def simd(emit: Callable[..., None]) -> Any:
    """Make `emit` callable from numba. It receives arrays as Memory and integers as Index."""

    def generate(context: Any, builder: ir.IRBuilder, call: Any, values: list[ir.Value]) -> Any:
        emit(
            *(
                Memory(builder, context.make_array(kind)(context, builder, value).data)
                if isinstance(kind, types.Array)
                else Index(builder, context.cast(builder, value, kind, types.intp))
                for kind, value in zip(call.args, values, strict=True)
            )
        )
        return context.get_dummy_value()

    def typed(context: Any, *kinds: Any) -> Any:
        return types.void(*kinds), generate

    # Numba reads the number of arguments from this, after dropping the first for its context.
    parameters = list(signature(emit).parameters.values())
    typed.__signature__ = signature(emit).replace(  # type: ignore[attr-defined]
        parameters=[parameters[0].replace(name="context"), *parameters]
    )
    return intrinsic(typed)


def _shuffle(builder: ir.IRBuilder, low: ir.Value, high: ir.Value, picks: list[int]) -> ir.Value:
    return builder.shuffle_vector(low, high, ir.VectorType(ir.IntType(32), WIDTH)(picks))
