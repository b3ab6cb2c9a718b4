"""A sweep's one table, and its metrics."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from hwflow.flow.metrics import Metrics
from hwflow.flow.tables import write_table
from hwflow.sweep.comparison import Comparison, Contender, figures_of
from hwflow.sweep.plan import as_text

TABLE_FILE = "sweep.csv"
PAGE_FILE = "sweep.html"


def headline_columns(comparison: Comparison) -> list[str]:
    """The score on validation and test data, what the controls score in the test, and the costs."""
    if (score := comparison.score) is None:
        return []
    return [score.validation, score.test, *control_columns(comparison), *comparison.costs]


def control_columns(comparison: Comparison) -> list[str]:
    every = {key: None for each in comparison.contenders for run in each.finished for key in run}
    return [key for key in every if key.startswith("controls.") and "_test_" in key]


def write_sweep_table(comparison: Comparison, keys: list[str], folder: Path) -> None:
    """A row for each run: its values, its point's means and spreads, and all its own metrics."""
    rows, headlines = [], headline_columns(comparison)
    front = comparison.front(comparison.costs)
    for contender in comparison.contenders:
        point = {key: _cell(contender.point[key]) if key in contender.point else "" for key in keys}
        verdicts = {"chosen": contender is comparison.chosen, "pareto": contender in front}
        statistics = {
            f"{statistic}({column})": getattr(contender.spread(column), statistic, None)
            for column in headlines
            for statistic in ("mean", "std")
        }
        for finding in contender.findings:
            trial = finding.trial
            own = {"seed": trial.flow.seed, "status": finding.status, "error": finding.error}
            # `train.epochs` is a setting and a metric, and the table has it once.
            figures = {k: v for k, v in figures_of(finding).items() if k not in point}
            row = {"point": contender.number} | point | own | {"run": f"runs/{trial.name}"}
            rows.append(row | verdicts | statistics | figures)
    unfinished = folder / f".{TABLE_FILE}.partial"
    write_table(unfinished, rows)
    unfinished.replace(folder / TABLE_FILE)


def metrics_of(comparison: Comparison, folder: Path) -> Metrics:
    findings = [finding for each in comparison.contenders for finding in each.findings]
    score, chosen = comparison.score, comparison.chosen
    front = comparison.front(comparison.costs)
    return {
        "table": str(folder / TABLE_FILE),
        "page": str(folder / PAGE_FILE),
        "runs": len(findings),
        "done": sum(finding.status == "done" for finding in findings),
        "failed": {each.trial.name: each.error for each in findings if each.status == "failed"},
        "chosen_by": score.validation if score else None,
        "costs": comparison.costs,
        "chosen": _point_metrics(chosen, comparison, folder) if chosen else None,
        "pareto": [contender.number for contender in front],
        "points": [_point_metrics(each, comparison, folder) for each in comparison.contenders],
    }


def _point_metrics(contender: Contender, comparison: Comparison, folder: Path) -> Metrics:
    spreads = {column: contender.spread(column) for column in headline_columns(comparison)}
    return {
        "point": contender.number,
        "values": contender.point,
        "runs": [str(folder / "runs" / finding.trial.name) for finding in contender.findings],
        "done": len(contender.finished),
        "figures": {column: asdict(spread) for column, spread in spreads.items() if spread},
    }


def _cell(value: Any) -> Any:
    return value if type(value) in (int, float) else as_text(value)
