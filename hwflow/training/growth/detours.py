"""The crossings that one more MZI would add to a braid, or one fewer would save.

One line at a time takes its best way between the others, which stay where they are. Its place at a
column is a *gap*: gap g lies between wires g − 1 and g. Only its own MZIs pin it down.
"""

import numpy as np

from hwflow.training.growth.braid import Braid, Sites
from hwflow.training.growth.untangling import Order, stretch

_BLOCKED = np.float32(1e4)


class Detours:
    """The best way of each line through a braid, of which `lines` are on the chip.

    With `with_stretch`, long moves count as further crossings.
    """

    def __init__(self, braid: Braid, lines: np.ndarray, with_stretch: bool = False) -> None:
        self._braid, order = braid, Order.of(braid, lines)
        self._gaps = gaps = np.arange(len(lines) + 1)
        self._entering, self._leaving = np.full((2, *braid.partner.shape), -1)
        self._entering[:, lines], self._leaving[:, lines] = order.wire, order.leaving
        self._is_on_chip = self._entering[0] >= 0
        # No line can pass between the two wires of an MZI.
        self._walls = np.zeros((braid.columns, len(gaps)), np.float32)
        columns, busy = np.nonzero(order.wire > order.leaving)
        self._walls[columns, order.wire[columns, busy]] = _BLOCKED
        was_above, is_above = (
            order.leaving[:-1, None] < gaps[:, None],
            order.wire[1:, None] < gaps[:, None],
        )
        self._crossed = (was_above[:, :, None] != is_above[:, None]).sum(3, np.float32)
        """(column, gap, gap at the next column): how many lines lie in the way."""
        if with_stretch:
            self._crossed += stretch(gaps - gaps[:, None])
        self._from_west = self._fewest(self._crossed, self._leaving, 1)
        self._from_east = self._fewest(self._crossed.transpose(0, 2, 1), self._entering, -1)

    def added(self) -> np.ndarray:
        """(column, line, host): the crossings that it takes for the line to come to the host."""
        columns = np.arange(self._braid.columns)[:, None, None]
        lines, host = np.arange(self._braid.lines)[:, None], self._entering[:, None]
        west, east = self._from_west, self._from_east
        downwards = west[columns, lines, host] + east[columns, lines, host + 1]
        upwards = west[columns, lines, host + 1] + east[columns, lines, host]
        extra = np.minimum(downwards, upwards) - self._present()[..., None]
        return np.where(self._is_on_chip, extra, _BLOCKED)

    def saved(self) -> tuple[np.ndarray, np.ndarray]:
        """For each MZI's two lines, the crossings saved if it is free to go, and if it is gone."""
        column, *pair = self._braid.mzis
        present = self._present()[column, pair]
        return present - (self._from_west + self._from_east).min(2)[column, pair], present

    def heights_for(self, sites: Sites) -> np.ndarray:
        """Heights that bring each site's first line to its second, past the fewest others."""
        braid, height = self._braid, self._braid.height.copy()
        height[:, self._is_on_chip] = self._entering[:, self._is_on_chip]
        for column, line, host in zip(*sites, strict=True):
            beside = self._entering[column, host] + np.arange(2)
            west, east = self._from_west[:, line], self._from_east[:, line]
            side = np.argmin(west[column, beside] + east[column, beside[::-1]])
            height[column, line] = beside[side] - 0.5
            for step, gap, fewest in (-1, beside[side], west), (1, beside[1 - side], east):
                at = column + step
                while 0 <= at < braid.columns and not braid.is_busy[at, line]:
                    ways = self._crossed[at, :, gap] if step < 0 else self._crossed[at - 1, gap]
                    gap = np.argmin(fewest[at] + ways)
                    height[at, line], at = gap - 0.5, at + step
        return height

    def _fewest(self, crossed: np.ndarray, pinned_wire: np.ndarray, step: int) -> np.ndarray:
        """(column, line, gap): the fewest crossings from the line's last MZI, or from the edge."""
        braid = self._braid
        fewest = np.zeros((braid.columns, braid.lines, len(self._gaps)), np.float32)
        fewest += self._walls[:, None]
        for column in range(braid.columns)[::step][:-1]:
            so_far = np.where(
                braid.is_busy[column, :, None], self._beside(pinned_wire[column]), fewest[column]
            )
            ways = crossed[min(column, column + step)]
            fewest[column + step] += (so_far[:, :, None] + ways).min(1)
        return fewest

    def _beside(self, wire: np.ndarray) -> np.ndarray:
        """Zero for the two gaps beside each wire, along a new last axis."""
        return _BLOCKED * (np.abs(self._gaps - 0.5 - wire[..., None]) > 1)

    def _present(self) -> np.ndarray:
        """(column, line): the crossings that the line has between its MZIs on either side."""
        west = (self._from_west + self._beside(self._entering)).min(2)
        east = (self._from_east + self._beside(self._leaving)).min(2)
        return (west + east) * self._is_on_chip
