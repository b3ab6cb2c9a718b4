"""A layer as lines that meet in MZIs, in a fixed number of columns.

    line 0 ───╲ ╱───────────╲╱──        A line goes *through* an MZI, as light does in the cross
               ▓            ╱╲          state. So an MZI that couples nothing is a plain crossing,
    line 1 ───╱ ╲───╲ ╱────╱  ╲─        and one can be added or removed without changing the
                     ▓                  layer's function.
    line 2 ─────────╱ ╲─────────

Line n starts as input n. Every line has a detector to offer, and the next layer has a line for
each. Only the lines that lead to the network's outputs are on the chip.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np


class Sites(NamedTuple):
    """Pairs of lines at columns, in the order of the columns."""

    column: np.ndarray
    first: np.ndarray
    second: np.ndarray

    def subset(self, chosen: np.ndarray) -> "Sites":
        return Sites(*(values[chosen] for values in self))


@dataclass(frozen=True, eq=False)
class Braid:
    """Arrays are (column, line), but for the last three, which have a value for each output."""

    partner: np.ndarray
    """The line that each shares an MZI with, or the line itself."""
    coupling: np.ndarray
    """c, where a line leaves with (own field + c·partner's field)/√(1 + |c|²). The partner has
    −c*. |c| is tan(θ/2), and the phase of c is drawn as a delay."""
    height: np.ndarray
    """The lines enter each column in the order of this."""
    line_of: np.ndarray
    """The line that each output reads."""
    log_gain: np.ndarray
    offset: np.ndarray

    @classmethod
    def straight(cls, columns: int, lines: int) -> "Braid":
        """No MZIs: each output reads the input of its own number."""
        own = np.tile(np.arange(lines), (columns, 1))
        return cls(own, np.zeros(own.shape, complex), own * 1.0, own[0], *np.zeros((2, lines)))

    @property
    def columns(self) -> int:
        return self.partner.shape[0]

    @property
    def lines(self) -> int:
        return self.partner.shape[1]

    @cached_property
    def is_busy(self) -> np.ndarray:
        return self.partner != np.arange(self.lines)

    @cached_property
    def mzis(self) -> Sites:
        column, first = np.nonzero(self.partner > np.arange(self.lines))
        return Sites(column, first, self.partner[column, first])

    @property
    def couplings(self) -> np.ndarray:
        """That of the first line of each of `mzis`."""
        return self.coupling[self.mzis.column, self.mzis.first]

    def seen(self, read: np.ndarray) -> np.ndarray:
        """(columns + 1, lines): whether light ahead of each column reaches the outputs `read`."""
        seen = np.zeros((self.columns + 1, self.lines), bool)
        seen[-1, self.line_of[read]] = True
        for column in reversed(range(self.columns)):
            seen[column] = seen[column + 1] | seen[column + 1, self.partner[column]]
        return seen

    def with_mzis(self, sites: Sites, couplings: np.ndarray | float) -> "Braid":
        """With new MZIs on idle lines, or new couplings for those that are there."""
        (column, first, second), partner, coupling = sites, *self._copies("partner", "coupling")
        partner[column, first], partner[column, second] = second, first
        coupling[column, first], coupling[column, second] = couplings, -np.conj(couplings)
        return replace(self, partner=partner, coupling=coupling)

    def without_mzis(self, sites: Sites) -> "Braid":
        partner, coupling = self._copies("partner", "coupling")
        for line in sites.first, sites.second:
            partner[sites.column, line], coupling[sites.column, line] = line, 0
        return replace(self, partner=partner, coupling=coupling)

    def without_unseen(self, read: np.ndarray) -> "Braid":
        is_seen = self.seen(read)[self.mzis.column, self.mzis.first]
        return self.without_mzis(self.mzis.subset(~is_seen))

    def with_couplings_up_to(self, largest: float) -> "Braid":
        """The same function, with each coupling c that is over `largest` turned into −1/c*.

        Such an MZI sends most light to the other line, so the lines change names behind it. It then
        draws less power, and can be removed if its new coupling is small.
        """
        partner, coupling, height = self._copies("partner", "coupling", "height")
        # The field that was on line n is now `turn[n]` times that on line `name[n]`.
        name, turn = np.arange(self.lines), np.ones(self.lines, complex)
        for column, other in enumerate(self.partner):
            own = self.coupling[column] * turn[other] / turn
            is_over = np.abs(self.coupling[column]) > largest
            partner[column, name], height[column, name] = name[other], self.height[column]
            coupling[column, name] = np.divide(-1, own.conj(), where=is_over, out=own.copy())
            turn = turn * np.where(is_over, np.exp(1j * np.angle(own)), 1)
            name = np.where(is_over, name[other], name)
        return Braid(partner, coupling, height, name[self.line_of], self.log_gain, self.offset)

    def matrices(self) -> np.ndarray:
        """(columns + 1, lines, lines): from the inputs to the lines ahead of each column."""
        matrices = [np.eye(self.lines, dtype=np.complex64)]
        for other, coupling in zip(self.partner, self.coupling[..., None], strict=True):
            mixed = (matrices[-1] + coupling * matrices[-1][other]) / np.hypot(1, np.abs(coupling))
            matrices.append(mixed.astype(np.complex64))
        return np.array(matrices)

    def _copies(self, *names: str) -> list[np.ndarray]:
        return [getattr(self, name).copy() for name in names]
