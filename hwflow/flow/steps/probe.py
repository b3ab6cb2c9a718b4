"""Write the probing plan as a table of volts, for a lab that works from files."""

import logging

from hwflow.flow import optical_bench
from hwflow.flow.declarations import ProbeContext
from hwflow.flow.results import Probed
from hwflow.lab.tables import DRIFT_PLAN_FILE, PLAN_FILE, ROW, write_plan


def run(context: ProbeContext) -> Probed:
    if not context.design.layers:
        return optical_bench.probe(context)
    job = context.job()
    chip, plan = job.chip, job.plan()
    write_plan(context.folder / PLAN_FILE, chip, plan)
    write_plan(context.folder / DRIFT_PLAN_FILE, chip, job.plan(after_drift=True))
    logging.getLogger(__name__).info(
        "Apply each row of %s, and give hwflow calibrate a table of the powers in mW.",
        context.final_folder / PLAN_FILE,
    )
    return Probed(
        plan=f"{context.step}/{PLAN_FILE}",
        readings=len(plan),
        max_voltage_v=float(plan.volts.max()),
        max_power_mw=chip.mw_per_rad * float(chip.drive_rad(plan.volts).sum(1).max()),
        power_columns=[ROW, *chip.output_names],
    )
