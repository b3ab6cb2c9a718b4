"""Set a mesh that has been brought up to any other matrix, from its twin alone."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hwflow.chip.tables import DRIVE_TABLE
from hwflow.errors import DesignCheckError, InputError
from hwflow.lab.calibration import Calibration
from hwflow.lab.made_matrix import Aim, MadeMatrix
from hwflow.lab.matching import match_matrices
from hwflow.lab.notebook import Notebook
from hwflow.lab.port_phases import fidelity_but_for_ports
from hwflow.lab.stored_run import job_of
from hwflow.lab.tables import write_drive_table

LEAST_FIDELITY = 0.95


@dataclass(frozen=True, eq=False)
class MeshSetting:
    """The drives that make one chip apply one matrix."""

    volts: np.ndarray
    """For each row of heaters.csv."""
    fidelity: float
    """What the twin predicts, but for the ports' phases."""
    gain: float
    """What the fields that leave must be multiplied by, to give the matrix its size."""
    power_mw: float


class CalibratedMesh:
    """A made mesh with its stored twin. It takes no readings, and drives no bench.

    Args:
        run: The run of an imported matrix, after `bring_up`, `hwflow bench --driver` or
            `hwflow calibrate`.
        calibration: The folder of one chip's result, such as `RUN/lab/2` or `RUN/bench/chip-0`.
            By default it is the latest in `RUN/lab`.

    Example:
        >>> import numpy as np
        >>> from hwflow.lab import CalibratedMesh
        >>> mesh = CalibratedMesh("runs/unitary")  # doctest: +SKIP
        >>> setting = mesh.setting_for(np.fft.fft(np.eye(8)))  # doctest: +SKIP
        >>> setting.volts, setting.fidelity, setting.power_mw  # doctest: +SKIP
    """

    def __init__(self, run: str | Path, calibration: str | Path | None = None) -> None:
        job = self._job = job_of(Path(run))
        if any(job.chip.electronics.encoders) or len(job.chip.layers) != 1:
            raise InputError(
                f"Only one mesh with a port for each input can be set to a matrix, and {run} has "
                "an encoder or several layers."
            )
        self.folder = Path(calibration or Notebook(Path(run)).results(job)[0])
        """Where its twin is stored."""
        if not job.has_result_in(self.folder):
            raise InputError(f"{self.folder} holds no calibration of the chip in {job.export}.")
        self._twin = job.load(self.folder).twin

    def setting_for(self, matrix: ArrayLike, least_fidelity: float = LEAST_FIDELITY) -> MeshSetting:
        """The volts for a real or complex (outputs, inputs) matrix, within the chip's limits.

        Raises DesignCheckError if the twin predicts less than `least_fidelity`.
        """
        chip, limits, wanted = self._job.chip, self._job.limits, self._checked(matrix)
        found = match_matrices(chip, self._twin, [Aim.at_matrix(chip, wanted)], limits.most_mean_mw)
        made = MadeMatrix(chip, 0, self._twin.layers[0])(found.drive_rad)
        if (fidelity := fidelity_but_for_ports(wanted, made)) < least_fidelity:
            raise DesignCheckError(
                f"This chip reaches a fidelity of only {fidelity:.3f} for that matrix, and "
                f"{least_fidelity:g} is the least allowed. A single mesh applies only unitaries, "
                "and one that lacks heaters or power applies only some of those.",
                {"predicted_fidelity": fidelity},
            )
        volts = chip.volts(found.drive_rad)
        limits.check(volts[None])
        return MeshSetting(volts, fidelity, found.electronics.gains[0], found.power_mw(chip))

    def write_table(self, setting: MeshSetting, path: str | Path) -> None:
        """Write the setting as a drive table, with the rows and columns of heaters.csv."""
        chip = self._job.chip
        self._job.limits.check(setting.volts[None])
        driven = Calibration(chip.drive_rad(setting.volts), chip.electronics)
        write_drive_table(Path(path), self._job.export / DRIVE_TABLE, chip, driven)

    def _checked(self, matrix: ArrayLike) -> np.ndarray:
        values, shape = np.asarray(matrix), self._job.chip.electronics.shapes[0]
        if values.dtype.kind not in "buifc" or values.shape != tuple(shape):
            raise InputError(
                f"This chip takes numbers shaped {tuple(shape)}, as (outputs, inputs), and not "
                f"{values.dtype} shaped {values.shape}."
            )
        if not (np.isfinite(values).all() and values.any()):
            raise InputError("The matrix must be finite, and not all zeros.")
        return values.astype(complex)
