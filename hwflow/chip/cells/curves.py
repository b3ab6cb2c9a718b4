"""Guides as straights and arcs, and their outlines on the 1 nm grid.

A guide's length is taken from the outline that is written, not from the ideal curve: an error of
0.2 nm in a cell that a route meets 100 times is 0.2 rad. Lengths are optical: light in a bend
keeps to the outside, so the bend counts for a little more than its centre line.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Move = tuple[float, float]
"""A length in nanometres, and the angle turned to the left along it."""
Moves = list[Move]

QUARTER = math.pi / 2
SAGITTA_NM = 1.0
"""How far a chord may lie from its arc."""
SHORTEST_CHORD_NM = 20
"""Rounding leaves a shorter one no direction to speak of."""
_ATTEMPTS = 60
_BRACKET_NM = 10
"""More than chords and rounding ever change a guide's length."""


def straight(length: float) -> Moves:
    return [(length, 0.0)]


def arc(radius: float, angle: float) -> Moves:
    return [(radius * abs(angle), angle)]


def _s_core(rise: float, radius: float, angle: float) -> tuple[Moves, float]:
    """Two arcs and the straight between them, with the distance that they advance."""
    height = abs(rise)
    if height <= 2 * radius * (1 - math.cos(angle)):
        angle, slant = math.acos(1 - height / (2 * radius)), 0.0
    else:
        slant = (height - 2 * radius * (1 - math.cos(angle))) / math.sin(angle)
    turn = math.copysign(angle, rise)
    moves = arc(radius, turn) + straight(slant) + arc(radius, -turn)
    return moves, 2 * radius * math.sin(angle) + slant * math.cos(angle)


def s_bend_run(rise: float, radius: float, angle: float) -> float:
    """The least distance in which an S-bend no steeper than `angle` makes its rise."""
    return _s_core(rise, radius, angle)[1]


def s_bend(run: float, rise: float, radius: float, angle: float) -> Moves:
    """A sideways step, in the middle of its run."""
    moves, used = _s_core(rise, radius, angle)
    return straight((run - used) / 2) + moves + straight((run - used) / 2)


def dip(run: float, flat: float, depth: float, radius: float, angle: float) -> Moves:
    """A step to the right, a straight of length `flat`, and a step back."""
    side = (run - flat) / 2
    return s_bend(side, -depth, radius, angle) + straight(flat) + s_bend(side, depth, radius, angle)


def ideal_turn(moves: Moves) -> float:
    return sum(abs(turn) for _, turn in moves)


def pieces(moves: Moves, most_nm: float) -> tuple[np.ndarray, np.ndarray]:
    """Cut a guide into pieces that are level and straight, or else no longer than `most_nm`.

    Returns the middle of each, as x + iy, and its length.
    """
    middles, lengths, start, facing = [], [], 0j, 0.0
    for length, turn in (move for move in moves if move[0] > 0):
        is_level = not turn and abs(math.sin(facing)) < 1e-9
        count = 1 if is_level else math.ceil(length / most_nm)
        share = np.append((np.arange(count) + 0.5) / count, 1)
        # A chord points halfway through the turn, and is sinc of that angle times its arc.
        half_turn = share * turn / 2
        chords = share * length * np.sinc(half_turn / np.pi) * np.exp(1j * (facing + half_turn))
        middles.append(start + chords[:-1])
        lengths.append(np.full(count, length / count))
        start, facing = start + chords[-1], facing + turn
    return np.concatenate(middles), np.concatenate(lengths)


def ribbon(moves: Moves, width: int) -> np.ndarray:
    """The outline, in whole nanometres, of a guide that leaves the origin eastward."""
    points, headings = [np.zeros(1, complex)], [np.zeros(1)]
    for length, turn in moves:
        if length < -1e-6:
            raise ValueError("a guide does not fit its place")
        if length < 1e-6:
            continue
        start, facing = points[-1][-1], headings[-1][-1]
        if turn:
            chords = math.ceil(math.sqrt(length * abs(turn) / (8 * SAGITTA_NM)))
            angles = facing + turn * np.arange(1, chords + 1) / chords
            points.append(start - 1j * length / turn * (np.exp(1j * angles) - np.exp(1j * facing)))
        else:
            angles = np.array([facing])
            points.append(start + length * np.exp(1j * angles))
        headings.append(angles)
    centre, side = np.concatenate(points), 0.5j * width * np.exp(1j * np.concatenate(headings))
    outline = np.concatenate([centre - side, (centre + side)[::-1]])
    return np.rint(outline.view(float).reshape(-1, 2))


def drawn_length(outline: np.ndarray, width: int) -> float:
    """Half the perimeter less the width. Rounding changes this only at second order."""
    edges = np.diff(outline, axis=0, append=outline[:1])
    return float(np.hypot(*edges.T).sum()) / 2 - width


def drawn_chords(outline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The length of each chord of a `ribbon`, and the angle through which the guide turns on it."""
    right, left = np.split(outline @ (1, 1j), 2)
    centre, across = (left[::-1] + right) / 2, left[::-1] - right
    lengths, turns = np.abs(np.diff(centre)), np.abs(np.angle(across[1:] / across[:-1]))
    is_clear = (lengths > SHORTEST_CHORD_NM) & (turns > 0)
    return lengths[is_clear], turns[is_clear]


def drawn_bending(outline: np.ndarray) -> float:
    """∫curvature²·ds along a `ribbon`, per nanometre."""
    lengths, turns = drawn_chords(outline)
    return float(np.sum(turns**2 / lengths))


@dataclass(frozen=True)
class Ruler:
    """Measures a guide by the straight one that has the same phase."""

    width: int
    bend_nm2: float
    """A curve adds this times its ∫curvature²·ds."""

    def of_moves(self, moves: Moves) -> float:
        bending = sum(turn**2 / length for length, turn in moves if turn)
        return sum(length for length, _ in moves) + self.bend_nm2 * bending

    def of_outline(self, outline: np.ndarray) -> float:
        return drawn_length(outline, self.width) + self.bend_nm2 * drawn_bending(outline)

    def matched(
        self, shape: Callable[[float], Moves], low: float, high: float, length: float, within: float
    ) -> np.ndarray:
        """The outline of the `shape`, which lengthens from `low` to `high`, of that `length`."""
        ends = (self._solve(shape, low, high, length + side * _BRACKET_NM) for side in (-1, 1))
        settings = np.linspace(next(ends), next(ends), 9).tolist()
        lengths = [self.of_moves(shape(setting)) for setting in settings]
        best, best_error, aim = np.empty((0, 2)), math.inf, length
        for attempt in range(_ATTEMPTS):
            outline = ribbon(shape(float(np.interp(aim, lengths, settings))), self.width)
            error = self.of_outline(outline) - length
            if abs(error) < best_error:
                best, best_error = outline, abs(error)
            if best_error < within:
                break
            # Rounding makes the length jump about; the dither keeps the search out of short cycles.
            aim -= error * (1 if attempt < 2 else 0.5) + 0.01 * attempt * math.sin(2.4 * attempt)
        if best_error > 1:
            raise ValueError("a guide cannot be made as long as its neighbours")
        return best

    def _solve(
        self, shape: Callable[[float], Moves], low: float, high: float, length: float
    ) -> float:
        for _ in range(24):
            middle = (low + high) / 2
            low, high = (middle, high) if self.of_moves(shape(middle)) < length else (low, middle)
        return low
