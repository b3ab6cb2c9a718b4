"""Compare the static power and the footprint of the run's designs."""

from typing import Any

from hwflow.design.circuit import Circuit
from hwflow.flow.context import Context
from hwflow.flow.tables import write_table
from hwflow.report.power import power_report, variants


def run(context: Context) -> dict[str, Any]:
    def circuits(step: str) -> list[Circuit] | None:
        return context.run.design(step).circuits if context.run.record(step) else None

    unpruned = circuits("train") or circuits("import") or []
    designs = variants(unpruned, circuits("prune"), circuits("compile"))
    report = power_report(
        designs, context.design.circuits, context.pdk, context.flow.export.core_only
    )
    rows = [{"design": name} | figures for name, figures in report.get("designs", {}).items()]
    write_table(context.folder / "designs.csv", rows)
    return report
