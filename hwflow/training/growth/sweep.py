"""Light through a braid, and each sample's gradients back.

Fields are float32 (2, lines, samples): the real parts, then the imaginary ones. A gradient with
respect to fields has the same form.
"""

from dataclasses import dataclass

import numpy as np

from hwflow.design.compiling import compiled
from hwflow.training.growth.braid import Sites

# Every MZI reads the same table of errors, from a place of its own among this many.
_STARTS = 1021
# A coupling below this is that of an MZI that has been cut, or is not there yet.
_ABSENT = 1e-6


@dataclass(frozen=True, eq=False)
class Noise:
    """An error for each sample at each MZI: a small rotation of its two lines, ahead of it."""

    sigma_rad: float
    """That of θ, and of the phase between the MZI's inputs."""
    table: np.ndarray
    """(4, places): the real and imaginary parts of α and β in [[α, β], [−β*, α*]]."""

    @classmethod
    def drawn(cls, sigma_rad: float, samples: int, rng: np.random.Generator) -> "Noise":
        turn = rng.normal(0, sigma_rad / 2, (3, (samples + _STARTS) * (sigma_rad > 0)))
        # θ moves a coupling along its own direction, which is any, so its two parts share that.
        table = np.vstack([np.ones(turn.shape[1]), turn[0], turn[1:] / np.sqrt(2)])
        return cls(sigma_rad, (table / np.linalg.norm(table, axis=0)).astype(np.float32))

    def harm(self, by_site: np.ndarray) -> np.ndarray:
        """The loss that it adds at each site, from the rows that `backward` gives."""
        curvature = np.einsum("psn,psn->ps", by_site, by_site)
        return self.sigma_rad**2 / 8 * (curvature[:2].mean(0) + curvature[2])

    def starts(self, sites: Sites, layer: int) -> np.ndarray:
        return (
            389 * layer + 97 * sites.column + 13 * np.minimum(sites.first, sites.second)
        ) % _STARTS


def forward(
    fields: np.ndarray, sites: Sites, couplings: np.ndarray, noise: Noise, layer: int
) -> None:
    """Take `fields` through the MZIs, in place."""
    _forward(fields, sites.first, sites.second, couplings, noise.table, noise.starts(sites, layer))


def backward(
    fields: np.ndarray,
    pull: np.ndarray,
    sites: Sites,
    couplings: np.ndarray,
    noise: Noise,
    layer: int,
    by_sample: bool,
) -> np.ndarray:
    """Take the fields that left, and the loss's gradient by them, back to the inputs in place.

    Returns (3, sites, samples), or its sum over the samples: the gradient by the real and the
    imaginary part of each coupling, and by a phase added to the first line and taken from the
    second ahead of it. A site with no coupling changes no field, so it may be a candidate.
    """
    rows = np.empty((3, len(couplings) if by_sample else 1, fields.shape[2]), np.float32)
    errors = noise.table, noise.starts(sites, layer)
    sums = _backward(fields, pull, sites.first, sites.second, couplings, *errors, rows)
    return rows if by_sample else sums


@compiled(fastmath=True)
def _disturb(
    fields: np.ndarray, first: int, second: int, table: np.ndarray, start: int, way: int
) -> None:
    """`way` is 1, or −1 to undo it."""
    if not table.shape[1]:
        return
    sign, real_1, imag_1 = np.float32(way), fields[0, first], fields[1, first]
    real_2, imag_2 = fields[0, second], fields[1, second]
    owns, turns, xs, ys = table[0, start:], table[1, start:], table[2, start:], table[3, start:]
    for n in range(len(real_1)):
        own, turn, x, y = owns[n], sign * turns[n], sign * xs[n], sign * ys[n]
        a, b, c, d = real_1[n], imag_1[n], real_2[n], imag_2[n]
        real_1[n] = own * a - turn * b + x * c - y * d
        imag_1[n] = own * b + turn * a + x * d + y * c
        real_2[n] = own * c + turn * d - x * a - y * b
        imag_2[n] = own * d - turn * c - x * b + y * a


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
    fields: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    couplings: np.ndarray,
    table: np.ndarray,
    starts: np.ndarray,
) -> None:
    for site in range(len(couplings)):
        if abs(couplings[site]) > _ABSENT:
            _disturb(fields, first[site], second[site], table, starts[site], 1)
        _mix(fields, first[site], second[site], couplings[site])


@compiled(fastmath=True)
def _backward(
    fields: np.ndarray,
    pull: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    couplings: np.ndarray,
    table: np.ndarray,
    starts: np.ndarray,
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
        if abs(coupling) > _ABSENT:
            _disturb(fields, one, two, table, starts[site], -1)
            _disturb(pull, one, two, table, starts[site], -1)
    return sums


@compiled(fastmath=True)
def _total(values: np.ndarray) -> float:
    total = np.float32(0)
    for n in range(len(values)):
        total += values[n]
    return float(total)
