"""One look for every figure, at sizes that suit a journal's columns."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine, LayoutEngine, TightLayoutEngine
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator, PercentFormatter

from hwflow.data.table import Table
from hwflow.report.figures import font

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
"""Okabe and Ito's, which stay distinct to colour-blind readers."""
GREY = "#777777"
DOTS_PER_INCH = 200
_QUICK_PNG = {"compress_type": zlib.Z_RLE}
"""Figures are mostly runs of one colour, so a wider search for repeats gains little."""
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titley": 1.0,  # Otherwise every drawing measures the ticks again to place it.
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "image.interpolation": "none",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "text.parse_math": False,  # A class may be called "$5".
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this. It leaves a caller's own matplotlib settings alone."""
    with matplotlib.rc_context(_STYLE | {"font.family": font.small_family()}):
        yield


def panels(rows: int, columns: int, size_in: tuple[float, float]) -> tuple[Figure, np.ndarray]:
    """A figure, and its axes as (row, column)."""
    figure = Figure(size_in, dpi=DOTS_PER_INCH, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def accuracy_axis(axes: Axes, label: str) -> None:
    axes.set_ylabel(label)
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y", alpha=0.3, linewidth=0.5)


def series(table: Table, heading: str) -> np.ndarray:
    """One column of a step's curves."""
    return table.numbers([table.column(heading)])[:, 0]


def save(figure: Figure, stem: Path) -> Path:
    """Write a PDF for print and a PNG for the page, and return the PNG.

    Most of matplotlib's time goes in making and measuring ticks, so that is done only once.
    """
    figure.set_layout_engine(None)
    for axes in figure.axes:
        _fix_ticks(axes)
    font.mend_rare_letters(figure)
    _quickest_layout(figure).execute(figure)
    figure.savefig(stem.with_suffix(".png"), metadata={"Software": None}, pil_kwargs=_QUICK_PNG)
    for axes in figure.axes:
        _pin_labels(axes)
    figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
    return stem.with_suffix(".png")


def _fix_ticks(axes: Axes) -> None:
    """Keep those that are in view, so that no change of size brings others with longer labels."""
    for axis in axes.xaxis, axes.yaxis:
        if not axes.axison:
            axis.set_major_locator(NullLocator())
        elif isinstance(axis.get_major_locator(), MaxNLocator):
            (low, high), ticks = sorted(axis.get_view_interval()), axis.get_majorticklocs()
            slack = 1e-9 * (high - low)
            in_view = [tick for tick in ticks if low - slack <= tick <= high + slack]
            axis.set_major_locator(FixedLocator(in_view))


def _quickest_layout(figure: Figure) -> LayoutEngine:
    """The constrained layout measures everything twice, and a plain grid of plots needs once."""
    if figure.legends or any(axes.images or not axes.get_subplotspec() for axes in figure.axes):
        return ConstrainedLayoutEngine()
    return TightLayoutEngine(pad=0.5, w_pad=1.2)


def _pin_labels(axes: Axes) -> None:
    """Keep the labels where they are, as finding their places means measuring every tick."""
    for axis in (axes.xaxis, axes.yaxis):
        in_pixels = axis.label.get_transform().transform(axis.label.get_position())
        axis.set_label_coords(*axes.transAxes.inverted().transform(in_pixels))
