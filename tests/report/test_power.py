from dataclasses import replace

import numpy as np
import pytest

from hwflow.design.circuit import Heater
from hwflow.design.clements import svd_layer
from hwflow.report.power import assumed_in_pdk, power_report, variants
from tests.chip.layouts import GENERIC


def report(omitted):
    """Two 2-port meshes and two attenuators at π/2, pruned to one φ at −0.01 rad."""
    dense = svd_layer(2, 2)
    dense = replace(dense, phase_rad=np.full(10, np.pi / 2))
    heater = np.array([Heater.DRIVEN] + [omitted] * 9, np.uint8)
    pruned = replace(dense, heater=heater, phase_rad=np.array([-0.01] + [0] * 9))
    return power_report(variants([dense], [pruned], None), [pruned], GENERIC, False)


@pytest.mark.parametrize("omitted", [Heater.ABSENT, Heater.UNPOWERED])
def test_figures_worked_out_on_paper(omitted):
    found, power_mw = report(omitted), 25 * (2 - 0.01 / np.pi)
    assert found.static_power_mw == pytest.approx(power_mw)
    assert found.saving_against_unpruned == pytest.approx(1 - power_mw / 125)
    assert found.saving_against_uniform_phases == pytest.approx(1 - power_mw / 250)
    assert found.power_by_kind_mw["unpruned"] == pytest.approx(
        {"theta": 25, "phi": 75, "sigma": 25}
    )
    counts = {
        name: (each["heaters"], each["driven_heaters"]) for name, each in found.designs.items()
    }
    assert counts == {"unpruned": (10, 10), "gated": (10, 1), "removed": (1, 1)}


def test_only_unsourced_values_in_use_are_listed_as_assumed():
    whole, core = assumed_in_pdk(GENERIC, False), assumed_in_pdk(GENERIC, True)
    assert {"losses.coupler_db", "pads.max_rows"} <= set(whole)
    assert not {"heater.power_per_pi_mw", "variation.dac_bits"} & set(whole)
    assert "pads.max_rows" not in core
