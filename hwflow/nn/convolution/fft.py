"""In-place FFTs of eight lines at once, each line padded with zeros to twice its length.

`forward` leaves the frequencies in a scrambled order and `backward`, its transpose, takes them
so. A convolution needs no other order. Both use exp(−2πi·jk/n): the caller conjugates to invert.
"""

import cmath
import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hwflow.nn.lanes import Index, Lanes, Memory, inner, simd


class Plan(NamedTuple):
    half: int
    """Half the padded length. The first stage, of radix 2, is `widen` and `narrow`."""
    radices: np.ndarray
    twiddles: np.ndarray
    """exp(−2πi·k/length) for each k."""
    order: np.ndarray
    """The frequency that `forward` leaves at each place."""


@cache
def plan(length: int) -> Plan:
    """How to transform `length` samples: a multiple of 8 with no prime factor above 5."""
    radices: list[int] = []
    for radix in (4, 2, 3, 5):
        while length // 2 % (math.prod(radices) * radix) == 0:
            radices.append(radix)
    order = np.arange(length).reshape(*radices[::-1], 2).T.ravel()
    twiddles = np.exp(-2j * np.pi * np.arange(length) / length).astype(np.complex64)
    return Plan(length // 2, np.array(radices), twiddles, order)


def _dft(values: list[Lanes]) -> list[Lanes]:
    count = len(values)
    if count == 1:
        return values
    turn = cmath.exp(-2j * math.pi / count)
    if count % 2 == 0:
        even = _dft(values[0::2])
        odd = [value * turn**k for k, value in enumerate(_dft(values[1::2]))]
        pairs = list(zip(even, odd, strict=True))
        return [a + b for a, b in pairs] + [a - b for a, b in pairs]
    sides = range(1, count // 2 + 1)
    sums = {j: values[j] + values[-j] for j in sides}
    differences = {j: values[j] - values[-j] for j in sides}
    result = {0: sum(sums.values(), values[0])}
    for k in sides:
        cosines = sum((sums[j] * (turn ** (j * k)).real for j in sides), values[0])
        first, *rest = (differences[j] * (turn ** (j * k)).imag for j in sides)
        sines = sum(rest, first) * 1j
        result[k], result[count - k] = cosines + sines, cosines - sines
    return [result[k] for k in range(count)]


def _butterfly(radix: int, twiddle: str) -> Any:
    def emit(line: Memory, at: Index, span: Index, twiddles: Memory, angle: Index) -> None:
        def turned(values: list[Lanes]) -> list[Lanes]:
            return [v * twiddles.broadcast(angle * k) if k else v for k, v in enumerate(values)]

        values = [line[at + span * k] for k in range(radix)]
        values = _dft(turned(values) if twiddle == "before" else values)
        for k, value in enumerate(turned(values) if twiddle == "after" else values):
            line[at + span * k] = value

    return simd(emit)


def _stage(twiddle: str) -> Any:
    """One pass of butterflies over a line, with twiddles "before" them, "after" or "never"."""
    two, three, four, five = (_butterfly(radix, twiddle) for radix in (2, 3, 4, 5))

    def stage(line: np.ndarray, twiddles: np.ndarray, radix: int, span: int, blocks: int) -> None:
        for j in range(span):
            for block in range(blocks):
                at = j + block * radix * span
                if radix == 4:
                    four(line, at, span, twiddles, j * blocks)
                elif radix == 5:
                    five(line, at, span, twiddles, j * blocks)
                elif radix == 2:
                    two(line, at, span, twiddles, j * blocks)
                else:
                    three(line, at, span, twiddles, j * blocks)

    # Cached builds are linked by name, so one stage could stand in for another of the same name.
    stage.__qualname__ += f"_{twiddle}"
    return inner(stage)


_twiddle_after, _twiddle_before, _plain = _stage("after"), _stage("before"), _stage("never")


@inner
def forward(line: np.ndarray, half: int, radices: np.ndarray, twiddles: np.ndarray) -> None:
    span, blocks = half, 2
    for index in range(len(radices) - 1):
        span //= radices[index]
        _twiddle_after(line, twiddles, radices[index], span, blocks)
        blocks *= radices[index]
    _plain(line, twiddles, radices[-1], 1, blocks)


@inner
def backward(line: np.ndarray, half: int, radices: np.ndarray, twiddles: np.ndarray) -> None:
    span, blocks = radices[-1], 2 * half // radices[-1]
    _plain(line, twiddles, span, 1, blocks)
    for index in range(len(radices) - 2, -1, -1):
        blocks //= radices[index]
        _twiddle_before(line, twiddles, radices[index], span, blocks)
        span *= radices[index]


def widen(value: Lanes, line: Memory, j: Index, half: Index, twiddles: Memory) -> None:
    """Enter sample j through the first butterfly, whose other input is padding."""
    line[j], line[j + half] = value, value * twiddles.broadcast(j)


def narrow(line: Memory, j: Index, half: Index, twiddles: Memory) -> Lanes:
    """Sample j from the last butterfly, whose other output is cropped."""
    return line[j] + line[j + half] * twiddles.broadcast(j)
