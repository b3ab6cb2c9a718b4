"""The writer cancels the heat by its own model, and `verify` judges that by another."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import unitary_group

from hwflow.chip import write_chip
from hwflow.chip.built import build
from hwflow.chip.drift import device_phases
from hwflow.config.pdk import load_pdk
from hwflow.design.decomposition import realize
from hwflow.design.network import Design
from hwflow.design.variation import no_errors
from hwflow.devices import Conditions, PhaseErrors
from hwflow.nn import Interferometer
from hwflow.verify.chip import read_back_chip
from hwflow.verify.chip.transfer import fidelity

PDK = load_pdk("generic")
DESIGN = Design(layers=(realize(unitary_group.rvs(6, random_state=0)),))


def read_back(design, folder):
    write_chip(design, PDK, folder)
    return read_back_chip(folder / "chip.gds", design, PDK, is_as_exported=True)


def test_heat_spoils_a_matrix_unless_it_is_cancelled(tmp_path):
    uncancelled = read_back(replace(DESIGN, is_built=True), tmp_path)
    assert uncancelled.layers[0].fidelity < 0.97
    assert "fidelity" in uncancelled.faults[0].message
    cancelled = read_back(DESIGN, tmp_path)
    assert not cancelled.faults
    assert cancelled.layers[0].fidelity > 0.9995


def test_the_heat_on_feeds_and_on_winding_guides_is_cancelled_too(tmp_path):
    large = Design(layers=(realize(unitary_group.rvs(14, random_state=0)),))
    (layer,) = read_back(large, tmp_path).layers
    assert layer.fidelity > 0.998
    # The bends of the delays that cancel it lose light, which the gain must make up for.
    assert build(large, PDK).layers[0].gain == pytest.approx(layer.needed_gain, rel=1e-3)


def test_a_built_design_is_drawn_as_it_stands():
    built = build(DESIGN, PDK)
    again = build(built.design, PDK)
    np.testing.assert_array_equal(again.circuits[0].phase_rad, built.circuits[0].phase_rad)


def test_the_errors_that_robustness_draws_are_those_of_the_polygons(tmp_path):
    built, layer = build(DESIGN, PDK), read_back(DESIGN, tmp_path).layers[0]
    (circuit,), shared = built.circuits, PhaseErrors(coupler_rad=0.3, bend_rad=0.02)
    found = layer.working.network.matrix(layer.working.heat_rad, errors=shared)
    assert fidelity(DESIGN.circuits[0].matrix(), found / np.linalg.norm(found)) < 0.9

    everywhere = Conditions(width_shift_nm=np.zeros(len(circuit)))
    drift = no_errors(circuit)
    drift.lead_rad[:] = device_phases(built.plan)(circuit, everywhere, shared)
    errors = built.heat.errors([circuit])[0] + drift
    modelled = Interferometer(circuit).matrix(errors=errors).numpy(force=True)
    assert fidelity(modelled, found / np.linalg.norm(found)) == pytest.approx(1, abs=0.005)
