"""Accuracy when the laser's wavelength or the chip's temperature strays."""

import numpy as np
from matplotlib.figure import Figure

from hwflow.data.table import Table
from hwflow.report.figures.style import GREY, accuracy_axis, panels, series
from hwflow.verify.tolerance import TOLERATED_LOSS


def accuracy_by_condition(curves: Table, bandwidth_nm: float, range_k: float) -> Figure:
    """A panel for each, with a dashed line at the accuracy that bounds its span."""
    figure, (row,) = panels(1, 2, (7, 2.4))
    texts = {
        "wavelength_shift_nm": ("Wavelength shift (nm)", "Bandwidth", f"{bandwidth_nm:.3g} nm"),
        "temperature_shift_k": ("Temperature shift (K)", "Temperature range", f"{range_k:.3g} K"),
    }
    conditions = np.array(curves.texts(curves.column("condition")))
    for axes, (condition, (label, name, span)) in zip(row, texts.items(), strict=True):
        shift, accuracy = (
            series(curves, key)[conditions == condition] for key in ("shift", "accuracy")
        )
        axes.plot(shift, accuracy, "o-")
        floor = accuracy[shift == 0][0] - TOLERATED_LOSS
        axes.axhline(floor, color=GREY, linestyle="--", linewidth=0.8)
        is_open_ended = any(np.all(accuracy[side] >= floor) for side in (shift < 0, shift > 0))
        axes.set(xlabel=label, title=f"{name}: {'at least ' if is_open_ended else ''}{span}")
        accuracy_axis(axes, "Test accuracy" if axes is row[0] else "")
    row[1].sharey(row[0])
    row[1].tick_params(labelleft=False)
    row[0].autoscale(axis="y")
    return figure
