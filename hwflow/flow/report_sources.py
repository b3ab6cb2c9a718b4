"""What the chapters of the report draw on: the run's results, tables and test set."""

import csv
import logging
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.figure import Figure

from hwflow.data import Split
from hwflow.data.cells import Rows
from hwflow.data.table import Table
from hwflow.errors import HwflowError, InputError
from hwflow.flow.declarations import ReportContext
from hwflow.flow.metrics import Result
from hwflow.flow.outcome import Outcome
from hwflow.report.figures import style
from hwflow.report.page import Grid, Picture, grids, label, word

log = logging.getLogger(__name__)
_PIXELS_PER_INCH = 140


@dataclass(frozen=True)
class Sources:
    context: ReportContext

    @cached_property
    def test(self) -> Split | None:
        """A run can be reported on a machine that does not have its data."""
        try:
            return self.context.dataset.test if self.context.has_data else None
        except HwflowError as error:
            log.warning("Leaving out the figures that need the test set. %s", error)
            return None

    @cached_property
    def saved_by_verify(self) -> dict[str, np.ndarray]:
        """Its arrays, by name."""
        return {path.stem: np.load(path) for path in self.context.verified.folder.glob("*.npy")}

    @cached_property
    def accuracies(self) -> dict[str, float]:
        found = {
            made.kind.step: made.result.accuracies.test_accuracy
            for made in self.context.designs
            if made.result and made.result.accuracies
        }
        if (verified := self.context.verified.result) and verified.read_back:
            found["read back"] = verified.read_back.readback_accuracy
        return found

    @cached_property
    def outdated(self) -> dict[str, str]:
        """What to tell of each step whose figures rest on another template or another hwflow."""
        told = {step: f"{why}. Run it again." for step, why in self.context.out_of_date.items()}
        for sentence in told.values():
            log.warning(sentence)
        return told

    @property
    def are_checks_outdated(self) -> bool:
        """An older design is not, if today's hwflow wrote its files and read them back."""
        return bool(self.outdated.keys() - {made.kind.step for made in self.context.designs})

    def worded(self, text: str) -> str:
        """`text`, with the name of the target's own score where it speaks of accuracy."""
        made = self.context.designs[-1].result
        if not (made and made.accuracies and (score := made.accuracies.scored_by)):
            return text
        return text.replace("Accuracy", label(score)).replace("accuracy", word(score))

    def picture(self, name: str, figure: Figure, caption: str) -> Picture:
        caption = self.worded(caption)
        for axes in figure.axes:
            for axis in axes.xaxis, axes.yaxis:
                axis.label.set_text(self.worded(axis.label.get_text()))
        path = style.save(figure, self.context.folder / "figures" / name)
        return Picture(path, caption, round(figure.get_figwidth() * _PIXELS_PER_INCH))


def table_of(outcome: Outcome[Result], name: str) -> Table | None:
    """A step's own table, whose format is known. To detect it would take longer than a figure."""
    if not (path := outcome.folder / name).is_file():
        return None
    with path.open(newline="", encoding="utf-8") as file:
        lines = [line for line in csv.reader(file) if line]
    if len(lines) < 2 or len({len(line) for line in lines}) > 1:
        raise InputError(f"{path} is damaged. Run hwflow {outcome.kind.step} again.")
    return Table(path, ",", tuple(lines[0]), Rows(lines[1:]), range(2, len(lines) + 1))


def grids_of(*outcomes: Outcome[Result], without: Collection[str] = ()) -> list[Grid]:
    """The steps' metrics as they were recorded, but for those that the page shows elsewhere."""
    found: list[Grid] = []
    elsewhere = {"failed", "assumed", *without}
    for outcome in outcomes:
        figures = outcome.record.metrics.items() if outcome.record else ()
        kept = {key: value for key, value in figures if key not in elsewhere}
        found += grids(kept, outcome.kind.step)
    return found
