"""Chips under the full device models: as read from their polygons, and as SAX finds them."""

import json
import re

import numpy as np
import pytest
import shapely
from scipy.stats import unitary_group

from hwflow.chip.cells import curves
from hwflow.chip.cells.kit import Kit
from hwflow.chip.cells.paths import unit_drifts_rad
from hwflow.chip.cells.tiles import make_tiles
from hwflow.chip.netlist import MODELS
from hwflow.design.clements import clements_mesh, svd_layer
from hwflow.design.decomposition import decompose
from hwflow.design.elements import TYPES, Kind
from hwflow.design.network import Design, MeshLayer
from hwflow.design.response import DeviceResponse, response_of
from hwflow.devices import Conditions, PhaseErrors, device_models
from hwflow.devices.lengths import OpticalLengths
from hwflow.verify.chip.transfer import fidelity
from hwflow.verify.geometry.curvature import measure_bends
from tests.chip.layouts import GENERIC, compiled, driven
from tests.chip.test_foundry import foundry_pdk
from tests.verify.chips import Chip

UNITARY = unitary_group.rvs(8, random_state=0)
MESH = Design(layers=(MeshLayer(decompose(UNITARY)),))
PRUNED = compiled(svd_layer(5, 4), kept=0.4, seed=1)


def pdk_of(folder, template, real):
    return GENERIC if template == "generic" else foundry_pdk(folder, template, real)


def solver(chip):
    """The first layer's matrix from the polygons, against conditions and errors."""
    layer = chip.read_back().layers[0].working
    return lambda *where: layer.network.matrix(layer.heat_rad, *where)


def sax_matrices(chip, models, **settings):
    sax = pytest.importorskip("sax")
    circuit, _ = sax.circuit(json.loads((chip.folder / "netlist.json").read_text()), models=models)
    found, (outputs, inputs) = circuit(**settings), chip.design.circuits[0].matrix().shape
    dark = np.zeros(np.shape(settings.get("wl")))
    entries = [
        [found.get((f"L0IN{i}", f"L0OUT{o}"), dark) for i in range(inputs)] for o in range(outputs)
    ]
    return np.moveaxis(np.array(entries), (0, 1), (-2, -1))


def distance(wanted, found):
    """As a share of the norm, but for a common phase."""
    common = np.exp(1j * np.angle(np.vdot(found, wanted)))
    return np.linalg.norm(wanted - common * found) / np.linalg.norm(wanted)


@pytest.mark.parametrize(
    ("template", "real"),
    [("generic", False)]
    + [(name, real) for name in ("siepic-ebeam", "cornerstone-220") for real in (False, True)],
)
def test_an_8_port_unitary_reads_back_with_every_loss(tmp_path, template, real):
    pdk = pdk_of(tmp_path, template, real)
    die = pdk.die.model_copy(update={"max_width_mm": 12, "max_height_mm": 5})
    back = Chip(tmp_path, MESH, pdk.model_copy(update={"die": die})).write().read_back()
    lossy = back.layers[0].transfer.lossy
    assert back.faults == []
    assert fidelity(UNITARY, lossy / np.linalg.norm(lossy)) > 0.99


def siepics_own_coupler(pdk):
    """A SAX model from SiEPIC's file, less the straight guide that the netlist leaves out."""
    blocks = re.findall(
        r"\('port (\d)','TE',1,'port (\d)',1,'transmission'\)\s*\(\d+,\s*3\)([^(]+)",
        pdk.devices.coupler.data_paths()[0].read_text(),
    )
    tables = {
        (int(a), int(b)): np.array(rows.split(), float).reshape(-1, 3) for a, b, rows in blocks
    }
    guide = device_models(pdk).guide
    names = {1: "in0", 2: "in1", 3: "out0", 4: "out1"}

    def coupler(wl=1.55):
        wl = np.asarray(wl)
        straight = np.exp(1j * guide.phase_rad(70.75, Conditions(1000 * (wl - 1.55))))
        found = {}
        for (leaving, entering), table in tables.items():
            if (leaving > 2) != (entering > 2):
                hertz, size, phase_rad = table[table[:, 0].argsort()].T
                at = 299_792_458e6 / wl
                field = np.exp(1j * np.interp(at, hertz, np.unwrap(phase_rad)))
                found[names[entering], names[leaving]] = (
                    np.interp(at, hertz, size) * field / straight
                )
        return found

    return coupler


def test_sax_with_siepics_own_file_agrees_at_the_centre_and_off_it(tmp_path):
    pdk = foundry_pdk(tmp_path, "siepic-ebeam", real=True)
    chip = Chip(tmp_path, MESH, pdk, core_only=True).write()
    shifts_nm, ours = np.array([0, -15, -5, 5, 15]), solver(chip)
    models = MODELS | {"coupler": siepics_own_coupler(chip.pdk)}
    theirs = sax_matrices(chip, models, wl=1.55 + shifts_nm / 1000)
    written = sax_matrices(chip, MODELS, wl=1.55 + shifts_nm / 1000)
    assert fidelity(UNITARY, theirs[0] / np.linalg.norm(theirs[0])) > 0.99
    for shift_nm, by_file, by_models in zip(shifts_nm, theirs, written, strict=True):
        found = ours(Conditions(shift_nm))
        assert distance(found, by_file) < 0.01
        assert distance(found, by_models) < 0.02
    assert distance(theirs[0], theirs[-1]) > 0.04


def test_the_netlist_follows_the_polygons_with_wavelength(tmp_path):
    assert set(PRUNED.circuits[0].kind) == set(Kind) - {Kind.COUPLER}
    chip = Chip(tmp_path, PRUNED, GENERIC, core_only=True).write()
    ours, theirs = solver(chip), sax_matrices(chip, MODELS, wl=np.array([1.53, 1.55, 1.56]))
    for shift_nm, found in zip((-20, 0, 10), theirs, strict=True):
        assert distance(ours(Conditions(shift_nm)), found) < 0.005
    assert distance(theirs[1], theirs[0]) > 0.1


def test_a_spectrum_is_the_matrix_at_each_wavelength(tmp_path, monkeypatch):
    monkeypatch.setattr("hwflow.verify.chip.transfer.FIELDS_AT_ONCE", 500)
    layer = Chip(tmp_path, PRUNED, GENERIC).write().read_back().layers[0].working
    shifts_nm = np.array([-20, -3, 0, 0.1, 10])
    wanted = [layer.network.matrix(layer.heat_rad, Conditions(nm)) for nm in shifts_nm]
    assert distance(wanted[0], wanted[2]) > 0.1
    found = layer.network.spectrum(layer.heat_rad, shifts_nm)
    assert found == pytest.approx(np.array(wanted), abs=1e-5)


def test_a_wired_chips_netlist_holds_its_heat_and_its_gratings(tmp_path):
    chip = Chip(tmp_path, PRUNED, GENERIC).write()
    ours, theirs = solver(chip), sax_matrices(chip, MODELS, wl=np.array([1.55, 1.565]))
    for shift_nm, found in zip((0, 15), theirs, strict=True):
        assert np.abs(found) == pytest.approx(np.abs(ours(Conditions(shift_nm))), abs=0.006)
    assert np.linalg.norm(theirs[1]) < 0.95 * np.linalg.norm(theirs[0])


def test_a_netlist_for_another_wavelength_is_centred_on_it(tmp_path):
    chip = Chip(tmp_path, driven(clements_mesh(2)), GENERIC).write()
    netlist = json.loads((tmp_path / "netlist.json").read_text())
    centred = sax_matrices(chip, MODELS)
    for instance in netlist["instances"].values():
        instance["settings"] |= {"wl": 1.31, "centre_um": 1.31}
    (tmp_path / "netlist.json").write_text(json.dumps(netlist))
    assert sax_matrices(chip, MODELS) == pytest.approx(centred)
    assert sax_matrices(chip, MODELS, wl=1.32) != pytest.approx(centred)


def drifted(circuit, pdk, conditions, errors):
    """The circuit's matrix, from nothing but its elements and what their tiles say of drift."""
    kit = Kit(pdk)
    models, tiles = kit.models, make_tiles(kit, [circuit])
    coupler = models.coupler
    response = DeviceResponse.lossy(
        coupler.loss_db(conditions),
        models.crossing.loss_db(conditions),
        coupler.cross_power(conditions),
    )
    field = np.zeros((circuit.wires + 1, len(circuit.inputs)), complex)
    field[:-1] = np.arange(circuit.wires)[:, None] == circuit.inputs
    for kind, wire, phase_rad in zip(circuit.kind, circuit.wire, circuit.phase_rad, strict=True):
        element, paths = TYPES[kind], tiles[kind].paths
        drift = paths.drift(unit_drifts_rad(models, conditions, errors))
        bends_db = [
            a.bend_db + b.bend_db for a, b in zip(paths.entering, paths.leaving, strict=True)
        ]
        scale = models.guide.wavenumber(conditions) / models.guide.wavenumber()
        phasor = np.exp(1j * (phase_rad % (2 * np.pi)) * scale)
        if element.is_delay:
            phasor = np.exp(1j * (phase_rad + kit.delay_drift_rad(phase_rad, conditions, errors)))
        matrix = np.array(element.matrix(phasor, [response.coupler] * 2, response.crossing))
        field[wire : wire + 2] *= np.exp(1j * drift.entering_rad)[:, None]
        field[wire : wire + element.wires] = matrix @ field[wire : wire + element.wires]
        field[wire : wire + 2] *= np.exp(1j * drift.leaving_rad)[:, None]
        field[wire : wire + 2] *= 10 ** ((paths.idle.bend_db - np.array(bends_db))[:, None] / 20)
    return field[circuit.outputs] * (circuit.outputs >= 0)[:, None]


@pytest.mark.parametrize("template", ["generic", "siepic-ebeam"])
def test_tiles_say_how_far_their_routes_drift(tmp_path, template):
    chip = Chip(tmp_path, PRUNED, pdk_of(tmp_path, template, True), core_only=True).write()
    ours = solver(chip)
    for where in (
        (Conditions(12, 20, 6, -3), PhaseErrors()),
        (Conditions(), PhaseErrors(coupler_rad=0.4, crossing_rad=-0.7, bend_rad=0.1)),
    ):
        found, wanted = ours(*where), drifted(PRUNED.circuits[0], chip.pdk, *where)
        assert fidelity(wanted, found) > 0.9999
        assert fidelity(ours(), found) < 0.995


def test_a_lopsided_couplers_mzi_is_crossed_across_its_band(tmp_path):
    design = driven(clements_mesh(2), kept=0)
    ours = solver(Chip(tmp_path, design, pdk_of(tmp_path, "siepic-ebeam", True), True).write())
    for conditions in Conditions(), Conditions(-20), Conditions(20):
        power = np.abs(ours(conditions)) ** 2
        assert np.trace(power) < 0.003 * power.sum()


def faults_of(chip):
    back = chip.read_back()
    return {fault.rule.name for fault in back.faults}, back.layers[0].fidelity


def test_a_layout_matched_by_drawn_length_fails(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(OpticalLengths, "bend_nm2", 0.0)
        chip = Chip(tmp_path, PRUNED, GENERIC, core_only=True).write()
    rules, score = faults_of(chip)
    assert "path length" in rules
    assert score < 0.999


def test_a_layout_drawn_for_an_ideal_coupler_fails(tmp_path):
    pdk = foundry_pdk(tmp_path, "siepic-ebeam", real=True)
    ideal = pdk.devices.coupler.model_copy(update={"s_parameters": None})
    cells = pdk.foundry_cells.model_copy(update={"coupler": ideal})
    chip = Chip(tmp_path, MESH, pdk.model_copy(update={"foundry_cells": cells}), True).write()
    assert faults_of(chip)[0] == set()
    chip.pdk = pdk
    rules, score = faults_of(chip)
    assert "path length" in rules
    assert score < 0.5


def test_arms_a_whole_wave_apart_fail(tmp_path):
    chip = Chip(tmp_path, driven(clements_mesh(2), kept=0), GENERIC, core_only=True).write()
    guides = chip.bare_guides()
    chip.lengthen(guides[2], 1550 / 2.4455)
    back = chip.read_back()
    assert back.layers[0].fidelity > 0.999
    assert any("63" in fault.message for fault in back.faults if fault.rule.name == "path length")


def test_the_response_is_the_models(tmp_path):
    assert response_of(GENERIC).cross_share == 0.5
    assert response_of(GENERIC).crossing_db == pytest.approx(0.06, abs=0.001)
    lopsided = response_of(foundry_pdk(tmp_path, "siepic-ebeam", real=True))
    assert lopsided.is_regular
    assert lopsided.cross_share == pytest.approx(0.494, abs=0.001)
    assert lopsided.coupler_db == pytest.approx(0.029, abs=0.001)


@pytest.mark.parametrize("seed", range(20))
def test_curvature_is_measured_through_rounding(seed):
    rng, moves = np.random.default_rng(seed), curves.straight(3000)
    for side in rng.choice([-1, 1]) * np.array([1, -1, 1]):
        moves += curves.arc(rng.uniform(4000, 20_000), side * rng.uniform(0.5, 1.5))
        moves += curves.straight(rng.choice([0, 250, 4000]))
    found = measure_bends(shapely.Polygon(curves.ribbon(moves, 500)), 500)
    wanted = sum(turn**2 / length for length, turn in moves if turn)
    assert found.bending_per_nm == pytest.approx(wanted, rel=0.01)
    assert found.turn_rad.sum() == pytest.approx(curves.ideal_turn(moves), rel=0.01)


def test_a_spirals_curvature_is_measured_too():
    along_nm = np.linspace(0, 12_000, 49)
    heading = along_nm**2 / (2 * 5000 * 12_000)
    centre = np.cumsum(250 * np.exp(1j * heading))
    line = shapely.LineString(np.column_stack([centre.real, centre.imag]))
    ribbon = shapely.transform(line.buffer(250, cap_style="flat", join_style="mitre"), np.rint)
    wanted = 12_000 / 3 / 5000**2
    assert measure_bends(ribbon, 500).bending_per_nm == pytest.approx(wanted, rel=0.07)
