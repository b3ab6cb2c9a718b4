"""The exact kernel of scalar diffraction between two planes of one grid of square pixels.

Fields vary as exp(i(kz − ωt)), so a delay is a positive phase.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np

Slabs = tuple[tuple[float, float], ...]
"""The uniform media that light crosses in turn, as (thickness_um, index)."""

Transfer = Callable[[np.ndarray], np.ndarray]
"""What a plane wave is multiplied by, from its transverse frequency's square in µm⁻²."""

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


def kernel(lags: tuple[int, int], pitch_um: float, transfer: Transfer) -> np.ndarray:
    """The field up to `lags` − 1 rows and columns from a unit sample. It is even along both axes.

    h(x, y) = 4 ∬ H(u, v) cos(2πux) cos(2πvy) du dv over the grid's band, 0 to ½ cycle a pixel.
    Each axis has as many nodes as its own length needs, so a long thin grid is quick.
    """
    if lags[0] < lags[1]:
        return kernel((lags[1], lags[0]), pitch_um, transfer).T
    (nodes, weights), (short_nodes, short_weights) = map(_contour, lags)
    squares, short_squares = (nodes / pitch_um) ** 2, (short_nodes / pitch_um) ** 2
    short_cosines = _cosines(short_nodes, short_weights, np.arange(lags[1]))
    is_square = lags[0] == lags[1]
    across = np.empty((len(nodes), lags[1]), complex)
    for start in range(0, len(nodes), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        # On a square H is symmetric: the blocks below its diagonal and half of those on it give
        # half the sum.
        columns = slice(rows.stop if is_square else None)
        block = transfer(squares[rows, None] + short_squares[columns])
        if is_square:
            block[:, start:] /= 2
        across[rows] = block @ short_cosines[:, columns].T
    if is_square:
        lower = short_cosines @ across
        return lower + lower.T
    return _cosine_sums(nodes, weights, lags[0], across)


def _cosines(nodes: np.ndarray, weights: np.ndarray, lags: np.ndarray) -> np.ndarray:
    return 2 * weights * np.cos(2 * np.pi * np.outer(lags, nodes))


def _cosine_sums(
    nodes: np.ndarray, weights: np.ndarray, lags: int, values: np.ndarray
) -> np.ndarray:
    """`_cosines` of every lag, times `values`, without taking or holding all those cosines.

    cos(a + b) = cos a·cos b − sin a·sin b, where a steps by whole blocks and b within one.
    """
    within_rad = 2 * np.pi * np.outer(np.arange(BLOCK_ROWS), nodes)
    cosines, sines = 2 * weights * np.cos(within_rad), 2 * weights * np.sin(within_rad)
    blocks = []
    for start in range(0, lags, BLOCK_ROWS):
        start_rad = 2 * np.pi * start * nodes
        blocks.append((cosines * np.cos(start_rad) - sines * np.sin(start_rad)) @ values)
    return np.concatenate(blocks)[:lags]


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
    transfer = partial(transfer_function, wavelength_um=wavelength_um, slabs=slabs)
    return _spectrum(shape, pitch_um, transfer)


def spectrum_slope(
    shape: tuple[int, int], wavelength_um: float, pitch_um: float, slabs: Slabs, *, index: float
) -> np.ndarray:
    """How `kernel_spectrum` changes with each further µm of a medium of this `index`."""

    def slope(frequency_squared: np.ndarray) -> np.ndarray:
        along = np.sqrt((index / wavelength_um) ** 2 - frequency_squared + 0j)
        return 2j * np.pi * along * transfer_function(frequency_squared, wavelength_um, slabs)

    return _spectrum(shape, pitch_um, slope)


def _spectrum(shape: tuple[int, int], pitch_um: float, transfer: Transfer) -> np.ndarray:
    rows, columns = (padded_length(side) for side in shape)
    quadrant = kernel((rows // 2 + 1, columns // 2 + 1), pitch_um, transfer)
    lags = [np.minimum(np.arange(length), length - np.arange(length)) for length in (rows, columns)]
    return np.fft.fft2(quadrant[np.ix_(*lags)])


@lru_cache(maxsize=8)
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
