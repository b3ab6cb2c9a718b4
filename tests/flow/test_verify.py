"""`hwflow verify` and `hwflow report-power`, as a user types them."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from hwflow.config.training import Budget
from hwflow.errors import DesignCheckError
from hwflow.flow import Run
from hwflow.flow.catalogue import STEPS
from hwflow.flow.inputs import Inputs
from hwflow.verify.budget import breaches, layout_usage, usage
from tests.chip.layouts import GENERIC, edited_pdk, read_layout, rows, shapes
from tests.commands import SMALL_FLOW, hwflow, write_flow
from tests.verify.chips import Chip, box_at, place_of

OPTICS = {"size": 12, "layers": 1, "pitch_um": 8, "spacing_um": 1500, "binning": 4, "oversample": 2}
SOUND = {"chip.gds", "chip.oas", "chip.ports.gds"}
MASKS_ALONE = {
    "model": {"kind": "diffractive", "optics": OPTICS | {"binning": 2}},
    "prune": None,
    "compile": None,
}


def finished(folder, *steps, **sections):
    run = folder / "run"
    hwflow("train", write_flow(folder, **sections), "-o", run)
    for step in steps:
        hwflow(*step.split()[:1], run, *step.split()[1:])
    return run


@pytest.fixture(scope="module")
def mesh(tmp_path_factory):
    model = {"mesh": {"fft_side": 3, "hidden": [6]}}
    folder, export = tmp_path_factory.mktemp("mesh"), {"oasis": True}
    # The two layers' encoders take nearly half of the budget. A half-trained network's scores are
    # so close that the heat of each sample would decide between them.
    sections = {
        "train": SMALL_FLOW["train"] | {"epochs": 40},
        "prune": SMALL_FLOW["prune"] | {"budget": {"heaters": 70}, "final_epochs": 30},
        "compile": {"epochs": 20},
    }
    return finished(folder, "prune", "export-gds", model=model, export=export, **sections)


@pytest.fixture
def run(mesh, tmp_path):
    return shutil.copytree(mesh, tmp_path / "run")


def chip_in(run):
    return Chip(run / "export-gds", None, GENERIC)


def layouts_in(run):
    return {
        path.name for path in (run / "export-gds").glob("chip*") if path.suffix in (".gds", ".oas")
    }


def test_a_mesh_reads_back_as_it_was_trained(run):
    metrics, _ = hwflow("verify", run)
    trained = json.loads((run / "metrics.json").read_text())["compile"]["test_accuracy"]
    assert metrics["readback_accuracy"] == pytest.approx(trained, abs=0.01)
    assert trained > 0.4
    assert metrics["fidelity"] > 0.999
    assert (metrics["drc_violations"], metrics["shorts"], metrics["opens"]) == (0, 0, 0)
    confusion = np.load(run / "verify" / "confusion.npy")
    assert confusion.trace() / confusion.sum() == metrics["readback_accuracy"]


def test_with_an_encoder_the_accuracy_is_that_of_the_volts_in_the_electronics(run):
    def switch_off(values):
        volt = values["mesh"]["layers"][0]["encoder"]["volt"]
        volt["base_volts"] = [0] * len(volt["base_volts"])

    before = hwflow("verify", run)[0]["readback_accuracy"]
    edit_json(run / "export-gds" / "electronics.json", switch_off)
    assert hwflow("verify", run, code=3)[0]["readback_accuracy"] < before - 0.2
    assert layouts_in(run) == SOUND


def test_with_no_encoder_the_accuracy_is_that_of_the_drive_table(tmp_path):
    model = {"mesh": {"fft_side": 3, "encoder": "none"}}
    run = finished(tmp_path, "prune", "export-gds", model=model, export={"oasis": True})
    table, before = chip_in(run).rows(), hwflow("verify", run)[0]["readback_accuracy"]
    chip_in(run).write_rows([row | {"power_mw": 0} for row in table])
    metrics, told = hwflow("verify", run, code=3)
    assert metrics["readback_accuracy"] < before - 0.2
    assert "The layout is sound" in told
    assert layouts_in(run) == SOUND


def test_a_faulty_layout_loses_its_name_until_it_is_mended(run, tmp_path):
    chip, sound = chip_in(run), (run / "export-gds" / "chip.gds").read_bytes()
    row = chip.rows()[0]
    chip.edit("silicon", remove=box_at(place_of(row), 1, 2000))
    before = Run(run).digests()
    with pytest.raises(DesignCheckError):
        STEPS["verify"].run(Inputs(Run(run), Run(run).flow()), tmp_path, tmp_path)
    assert Run(run).digests() == before, "The step itself writes only in the folder it is given."
    metrics, told = hwflow("verify", run, code=3)
    assert metrics["guide_breaks"] == 2
    assert f"broken guide at ({float(row['x_um']):.3f}, {float(row['y_um']):.3f})" in told
    assert "OASIS copy" in told
    assert layouts_in(run) == {"chip.failed.gds", "chip.failed.oas", "chip.failed.ports.gds"}
    assert "broken guide" in (run / "verify" / "markers.lyrdb").read_text()
    assert json.loads((run / "metrics.json").read_text())["verify"]["guide_breaks"] == 2

    (run / "export-gds" / "chip.failed.gds").write_bytes(sound)
    hwflow("verify", run)
    assert layouts_in(run) == SOUND


def test_a_damaged_layout_is_explained(run):
    (run / "export-gds" / "chip.gds").write_bytes(chip_in(run).gds.read_bytes()[:999])
    metrics, told = hwflow("verify", run, code=3)
    assert "damaged" in told
    assert "readback_accuracy" not in metrics


@pytest.mark.parametrize(
    ("key", "value", "code", "words"),
    [
        ("gain", 1.0, 3, "losses call for"),
        ("inputs", 99, 3, "another network"),
        ("inputs", 2, 3, "damaged"),
    ],
)
def test_altered_electronics(run, key, value, code, words):
    path = run / "export-gds" / "electronics.json"
    values = json.loads(path.read_text())
    values["mesh"]["layers"][0][key] = value
    path.write_text(json.dumps(values))
    assert words in hwflow("verify", run, code=code)[1]


def edit_json(path, change):
    change(values := json.loads(path.read_text()))
    path.write_text(json.dumps(values))


def test_a_small_change_to_an_inputs_scale_fails_on_the_report(run):
    def nudge(values):
        values["features"]["scale"][0] *= 1.001

    edit_json(run / "export-gds" / "electronics.json", nudge)
    assert "features.scale[0]" in hwflow("verify", run, code=3)[1]
    assert layouts_in(run) == SOUND
    hwflow("report", run)
    assert "features.scale[0]" in (run / "report" / "report.html").read_text()


def test_an_export_that_is_as_its_step_left_it_is_not_called_altered(run):
    """An earlier release words its files otherwise, and records the digest of those."""
    folder = run / "export-gds"
    edit_json(folder / "electronics.json", lambda values: values["mesh"].update(formula="other"))
    assert "mesh.formula" in hwflow("verify", run, code=3)[1]
    as_left = Run(run).digests()["export-gds"]
    edit_json(folder / "step.json", lambda record: record.update(digest=as_left))
    hwflow("verify", run)


def test_calibrates_files_are_checked_too(run, tmp_path):
    offsets, folder = tmp_path / "offsets.csv", run / "calibrate"
    offsets.write_text(f"name,offset_rad\n{chip_in(run).rows()[0]['name']},0.3\n")
    hwflow("calibrate", run, offsets, "--set", "calibrate.epochs=1")
    calibrated = Chip(folder, None, GENERIC)
    table = calibrated.rows()
    calibrated.write_rows(table[::-1])
    hwflow("verify", run)
    calibrated.write_rows([table[0] | {"voltage_v": 9.9}, *table[1:]])
    edit_json(
        folder / "electronics.json", lambda values: values["mesh"]["layers"][0].update(gain=1)
    )
    metrics, told = hwflow("verify", run, code=3)
    assert metrics["table_faults"] == 2
    assert f"calibrate/heaters.csv, {table[0]['name']} has voltage_v 9.9" in told
    assert "calibrate/electronics.json, mesh.layers[0].gain is 1" in told


def test_every_limit_of_a_budget_is_measured_on_the_final_design(run):
    design, table = Run(run).design(), chip_in(run).rows()
    figures = usage(design, GENERIC.heater.power_per_pi_mw, True) | {"accuracy": 0.8}
    figures |= layout_usage(SimpleNamespace(**Run(run).metrics()["export-gds"]))
    assert set(figures) == set(Budget.model_fields)
    # A tree has a heater on each input, and one on each of the splits between them.
    in_encoders = 2 * figures["inputs"] - len(design.layers)
    assert in_encoders == Run(run).metrics()["export-gds"]["encoder_heaters"]
    assert figures["heaters"] == len(table)
    assert figures["shifters"] + figures["attenuators"] == len(table) - in_encoders
    # On the chip, each heater's neighbours do some of its work.
    table_mw = sum(float(row["power_mw"]) for row in table)
    assert 0.85 * figures["power_mw"] < table_mw <= figures["power_mw"]
    for key, figure in figures.items():
        tighter = figure + 0.01 if key == "accuracy" else figure - 1
        assert breaches(Budget.model_construct(**{key: figure}), figures, "It") == []
        [told] = breaches(Budget.model_construct(**{key: tighter}), figures, "It")
        assert f"prune.budget.{key}" in told


def test_a_pdk_that_takes_the_design_over_its_power_budget_fails(tmp_path):
    prune = SMALL_FLOW["prune"] | {"budget": {"power_mw": 400}}
    run = finished(tmp_path, "prune", "export-gds", prune=prune)
    assert hwflow("verify", run)[0]["static_power_mw"] <= 400
    edited_pdk(tmp_path, heater={"power_per_pi_mw": 50})
    hwflow("export-gds", run, "--pdk", tmp_path / "pdk.yaml")
    assert "over prune.budget.power_mw (400)" in hwflow("verify", run, code=3)[1]


@pytest.mark.parametrize("name", ["chip.gds", "heaters.csv", "ports.csv", "electronics.json"])
def test_a_missing_file_is_named(run, name):
    (run / "export-gds" / name).unlink()
    told = hwflow("verify", run, code=2)[1]
    assert name in told
    assert "export-gds" in told.split(name)[1]


def test_a_drive_table_from_a_spreadsheet_still_verifies(run):
    path = run / "export-gds" / "heaters.csv"
    heading, *lines = path.read_text().replace(",", ";").replace(".", ",").splitlines()
    path.write_text("\r\n".join([heading, *sorted(lines, reverse=True)]), "utf-8-sig")
    assert hwflow("verify", run)[0]["fidelity"] > 0.999


def test_an_imported_matrix_has_a_fidelity_and_no_accuracy(tmp_path):
    np.save(tmp_path / "m.npy", np.random.default_rng(0).normal(size=(3, 4)))
    hwflow("import", tmp_path / "m.npy", "-o", tmp_path / "run")
    hwflow("export-gds", tmp_path / "run", "--core-only")
    metrics, _ = hwflow("verify", tmp_path / "run")
    assert metrics["fidelity"] > 0.9999
    assert "readback_accuracy" not in metrics
    assert list(hwflow("report-power", tmp_path / "run")[0]["designs"]) == ["unpruned"]


def test_klayout_sees_one_top_cell_no_break_and_the_reports_heaters(tmp_path):
    steps = "prune --remove-ps", "quantize --levels 8", "export-gds"
    model = {"kind": "cascade", "optics": OPTICS}
    run = finished(tmp_path, *steps, model=model, process="etched-silica")
    checked, report = hwflow("verify", run)[0], hwflow("report-power", run)[0]
    chip, masks = (read_layout(run / "export-gds" / name) for name in ("chip.gds", "masks.gds"))
    assert len(chip.top_cells()) == len(masks.top_cells()) == 1
    silicon = shapes(chip, GENERIC.layers.silicon).merged()
    assert silicon.sized(50).merged().count() == silicon.count()
    assert checked["guide_breaks"] == 0
    on_test_structures = 1
    drawn = shapes(chip, GENERIC.layers.heater).merged().count()
    assert drawn - on_test_structures == report["heaters"] > 0
    assert checked["readback_accuracy"] == pytest.approx(checked["design_accuracy"], abs=0.05)


@pytest.fixture(scope="module")
def masks(tmp_path_factory):
    steps = "quantize --levels 16", "export-gds", "export-masks"
    return finished(tmp_path_factory.mktemp("masks"), *steps, **MASKS_ALONE)


@pytest.fixture
def mask_run(masks, tmp_path):
    return shutil.copytree(masks, tmp_path / "run")


def test_the_mask_files_checked_are_those_that_were_exported(mask_run):
    (mask_run / "export-masks" / "plate-1.gcode").write_text("G1 X0")
    assert hwflow("verify", mask_run)[0]["mask_formats"] == ["gds", "png"]
    (mask_run / "export-gds" / "masks.gds").unlink()
    assert "masks.gds is missing" in hwflow("verify", mask_run, code=3)[1]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda values: values["free_space"].pop("plate"), "damaged"),
        (lambda values: values["free_space"]["weight"].pop(), "another network"),
        (lambda values: values["free_space"]["optics"].update(spacing_um=900), "another network"),
        (lambda values: values.update(format_version=99), "newer hwflow"),
    ],
)
def test_altered_electronics_of_masks(mask_run, change, words):
    edit_json(mask_run / "export-masks" / "electronics.json", change)
    assert words in hwflow("verify", mask_run, code=3)[1]


@pytest.mark.parametrize("step", ["export-gds", "export-masks"])
def test_zeroed_weights_fail_in_either_copy(mask_run, step):
    def zero(values):
        values["free_space"]["weight"] = (0 * np.array(values["free_space"]["weight"])).tolist()

    edit_json(mask_run / step / "electronics.json", zero)
    told = hwflow("verify", mask_run, code=3)[1]
    assert f"{step}/electronics.json, free_space.weight[0][0] is " in told
    if step == "export-masks":
        assert "sampling does not explain" in told
        assert "no better than guessing" in told


def test_masks_alone_verify_and_draw_no_power(tmp_path):
    run = finished(tmp_path, "export-masks", **MASKS_ALONE)
    metrics, report = hwflow("verify", run)[0], hwflow("report-power", run)[0]
    assert metrics["readback_accuracy"] == pytest.approx(metrics["design_accuracy"], abs=0.05)
    assert metrics["design_accuracy"] > 0.5
    assert report["static_power_mw"] == report["unpruned_static_power_mw"] == 0


def test_every_step_gives_the_worst_path_of_the_written_chip(run):
    exported_db = Run(run).metrics()["export-gds"]["worst_path_loss_db"]
    reported = hwflow("report-power", run)[0]["designs"]["compiled"]
    assert reported["worst_path_loss_db"] == pytest.approx(exported_db, abs=1e-9)
    assert hwflow("verify", run)[0]["worst_path_loss_db"] == pytest.approx(exported_db, abs=0.02)


def test_the_reported_power_is_the_drive_tables_and_needs_no_torch(run):
    script = (
        "import sys; from hwflow.cli import main\n"
        "main(['report-power', sys.argv[1], '--json'], standalone_mode=False)\n"
        "assert not {'torch', 'numba'} & set(sys.modules)"
    )
    report = json.loads(subprocess.check_output([sys.executable, "-c", script, run]))
    table, drawn = rows(run / "export-gds" / "heaters.csv"), report["designs"]["compiled"]
    assert report["static_power_mw"] == pytest.approx(
        sum(float(r["power_mw"]) for r in table), abs=1e-6
    )
    for key, by in ("kind", "power_by_kind_mw"), ("layer", "power_by_layer_mw"):
        for name, power_mw in report[by]["compiled"].items():
            own = [float(row["power_mw"]) for row in table if row[key] == name.split()[-1]]
            assert power_mw == pytest.approx(sum(own), abs=1e-6)
    layout = read_layout(run / "export-gds" / "chip.gds")
    die = shapes(layout, GENERIC.layers.floorplan).bbox()
    assert drawn["die_area_mm2"] == pytest.approx(die.area() / 1e12)
    assert drawn["pads"] == shapes(layout, GENERIC.layers.pad_opening).count() - 2
    assert list(report["designs"]) == ["unpruned", "gated", "removed", "compiled"]
