"""Turn a made chip's measured powers, or its phase errors, into a new drive table."""

import shutil
from dataclasses import replace
from math import inf
from pathlib import Path

from hwflow.chip import write_drive_files
from hwflow.chip.built import build
from hwflow.chip.export import BUILT_DESIGN_FILE
from hwflow.chip.tables import DRIVE_TABLE
from hwflow.data.table import read_table
from hwflow.design.network import Design
from hwflow.design.storage import load_design
from hwflow.errors import InputError
from hwflow.flow import optical_bench
from hwflow.flow.declarations import CalibrateContext
from hwflow.flow.fabrication import fabrication_of, with_pdk_losses
from hwflow.flow.made_wiring import keep_made_wiring
from hwflow.flow.offsets import COLUMNS, read_offsets
from hwflow.flow.results import Calibrated
from hwflow.flow.results.studies import FittedTwin
from hwflow.lab.readings import Readings
from hwflow.lab.tables import (
    DRIFT_PLAN_FILE,
    PLAN_FILE,
    POWERS_FILE,
    ROW,
    append_powers,
    read_plan,
    read_powers,
)
from hwflow.training.chips.calibration import UNMEASURED, MeasuredChip, calibrate, chip_accuracy
from hwflow.training.chips.fabrication import Fabrication

_DRAWS = 20


def run(
    context: CalibrateContext,
    readings: Path | None = None,
    offsets: Path | None = None,
    drifted: Path | None = None,
) -> Calibrated:
    """`readings` is a table of either kind, and `offsets` is one of phase errors.

    `drifted` is a table of the powers for the short plan, from a chip that was calibrated before.
    """
    if not context.design.layers:
        if readings is None:
            raise InputError("This design has only masks, so calibrate takes its camera's frames.")
        return optical_bench.calibrate(context, readings)
    if (given := readings or drifted) and given.is_dir():
        raise InputError(f"{given} is a folder. For a design with a chip, calibrate takes a table.")
    if drifted:
        return _from_powers(context, drifted, after_drift=True)
    if not (table := readings or offsets):
        raise InputError("calibrate needs a table of powers or of offsets.")
    is_powers = readings and _holds_powers(context, table)
    return _from_powers(context, table) if is_powers else _from_offsets(context, table)


def _holds_powers(context: CalibrateContext, path: Path) -> bool:
    table = read_table(path, ["name", *COLUMNS, ROW])
    names_elements = table.find("name", "heater", *COLUMNS) is not None
    return not names_elements and (bool(context.probed) or table.find(ROW) is not None)


def _from_powers(context: CalibrateContext, path: Path, after_drift: bool = False) -> Calibrated:
    if not context.probed.result:
        raise InputError(f"{path} holds powers, but this run has no plan. Run hwflow probe first.")
    job = context.training_job(context.settings, lambda: context.setup)
    planned = context.probed.folder / (DRIFT_PLAN_FILE if after_drift else PLAN_FILE)
    plan = read_plan(planned, job.chip)
    powers_mw = read_powers(path, job.chip, len(plan))
    found = context.notebook.calibrate(job, Readings(plan, powers_mw), after_drift)
    shutil.copy(planned, context.folder / PLAN_FILE)
    append_powers(context.folder / POWERS_FILE, job.chip, powers_mw)
    job.save(found, context.folder)
    twin = FittedTwin(
        readings=found.readings,
        twin_error=found.twin.held_out_error,
        dead_heaters=found.dead_heaters,
        dark_ports=found.dark_ports,
    )
    return Calibrated(twin=twin, static_power_mw=found.power_mw)


def _from_offsets(context: CalibrateContext, offsets: Path) -> Calibrated:
    pdk, setup = context.pdk, context.setup

    def lay_out(driven: Design) -> Fabrication:
        return fabrication_of(build(driven, pdk, context.core_only))

    made, allows_for_heat = _made_design(context)
    built = build(made, pdk, context.core_only)
    design = built.design
    measured = read_offsets(offsets, built.circuits)
    # Cores that are drawn alone have no mount.
    mount_mw = inf if context.core_only else context.max_power_mw or pdk.die.max_power_mw
    most_mw = min(mount_mw, context.budget_mw or inf)
    chip = MeasuredChip(design, measured, allows_for_heat, lay_out, most_mw)
    calibrated = calibrate(chip, setup, context.settings)
    power_mw = write_drive_files(calibrated, pdk, context.folder, context.core_only)
    if context.exported_gds:
        keep_made_wiring(context.folder / DRIVE_TABLE, context.exported_gds.folder / DRIVE_TABLE)
    shutil.copy(offsets, context.folder / "offsets.csv")
    before, after = (
        chip_accuracy(driven, measured, lay_out(driven), setup, UNMEASURED, _DRAWS)
        for driven in (design, calibrated)
    )
    return Calibrated(
        scored_by=setup.objective.merit_name,
        nominal_accuracy=setup.merit(
            setup.network(with_pdk_losses(context, context.design)), setup.dataset.test
        ),
        uncalibrated_accuracy=before,
        calibrated_accuracy=after,
        static_power_mw=power_mw,
    )


def _made_design(context: CalibrateContext) -> tuple[Design, bool]:
    """The design with the delays that the exported chip was drawn with, which cannot change.

    With it comes whether that chip cancels the heat of its exported drives.
    """
    design, exported = with_pdk_losses(context, context.design), context.exported_gds
    if not exported:
        return design, True
    if (path := exported.folder / BUILT_DESIGN_FILE).is_file():
        return with_pdk_losses(context, load_design(path)), True
    # An export of format version 1 drew the design's circuits as they are.
    return replace(design, is_built=True), False
