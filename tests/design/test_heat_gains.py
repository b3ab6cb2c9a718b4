"""The heat along wires far longer than its reach, against a plain sum over every heater."""

import numpy as np
import pytest

from hwflow.config.pdk import load_pdk
from hwflow.design.heat_gains import Gains, Sources
from hwflow.devices import device_models

MODEL, LENGTH_UM = device_models(load_pdk("generic")).heater, 135.0


def test_what_a_wire_gains_between_two_points_is_the_sum_over_all_heaters():
    rng = np.random.default_rng(0)
    heater_x_um, heater_y_um = rng.uniform(0, 40_000, 60), 31.75 * rng.integers(4, size=60)
    x_um, wire = np.repeat(np.linspace(-500, 41_000, 30), 4), np.tile(np.arange(4), 30)
    gains = Gains(Sources(heater_x_um, heater_y_um, MODEL, LENGTH_UM), x_um, 31.75 * wire)

    across_um = np.abs(31.75 * wire[4:, None] - heater_y_um)
    start_um, end_um = x_um[:-4, None] - heater_x_um, x_um[4:, None] - heater_x_um
    under_um = np.clip([start_um, end_um], -LENGTH_UM / 2, LENGTH_UM / 2)
    wanted = MODEL.crosstalk_between(across_um, start_um, end_um)
    wanted -= (across_um == 0) * MODEL.crosstalk_between(0.0, *under_um)
    chosen, drive_rad = rng.permutation(60)[:20], rng.uniform(0, 6, 60)
    shares, gained_rad = gains.shares(chosen), gains.phases_rad(drive_rad)
    assert wanted.max() > 0.03
    assert shares[4:] - shares[:-4] == pytest.approx(wanted[:, chosen], abs=1e-6)
    assert gained_rad[4:] - gained_rad[:-4] == pytest.approx(wanted @ drive_rad, abs=1e-5)
