"""Hermite–Gauss beams, and the spots that a mode sorter sends them to."""

import itertools
import math

import numpy as np
from numpy.polynomial.hermite import Hermite

from hwflow.config.data import HermiteGauss


def hermite_gauss(
    size: int,
    waist_px: float,
    orders: tuple[int, int] = (0, 0),
    centre_px: tuple[float, float] = (0.0, 0.0),
) -> np.ndarray:
    """The field Hₘ(√2·y/w)·Hₙ(√2·x/w)·exp(−(x² + y²)/w²) at its waist, with a power of 1.

    Args:
        size: Pixels along a side of the square grid.
        waist_px: w, the radius in pixels at which a Gaussian's intensity falls to 1/e².
        orders: m and n, the dark lines that cross a column and a row.
        centre_px: Rows below and columns right of the grid's centre, in pixels.

    Example:
        >>> from hwflow.data.beams import hermite_gauss
        >>> spot = hermite_gauss(64, 4.0, centre_px=(0, 12))
    """
    profiles = []
    for order, centre in zip(orders, centre_px, strict=True):
        place = (np.arange(size) - (size - 1) / 2 - centre) / waist_px
        profiles.append(Hermite.basis(order)(math.sqrt(2) * place) * np.exp(-(place**2)))
    field = np.outer(*profiles)
    return (field / np.linalg.norm(field)).astype(np.complex64)


def modes_and_spots(settings: HermiteGauss) -> tuple[np.ndarray, np.ndarray]:
    """The lowest modes, group by group, and a spot for each.

    The spots form a triangle, with mode (m, n) in row m and column n. Sorting to that takes far
    fewer masks than sorting to a line.
    """
    by_group = ((m, group - m) for group in itertools.count() for m in range(group + 1))
    orders = np.array(list(itertools.islice(by_group, settings.count)))
    centres_px = (orders - orders.max(0) / 2) * settings.spot_pitch_px
    modes = [hermite_gauss(settings.size, settings.waist_px, (m, n)) for m, n in orders]
    spots = [
        hermite_gauss(settings.size, settings.spot_waist_px, centre_px=(down, across))
        for down, across in centres_px
    ]
    return np.array(modes), np.array(spots)
