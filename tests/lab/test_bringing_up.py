import csv
import signal

import numpy as np
import pytest

from hwflow.config.flow import load_flow
from hwflow.config.package import load_package
from hwflow.config.pdk import load_pdk
from hwflow.errors import DesignCheckError, InputError
from hwflow.flow import Run
from hwflow.flow.execution import adopt
from hwflow.flow.inputs import Inputs
from hwflow.lab import SimulatedBench, bring_up, classify
from hwflow.lab.guard import Limits, guarded
from hwflow.lab.stored_run import job_of, pdk_of
from tests.commands import hwflow
from tests.lab.chips import Faulty

CENTRES, NAMES = 4 * np.eye(3), ["c0", "c1", "c2"]


class Watched:
    """A bench that keeps its volts, and is stopped once after so many rows."""

    def __init__(self, bench, stop_after=np.inf, error=KeyboardInterrupt):
        self.bench, self.rows, self.stop_after, self.error = bench, [], stop_after, error

    def measure(self, volts):
        if len(self.rows) >= self.stop_after:
            self.stop_after = np.inf
            raise self.error
        self.rows += list(volts)
        return self.bench.measure(volts)


def stopped(run, chip=0, error=KeyboardInterrupt):
    bench = Watched(SimulatedBench(run, chip), 200, error)
    with pytest.raises(error):
        bring_up(run, bench)
    return bench


def test_each_chip_classifies_by_its_own_bring_up(run, caplog):
    first, second = SimulatedBench(run, 0), SimulatedBench(run, 1)
    with pytest.raises(InputError, match="has been brought up"):
        classify(run, first, CENTRES)
    whole = bring_up(run, first)
    classify(run, second, CENTRES)
    assert "reads unlike any" in caplog.text
    bring_up(run, second)
    assert classify(run, first, CENTRES) == classify(run, second, CENTRES) == NAMES
    with pytest.raises(InputError, match=r"shaped \(3,\)"):
        classify(run, first, np.ones((2, 5)))
    first.drift(0.15)
    assert bring_up(run, first, after_drift=True).readings < whole.readings / 3
    assert classify(run, first, CENTRES) == NAMES


@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError])
def test_a_stopped_bench_is_left_at_zero_volts(run, error):
    rows = stopped(run, error=error).rows
    assert rows[-2].any() and not rows[-1].any()


def test_a_terminated_process_leaves_its_bench_at_zero_volts(phase_encoded):
    chip, bench = phase_encoded.chip, Watched(phase_encoded.bench())
    with pytest.raises(SystemExit, match="143"), guarded(bench, Limits(chip)) as safe:
        safe.measure(chip.volts(chip.nominal_drive_rad[None]))
        assert signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL
        signal.raise_signal(signal.SIGTERM)
    assert bench.rows[0].any() and not bench.rows[1].any()
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_a_stopped_bring_up_goes_on_from_its_readings(run):
    stopped(run)
    with (run / "lab" / "1" / "powers.csv").open("a") as file:
        file.write("201,0.0")
    bench = Watched(SimulatedBench(run))
    found = bring_up(run, bench)
    assert len(bench.rows) == found.readings - 200 + 8 + 1
    assert classify(run, bench, CENTRES) == NAMES


def test_stopped_refining_goes_on_from_its_readings(run):
    flow = (run / "flow.yaml").read_text()
    (run / "flow.yaml").write_text(flow.replace("refining_readings: 0", "refining_readings: 300"))
    first = Watched(SimulatedBench(run), 400 + 150)
    with pytest.raises(KeyboardInterrupt):
        bring_up(run, first)
    second = Watched(first.bench)
    found = bring_up(run, second)
    # Each ends with a row of zeros, and eight rows are taken again to recognise the chip.
    assert len(first.rows) + len(second.rows) == found.readings + 2 + 8
    saved = np.loadtxt(run / "lab" / "1" / "refining.csv", delimiter=",", skiprows=1)
    taken = np.array(first.rows[400:-1] + second.rows[8:-1])
    np.testing.assert_array_equal(saved[:, : taken.shape[1]], taken)


def test_by_default_no_row_passes_what_the_mount_can_take(run):
    chip = job_of(run).chip
    most_mw = round(len(chip.heater_names) * chip.pdk.heater.power_per_pi_mw)
    text = (run / "pdk.yaml").read_text()
    (run / "pdk.yaml").write_text(text.replace("_mw: 10000.0", f"_mw: {most_mw}"))
    with pytest.raises(DesignCheckError, match=r"die\.max_power_mw"):
        job_of(run).limits.check(chip.volts(np.full((1, len(chip.heater_names)), 6.0)))
    bench = Watched(SimulatedBench(run))
    bring_up(run, bench)
    classify(run, bench, np.random.default_rng(0).normal(0, 4, (300, 3)))
    amperes = np.linalg.solve(chip.ohms, np.array(bench.rows).T)
    power_mw = 1000 * chip.pdk.heater.resistance_ohm * np.sum(amperes**2, axis=0)
    assert 0.99 * most_mw < power_mw.max() <= most_mw


@pytest.mark.parametrize("other", ["chip", "export"])
def test_other_readings_are_kept_and_not_used(run, other):
    stopped(run)
    saved = (run / "lab" / "1" / "powers.csv").read_text()
    if other == "export":
        with (run / "export-gds" / "netlist.json").open("a") as file:
            file.write("\n")
    stopped(run, chip=int(other == "chip"))
    assert (run / "lab" / "1" / "powers.csv").read_text() == saved
    assert (run / "lab" / "2" / "powers.csv").read_text().splitlines()[1].startswith("1,")


def test_refused_readings_are_not_gone_on_from(run):
    bench = SimulatedBench(run)
    ceiling_mw = np.quantile(bench.measure(job_of(run).plan().volts), 0.95)
    with pytest.raises(InputError, match="saturated"):
        bring_up(run, Faulty(bench, powers=lambda mw: mw.clip(None, ceiling_mw)))
    assert "saturated" in (run / "lab" / "1" / "refused.txt").read_text()
    stopped(run)
    assert (run / "lab" / "2").is_dir()


@pytest.mark.parametrize(
    ("drive_rad", "limits", "named"),
    [
        (6.4, {}, "a heater's limit"),
        (1e5, {}, "pads.max_current_ma"),
        (3, {"budget_mw": 5}, "prune.budget.power_mw"),
        (3, {"own_peak_mw": 5}, "bench.max_power_mw"),
        (np.nan, {}, "not finite"),
    ],
)
def test_no_row_beyond_a_limit_reaches_the_bench(phase_encoded, drive_rad, limits, named):
    chip, bench = phase_encoded.chip, Watched(phase_encoded.bench())
    drives = np.zeros((2, len(chip.heater_names)))
    drives[1, -1] = drive_rad
    with (
        pytest.raises(DesignCheckError, match=named),
        guarded(bench, Limits(chip, **limits)) as safe,
    ):
        safe.measure(chip.volts(drives))
    assert not np.any(bench.rows)


def test_the_plan_keeps_to_the_chips_power(run):
    most_mw = round(0.7 * hwflow("probe", run)[0]["max_power_mw"])
    hwflow("probe", run, f"--set=bench.max_power_mw={most_mw}")
    volts = np.loadtxt(run / "probe" / "plan.csv", delimiter=",", skiprows=1)[:, 1:]
    chip = job_of(run).chip
    amperes = np.linalg.solve(chip.ohms, volts.T)
    power_mw = 1000 * chip.pdk.heater.resistance_ohm * np.sum(amperes**2, axis=0)
    assert 0.99 * most_mw < power_mw.max() <= most_mw


def test_the_bench_step_heads_the_report(run, monkeypatch):
    monkeypatch.setattr("hwflow.training.objective.classes.UNEVEN_RATIO", 0)
    metrics, _ = hwflow("bench", run, "--set=bench={chips: 2, refining_readings: 200}")
    accuracies = [chip["accuracy"] for chip in metrics["chips"]]
    assert metrics["worst_bench_accuracy"] == min(accuracies) > 0.9
    assert metrics["bench_accuracy"] == pytest.approx(np.mean(accuracies))
    # The classes are of one size, so their mean recall is the accuracy.
    for whose in "bench", "bench_validation":
        plain = metrics[f"{whose}_accuracy"]
        assert metrics[f"{whose}_balanced_accuracy"] == pytest.approx(plain, abs=0.005)
    assert 0 < metrics["readings"] - len(job_of(run).plan()) <= 200
    tables = [(run / "bench" / f"chip-{n}" / "heaters.csv").read_text() for n in range(2)]
    rows = [row for table in tables for row in csv.DictReader(table.splitlines())]
    assert metrics["bench_power_mw"] == pytest.approx(sum(float(r["power_mw"]) for r in rows) / 2)
    hwflow("report", run)
    page = (run / "report" / "report.html").read_text("utf-8")
    assert page.split("<dt>")[1].startswith("Accuracy on a simulated bench")


def test_a_runs_template_is_in_its_package(tmp_path):
    adopt(Inputs(Run(tmp_path), load_flow("first-chip", ["pdk=generic"])))
    assert pdk_of(tmp_path).pads == load_package("cornerstone-62").pads != load_pdk("generic").pads
