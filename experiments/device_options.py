"""Weigh a broadband coupler and wide guides against the built-in ones, for docs/results-devices.md.

python experiments/device_options.py
"""

from dataclasses import replace

import numpy as np
import shapely
from scipy.optimize import least_squares

from hwflow.devices import Conditions
from hwflow.devices.materials import Strip
from hwflow.devices.solvers import modes, planar, waves

STRIP = Strip("silicon", 1.55, 0.5, 0.22)
BAND = [STRIP.at(Conditions(wavelength_shift_nm=shift)) for shift in (0, -20, 20)]


def index(strip, width_um):
    return modes.straight_index(replace(strip, width_um=width_um))


def coupling(angle_rad):
    return np.where(np.eye(2), np.cos(angle_rad), 1j * np.sin(angle_rad))


def compare_couplers():
    """Lu et al. (Opt. Express 23, 3795): two couplers, with 400 and 600 nm guides between them."""
    rates = [strip.wavenumber * np.subtract(*modes.pair_indices(strip, 0.2)) / 2 for strip in BAND]
    lags = [strip.wavenumber * (index(strip, 0.6) - index(strip, 0.4)) for strip in BAND]

    def broadband(lengths_um):
        first, middle, last = lengths_um
        return np.array(
            [
                coupling(rate * last) * np.exp([0, 1j * lag * middle]) @ coupling(rate * first)
                for rate, lag in zip(rates, lags, strict=True)
            ]
        )

    best = least_squares(lambda um: abs(broadband(um)[:, 0, 1]) ** 2 - 0.5, [35, 1.6, 17]).x
    plain_um = np.pi / 4 / rates[0]
    plain = np.array([coupling(rate * plain_um) for rate in rates])
    for name, length_um, band in (
        ("plain", plain_um, plain),
        ("broadband", best.sum(), broadband(best)),
    ):
        uneven = abs(abs(band[:, 0, 1]) ** 2 - 0.5).max()
        infidelity = max(1 - abs(np.vdot(band[0], matrix)) ** 2 / 4 for matrix in band)
        print(
            f"{name}: {length_um:.0f} µm; in ±20 nm, {uneven:.4f} off even, 1 − F {infidelity:.4f}"
        )


def taper_pair_db(wide_um, taper_um):
    """Out to 10 µm of wide guide and back. Half is solved, lit in phase and in antiphase."""
    guide, port_um = planar.plan_view(STRIP), 5 + taper_um
    edge = [(0, wide_um / 2), (5, wide_um / 2), (port_um, 0.25), (99, 0.25)]
    silicon, window = shapely.Polygon([*edge, (99, 0), (0, 0)]), shapely.box(0, 0, port_um + 2, 3.2)
    basis, indices = planar.meshed(silicon, window, guide)
    operator = waves.wave_operator(basis, indices, guide, (0, port_um + 1.24), (0, 2.4))
    x, y = np.asarray(basis.global_coordinates())
    port, middle = (
        waves.make_port(basis, guide, x - port_um, y),
        basis.get_dofs(lambda at: at[0] < 1e-9),
    )
    (even_in, even_out), (odd_in, odd_out) = (
        port.waves(waves.solve_field(operator, port.source, zero)) for zero in ((), middle.all())
    )
    return -20 * np.log10(abs(even_out / even_in - odd_out / odd_in) / 2)


def compare_widths():
    for width_um, taper_um in (0.5, 0), (1, 5), (2, 10):
        strip = replace(STRIP, width_um=width_um)
        shifts = Conditions(0, 1), Conditions(0, 0, 1), Conditions(0, 0, 0, 1)
        slopes = [
            modes.straight_index(strip.at(shift)) - index(strip, width_um) for shift in shifts
        ]
        print(
            f"{width_um} µm: dn/dT {slopes[0]:.2e}, dn/dw {slopes[1]:.1e}, dn/dt {slopes[2]:.1e};",
            f"two {taper_um} µm tapers lose {taper_pair_db(width_um, taper_um):.3f} dB"
            * (taper_um > 0),
        )


if __name__ == "__main__":
    compare_couplers()
    compare_widths()
