"""The stages of bringing up the chips of one export, whoever takes the readings."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from hwflow.chip.tables import DRIVE_TABLE
from hwflow.config.bench import BenchSettings
from hwflow.config.pdk import Pdk
from hwflow.config.training import Calibrate
from hwflow.lab.calibration import Calibration, first_values
from hwflow.lab.exported import ExportedChip
from hwflow.lab.fitting import fit_twin
from hwflow.lab.guard import GuardedBench, Limits
from hwflow.lab.made_matrix import Aim
from hwflow.lab.matching import match_matrices
from hwflow.lab.plan import probing_plan, readings_needed
from hwflow.lab.readings import Bench, Plan, Readings
from hwflow.lab.retraining import refine, retrain
from hwflow.lab.tables import VOLT_DECIMALS, write_drive_table
from hwflow.lab.twin import Twin
from hwflow.nn.network import Network
from hwflow.training.setup import TrainingSetup

TWIN_FILE, RESULT_FILE = "twin.safetensors", "result.json"
_DESCRIBING_FILES = (DRIVE_TABLE, "ports.csv", "pads.csv", "netlist.json", "electronics.json")
_ROOM_FOR_ROUNDING = 0.9999
_REFINING_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class BroughtUp:
    """One made chip, as bring-up leaves it."""

    chip: ExportedChip
    twin: Twin
    calibration: Calibration
    readings: int
    """Those that it took to probe and to refine."""

    @property
    def power_mw(self) -> float:
        return self.calibration.power_mw(self.chip)

    @property
    def dead_heaters(self) -> list[str]:
        return np.array(self.chip.heater_names)[self.twin.is_dead].tolist()

    @property
    def dark_ports(self) -> list[str]:
        return np.array(self.chip.output_names)[self.twin.is_dark].tolist()

    def outputs(self, bench: Bench, samples: np.ndarray) -> np.ndarray:
        """The last layer's values for each sample, as the bench reads them."""
        values = first_values(Network(self.chip.design), torch.from_numpy(samples)).numpy()
        return self.calibration.scores(self.chip, bench, values)


@dataclass(frozen=True, eq=False)
class Job:
    export: Path
    """The folder that export-gds wrote."""
    pdk: Pdk
    settings: BenchSettings
    budget_mw: float | None

    @cached_property
    def chip(self) -> ExportedChip:
        return ExportedChip.load(self.export, self.pdk)

    @cached_property
    def limits(self) -> Limits:
        return Limits(self.chip, self.budget_mw, self.settings.max_power_mw)

    @cached_property
    def digest(self) -> str:
        """The same for two exports only if they are of one chip."""
        contents = b"".join((self.export / name).read_bytes() for name in _DESCRIBING_FILES)
        return hashlib.sha256(contents).hexdigest()

    def plan(self, after_drift: bool = False) -> Plan:
        """Its volts are rounded as a table holds them, so files and Python probe alike."""
        rows = readings_needed(self.chip, after_drift, self.settings.probing_readings)
        most_mw = self.limits.most_probing_mw * _ROOM_FOR_ROUNDING
        plan = probing_plan(self.chip, rows, most_power_mw=most_mw)
        volts = plan.volts.round(VOLT_DECIMALS)
        self.limits.check(volts)
        return Plan(volts, plan.port)

    def save(self, found: BroughtUp, folder: Path) -> None:
        """The result's own file comes last, and marks the folder as whole."""
        self.limits.check(self.chip.volts(found.calibration.drive_rad)[None])
        found.twin.save(folder / TWIN_FILE)
        found.calibration.save(folder, self.chip)
        exported = self.export / DRIVE_TABLE
        write_drive_table(folder / DRIVE_TABLE, exported, self.chip, found.calibration)
        unfinished = folder / f".{RESULT_FILE}"
        unfinished.write_text(json.dumps({"export": self.digest, "readings": found.readings}))
        unfinished.replace(folder / RESULT_FILE)

    def has_result_in(self, folder: Path) -> bool:
        path = folder / RESULT_FILE
        return path.is_file() and json.loads(path.read_bytes())["export"] == self.digest

    def load(self, folder: Path) -> BroughtUp:
        readings = json.loads((folder / RESULT_FILE).read_bytes())["readings"]
        twin = Twin.load(folder / TWIN_FILE, self.chip)
        return BroughtUp(self.chip, twin, Calibration.load(folder), readings)


@dataclass(frozen=True, eq=False)
class TrainingJob(Job):
    retraining: Calibrate
    load_setup: Callable[[], TrainingSetup]
    """Called only for a chip with encoders. One without needs no data."""
    matrix: np.ndarray | None = None
    """The one that was imported, if the chip is for that."""

    @cached_property
    def aims(self) -> list[Aim]:
        """What each layer of a chip with no encoder is matched to."""
        if self.matrix is not None:
            return [Aim.at_matrix(self.chip, self.matrix)]
        return [Aim.as_drawn(self.chip, number) for number in range(len(self.chip.layers))]

    @cached_property
    def setup(self) -> TrainingSetup | None:
        return self.load_setup() if self.chip.has_encoders else None

    def calibrated(
        self, readings: Readings, bench: Bench | None = None, start: BroughtUp | None = None
    ) -> BroughtUp:
        """Fit a twin and retrain through it. With a bench, refine there too."""
        twin = fit_twin(self.chip, readings, start.twin if start else None)
        return self.driven(twin, len(readings), bench, start)

    def driven(
        self, twin: Twin, probed: int, bench: Bench | None, start: BroughtUp | None
    ) -> BroughtUp:
        """The drives for a twin that was fitted to `probed` readings."""
        chip, setup, most_mw = self.chip, self.setup, self.limits.most_mean_mw
        if setup is None:
            return BroughtUp(chip, twin, match_matrices(chip, twin, self.aims, most_mw), probed)
        earlier = start.calibration if start else None
        calibration = retrain(chip, twin, setup, self.retraining, most_mw, earlier)
        if bench is None:
            return BroughtUp(chip, twin, calibration, probed)
        allowed, counted = self.settings.refining_readings, GuardedBench(bench, self.limits)
        if allowed is None:
            allowed = int(_REFINING_SHARE * probed)
        calibration = refine(chip, twin, calibration, setup, counted, allowed, most_mw)
        return BroughtUp(chip, twin, calibration, probed + counted.readings)
