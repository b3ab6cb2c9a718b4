import pytest
import yaml

from hwflow.chip import footprint
from hwflow.config.pdk import load_pdk
from hwflow.config.process import load_process
from hwflow.config.schema import flatten
from hwflow.errors import InputError
from tests.chip.layouts import edited_pdk

SQUARE = [[0, 1], [0, -1], [9, 1], [9, -1]]
ABSORBER = {"cell": "T", "ports_um": [[0, 0]]}


@pytest.mark.parametrize("name", ["generic", "siepic-ebeam", "cornerstone-220"])
def test_every_source_names_a_value_and_the_rest_are_assumed(name):
    pdk = load_pdk(name)
    keys = [f"{key}." for key, _ in flatten(pdk.model_dump())]
    assert all(any(key.startswith(f"{source}.") for key in keys) for source in pdk.sources)
    assert "heater.sheet_ohm" in pdk.assumed_values()
    assert "waveguide.n_eff" not in pdk.assumed_values()


def test_a_pdk_that_gives_no_bend_loss_assumes_none(tmp_path):
    values = load_pdk("generic").model_dump(mode="json")
    del values["losses"]["bend_db"]
    (tmp_path / "pdk.yaml").write_text(yaml.safe_dump(values))
    assert load_pdk(tmp_path / "pdk.yaml").assumed_values()["losses.bend_db"] == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"waveguide": {"wavelength_um": 1550}}, "waveguide.wavelength_um"),
        ({"waveguide": {"wavelength_um": 1.55e-6}}, "waveguide.wavelength_um"),
        ({"waveguide": {"pitch_um": 30}}, "waveguide.pitch_um is 30, but .* at least 31.6"),
        ({"heater": {"lenght_um": 100}}, "Did you mean 'length_um'"),
        ({"pads": {"pitch_um": 82}}, "pads.pitch_um is 82"),
        ({"pads": {"opening_inset_um": 39}}, "pads.width_um is 80"),
        ({"layers": {"metal": [1, 0]}}, "silicon and metal are both 1/0"),
        ({"use_foundry_cells": True}, "no foundry_cells"),
        ({"cells": {"coupler": {"cell": "C", "ports_um": SQUARE[::-1]}}}, "corners of a rectangle"),
        ({"cells": {"crossing": {"cell": "X", "ports_um": SQUARE}}}, "four equal arms"),
        ({"cells": {"grating": {"cell": "a/b"}}}, "cells.grating.cell"),
        ({"cells": {"terminator": ABSORBER | {"fibre_um": [1, 0]}}}, "only a grating has fibre_um"),
        ({"cells": {"terminator": ABSORBER | {"loss_db": 1}}}, "loss_db has no meaning"),
    ],
)
def test_a_mistake_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        edited_pdk(tmp_path, **changes)


def test_a_crossing_too_large_for_the_pitch_is_refused(tmp_path):
    crossing = {"cell": "X", "ports_um": [[-14, 0], [14, 0], [0, -14], [0, 14]]}
    with pytest.raises(InputError, match=r"Raise waveguide\.pitch_um"):
        footprint([], edited_pdk(tmp_path, cells={"crossing": crossing}))


@pytest.mark.parametrize(("load", "name"), [(load_pdk, "etched-silica"), (load_process, "generic")])
def test_the_other_kind_of_template_is_named_as_such(load, name):
    with pytest.raises(InputError, match="another kind of file"):
        load(name)
