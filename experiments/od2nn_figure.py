"""Draw the OD²NN paper's figure from runs: their convergence, and a mask and histogram of each.

python experiments/od2nn_figure.py FILE.png RUN [RUN ...]
"""

import csv
import sys

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hwflow.flow import Run
from hwflow.report.figures.style import COLOURS, accuracy_axis, styled

TICKS = ([-np.pi, 0, np.pi], ["−π", "0", "π"])


def draw(runs: list[Run]) -> Figure:
    figure = Figure((9, 1.3 * len(runs)), dpi=130, layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(1, 2.4))
    curves = left.subplots()
    stacks = [run.design("train").free_space for run in runs]
    grid = right.subplots(len(runs), 1 + stacks[0].optics.layers, squeeze=False)
    for run, stack, (*masks, histogram), colour in zip(runs, stacks, grid, COLOURS, strict=False):
        name = run.path.name.rpartition("-")[2]
        with (run.folder("train") / "history.csv").open() as file:
            accuracies = [float(row["validation_accuracy"]) for row in csv.DictReader(file)]
        curves.plot(1 + np.arange(len(accuracies)), accuracies, label=name, color=colour)
        phases_rad = np.angle(np.exp(1j * stack.phase_rad))
        for axes, phase_rad in zip(masks, phases_rad, strict=True):
            axes.imshow(phase_rad, cmap="twilight_shifted", vmin=-np.pi, vmax=np.pi)
            axes.set(xticks=[], yticks=[], frame_on=False)
        masks[0].set_ylabel(name)
        counts, edges = np.histogram(phases_rad, 41, (-np.pi, np.pi))
        histogram.stairs(counts / phases_rad.size, edges, fill=True, color=colour)
        histogram.set_xticks(*TICKS)
        histogram.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 4]))
        histogram.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for number, axes in enumerate(grid[0], 1):
        axes.set_title("All phases" if axes is grid[0, -1] else f"Mask {number}")
    accuracy_axis(curves, "Validation accuracy")
    curves.set_xlabel("Epoch")
    curves.legend()
    return figure


if __name__ == "__main__":
    with styled():
        draw([Run(path) for path in sys.argv[2:]]).savefig(sys.argv[1])
