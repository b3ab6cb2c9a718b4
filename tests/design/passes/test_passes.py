from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from hwflow.design.circuit import Heater
from hwflow.design.clements import clements_mesh, svd_layer
from hwflow.design.elements import Kind
from hwflow.design.network import Design, MeshLayer
from hwflow.design.passes import compile_design
from hwflow.design.passes.dead import drop_dead
from hwflow.design.passes.delays import settle_delays
from hwflow.design.passes.fold import fold
from hwflow.design.passes.heaters import fix_redundant, merge_series
from hwflow.design.passes.netlist import Element, Netlist
from hwflow.design.passes.route import route
from hwflow.design.passes.schedule import schedule

COUPLER = np.array([[1, 1j], [1j, 1]]) / np.sqrt(2)
CLASSES = ("yes", "no")
"""A design that has classes is read by detectors."""


def block(kind, phase):
    mzi = COUPLER @ np.diag([np.exp(1j * phase), 1]) @ COUPLER
    if kind in (Kind.MZI, Kind.ATTENUATOR):
        return mzi if kind == Kind.MZI else mzi[1:, :1]
    return np.exp(1j * phase) * (np.eye(2)[::-1] if kind == Kind.CROSSING else np.eye(1))


def propagate(size, blocks, ports, fields):
    """One small matrix product an element; shares nothing with the passes."""
    state = np.zeros((size, fields.shape[1]), complex)
    state[ports.inputs[ports.inputs >= 0]] = fields[ports.inputs >= 0]
    for rows, matrix in blocks:
        state[rows] = matrix @ state[rows]
    return np.array([abs(state[n]) if n >= 0 else 0 * abs(fields[0]) for n in ports.outputs])


def circuit_reads(circuit, fields):
    matrices = map(block, circuit.kind, circuit.phase_rad)
    blocks = [(slice(w, w + len(m)), m) for w, m in zip(circuit.wire, matrices, strict=True)]
    return propagate(circuit.wires, blocks, circuit, fields)


def netlist_reads(netlist, fields):
    """A line follows its light through a crossing, so that swap is undone."""
    blocks = [
        (list(e.lines), block(e.kind, e.phase_rad)[:: -1 if e.kind == Kind.CROSSING else 1])
        for e in netlist.elements
    ]
    return propagate(netlist.lines, blocks, netlist, fields)


def design_reads(design, fields):
    for layer in design.layers:
        reading = layer.gain * circuit_reads(layer.circuit, fields)
        fields = np.logaddexp(0, reading)
    return reading


def random_fields(rng, inputs):
    return rng.normal(size=(inputs, 6)) + 1j * rng.normal(size=(inputs, 6))


def pruned(circuit, rng, keep, trim=0.0):
    heater = rng.choice(3, len(circuit), p=[(1 - keep) * (1 - trim), (1 - keep) * trim, keep])
    phase = rng.uniform(0, 2 * np.pi, len(circuit)) * (heater == Heater.DRIVEN)
    return replace(circuit, heater=heater.astype(np.uint8), phase_rad=phase)


def random_design(rng):
    widths = rng.integers(1, 13, rng.integers(2, 5))
    keep, trim = rng.choice([0.03, 0.1, 0.3, 0.7, 1]), rng.choice([0, 0, 0.1])
    circuits = [
        pruned(svd_layer(*widths[i : i + 2]), rng, keep, trim) for i in range(len(widths) - 1)
    ]
    if rng.random() < 0.3:
        inputs = circuits[-1].inputs
        circuits[-1] = replace(
            circuits[-1], inputs=np.where(rng.random(len(inputs)) < 0.3, -1, inputs)
        )
    layers = tuple(MeshLayer(circuit, rng.uniform(0.5, 2)) for circuit in circuits)
    return Design(CLASSES, layers=layers)


def compiled(circuit, crossing_phase_rad=0.0):
    return compile_design(
        Design(CLASSES, layers=(MeshLayer(circuit),)), crossing_phase_rad
    ).circuits[0]


def assert_well_formed(circuit, crossing_phase_rad):
    assert sorted(set(circuit.column)) == list(range(circuit.columns))
    assert (np.diff(circuit.column * circuit.wires + circuit.wire) > 0).all()
    for column in range(circuit.columns):
        (kind,) = set(circuit.kind[circuit.column == column])
        wires, width = circuit.wire[circuit.column == column], len(block(kind, 0))
        assert (np.diff([*wires, circuit.wires]) >= width).all()
    fixed = np.isin(circuit.kind, [Kind.CROSSING, Kind.DELAY])
    assert (circuit.has_heater == ~fixed).all()
    assert (circuit.phase_rad[circuit.heater == Heater.UNPOWERED] == 0).all()
    assert np.allclose(circuit.phase_rad[circuit.kind == Kind.CROSSING], crossing_phase_rad)
    assert ((circuit.phase_rad >= 0) & (circuit.phase_rad < 2 * np.pi)).all()


@pytest.mark.parametrize("seed", range(40))
def test_each_pass_keeps_every_detected_output(seed):
    rng = np.random.default_rng(seed)
    circuit = random_design(rng).circuits[-1]
    fields = random_fields(rng, len(circuit.inputs))
    expected, netlist = circuit_reads(circuit, fields), circuit
    routed = lambda netlist: route(netlist, 0.7)  # noqa: E731
    for step in (fold, drop_dead, merge_series, fix_redundant, schedule, routed, settle_delays):
        netlist = step(netlist)
        assert abs(netlist_reads(netlist, fields) - expected).max() < 1e-9, step


@pytest.mark.parametrize("seed", range(40))
def test_compiling_once_or_twice_keeps_a_network_and_never_adds_power(seed):
    rng = np.random.default_rng(1000 + seed)
    design = random_design(rng)
    fields = random_fields(rng, len(design.circuits[0].inputs))
    expected = design_reads(design, fields)
    for crossing_phase_rad in (rng.choice([0, np.pi / 2, 1.234]), 5.0):
        before, design = design, compile_design(design, crossing_phase_rad)
        assert abs(design_reads(design, fields) - expected).max() < 1e-9
        for old, new in zip(before.circuits, design.circuits, strict=True):
            assert_well_formed(new, crossing_phase_rad)
            assert new.power_mw(25).sum() <= old.power_mw(25).sum() + 1e-9
            assert new.has_heater.sum() <= old.has_heater.sum()


def test_the_oracle_sees_dropped_delays():
    rng = np.random.default_rng(0)
    circuit = compiled(pruned(svd_layer(10, 10), rng, 0.3))
    faulty = replace(circuit, phase_rad=np.where(circuit.kind == Kind.DELAY, 0, circuit.phase_rad))
    fields = random_fields(rng, 10)
    assert abs(circuit_reads(faulty, fields) - circuit_reads(circuit, fields)).max() > 0.01


def test_an_unpruned_mesh_keeps_its_grid_and_loses_its_output_phases():
    circuit = compiled(pruned(clements_mesh(16), np.random.default_rng(0), 1))
    assert np.bincount(circuit.kind, minlength=5).tolist() == [120, 120, 0, 0, 0]
    assert (circuit.wires, circuit.columns) == (16, 32)


def test_an_unpruned_layer_needs_no_more_heated_columns_than_its_grid():
    grid = pruned(svd_layer(12, 48), np.random.default_rng(0), 1)
    result = compiled(grid)
    assert len(set(result.column[result.has_heater])) <= grid.columns


def test_a_wholly_pruned_layer_is_straight_guides():
    circuit = compiled(pruned(svd_layer(6, 9), np.random.default_rng(0), 0))
    assert (len(circuit), circuit.wires, (circuit.outputs >= 0).sum()) == (0, 6, 6)


def test_every_single_surviving_heater_compiles():
    grid, fields = svd_layer(4, 3), random_fields(np.random.default_rng(0), 4)
    for survivor in np.eye(len(grid)):
        circuit = replace(grid, heater=(2 * survivor).astype(np.uint8), phase_rad=survivor)
        result = compiled(circuit)
        assert result.has_heater.sum() <= 1 and Kind.PHASE not in result.kind
        assert abs(circuit_reads(result, fields) - circuit_reads(circuit, fields)).max() < 1e-9


def test_what_the_next_layer_does_not_read_is_dropped():
    rng = np.random.default_rng(0)
    first, second = pruned(svd_layer(8, 8), rng, 0), pruned(svd_layer(8, 2), rng, 0)
    design = compile_design(Design(layers=(MeshLayer(first), MeshLayer(second))), 0)
    assert [circuit.wires for circuit in design.circuits] == [2, 2]
    assert (design.circuits[0].inputs >= 0).sum() == 2


def test_a_dark_output_still_feeds_the_next_layer():
    rng = np.random.default_rng(0)
    first, second = pruned(svd_layer(1, 3), rng, 0), pruned(svd_layer(3, 3), rng, 1)
    first, second = compile_design(Design(layers=(MeshLayer(first), MeshLayer(second))), 0).circuits
    assert (first.outputs < 0).sum() == 2
    assert (second.inputs >= 0).all()


def test_trim_heaters_on_mzis_are_kept():
    circuit = compiled(pruned(clements_mesh(6), np.random.default_rng(0), 0, trim=1))
    assert (circuit.heater[circuit.kind == Kind.MZI] == Heater.UNPOWERED).sum() == 15
    assert (circuit.heater[circuit.kind == Kind.PHASE] == Heater.UNPOWERED).sum() == 15


@pytest.mark.parametrize("seed", range(10))
def test_the_phase_heaters_left_are_independent_and_can_do_all_that_the_old_ones_could(seed):
    rng = np.random.default_rng(seed)
    circuit = pruned(svd_layer(5, 4), rng, 0.45)
    fields = np.hstack([random_fields(rng, 5) for _ in range(5)])

    def freedoms(circuit):
        nudges = 1e-5 * np.eye(len(circuit))[(circuit.kind == Kind.PHASE) & circuit.has_heater]
        reads = [
            [
                circuit_reads(replace(circuit, phase_rad=circuit.phase_rad + s * n), fields)
                for s in (1, -1)
            ]
            for n in nudges
        ]
        slopes = [(up - down).ravel() / 2e-5 for up, down in reads]
        return np.linalg.matrix_rank(slopes, tol=1e-7) if slopes else 0

    result = compiled(circuit)
    assert freedoms(circuit) == freedoms(result) == (result.kind == Kind.PHASE).sum()


def netlist_of(lines, elements):
    return Netlist(lines, elements, np.arange(lines), np.arange(lines))


@pytest.mark.parametrize("seed", range(5))
def test_the_schedule_is_as_short_as_any_on_small_circuits(seed):
    rng = np.random.default_rng(seed)
    length_um = {Kind.MZI: 260, Kind.ATTENUATOR: 670, Kind.PHASE: 175}
    kinds = [list(length_um)[n] for n in rng.choice([0, 0, 1, 2], 7)]
    elements = [Element(k, tuple(rng.permutation(5)[: 1 + (k == Kind.MZI)]), 1.0) for k in kinds]

    def fits(columns):
        free = [0] * 5
        for element in elements:
            start = max(free[line] for line in element.lines)
            if element.kind not in columns[start:]:
                return False
            for line in element.lines:
                free[line] = columns.index(element.kind, start) + 1
        return True

    every = (columns for count in range(8) for columns in product(length_um, repeat=count))
    shortest = min(sum(map(length_um.get, columns)) for columns in filter(fits, every))
    used = {
        (element.column, element.kind) for element in schedule(netlist_of(5, elements)).elements
    }
    assert sum(length_um[kind] for _, kind in used) == shortest


def test_two_meshes_on_shuffled_lines_are_untangled():
    line = np.random.default_rng(0).permutation(16).tolist()
    tops = [top for stage in range(8) for top in range(stage % 2, 15, 2) if top != 7]
    mzis = [Element(Kind.MZI, (line[top], line[top + 1]), 1.0) for top in tops]
    routed = route(schedule(netlist_of(16, mzis)), 0)
    assert Kind.CROSSING not in [element.kind for element in routed.elements]


@pytest.mark.parametrize("seed", range(12))
def test_a_matrix_keeps_its_output_phases(seed):
    rng = np.random.default_rng(seed)
    circuit = pruned(svd_layer(*rng.integers(1, 8, 2)), rng, rng.choice([0.1, 0.4, 0.8, 1]))
    crossing_phase_rad = rng.choice([0, 0.7])
    (smaller,) = compile_design(Design(layers=(MeshLayer(circuit),)), crossing_phase_rad).circuits
    assert_well_formed(smaller, crossing_phase_rad)
    np.testing.assert_allclose(smaller.matrix(), circuit.matrix(), atol=1e-9)
    assert smaller.drive_rad().sum() <= circuit.drive_rad().sum() + 1e-9
