"""Numbers, images and fields: what was wanted, beside what the network gives."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure

from hwflow.report.figures.style import GREY, panels
from hwflow.report.figures.training import short_name

_MOST_NUMBERS, _MOST_COLUMNS, _MOST_PORTS_LABELLED = 8, 8, 10
_FAINTEST_DB = -40


def parity(wanted: np.ndarray, given: np.ndarray, names: Sequence[str]) -> Figure:
    """A panel for each of the first few numbers, from (samples, numbers) arrays."""
    count = min(len(names), _MOST_NUMBERS)
    columns = min(count, 4)
    rows, side_in = math.ceil(count / columns), 2.6 if count < 3 else 1.8
    figure, grid = panels(rows, columns, (0.3 + side_in * columns, side_in * rows))
    for number, axes in enumerate(grid.flat):
        if number >= count:
            axes.set_axis_off()
            continue
        ends = wanted[:, number].min(), wanted[:, number].max()
        axes.plot(ends, ends, color=GREY, linewidth=0.8)
        axes.plot(wanted[:, number], given[:, number], ".", alpha=0.6, markeredgewidth=0)
        axes.set(title=short_name(names, number), xlabel="True", ylabel="Given")
    return figure


def planes(
    inputs: np.ndarray, wanted: np.ndarray, given: np.ndarray, wavelengths_um: Sequence[float]
) -> Figure:
    """A column for each sample and wavelength. `wanted` and `given` have an axis for each."""
    wanted = np.broadcast_to(wanted, given.shape)
    shown = list(np.ndindex(given.shape[:2]))[:_MOST_COLUMNS]
    side_in = min(1.8, 6.8 / len(shown))
    figure, grid = panels(3, len(shown), (0.3 + side_in * len(shown), 0.2 + 3 * side_in))
    for (sample, colour), (top, middle, bottom) in zip(shown, grid.T, strict=True):
        _show(top, inputs[sample], inputs[sample])
        _show(middle, wanted[sample, colour], wanted[sample])
        _show(bottom, _aligned(given[sample, colour], wanted[sample, colour]), given[sample])
        if len(wavelengths_um) > 1:
            top.set_title(f"{wavelengths_um[colour]:g} µm")
    for axes, name in zip(grid[:, 0], ("Input", "Wanted", "Given"), strict=True):
        axes.set_ylabel(name)
    return figure


def ports(wanted: np.ndarray, given: np.ndarray) -> Figure:
    """The (pairs, ports) fields of a mesh, with a column for each pair."""
    figure, (row,) = panels(1, 2, (5.2, 2.6))
    both = {"Wanted": wanted, "Given": _aligned(given, wanted)}
    for axes, (title, fields) in zip(row, both.items(), strict=True):
        _show(axes, fields.T, fields)
        axes.set(title=title, xlabel="Pair", ylabel="Output port", aspect="auto")
    return figure


def coupling(powers: np.ndarray) -> Figure:
    """The share of each input's power, as (inputs, wavelengths, targets), in decibels."""
    figure, ((axes,),) = panels(1, 1, (3.9, 3.2))
    decibels = 10 * np.log10(np.maximum(powers.reshape(-1, powers.shape[2]), 1e-12))
    top_db = math.ceil(decibels.max())
    image = axes.imshow(decibels, cmap="Blues", vmin=top_db + _FAINTEST_DB, vmax=top_db)
    figure.colorbar(image, label="Power (dB)")
    has_colours = powers.shape[1] > 1
    axes.set(xlabel="Target", ylabel="Input and wavelength" if has_colours else "Input")
    axes.set_aspect("auto")
    if max(decibels.shape) <= _MOST_PORTS_LABELLED:
        names = [f"{n + 1}" + f", λ{w + 1}" * has_colours for n, w in np.ndindex(powers.shape[:2])]
        axes.set_yticks(range(len(names)), names)
        axes.set_xticks(range(powers.shape[2]), [str(n + 1) for n in range(powers.shape[2])])
        for (row, column), value in np.ndenumerate(decibels):
            colour = "white" if value > top_db + _FAINTEST_DB / 2.5 else "black"
            axes.text(column, row, f"{value:.1f}", color=colour, size=6, ha="center", va="center")
    return figure


def _aligned(given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Without the overall phase, which is free."""
    if not np.iscomplexobj(given):
        return given
    return given * np.exp(1j * np.angle(np.vdot(given, wanted)))


def _show(axes: Axes, light: np.ndarray, beside: np.ndarray) -> None:
    """An image in grey, or a field with its phase as the hue, up to the peak of `beside`."""
    brightness = np.clip(np.abs(light) / (np.abs(beside).max() or 1), 0, 1)
    if np.iscomplexobj(light):
        hue = np.angle(light) / math.tau % 1
        axes.imshow(hsv_to_rgb(np.dstack([hue, np.full(hue.shape, 0.75), brightness])))
    else:
        axes.imshow(brightness, cmap="gray", vmin=0, vmax=1)
    axes.set(xticks=[], yticks=[], frame_on=False)
