"""Write the drive table that sets a calibrated mesh to another matrix."""

from pathlib import Path

from hwflow.data.imported import read_imported
from hwflow.errors import InputError
from hwflow.flow.metrics import Metrics
from hwflow.lab.mesh import CalibratedMesh


def set_matrix(
    run: Path, file: Path, table: Path, calibration: Path | None, least_fidelity: float
) -> Metrics:
    """It is no step, as it changes nothing in the run."""
    if table.exists():
        raise InputError(f"{table} exists. Remove it, or pick another name with -o.")
    mesh = CalibratedMesh(run, calibration)
    setting = mesh.setting_for(read_imported(file)[1], least_fidelity)
    table.parent.mkdir(parents=True, exist_ok=True)
    mesh.write_table(setting, table)
    return {
        "table": str(table),
        "calibration": str(mesh.folder),
        "predicted_fidelity": setting.fidelity,
        "gain": setting.gain,
        "static_power_mw": setting.power_mw,
    }
