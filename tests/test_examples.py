import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
EXPECTED = {
    "custom_pdk": r"generic: \d{3,4} mW.*\nundercut.yaml: \d{2,3} mW",
    "hologram_to_plate": r"puts [23]\d% of the beam on the letter, with a PSNR of [23]\d",
    "matrix_to_chip": r"polygons: (1\.0000|0\.9999)",
    "mesh_in_your_model": r"test accuracy 0\.9",
    "onnx_to_chip": r"torch on 100\.0% .*\n.* has [34]\d\d heaters, and its GDS scores 9\d",
    "split_wavelengths": r"lose [1-6]\.\d dB, and have a crosstalk of -[2-9]\d",
}

# The driver is no script, and tests/lab/test_driver.py runs it.
SCRIPTS = sorted(set(EXAMPLES.glob("*.py")) - {EXAMPLES / "visa_bench.py"})


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_an_example_runs(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert re.search(EXPECTED[script.stem], capsys.readouterr().out)
