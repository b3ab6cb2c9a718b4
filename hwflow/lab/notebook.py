"""A run's record of its bring-ups: a numbered folder for each, which is never overwritten.

A bench does not say which chip is on it. So saved readings are matched to the chip by taking a few
of them again: two chips of one layout differ there by about half of their √power.
"""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hwflow.errors import HwflowError, InputError
from hwflow.lab.fitting import fit_twin
from hwflow.lab.job import RESULT_FILE, BroughtUp, Job, TrainingJob
from hwflow.lab.mistakes import check_readings
from hwflow.lab.readings import Bench, Plan, Readings, take_readings
from hwflow.lab.recording import REFINING_FILE, RecordedBench
from hwflow.lab.tables import (
    PLAN_FILE,
    POWERS_FILE,
    ROWS_SAVED_AT_ONCE,
    append_powers,
    read_plan,
    read_powers,
    whole_rows,
    write_plan,
)

log = logging.getLogger(__name__)
LAB_FOLDER = "lab"
_EXPORT_FILE, _REFUSAL_FILE = "export.txt", "refused.txt"
_ROWS_TAKEN_AGAIN = 8
_MOST_CHANGE = 0.05
"""Noise alone changes √power by under 1%."""


@dataclass(frozen=True)
class Notebook:
    run: Path

    def bring_up(self, job: TrainingJob, bench: Bench, after_drift: bool = False) -> BroughtUp:
        """Probe, or go on probing, and store the result. `bench` is a guarded one."""
        job.setup  # noqa: B018 (Missing data must show before hours of probing, and not after.)
        start = self.closest(job, bench)[0] if after_drift else None
        plan = job.plan(after_drift)
        folder, saved_mw = self._unfinished(job, plan, bench) or self._begun(job, plan)
        parts = [saved_mw]
        for done in range(len(saved_mw), len(plan), ROWS_SAVED_AT_ONCE):
            parts.append(take_readings(bench, plan[done : done + ROWS_SAVED_AT_ONCE]).powers_mw)
            append_powers(folder / POWERS_FILE, job.chip, parts[-1], done)
        readings = Readings(plan, np.concatenate(parts))
        try:
            twin = fit_twin(job.chip, readings, start.twin if start else None)
        except HwflowError as error:
            # Whatever the lab mends, these readings stay wrong.
            (folder / _REFUSAL_FILE).write_text(str(error), "utf-8")
            raise
        recorded = RecordedBench(bench, job.chip, folder / REFINING_FILE)
        found = job.driven(twin, len(plan), recorded, start)
        job.save(found, folder)
        log.info("This chip's readings, twin and drives are in %s", folder)
        return found

    def calibrate(self, job: TrainingJob, readings: Readings, after_drift: bool) -> BroughtUp:
        """The same from readings that the lab took itself, so with no refining."""
        start = None
        if after_drift:
            check_readings(job.chip, readings)
            stored = map(job.load, self.results(job))
            start = min(stored, key=lambda each: _twins_error(each, readings))
        found = job.calibrated(readings, start=start)
        folder, _ = self._begun(job, readings.plan)
        append_powers(folder / POWERS_FILE, job.chip, readings.powers_mw)
        job.save(found, folder)
        log.info("This chip's readings, twin and drives are kept in %s", folder)
        return found

    def results(self, job: Job) -> list[Path]:
        """The folders of this export's finished bring-ups, the latest first."""
        if not (whole := list(filter(job.has_result_in, self._folders()))):
            raise InputError(
                f"No chip of the layout in {job.export} has been brought up. Call bring_up, or "
                "run hwflow bench --driver or hwflow calibrate, first."
            )
        return whole[::-1]

    def closest(self, job: Job, bench: Bench) -> tuple[BroughtUp, bool]:
        """The latest result of the chip on the bench and True, or the most like it and False."""
        changes = {}
        for folder in self.results(job):
            plan = read_plan(folder / PLAN_FILE, job.chip)
            saved = Readings(plan, read_powers(folder / POWERS_FILE, job.chip))
            changes[folder] = _change(saved, bench)
            if changes[folder] <= _MOST_CHANGE:
                return job.load(folder), True
        return job.load(min(changes, key=changes.__getitem__)), False

    def _folders(self) -> list[Path]:
        numbered = [path for path in (self.run / LAB_FOLDER).glob("*") if path.name.isdecimal()]
        return sorted(numbered, key=lambda path: int(path.name))

    def _begun(self, job: Job, plan: Plan) -> tuple[Path, np.ndarray]:
        last = max((int(path.name) for path in self._folders()), default=0)
        folder = self.run / LAB_FOLDER / str(last + 1)
        folder.mkdir(parents=True)
        write_plan(folder / PLAN_FILE, job.chip, plan)
        (folder / _EXPORT_FILE).write_text(job.digest)
        return folder, np.empty((0, len(job.chip.output_names)))

    def _unfinished(self, job: Job, plan: Plan, bench: Bench) -> tuple[Path, np.ndarray] | None:
        """A stopped bring-up of this export, this plan and this chip, with its powers so far."""
        for folder in reversed(self._folders()):
            if not _is_stopped(folder) or (folder / _EXPORT_FILE).read_text() != job.digest:
                continue
            if not np.array_equal(read_plan(folder / PLAN_FILE, job.chip).volts, plan.volts):
                continue
            if whole_rows(folder / POWERS_FILE) < _ROWS_TAKEN_AGAIN:
                continue
            saved_mw = read_powers(folder / POWERS_FILE, job.chip)
            if _change(Readings(plan[: len(saved_mw)], saved_mw), bench) <= _MOST_CHANGE:
                log.info("Going on from the %s readings in %s", f"{len(saved_mw):,}", folder)
                return folder, saved_mw
            log.warning("The readings in %s are another chip's, or this one has drifted.", folder)
        return None


def _is_stopped(folder: Path) -> bool:
    has_ended = (folder / RESULT_FILE).exists() or (folder / _REFUSAL_FILE).exists()
    return (folder / POWERS_FILE).is_file() and not has_ended


def _change(saved: Readings, bench: Bench) -> float:
    """How far the bench is from the last few `saved` readings, as a share of their √power."""
    last = saved[-_ROWS_TAKEN_AGAIN:]
    return _difference(last.powers_mw, take_readings(bench, last.plan).powers_mw)


def _twins_error(stored: BroughtUp, readings: Readings) -> float:
    return _difference(readings.powers_mw, stored.twin.powers_mw(stored.chip, readings.plan))


def _difference(first_mw: np.ndarray, second_mw: np.ndarray) -> float:
    first, second = np.sqrt(first_mw.clip(0)), np.sqrt(second_mw.clip(0))
    size = np.linalg.norm(first)
    return float(np.linalg.norm(second - first) / size) if size else np.inf
