"""The exact kernel of scalar diffraction between two planes of one square grid.

Fields vary as exp(i(kz − ωt)), so a delay is a positive phase.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

import numpy as np

Slabs = tuple[tuple[float, float], ...]
"""The uniform media that light crosses in turn, as (thickness_um, index)."""

BLOCK_ROWS = 64


def transfer_function(
    frequency_squared: np.ndarray, wavelength_um: float, slabs: Slabs
) -> np.ndarray:
    """exp(iΣ k_z·d) for plane waves of transverse frequency f, given as f² in µm⁻²."""
    thickness_um: dict[float, float] = defaultdict(float)
    for slab_um, index in slabs:
        thickness_um[index] += slab_um
    waves = sum(
        total_um * np.sqrt((index / wavelength_um) ** 2 - frequency_squared + 0j)
        for index, total_um in thickness_um.items()
    )
    return np.exp(2j * np.pi * waves)


def kernel(lags: int, wavelength_um: float, pitch_um: float, slabs: Slabs) -> np.ndarray:
    """The field at 0 to `lags` − 1 pixels from a unit sample. It is even along both axes.

    h(x, y) = 4 ∬ H(u, v) cos(2πux) cos(2πvy) du dv over the grid's band, 0 to ½ cycle a pixel.
    """
    nodes, weights = _contour(lags)
    cosines = 2 * weights * np.cos(2 * np.pi * np.outer(np.arange(lags), nodes))
    squares = (nodes / pitch_um) ** 2
    # H is symmetric, so the blocks below its diagonal and half of those on it give half the sum.
    half = np.empty((len(nodes), lags), complex)
    for start in range(0, len(nodes), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        block = transfer_function(squares[rows, None] + squares[: rows.stop], wavelength_um, slabs)
        block[:, start:] /= 2
        half[rows] = block @ cosines[:, : rows.stop].T
    lower = cosines @ half
    return lower + lower.T


def padded_length(length: int) -> int:
    """A quick FFT length, a multiple of 8, on which `length` samples convolve without wrapping."""
    # Imported here because every design loads this module, and most never propagate light.
    from scipy.fft import next_fast_len

    return 8 * next_fast_len(-(-length // 4), real=True)


@lru_cache(maxsize=8)
def kernel_spectrum(
    shape: tuple[int, int], wavelength_um: float, pitch_um: float, slabs: Slabs
) -> np.ndarray:
    """The FFT, on the padded grid, of the kernel cropped to the lags that the aperture sees."""
    lengths = [padded_length(side) for side in shape]
    quadrant = kernel(max(lengths) // 2 + 1, wavelength_um, pitch_um, slabs)
    lags = [np.minimum(np.arange(length), length - np.arange(length)) for length in lengths]
    return np.fft.fft2(quadrant[np.ix_(*lags)])


def _contour(lags: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights of a path from 0 to ½ that dips below the real axis.

    On the axis, H has a branch point where waves turn evanescent and oscillates without bound
    before it. H is analytic below the axis, so the integral is the same there, and rays that
    would land far outside the aperture are damped instead of aliased. The dip is shallow enough
    that the cosines grow by only e^π. Panels shrink towards both ends, where nothing is damped.
    """
    dip = 0.5 / max(lags, 8)
    first, last = dip * (1 - 1j), 0.5 - dip * 1j
    shrinking = np.append(0, 3.0 ** np.arange(-7, 1))
    pieces = [
        _gauss_panels(first * shrinking, 8),
        _gauss_panels(np.linspace(first, last, 3 + lags // 4), 16),
        _gauss_panels(0.5 + (last - 0.5) * shrinking[::-1], 8),
    ]
    nodes, weights = np.concatenate(pieces, axis=1)
    return nodes, weights


def _gauss_panels(edges: Iterable[complex], order: int) -> np.ndarray:
    points, weights = np.polynomial.legendre.leggauss(order)
    panels = [((a + b + (b - a) * points) / 2, (b - a) * weights / 2) for a, b in pairwise(edges)]
    return np.concatenate(panels, axis=1)
