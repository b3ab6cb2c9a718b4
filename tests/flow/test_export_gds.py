import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from hwflow.chip.die import drawing
from hwflow.chip.gds import Box, add_polygon
from hwflow.config.pdk import load_pdk
from hwflow.flow import Run
from hwflow.flow.inputs import Inputs
from hwflow.flow.staleness import template_changes
from tests.chip.layouts import edited_pdk, read_layout, shapes
from tests.commands import hwflow


@pytest.fixture
def run(tmp_path):
    np.save(tmp_path / "matrix.npy", np.random.default_rng(0).normal(size=(2, 3)))
    hwflow("import", tmp_path / "matrix.npy", "-o", tmp_path / "run")
    return tmp_path / "run"


def layouts(run):
    """Their names, but for that of the copy with ports, which must follow the GDS's."""
    names = {p.name for p in (run / "export-gds").iterdir() if p.suffix in (".gds", ".oas")}
    [copy] = [name for name in names if name.endswith(".ports.gds")]
    assert copy.replace(".ports", "") in names
    return names - {copy}


def test_an_imported_matrix_becomes_a_chip_without_torch_or_numba(run):
    script = (
        "import sys; from hwflow.cli import main; main(sys.argv[1:], standalone_mode=False); "
        "assert not {'torch', 'numba'} & set(sys.modules)"
    )
    command = ["export-gds", run, "--set", "export.oasis=true"]
    subprocess.run([sys.executable, "-c", script, *command], check=True, capture_output=True)
    assert layouts(run) == {"chip.gds", "chip.oas"}
    colours = np.array(Image.open(run / "export-gds" / "chip.png").convert("RGB")).reshape(-1, 3)
    assert np.any(np.all(colours == (0xD6, 0x28, 0x1E), axis=1)), "no heater shows in the preview"


def test_a_chip_larger_than_its_die_is_not_called_chip_gds(run):
    hwflow("export-gds", run)
    _, said = hwflow("export-gds", run, "--pdk", "siepic-ebeam", code=3)
    assert "die.max_width_mm" in said
    assert layouts(run) == {"chip.failed.gds"}


def test_a_chip_far_beyond_its_die_is_not_wired(run, monkeypatch):
    monkeypatch.setattr("hwflow.chip.built.MAX_HEATERS_WIRED_IN_VAIN", 5)
    _, said = hwflow("export-gds", run, "--pdk", "siepic-ebeam", code=3)
    assert "--core-only" in said
    assert shapes(read_layout(run / "export-gds" / "chip.failed.gds"), (12, 0)).is_empty()
    assert "die.max_width_mm" in hwflow("verify", run, code=3)[1]


def test_ground_pads_that_a_later_table_could_overload_are_refused(run, tmp_path):
    edited_pdk(tmp_path, pads={"max_current_ma": 5})
    _, said = hwflow("export-gds", run, "--pdk", tmp_path / "pdk.yaml", code=3)
    assert "Raise pads.max_current_ma" in said
    assert layouts(run) == {"chip.failed.gds"}


def test_a_core_has_no_metal_and_needs_no_die(run):
    metrics, _ = hwflow("export-gds", run, "--pdk", "siepic-ebeam", "--core-only")
    layout = read_layout(run / "export-gds" / "chip.gds")
    assert shapes(layout, (11, 0)).count() == metrics["heaters"] > 0
    assert shapes(layout, (12, 0)).count() == metrics["pads"] == 0


def test_a_shorted_chip_is_not_called_chip_gds(run, monkeypatch):
    draw_leads = drawing._draw_leads

    def draw_shorted(plan):
        cell, (left, y), (right, _) = draw_leads(plan), *plan.rows[0].points[[0, -1]]
        add_polygon(cell, Box(left, y, right, y + 5000).corners, (49, 0))
        return cell

    monkeypatch.setattr(drawing, "_draw_leads", draw_shorted)
    _, said = hwflow("export-gds", run, code=3)
    assert "short" in said
    assert layouts(run) == {"chip.failed.gds"}
    assert (run / "export-gds" / "markers.lyrdb").exists()


def test_a_run_keeps_its_package_and_notices_an_edit(run, tmp_path):
    hwflow("init", "cornerstone-62", own := tmp_path / "mine.yaml")
    hwflow("export-gds", run, "--pdk", "cornerstone-220", "--package", own)
    assert read_layout(run / "export-gds" / "chip.gds").top_cell().name.startswith("Cell0_")
    assert load_pdk(run / "pdk.yaml").pads.max_rows == 2

    own.rename(moved := tmp_path / "moved.yaml")
    assert hwflow("verify", run)[0]["drc_violations"] == 0

    own.write_text(moved.read_text().replace("Institution_Name", "Southampton_Ada"))
    inputs = Inputs(Run(run), Run(run).flow())
    assert "package.top_cell changed" in template_changes(inputs, "export-gds")

    hwflow("export-gds", run, "--set", "package=null")
    assert read_layout(run / "export-gds" / "chip.gds").top_cell().name == "CHIP"
    assert not (run / "package.yaml").exists()


def test_a_mistyped_package_is_named_once(run):
    _, said = hwflow("export-gds", run, "--package", "cornerstone-64", code=2)
    assert said.count("Did you mean 'cornerstone-62'?") == 1
