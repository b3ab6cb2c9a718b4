import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.linalg import orth

from hwflow.config.flow import Model as ModelSettings
from hwflow.config.mesh import Mesh
from hwflow.config.process import load_process
from hwflow.design.activation import SOFTPLUS, SQUARE
from hwflow.design.elements import Kind
from hwflow.flow import Run
from hwflow.training.growth.braid import Braid, Sites
from hwflow.training.growth.cutting import cut_to
from hwflow.training.growth.detours import Detours
from hwflow.training.growth.drawing import drawn
from hwflow.training.growth.model import Model
from hwflow.training.growth.sprouting import sprouted
from hwflow.training.growth.start import suggest_growth
from hwflow.training.growth.trims import chosen_trims
from hwflow.training.growth.tuning import Batch, Slopes, loss_and_gradient, tuned
from hwflow.training.growth.untangling import Order, untangled
from hwflow.training.growth.usage import Market
from hwflow.training.pruning.candidate import Candidate
from hwflow.training.start import initial_design
from hwflow.verify.budget import usage
from tests.commands import hwflow, write_flow

LINES, OUTPUTS = 17, 10


def braid_of(columns, lines, mzis):
    """From (column, line, line, coupling) for each MZI."""
    *sites, couplings = map(np.array, zip(*mzis, strict=True))
    return Braid.straight(columns, lines).with_mzis(Sites(*sites), couplings)


def random_model(seed=0):
    """Two layers whose couplings lie on both sides of 1, and whose lines are in no good order."""
    rng, braids = np.random.default_rng(seed), []
    for _ in range(2):
        pairs = [rng.permutation(LINES)[:10].reshape(5, 2) for _ in range(4)]
        mzis = [(c, *p, complex(*rng.normal(0, 0.8, 2))) for c in range(4) for p in pairs[c]]
        log_gain, offset = rng.normal(0, 0.3, (2, LINES))
        braids.append(replace(braid_of(4, LINES, mzis), log_gain=log_gain, offset=offset))
    return Model(tuple(braids), (SOFTPLUS, SQUARE), OUTPUTS).without_unseen()


def random_fields(lines, samples=64):
    return torch.randn(samples, lines, dtype=torch.complex64, generator=torch.manual_seed(0))


def batch_towards(targets, fields, sigma_rad=0.0):
    return Batch.whole(fields, lambda out, rows: (out - targets[rows]).square().sum(1), sigma_rad)


def any_batch(sigma_rad=0.0):
    return batch_towards(torch.ones(64, OUTPUTS), random_fields(LINES), sigma_rad)


def unit_limits():
    """With every limit at 1, fullness is what the chip takes."""
    return Market(dict.fromkeys(("shifters", "heaters", "inputs", "crossings"), 1), True, 1.0, 25)


@pytest.fixture(scope="module")
def source(digits):
    settings = ModelSettings(mesh=Mesh(hidden=(LINES,), fft_side=4))
    return initial_design(settings, load_process("ideal"), digits, seed=0)


def with_trims(model, source):
    return drawn(model, chosen_trims(model, any_batch(), unit_limits().trims(model)), source)


@pytest.mark.parametrize("is_tidied", [False, True])
def test_the_drawn_circuits_do_and_take_what_the_search_thinks(source, is_tidied):
    model = original = random_model()
    if is_tidied:
        model = model.with_braids(braid.with_couplings_up_to(1) for braid in model.braids)
        rng, pairs = np.random.default_rng(0), zip(model.braids, model.fed, strict=True)
        model = model.with_braids(untangled(*pair, 100, rng) for pair in pairs)
        assert max(np.abs(braid.couplings).max() for braid in model.braids) <= 1
        assert unit_limits().crossings(model) < 0.7 * unit_limits().crossings(original)
    design, values = with_trims(model, source), random_fields(LINES).numpy()
    for layer in design.layers:
        read = layer.detectors.gain * np.abs(values @ layer.circuit.matrix().T)
        values = np.logaddexp(0, read + layer.detectors.offset)
    scores = read**2 + layer.detectors.offset
    assert scores == pytest.approx(any_batch().outputs(original).numpy(), rel=1e-3, abs=1e-3)

    counted = usage(design, 25, counts_unpowered=True)
    counted["crossings"] = sum(circuit.count(Kind.CROSSING) for circuit in design.fed_circuits)
    foreseen = unit_limits().fullness(model)
    assert foreseen == {name: counted[name] for name in foreseen}


@pytest.mark.parametrize("sigma_rad", [0, 0.2])
def test_gradients_are_those_of_finite_differences(sigma_rad):
    model, batch = random_model(), any_batch(sigma_rad)
    loss, gradient = loss_and_gradient(model, batch)
    for places in itertools.chain(*model.places):
        step = np.zeros(len(gradient))
        step[places] = 2e-3 * np.sign(gradient[places])
        change = batch.loss(model.moved(step)) - batch.loss(model.moved(-step))
        assert 2 * gradient @ step == pytest.approx(change, rel=0.01)
    slopes = Slopes(model, batch)
    assert slopes.by_parameter @ slopes.root_weights == pytest.approx(gradient, abs=1e-4 * loss)


@pytest.mark.parametrize("left_out", [0, 1])
def test_the_heaters_can_undo_any_phase_of_any_guide_and_none_is_spare(source, left_out):
    """Each element's own phase is changed in turn, and seen only by the detectors' powers."""
    model, fields = random_model(), random_fields(LINES, 80).numpy().T
    circuit = with_trims(model, source).circuits[0]

    def slope(changed, turn=1.0):
        powers = np.abs(changed.matrix() @ (fields * turn)) ** 2
        return (powers - np.abs(circuit.matrix() @ fields.astype(complex)) ** 2).ravel() / 1e-7

    def slopes_by(kind):
        steps = 1e-7 * np.eye(len(circuit))[circuit.kind == kind]
        return [slope(replace(circuit, phase_rad=circuit.phase_rad + step)) for step in steps]

    by_inputs = [slope(circuit, np.exp(1e-7j * row[:, None])) for row in np.eye(LINES)]
    reachable = orth(np.transpose(by_inputs + slopes_by(Kind.PHASE)[left_out:]), 1e-5)
    errors = np.transpose(slopes_by(Kind.DELAY))
    missed = np.abs(errors - reachable @ (reachable.T @ errors)).max()
    assert (missed < 1e-4) == (not left_out)


def test_a_detour_is_priced_at_the_crossings_that_it_then_has():
    """Lines 0 and 5 are pinned beside their neighbours, and then meet across those between."""
    braid, lines = braid_of(3, 6, [(0, 0, 1, 0.5), (0, 4, 5, 0.5)]), np.arange(6)
    detours, site = Detours(braid, lines), Sites(*np.array([[1], [0], [5]]))
    joined = replace(braid.with_mzis(site, 0.5), height=detours.heights_for(site))
    # Line 0 leaves its MZI on wire 1, and line 5 on wire 4. Lines 2 and 3 lie between them.
    assert detours.added()[1, 0, 5] == 2
    rng = np.random.default_rng(0)
    assert Order.of(joined, lines).crossings <= 2 + Order.of(braid, lines).crossings
    # Given a free hand, lines 2 and 3 keep out of the way from the start.
    assert Order.of(untangled(joined, lines, 300, rng), lines).crossings == 0


def planted(*mzis):
    """A layer of two outputs, and a batch that asks for just what it does."""
    model, fields = Model((braid_of(3, 8, mzis),), (SQUARE,), 2), random_fields(8, 400)
    targets = batch_towards(None, fields).outputs(model)
    return model, batch_towards(targets + 0.01 * torch.randn_like(targets), fields)


def linked(model):
    return set(zip(*model.braids[0].mzis[1:], strict=True))


def test_sprouting_finds_a_missing_mzi_and_tuning_its_coupling():
    _, batch = planted((0, 0, 4, 0.5), (1, 1, 6, 0.3 - 0.4j))
    start, market = planted((0, 0, 4, 0.5))[0], Market({"shifters": 10}, False, 0, 25)
    grown = tuned(sprouted(start, batch, 1, market, [8], np.random.default_rng(0)), batch, 30)
    assert linked(grown) == {(0, 4), (1, 6)}
    assert grown.braids[0].coupling[:, 1].sum() == pytest.approx(0.3 - 0.4j, abs=0.01)


def test_cutting_takes_an_mzi_that_another_can_make_up_for_and_not_the_weakest():
    model, batch = planted((0, 0, 4, 0.4), (1, 0, 4, 0.3), (0, 1, 6, 0.15))
    left = cut_to(model, batch, Market({"shifters": 2}, False, 0, 25), 1)
    assert left.mzis == 2
    assert linked(left) == {(0, 4), (1, 6)}
    assert batch.loss(tuned(left, batch, 10)) < 2 * batch.loss(model)


def grown_flow(folder, budget, **mesh):
    prune = {"budget": budget, "growth": {"rounds": 12, "samples": 600}}
    model = {"mesh": {"fft_side": 4} | mesh}
    return write_flow(folder, model=model, train={"epochs": 0}, prune=prune, robustness=None)


def test_a_grown_chip_reads_back_within_its_budget(tmp_path, caplog):
    """Its first layout is too large, so it is grown again with fewer columns."""
    budget = {"heaters": 75, "crossings": 45, "depth": 6, "die_area_mm2": 12}
    flow = grown_flow(tmp_path, budget)
    hwflow("train", flow, "-o", tmp_path / "run")
    for step in "prune", "compile", "export-gds", "verify":
        hwflow(step, tmp_path / "run")
    metrics = Run(tmp_path / "run").metrics()
    assert metrics["export-gds"]["heaters"] <= 75
    assert metrics["export-gds"]["crossings"] <= 45
    assert metrics["export-gds"]["die_area_mm2"] <= 12
    assert metrics["verify"]["readback_accuracy"] > 0.8
    assert "growing again" in caplog.text


@pytest.mark.parametrize(
    ("budget", "mesh", "told"),
    [
        ({"heaters": 12}, {}, "With no MZI"),
        ({"heaters": 75}, {"hidden": [4]}, "as wide as the 10 outputs"),
        ({"heaters": 75}, {"fft_side": 2}, "this network has 5"),
        ({"heaters": 75}, {"encoder": "phase"}, "tree or none"),
        ({"heaters": 75}, {"trained_detectors": False}, "trained_detectors"),
    ],
)
def test_what_cannot_be_grown_is_named(tmp_path, budget, mesh, told):
    hwflow("train", grown_flow(tmp_path, budget, **mesh), "-o", tmp_path / "run")
    assert told in hwflow("prune", tmp_path / "run", code=2)[1]


def test_a_limit_that_no_chip_meets_is_named(tmp_path):
    flow = grown_flow(tmp_path, {"heaters": 30, "depth": 2, "path_loss_db": 3})
    hwflow("train", flow, "-o", tmp_path / "run")
    assert "of prune.budget.path_loss_db" in hwflow("prune", tmp_path / "run", code=3)[1]


@pytest.mark.parametrize(("merit", "is_suggested"), [(0.88, False), (0.7, True)])
def test_growth_is_suggested_only_where_cuts_cost_much(source, caplog, merit, is_suggested):
    suggest_growth(Candidate("unpruned", source, 0.9), Candidate("final", source, merit))
    assert ("prune.growth={}" in caplog.text) == is_suggested
