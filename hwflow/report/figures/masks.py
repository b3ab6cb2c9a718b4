"""The masks' heights, and the light behind them."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hwflow.design.bench_layout import camera_grid, is_read, regions
from hwflow.design.free_space import FreeSpace
from hwflow.masks.drawing import length, round_length_um
from hwflow.report.figures.style import COLOURS, panels
from hwflow.report.planes import thinned

_MOST_MASKS, _BINS = 10, 64


def heights_and_histograms(stack: FreeSpace) -> Figure:
    """Of a deep stack, evenly spaced masks from the first to the last."""
    numbers = np.unique(np.linspace(0, len(stack.phase_rad) - 1, _MOST_MASKS).round().astype(int))
    # A modulator has no heights.
    is_delay = stack.plate.is_modulator
    heights = stack.heights_rad / math.tau if is_delay else stack.heights_um
    label = "Delay (waves)" if is_delay else "Height (µm)"
    highest = max(1 if is_delay else stack.plate.wave_height_um, heights.max())
    side_in = min(2.0, 6.2 / len(numbers))
    figure, grid = panels(2, len(numbers), (1.2 + side_in * len(numbers), side_in + 1.6))
    grid[0, 0].get_gridspec().set_height_ratios([side_in, 0.8])
    # Bins are centred on the levels of an evenly quantised mask.
    edges = (np.arange(_BINS + 2) - 0.5) * highest / _BINS
    for number, (top, bottom) in zip(numbers, grid.T, strict=True):
        image = top.imshow(thinned(heights[number]), cmap="viridis", vmin=0, vmax=highest)
        top.set_title(f"Mask {number + 1}")
        top.set_axis_off()
        shares = np.histogram(heights[number], edges)[0] / heights[number].size
        bottom.stairs(shares, edges, fill=True)
        bottom.xaxis.set_major_locator(MaxNLocator(4 if side_in > 1 else 2))
        bottom.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        bottom.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        bottom.tick_params(labelleft=number == 0)
    for bottom in grid[1]:
        bottom.set_ylim(0, max(axes.dataLim.y1 for axes in grid[1]) * 1.05)
    grid[1, 0].set(xlabel=label, ylabel="Pixels")
    _scale_bar(grid[0, 0], stack.optics.shape[1] * stack.optics.pitch_um)
    figure.colorbar(image, ax=grid[0], label=label, aspect=12, pad=0.02)
    return figure


def detector_light(
    stack: FreeSpace, images: np.ndarray, intensities: np.ndarray, titles: Sequence[str]
) -> Figure:
    """Each input above its light, which is scaled to its brightest point that is read."""
    figure, grid = panels(2, len(images), (0.3 + 1.12 * len(images), 2.7))
    camera, listed = camera_grid(stack), regions(stack, ())
    rows, columns = (
        np.arange(samples) * pixels // samples
        for samples, pixels in zip(intensities[0].shape, (camera.rows, camera.columns), strict=True)
    )
    is_seen = is_read(stack)[np.ix_(rows, columns)]
    for image, intensity, title, (top, bottom) in zip(
        images, intensities, titles, grid.T, strict=True
    ):
        top.imshow(image, cmap="gray", vmin=0, vmax=1)
        top.set_title(title)
        extent, brightest = (0, camera.columns, camera.rows, 0), intensity[is_seen].max(initial=0)
        bottom.imshow(intensity, cmap="inferno", vmin=0, vmax=brightest or None, extent=extent)
        if len(listed) > 1:
            boxes = [Rectangle((each.left, each.top), each.columns, each.rows) for each in listed]
            bottom.add_collection(PatchCollection(boxes, fc="none", ec=COLOURS[5], lw=0.5))
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
    grid[0, 0].set_ylabel("Input")
    grid[1, 0].set_ylabel("Camera")
    _scale_bar(grid[1, 0], camera.width_um)
    return figure


def _scale_bar(axes: Axes, width_um: float) -> None:
    """Under the left end of a picture that is `width_um` wide."""
    bar_um = round_length_um(width_um / 2.5)
    end, under = bar_um / width_um, -0.05
    axes.plot(
        [0, end],
        [under, under],
        color="black",
        linewidth=2,
        solid_capstyle="butt",
        transform=axes.transAxes,
        clip_on=False,
    )
    axes.text(end + 0.03, under, length(bar_um), transform=axes.transAxes, va="center", size=7)
