"""Designs side by side: their scores, and what they cost."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hwflow.report.figures.style import COLOURS, GREY, accuracy_axis, panels

_MOST_NAMED, _PANELS_IN_A_ROW = 40, 3
_MOST_WITH_VALUES, _LONGEST_VALUES = 16, 20


@dataclass(frozen=True)
class Mark:
    """One design's means over its seeds, with their standard deviations."""

    name: str
    values: str
    """Those of the settings that tell it from the others."""
    x: float
    x_std: float | None
    validation: float
    test: float
    test_std: float | None
    stands_out: bool


def pareto_fronts(by_cost: Mapping[str, Sequence[Mark]], score: str, is_share: bool) -> Figure:
    """A panel for each cost. The marks that stand out are its front, joined on validation data."""
    rows = math.ceil(len(by_cost) / _PANELS_IN_A_ROW)
    columns = math.ceil(len(by_cost) / rows)
    figure, grid = panels(rows, columns, (1 + 2.3 * columns, 0.3 + 2.4 * rows))
    for axes, (cost, marks) in zip(grid.flat, by_cost.items(), strict=False):
        front = sorted((mark.x, mark.validation) for mark in marks if mark.stands_out)
        axes.step(*zip(*front, strict=True), ":", where="post", color=COLOURS[0], linewidth=0.8)
        _draw(axes, marks, score, is_share)
        for mark in marks:
            if mark.stands_out or len(marks) <= _MOST_NAMED:
                place = (mark.x, mark.test)
                axes.annotate(mark.name, place, (3, -8), textcoords="offset points", size=6)
        axes.set_xlabel(cost)
        axes.xaxis.set_major_locator(MaxNLocator(5))
    for unused in grid.flat[len(by_cost) :]:
        unused.remove()
    _legend(figure)
    return figure


def scores_by_point(marks: Sequence[Mark], score: str, is_share: bool) -> Figure:
    """The marks in a row: by their values where those are few and short, and else by number."""
    figure, ((axes,),) = panels(1, 1, (min(3.3 + 0.15 * len(marks), 7), 2.5))
    _draw(axes, marks, score, is_share)
    if len(marks) <= _MOST_WITH_VALUES and all(0 < len(m.values) <= _LONGEST_VALUES for m in marks):
        places, values = [mark.x for mark in marks], [mark.values for mark in marks]
        axes.set_xticks(places, values, rotation=35, ha="right", rotation_mode="anchor")
    else:
        axes.set_xlabel("Point")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _legend(figure)
    return figure


def _draw(axes: Axes, marks: Sequence[Mark], score: str, is_share: bool) -> None:
    for mark in marks:
        colour = COLOURS[0] if mark.stands_out else GREY
        axes.errorbar(mark.x, mark.test, mark.test_std, mark.x_std, "o", color=colour, lw=0.7)
        axes.plot(mark.x, mark.validation, "D", color=colour, fillstyle="none", mew=0.6)
    axes.margins(0.08)
    if is_share:
        accuracy_axis(axes, score)
    else:
        axes.set_ylabel(score)


def _legend(figure: Figure) -> None:
    test = Line2D([], [], color="black", marker="o", linestyle="")
    validation = Line2D([], [], color="black", marker="D", linestyle="", fillstyle="none", mew=0.6)
    figure.legend([test, validation], ["Test", "Validation"], loc="outside upper right", ncols=2)
