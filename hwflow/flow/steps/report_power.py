"""Compare the run's designs, and give the power, energy and speed of the whole system."""

from hwflow.chip.built import Built, build
from hwflow.design.circuit import Circuit
from hwflow.flow.declarations import ReportPowerContext
from hwflow.flow.outcome import Outcome
from hwflow.flow.results import DesignResult, PowerReport
from hwflow.flow.results.studies import Settling, WholeSystem
from hwflow.flow.tables import write_table
from hwflow.report.power import assumed_in_pdk, power_report, variants
from hwflow.report.system.bases import ASSUMED
from hwflow.report.system.budget import Budget
from hwflow.report.system.inventory import take_inventory
from hwflow.report.system.summary import not_included, totals


def run(context: ReportPowerContext) -> PowerReport:
    design, pdk, core_only = context.design, context.pdk, context.core_only
    built = build(design, pdk, core_only)
    unpruned, pruned, compiled = (
        _circuits(made, context, built) if made else None
        for made in (context.designs[0], context.pruned, context.compiled)
    )
    designs = variants(unpruned or [], pruned, compiled)
    heaters = power_report(designs, built.circuits, pdk, core_only, design.keeps_output_phases)

    budget = Budget(take_inventory(design, built, pdk), context.system)
    assumed = assumed_in_pdk(pdk, core_only) if design.layers else {}
    system = WholeSystem(**vars(totals(budget, assumed)))
    for row in system.varied:
        if row["basis"] == ASSUMED:
            assumed[f"system.{row['setting']}"] = row["value"]

    rows = [{"design": name, **figures} for name, figures in (heaters.designs or {}).items()]
    write_table(context.folder / "designs.csv", rows)
    write_table(context.folder / "parts.csv", system.parts)
    return PowerReport(
        **vars(heaters),
        system=system,
        settling=_settling(budget),
        not_included=list(not_included(budget.inventory, design.keeps_output_phases)),
        assumed=assumed,
    )


def _circuits(
    made: Outcome[DesignResult], context: ReportPowerContext, latest: Built
) -> list[Circuit]:
    """Each design has the drives that cancel its own heat, so that like is compared with like."""
    is_latest = made.kind is context.designs[-1].kind
    built = latest if is_latest else build(made.design(), context.pdk, context.core_only)
    return [layer.circuit for layer in built.layers]


def _settling(budget: Budget) -> Settling | None:
    if not any(layer.encoder_heaters for layer in budget.inventory.layers):
        return None
    substrate_us = budget.inventory.substrate_time_constant_us
    return Settling(
        heater_time_constant_s=budget.time_constant_us / 1e6,
        time_constants_to_settle=budget.time_constants,
        substrate_time_constant_s=substrate_us / 1e6,
    )
