"""The guides from one end of a core to its gratings.

Drawn for the east end, with x measured outward from the core; the west end is its mirror image.

    wire ──────╮  ╭─────────╮             A wire runs on towards the die's edge, and steps to its
               ╰──╯ ╭───────╯             grating's line. If it must be as long as the others,
          jog       ╰──────────── ◁|||    it folds back on itself by as much as makes it so.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from gdstk import Cell

from hwflow.chip.cells.curves import QUARTER, Moves, arc, ideal_turn, pieces, s_bend, straight
from hwflow.chip.cells.kit import SLACK_NM, Kit

WITHIN_NM = 0.2
"""About 0.002 rad. Light passes a feed once, so this error does not add up as a tile's does."""


def fold_height(kit: Kit) -> int:
    return 4 * kit.radius


@dataclass(frozen=True, eq=False)
class Feeds:
    """Arrays have a value for each wire."""

    kit: Kit
    wires: np.ndarray
    """The wires with ports, in order."""
    is_matched: bool
    jog_x: np.ndarray
    fold_x: int
    """Where folds start, beyond every jog."""
    points: np.ndarray
    """The port of each one's grating."""

    @cached_property
    def _unfolded_nm(self) -> np.ndarray:
        return np.array([self.kit.length_of_moves(each) for each in self._unfolded])

    @cached_property
    def _unfolded(self) -> list[Moves]:
        return [self.moves(port, 0) for port in range(len(self.wires))]

    @property
    def longest_fold(self) -> int:
        """How far beyond `fold_x` a fold reaches, without its bend."""
        return math.ceil(np.ptp(self._unfolded_nm) / 2) + SLACK_NM if self.is_matched else 0

    @cached_property
    def path_nm(self) -> float:
        """The length of every one if they are matched, and otherwise their mean."""
        if self.is_matched:
            return float(self._unfolded_nm.max()) + 2 * SLACK_NM
        return float(self._unfolded_nm.mean())

    @property
    def excess_nm(self) -> np.ndarray:
        """How much longer each is than `path_nm`."""
        return (self._unfolded_nm - self.path_nm) * (not self.is_matched)

    @cached_property
    def turns(self) -> np.ndarray:
        """The radians through which each bends, in its jog and its fold."""
        return np.array([ideal_turn(each) for each in self._unfolded])

    @cached_property
    def _jogs(self) -> list[Moves]:
        kit, end_y = self.kit, self.points[:, 1]
        rises = end_y + self.wires * kit.pitch + self.is_matched * fold_height(kit)
        return [s_bend(2 * kit.radius, rise, kit.radius, QUARTER) for rise in rises.tolist()]

    def moves(self, port: int, fold: float) -> Moves:
        radius, jog_x, end_x = self.kit.radius, int(self.jog_x[port]), int(self.points[port, 0])
        jog = straight(jog_x) + self._jogs[port]
        if not self.is_matched:
            return jog + straight(end_x - jog_x - 2 * radius)
        out = straight(self.fold_x - jog_x - 2 * radius + fold) + arc(radius, -math.pi)
        back = straight(fold) + arc(radius, math.pi)
        return jog + out + back + straight(end_x - self.fold_x)

    def course(self, port: int, most_nm: float) -> tuple[np.ndarray, np.ndarray]:
        """The middle, as x + iy, and the length of each of a guide's `pieces`."""
        moves = self.moves(port, (self.path_nm - self._unfolded_nm[port]) / 2)
        middles, lengths = pieces(moves, most_nm)
        return middles - 1j * self.wires[port] * self.kit.pitch, lengths

    def outline(self, port: int) -> np.ndarray:
        if not self.is_matched:
            return self.kit.ribbon(self._unfolded[port])
        most = self.longest_fold + SLACK_NM
        return self.kit.matched(
            lambda fold: self.moves(port, fold), 0, most, self.path_nm, WITHIN_NM
        )


def draw_feeds(feeds: Feeds, name: str) -> Cell:
    kit, cell = feeds.kit, Cell(name)
    for port, (wire, (x, y)) in enumerate(zip(feeds.wires, feeds.points.tolist(), strict=True)):
        kit.add_guide(cell, feeds.outline(port), 0, -int(wire) * kit.pitch)
        kit.grating.end_guide(cell, x, y, east_end=True)
    return cell
