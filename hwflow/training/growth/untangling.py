"""Order a braid's lines at each column so that few cross, by simulated annealing.

Arrays are (column, line), over the lines that are on the chip. `wire` is where each line enters a
column. It leaves on its partner's wire. Two lines cross between two columns if they leave one in
another order than they enter the next.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hwflow.design.compiling import compiled
from hwflow.design.passes.order import nearest_order
from hwflow.training.growth.braid import Braid

# Temperatures, in crossings.
_HOT, _COLD = 0.5, 0.12
# The longest move between two columns sets their distance, and so the chip's length and loss. A
# move costs this many crossings, times the square of the wires that it passes beyond a few.
_STRETCH, _FEW_WIRES = 0.5, 2


def stretch(moves: np.ndarray) -> np.ndarray:
    """What moves of so many wires cost beside their crossings."""
    return _STRETCH * np.maximum(np.abs(moves) - _FEW_WIRES, 0) ** 2


@dataclass(frozen=True, eq=False)
class Order:
    """The part of a braid that is on the chip, with its lines numbered anew."""

    lines: np.ndarray
    """The braid's number for each."""
    partner: np.ndarray
    wire: np.ndarray

    @classmethod
    def of(cls, braid: Braid, lines: np.ndarray) -> "Order":
        partner = np.ascontiguousarray(np.searchsorted(lines, braid.partner[:, lines]))
        return cls(lines, partner, nearest_order(braid.height[:, lines], partner))

    @cached_property
    def leaving(self) -> np.ndarray:
        return np.take_along_axis(self.wire, self.partner, 1)

    @cached_property
    def crossings(self) -> int:
        before, after = self.leaving[:-1], self.wire[1:]
        was_above = before[:, :, None] < before[:, None]
        return int(np.count_nonzero(was_above & (after[:, :, None] > after[:, None])))

    @property
    def energy(self) -> float:
        return self.crossings + float(stretch(self.wire[1:] - self.leaving[:-1]).sum())


def untangled(braid: Braid, lines: np.ndarray, sweeps: int, rng: np.random.Generator) -> Braid:
    """The same function in an order that is no worse. MZIs may move to an idle column."""
    start, coupling = Order.of(braid, lines), np.ascontiguousarray(braid.coupling[:, lines])
    found = Order(lines, start.partner.copy(), start.wire.copy())
    temperatures = np.geomspace(_HOT, _COLD, sweeps)
    _anneal(found.partner, found.wire, coupling, temperatures, rng)
    if found.energy > start.energy:
        found, coupling = start, braid.coupling[:, lines]
    partner, couplings, height = braid.partner.copy(), braid.coupling.copy(), braid.height.copy()
    partner[:, lines], couplings[:, lines] = lines[found.partner], coupling
    height[:, lines] = found.wire
    return replace(braid, partner=partner, coupling=couplings, height=height)


@compiled()
def _anneal(
    partner: np.ndarray,
    wire: np.ndarray,
    coupling: np.ndarray,
    temperatures: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """In place. A move turns an MZI over, or exchanges two neighbours, each a line or an MZI."""
    columns, count = wire.shape
    line_on = np.empty_like(wire)
    for column in range(columns):
        line_on[column] = np.argsort(wire[column])
    for temperature in temperatures:
        for column in range(columns):
            for top in range(count - 1):
                upper = line_on[column, top]
                other = partner[column, upper]
                if wire[column, other] < top or rng.random() < 0.25:
                    continue
                middle = top + 1
                if other != upper and (top + 2 == count or rng.random() < 0.5):
                    end = top + 2
                    if rng.random() < 0.2:
                        _shift(partner, wire, line_on, coupling, column, top, rng.random() < 0.5)
                        continue
                else:
                    middle += other != upper
                    lower = line_on[column, middle]
                    end = middle + 1 + (partner[column, lower] != lower)
                cost = -_energy(partner, wire, line_on, column, top, end)
                _exchange(wire[column], line_on[column], top, middle, end)
                cost += _energy(partner, wire, line_on, column, top, end)
                if cost > 0 and rng.random() > np.exp(-cost / temperature):
                    _exchange(wire[column], line_on[column], top, top + end - middle, end)


@compiled()
def _energy(
    partner: np.ndarray, wire: np.ndarray, line_on: np.ndarray, column: int, top: int, end: int
) -> float:
    """The crossings among the lines on the wires from `top` to `end`, and their stretch."""
    energy = 0.0
    for gap in range(max(column - 1, 0), min(column + 1, len(wire) - 1)):
        for place in range(top, end):
            line = line_on[column, place]
            start, finish = wire[gap, partner[gap, line]], wire[gap + 1, line]
            energy += _STRETCH * max(abs(finish - start) - _FEW_WIRES, 0) ** 2
            for later in range(place + 1, end):
                other = line_on[column, later]
                was_above = start < wire[gap, partner[gap, other]]
                energy += was_above != (finish < wire[gap + 1, other])
    return energy


@compiled()
def _exchange(wire: np.ndarray, line_on: np.ndarray, top: int, middle: int, end: int) -> None:
    """Move the lines from `top` to `middle` below those from there to `end`."""
    for _ in range(middle - top):
        for place in range(top, end - 1):
            line_on[place], line_on[place + 1] = line_on[place + 1], line_on[place]
    for place in range(top, end):
        wire[line_on[place]] = place


@compiled()
def _shift(
    partner: np.ndarray,
    wire: np.ndarray,
    line_on: np.ndarray,
    coupling: np.ndarray,
    column: int,
    top: int,
    is_onward: bool,
) -> None:
    """Move an MZI one column, if its lines lie idle and side by side there."""
    target = column + (1 if is_onward else -1)
    upper, lower = line_on[column, top], line_on[column, top + 1]
    if not 0 <= target < len(wire) or abs(wire[target, upper] - wire[target, lower]) != 1:
        return
    if partner[target, upper] != upper or partner[target, lower] != lower:
        return
    for line, other in (upper, lower), (lower, upper):
        partner[target, line], partner[column, line] = other, line
        coupling[target, line], coupling[column, line] = coupling[column, line], 0
    # The lines change places in the MZI, so they enter the later column the other way round.
    later = max(column, target)
    first = min(wire[later, upper], wire[later, lower])
    _exchange(wire[later], line_on[later], first, first + 1, first + 2)
