"""Light through a braid, and each sample's gradients back.

Fields are float32 (2, lines, samples): the real parts, then the imaginary ones. A gradient with
respect to fields has the same form.
"""

import numpy as np

from hwflow.design.compiling import compiled
from hwflow.training.growth.braid import Sites


def forward(fields: np.ndarray, sites: Sites, couplings: np.ndarray) -> None:
    """Take `fields` through the MZIs, in place."""
    _forward(fields, sites.first, sites.second, couplings)


def backward(
    fields: np.ndarray, pull: np.ndarray, sites: Sites, couplings: np.ndarray, by_sample: bool
) -> np.ndarray:
    """Take the fields that left, and the loss's gradient by them, back to the inputs in place.

    Returns (3, sites, samples), or its sum over the samples: the gradient by the real and the
    imaginary part of each coupling, and by a phase added to the first line and taken from the
    second ahead of it. A site with no coupling changes no field, so it may be a candidate.
    """
    count, samples = len(couplings), fields.shape[2]
    rows = np.empty((3, count if by_sample else 1, samples), np.float32)
    sums = _backward(fields, pull, sites.first, sites.second, couplings, rows)
    return rows if by_sample else sums


@compiled(fastmath=True)
def _mix(fields: np.ndarray, first: int, second: int, coupling: complex) -> None:
    scale = 1 / np.sqrt(1 + abs(coupling) ** 2)
    own, x, y = np.array([scale, scale * coupling.real, scale * coupling.imag], np.float32)
    real_1, imag_1 = fields[0, first], fields[1, first]
    real_2, imag_2 = fields[0, second], fields[1, second]
    for n in range(len(real_1)):
        a, b, c, d = real_1[n], imag_1[n], real_2[n], imag_2[n]
        real_1[n], imag_1[n] = own * a + x * c - y * d, own * b + x * d + y * c
        real_2[n], imag_2[n] = own * c - x * a - y * b, own * d - x * b + y * a


@compiled(fastmath=True)
def _forward(
    fields: np.ndarray, first: np.ndarray, second: np.ndarray, couplings: np.ndarray
) -> None:
    for site in range(len(couplings)):
        _mix(fields, first[site], second[site], couplings[site])


@compiled(fastmath=True)
def _backward(
    fields: np.ndarray,
    pull: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    couplings: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """For the MZI's matrix R, R⁻¹·dR = [[i·w, dc], [−dc*, −i·w]]/(1 + |c|²), with w = Im(c·dc*)."""
    sums = np.empty((3, len(couplings)))
    for site in range(len(couplings) - 1, -1, -1):
        one, two, coupling = first[site], second[site], couplings[site]
        if coupling != 0:
            _mix(fields, one, two, -coupling)
            _mix(pull, one, two, -coupling)
        scale, x, y = np.array(
            [1 / (1 + abs(coupling) ** 2), coupling.real, coupling.imag], np.float32
        )
        a, b, c, d = fields[0, one], fields[1, one], fields[0, two], fields[1, two]
        e, f, g, h = pull[0, one], pull[1, one], pull[0, two], pull[1, two]
        row = site % rows.shape[1]
        by_real, by_imag, by_phase = rows[0, row], rows[1, row], rows[2, row]
        # A loop that writes one array is vectorised, where one that writes three is not.
        for n in range(len(a)):
            by_phase[n] = f[n] * a[n] - e[n] * b[n] - h[n] * c[n] + g[n] * d[n]
        for n in range(len(a)):
            direct = e[n] * c[n] + f[n] * d[n] - g[n] * a[n] - h[n] * b[n]
            by_real[n] = scale * (direct + y * by_phase[n])
        for n in range(len(a)):
            direct = f[n] * c[n] - e[n] * d[n] + h[n] * a[n] - g[n] * b[n]
            by_imag[n] = scale * (direct - x * by_phase[n])
        for part in range(3):
            sums[part, site] = _total(rows[part, row])
    return sums


@compiled(fastmath=True)
def _total(values: np.ndarray) -> float:
    total = np.float32(0)
    for n in range(len(values)):
        total += values[n]
    return float(total)
