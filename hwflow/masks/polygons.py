"""Merge a bitmap's pixels into polygons that every mask writer accepts."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

BAND_ROWS = 48
"""A row adds at most four vertices, so a polygon keeps within GDSII's classic limit of 199."""


def polygons(bitmap: np.ndarray, pitch: float) -> Iterator[list[complex]]:
    """The outlines of the true pixels as x + iy, with the bitmap's lower left corner at 0.

    Runs of pixels are chained from row to row where they share an edge. Each polygon meets a row
    in one run, so it has no hole and never touches itself. No two overlap.
    """
    upwards = bitmap[::-1]
    for bottom in range(0, len(upwards), BAND_ROWS):
        if (band := upwards[bottom : bottom + BAND_ROWS]).any():
            vertices, bounds = _outlines(*_chains(band))
            points = ((vertices + 1j * bottom) * pitch).tolist()
            yield from (points[start:end] for start, end in pairwise(bounds.tolist()))


def _chains(band: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The chain, row, left and right edge of each run, sorted by chain and then by row."""
    stride = band.shape[1] + 1
    edges = np.flatnonzero(np.diff(band, axis=1, prepend=False, append=False))
    starts, ends = edges[0::2], edges[1::2]
    # Two runs are chained when each is the other's leftmost neighbour.
    last, runs = len(starts) - 1, np.arange(len(starts))
    below = np.searchsorted(ends, starts - stride, "right").clip(max=last)
    above = np.searchsorted(ends, starts + stride, "right").clip(max=last)
    chain = np.where((starts[below] < ends - stride) & (above[below] == runs), below, runs)
    for _ in range(BAND_ROWS.bit_length()):
        chain = chain[chain]
    order = np.argsort(chain, kind="stable")
    return chain[order], starts[order] // stride, starts[order] % stride, ends[order] % stride


def _outlines(
    chain: np.ndarray, row: np.ndarray, left: np.ndarray, right: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Every chain's corners, up its right side and down its left, and where each chain starts."""
    is_new = np.diff(chain, prepend=-1) != 0
    sides = []
    for x in (right, left):
        turns = is_new | (np.diff(x, prepend=-1) != 0)
        is_corner = np.column_stack([turns, np.append(turns[1:], True)])
        corners = (x + 1j * row)[:, None] + np.array([0, 1j])
        sides.append((corners[is_corner], np.repeat(chain, is_corner.sum(1))))
    (up, up_chain), (down, down_chain) = sides
    owner = np.concatenate([up_chain, down_chain[::-1]])
    order = np.argsort(owner, kind="stable")
    bounds = np.flatnonzero(np.diff(owner[order], prepend=-1, append=-1))
    return np.concatenate([up, down[::-1]])[order], bounds
