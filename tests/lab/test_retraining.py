import numpy as np
import pytest
import torch

from hwflow.config.training import Calibrate
from hwflow.errors import DesignCheckError
from hwflow.lab.calibration import Calibration
from hwflow.lab.fitting import fit_twin
from hwflow.lab.network import TwinNetwork
from hwflow.lab.plan import probing_plan
from hwflow.lab.readings import take_readings
from hwflow.lab.retraining import refine, retrain
from tests.lab.chips import Faulty, without

SHORT = Calibrate(epochs=30)


@pytest.fixture(scope="module")
def calibration(two_layers):
    return retrain(two_layers.chip, two_layers.twin, two_layers.setup, SHORT)


@pytest.mark.parametrize("name", ["two_layers", "phase_encoded"])
def test_the_stored_files_classify_on_the_bench_as_the_twin_does(request, name, tmp_path):
    exported = request.getfixturevalue(name)
    chip, setup = exported.chip, exported.setup
    retrain(chip, exported.twin, setup, SHORT).save(tmp_path, chip)
    stored = Calibration.load(tmp_path)
    assert exported.accuracy(stored, exported.bench()) > 0.93
    with torch.no_grad():
        model = TwinNetwork(chip, exported.twin, stored).eval()
        guessed = model(setup.encoded(None, setup.dataset.test)).numpy()
    read = exported.scores(stored, exported.bench())
    assert np.linalg.norm(read - guessed) < 0.05 * np.linalg.norm(read)


def test_the_power_is_that_of_the_volts_and_keeps_to_a_budget(two_layers, calibration):
    chip, sent = two_layers.chip, []
    most_mw = calibration.encoder_power_mw(chip) + 0.5 * calibration.mesh_power_mw(chip)
    frugal = retrain(chip, two_layers.twin, two_layers.setup, SHORT, most_mw)
    bench = Faulty(two_layers.bench(), volts=lambda volts: sent.append(volts) or volts)
    assert two_layers.accuracy(frugal, bench) > 0.9
    amperes = np.linalg.solve(chip.ohms, np.vstack(sent).T)
    power_mw = 1000 * amperes**2 * chip.pdk.heater.resistance_ohm
    assert power_mw.max() <= 2.0001 * chip.pdk.heater.power_per_pi_mw
    assert power_mw.sum(0).mean() == pytest.approx(frugal.power_mw(chip), rel=0.02)
    assert frugal.power_mw(chip) <= most_mw


def test_a_budget_below_the_encoders_power_is_refused(two_layers):
    with pytest.raises(DesignCheckError, match="encoders alone"):
        retrain(two_layers.chip, two_layers.twin, two_layers.setup, Calibrate(epochs=1), 10)


def test_it_trains_round_dead_heaters_and_a_dark_port(two_layers):
    def dead(volts):
        return without(4)(without(12)(volts))

    bench = Faulty(two_layers.bench(), volts=dead, powers=without(1))
    twin = two_layers.fitted_to(bench)
    calibration = retrain(two_layers.chip, twin, two_layers.setup, SHORT)
    assert two_layers.accuracy(calibration, bench) > 0.9
    assert calibration.drive_rad[[4, 12]].tolist() == [0, 0]


def test_refining_mends_what_the_twin_does_not_know(two_layers, calibration):
    chip, bench = two_layers.chip, two_layers.bench()
    bench.drift(0.3)
    before, taken = two_layers.scores(calibration, bench), bench.readings
    refined = refine(chip, two_layers.twin, calibration, two_layers.setup, bench, readings=8000)
    assert 7000 < bench.readings - taken <= 8000
    labels = torch.from_numpy(two_layers.setup.dataset.test.labels)
    old_loss, new_loss = (
        torch.nn.functional.cross_entropy(torch.tensor(scores), labels)
        for scores in (before, two_layers.scores(refined, bench))
    )
    assert new_loss < 0.5 * old_loss


def test_a_short_recalibration_undoes_drift(two_layers, calibration):
    chip, bench = two_layers.chip, two_layers.bench()
    bench.drift(0.35)
    assert two_layers.accuracy(calibration, bench) < 0.85
    twin = fit_twin(chip, take_readings(bench, probing_plan(chip, 250)), start=two_layers.twin)
    again = retrain(chip, twin, two_layers.setup, SHORT, start=calibration)
    assert two_layers.accuracy(again, bench) > 0.93
