"""Where a plate's phases wrap.

A delay that all of a plate's pixels share changes nothing in thin optics. It does decide which
neighbours end up a whole wave apart in height. Such a cliff scatters light, and turns an error of
depth into a large error of phase.
"""

import math

import numpy as np

OFFSETS_TRIED = 64
MAX_PAIRS = 50_000
"""Of a larger plate, this many pairs of neighbours are drawn."""
ROUNDING_SLACK = 0.01
"""To have fewer cliffs, rounding may scatter this much more of the light than it must."""
CENTRING_WEIGHT = 0.001
"""So small that it only settles ties, in favour of heights that lie far from the wrap."""


def cliff_share(heights_rad: np.ndarray) -> float:
    """The share of one plate's neighbouring pixels that differ by over half a wave."""
    return _cliffs(_neighbours(heights_rad))


def best_offset_rad(
    phase_rad: np.ndarray, levels_rad: np.ndarray | None = None, is_pruned: bool = False
) -> float:
    """The delay to add to one plate's phases, so that its relief has the fewest cliffs.

    With `levels_rad`, faithful rounding comes first: uneven levels serve some phases better than
    others. A pruned plate's flat pixels, whose phase is zero, are put exactly on a level.
    """
    offsets_rad = np.arange(OFFSETS_TRIED) * math.tau / OFFSETS_TRIED
    if levels_rad is not None:
        offsets_rad = levels_rad if is_pruned else np.append(levels_rad, offsets_rad)
    pairs_rad = _neighbours(phase_rad)
    scattered, costs = np.zeros((2, len(offsets_rad)))
    for index, offset_rad in enumerate(offsets_rad):
        wanted_rad = made_rad = (pairs_rad + offset_rad) % math.tau
        if levels_rad is not None:
            made_rad = neighbouring_levels(wanted_rad, levels_rad)[0]
            scattered[index] = 1 - abs(np.exp(1j * (made_rad - wanted_rad)).mean()) ** 2
        costs[index] = _cliffs(made_rad) + CENTRING_WEIGHT * np.mean((made_rad - math.pi) ** 2)
    costs[scattered > scattered.min() + ROUNDING_SLACK] = np.inf
    return float(offsets_rad[costs.argmin()])


def neighbouring_levels(
    phase_rad: np.ndarray, levels_rad: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The levels on either side of each phase, round the circle. One level must be zero.

    Returns the nearer, the further, and the signed angle from the first to the second.
    """
    ordered = levels_rad[np.argsort(levels_rad % math.tau, kind="stable")]
    circle, wrapped = np.append(ordered % math.tau, math.tau), phase_rad % math.tau
    below = np.searchsorted(circle[:-1], wrapped, "right") - 1
    span_rad = np.diff(circle)[below]
    is_high = wrapped - circle[below] > span_rad / 2
    nearer, further = (ordered[(below + up) % len(ordered)] for up in (is_high, ~is_high))
    return nearer, further, np.where(is_high, -span_rad, span_rad)


def levels_above_and_below(
    height_rad: np.ndarray, levels_rad: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `neighbouring_levels`, for heights that do not wrap and levels that rise."""
    above = np.searchsorted(levels_rad, height_rad).clip(1, len(levels_rad) - 1)
    low, high = levels_rad[above - 1], levels_rad[above]
    is_high = height_rad > (low + high) / 2
    nearer, further = np.where(is_high, high, low), np.where(is_high, low, high)
    return nearer, further, further - nearer


def _neighbours(plane: np.ndarray) -> np.ndarray:
    """The values of adjacent pixels, as (2, pairs). A lone pixel is its own neighbour."""
    if plane.size == 1:
        return plane.reshape(1, 1).repeat(2, 0)
    first = np.append(plane[:-1], plane[:, :-1])
    second = np.append(plane[1:], plane[:, 1:])
    if len(first) > MAX_PAIRS:
        drawn = np.random.default_rng(0).integers(len(first), size=MAX_PAIRS)
        first, second = first[drawn], second[drawn]
    return np.array([first, second])


def _cliffs(pairs_rad: np.ndarray) -> float:
    # Even levels can lie exactly half a wave apart, which no offset would shorten.
    return float(np.mean(abs(pairs_rad[0] - pairs_rad[1]) > math.pi * (1 + 1e-9)))
