"""Accuracy under errors of fabrication."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullLocator

from hwflow.data.table import Table
from hwflow.report.figures.style import accuracy_axis, panels, series

_MASK_ERRORS = {
    "lateral_um": "Shift across the beam (± µm)",
    "axial_um": "Shift along the beam (± µm)",
    "depth": "Own depth error (± share)",
    "shared_depth": "Shared depth error (± share)",
    "tilt_mrad": "Tilt (± mrad)",
    "reflectance": "Reflectance of a face",
    "absorption": "Absorbed by a wave of relief",
}
_LIGHT_ERRORS = {
    "photons_per_image": "Photons an image",
    "noise_share": "Read noise over full well",
    "bits": "Bits of a reading",
    "overexposure": "Peak over full scale",
    "bandwidth_nm": "Bandwidth (nm)",
}
_IN_DECADES = ("photons_per_image", "noise_share")
_PANELS_ACROSS = 3


def phase_errors(curves: Table) -> Figure:
    """Mean accuracy and yield of each design, against the spread of the phase errors."""
    figure, ((accuracies, yields),) = panels(1, 2, (7, 2.4))
    designs, sigma_pi = curves.texts(curves.column("design")), series(curves, "sigma_pi")
    for design in dict.fromkeys(designs):
        rows = np.array(designs) == design
        _band(accuracies, curves, rows, sigma_pi, design)
        yields.plot(sigma_pi[rows], series(curves, "yield")[rows], "o-")
    accuracy_axis(accuracies, "Test accuracy")
    accuracy_axis(yields, "Yield")
    accuracies.legend()
    for axes in (accuracies, yields):
        axes.set_xlabel("Phase error σ (π rad)")
    return figure


def mask_errors(curves: Table) -> Figure:
    """One panel for each kind of error, each starting from the stack without any."""
    return _panel_for_each(curves, _MASK_ERRORS)


def light_errors(curves: Table) -> Figure:
    """One panel for each property of the camera and of the source."""
    return _panel_for_each(curves, _LIGHT_ERRORS)


def _panel_for_each(curves: Table, labels: dict[str, str]) -> Figure:
    errors, bound = curves.texts(curves.column("error")), series(curves, "bound")
    kinds = [kind for kind in labels if kind in errors] or list(labels)[:1]
    across, down = min(len(kinds), _PANELS_ACROSS), math.ceil(len(kinds) / _PANELS_ACROSS)
    figure, grid = panels(down, across, (0.5 + 2.2 * across, 0.3 + 1.6 * down))
    for axes, kind in zip(grid.flat, kinds, strict=False):
        if axes is not grid[0, 0]:
            axes.sharey(grid[0, 0])
        _band(axes, curves, np.isin(errors, ["none", kind]), bound, kind)
        accuracy_axis(axes, "Test accuracy" if axes in grid[:, 0] else "")
        axes.tick_params(labelleft=axes in grid[:, 0])
        axes.set_xlabel(labels[kind])
        if kind in _IN_DECADES:
            axes.set_xscale("log")
            axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_locator=NullLocator())
    for unused in grid.flat[len(kinds) :]:
        unused.remove()
    return figure


def _band(axes: Axes, curves: Table, rows: np.ndarray, error: np.ndarray, label: str) -> None:
    low, mean, high = (series(curves, f"{name}_accuracy")[rows] for name in ("p05", "mean", "p95"))
    (line,) = axes.plot(error[rows], mean, "o-", label=label)
    axes.fill_between(error[rows], low, high, color=line.get_color(), alpha=0.2, linewidth=0)
