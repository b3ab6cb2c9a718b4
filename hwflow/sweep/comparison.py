"""Compare a sweep's points: means over seeds, the best on validation data, and Pareto fronts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

from hwflow.config.schema import flatten
from hwflow.flow.catalogue import STEPS
from hwflow.sweep.folder import Finding
from hwflow.sweep.plan import Point

LATEST_DESIGN = "design"
"""Stands for the last step that made a design, which need not be the same step in every run."""
_MERITS = ("balanced_accuracy", "accuracy", "score")
_COSTS = {
    "heaters": ("export-gds.heaters", "compile.heaters", "prune.phase_shifters_active"),
    "power": ("bench.bench_power_mw", "report-power.static_power_mw", "prune.static_power_mw"),
    "area": ("export-gds.die_area_mm2", "export-gds.core_area_mm2"),
}
"""The metrics that may stand for each cost, from the one nearest to what a lab would measure."""


@dataclass(frozen=True)
class Spread:
    mean: float
    std: float | None
    """The sample's standard deviation over the seeds, where there are several."""


@dataclass(frozen=True)
class Score:
    """The columns of one figure of merit, of which more is better."""

    name: str
    validation: str
    test: str


@dataclass(frozen=True, eq=False)
class Contender:
    """One point of the sweep, with its run for each seed."""

    number: int
    findings: list[Finding]

    @property
    def point(self) -> Point:
        return self.findings[0].trial.point

    @cached_property
    def finished(self) -> list[dict[str, Any]]:
        """The figures of each run that is done."""
        return [figures_of(finding) for finding in self.findings if finding.status == "done"]

    @property
    def is_whole(self) -> bool:
        """A mean of only the seeds that did not fail would flatter the point."""
        return len(self.finished) == len(self.findings)

    def spread(self, column: str) -> Spread | None:
        values = [figures.get(column) for figures in self.finished]
        numbers = [value for value in values if isinstance(value, int | float)]
        if not numbers or len(numbers) < len(values):
            return None
        return Spread(fmean(numbers), stdev(numbers) if len(numbers) > 1 else None)

    def mean(self, column: str) -> float:
        return fmean(figures[column] for figures in self.finished)


@dataclass(frozen=True)
class Comparison:
    contenders: list[Contender]
    against: Sequence[str] = ()
    """Columns to count as costs, beside heaters, power and area."""

    @cached_property
    def score(self) -> Score | None:
        """After bring-up if every finished run has been through that, and else the design's."""
        after_bring_up = [
            Score(f"bench_{name}", f"bench.bench_validation_{name}", f"bench.bench_{name}")
            for name in _MERITS
        ]
        of_design = [
            Score(name, f"{LATEST_DESIGN}.validation_{name}", f"{LATEST_DESIGN}.test_{name}")
            for name in _MERITS
        ]
        return next((s for s in after_bring_up + of_design if self.all_have(s.validation)), None)

    @cached_property
    def costs(self) -> list[str]:
        """One column for each cost, which all finished runs have, so that like meets like."""
        choices = [*_COSTS.values(), *[(column,) for column in self.against]]
        usable = [[column for column in columns if self._is_a_cost(column)] for columns in choices]
        return list(dict.fromkeys(columns[0] for columns in usable if columns))

    @cached_property
    def chosen(self) -> Contender | None:
        return self.best_of(self.contenders)

    def best_of(self, contenders: Iterable[Contender]) -> Contender | None:
        """The highest mean on validation data. Ties go to the lower costs, then to the earlier."""
        whole = [contender for contender in contenders if contender.is_whole]
        return min(whole, key=lambda each: self._demerits(each, self.costs), default=None)

    def front(self, costs: Sequence[str]) -> list[Contender]:
        """Those that no other matches in validation score and in every cost, and beats in one."""
        demerits = {c: self._demerits(c, costs) for c in self.contenders if c.is_whole}
        return [
            contender
            for contender, own in demerits.items()
            if not any(_dominates(other, own) for other in demerits.values())
        ]

    def all_have(self, column: str) -> bool:
        spreads = [each.spread(column) for each in self.contenders if each.finished]
        return bool(spreads) and all(spreads)

    def _is_a_cost(self, column: str) -> bool:
        """A design of masks alone has no heaters to count."""
        finished = [each for each in self.contenders if each.finished]
        return self.all_have(column) and any(each.mean(column) for each in finished)

    def _demerits(self, contender: Contender, costs: Sequence[str]) -> tuple[float, ...]:
        merit = contender.mean(self.score.validation) if self.score else 0.0
        return (-merit, *map(contender.mean, costs))


def figures_of(finding: Finding) -> dict[str, Any]:
    """A run's metrics by `step.name`, without the tables among them."""
    designs = [metrics for step, metrics in finding.metrics.items() if STEPS[step].makes_design]
    scores = {
        key: value
        for key, value in (designs[-1] if designs else {}).items()
        if key.startswith(("validation_", "test_"))
    }
    columns = flatten({LATEST_DESIGN: scores} | finding.metrics)
    return {key: value for key, value in columns if not isinstance(value, list | dict)}


def _dominates(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    return one != other and all(mine <= theirs for mine, theirs in zip(one, other, strict=True))
