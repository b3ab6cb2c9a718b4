"""The phase masks, and the light behind them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from hwflow.design.circuit import TWO_PI
from hwflow.design.free_space import FreeSpace
from hwflow.report.figures.style import COLOURS, panels
from hwflow.report.planes import thinned

_MOST_MASKS, _BINS = 10, 64
_TICKS_RAD = ([0, np.pi, TWO_PI], ["0", "π", "2π"])


def masks_and_histograms(stack: FreeSpace) -> Figure:
    """Of a deep stack, evenly spaced masks from the first to the last."""
    numbers = np.unique(np.linspace(0, len(stack.phase_rad) - 1, _MOST_MASKS).round().astype(int))
    side_in = min(2.0, 6.2 / len(numbers))
    figure, grid = panels(2, len(numbers), (1.1 + side_in * len(numbers), side_in + 1.3))
    grid[0, 0].get_gridspec().set_height_ratios([side_in, 0.8])
    # Bins are centred on the levels of an evenly quantised mask.
    edges = (np.arange(_BINS + 2) - 0.5) * TWO_PI / _BINS
    for number, (top, bottom) in zip(numbers, grid.T, strict=True):
        phase_rad = stack.heights_rad[number] % TWO_PI
        image = top.imshow(thinned(phase_rad), cmap="twilight", vmin=0, vmax=TWO_PI)
        top.set_title(f"Mask {number + 1}")
        top.set_axis_off()
        bottom.stairs(np.histogram(phase_rad, edges)[0] / phase_rad.size, edges, fill=True)
        bottom.set_xticks(*_TICKS_RAD)
        bottom.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        bottom.tick_params(labelleft=number == 0)
    for bottom in grid[1]:
        bottom.set_ylim(0, max(axes.dataLim.y1 for axes in grid[1]) * 1.05)
    grid[1, 0].set_ylabel("Pixels")
    bar = figure.colorbar(image, ax=grid[0], label="Phase", aspect=12, pad=0.02)
    bar.set_ticks(_TICKS_RAD[0], labels=_TICKS_RAD[1])
    return figure


def detector_light(
    stack: FreeSpace, images: np.ndarray, intensities: np.ndarray, titles: Sequence[str]
) -> Figure:
    """Each input above its light, which is scaled to its own brightest point."""
    figure, grid = panels(2, len(images), (0.3 + 1.12 * len(images), 2.5))
    rows, columns = stack.optics.shape
    for image, intensity, title, (top, bottom) in zip(
        images, intensities, titles, grid.T, strict=True
    ):
        top.imshow(image, cmap="gray", vmin=0, vmax=1)
        top.set_title(title)
        bottom.imshow(intensity, cmap="inferno", vmin=0, extent=(0, columns, rows, 0))
        for row, column, side in () if stack.detectors is None else stack.detectors:
            bottom.add_patch(
                Rectangle((column, row), side, side, fill=False, ec=COLOURS[5], lw=0.5)
            )
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
    grid[0, 0].set_ylabel("Input")
    grid[1, 0].set_ylabel("Detector")
    return figure
