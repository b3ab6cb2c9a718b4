"""How well the network classifies, and how it got there."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hwflow.data.table import Table
from hwflow.report.figures.font import WHOLE_FONT
from hwflow.report.figures.style import COLOURS, accuracy_axis, panels, series

_MOST_CLASSES_NAMED, _MOST_CLASSES_COUNTED, _LONGEST_NAME = 30, 12, 16


def accuracy_by_step(accuracies: Mapping[str, float]) -> Figure:
    figure, ((axes,),) = panels(1, 1, (3.5, 0.7 + 0.28 * len(accuracies)))
    bars = axes.barh(list(accuracies), list(accuracies.values()), height=0.65)
    axes.bar_label(bars, [f"{value:.2%}" for value in accuracies.values()], padding=3)
    axes.set(xlim=(0, 1.18), xticks=np.linspace(0, 1, 5), xlabel="Test accuracy")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    return figure


def learning_curves(histories: Mapping[str, Table]) -> Figure:
    """Each step's epochs follow those of the step before."""
    figure, ((losses, accuracies),) = panels(1, 2, (7, 2.3))
    start = 0
    for (step, history), colour in zip(histories.items(), COLOURS, strict=False):
        epochs = start + 1 + np.arange(len(history.rows))
        style = {"color": colour, "marker": "o" if len(epochs) < 30 else ""}
        losses.plot(epochs, series(history, "loss"), label=step, **style)
        score = next(name for name in history.header if name.startswith("validation_"))
        accuracies.plot(epochs, series(history, score), **style)
        start = epochs[-1]
    for axes in (losses, accuracies):
        axes.set_xlabel("Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    losses.set_ylabel("Training loss")
    losses.legend()
    accuracy_axis(accuracies, "Validation accuracy")
    return figure


def confusion_matrix(counts: np.ndarray, classes: Sequence[str]) -> Figure:
    """`counts` is (true, predicted). The colour is the share of the true class."""
    figure, ((axes,),) = panels(1, 1, (3.5, 3.3))
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.spines[:].set_visible(True)
    if len(classes) <= _MOST_CLASSES_NAMED:
        names = [short_name(classes, label) for label in range(len(classes))]
        axes.set_xticks(range(len(names)), names, rotation=90 * (max(map(len, names)) > 3))
        axes.set_yticks(range(len(names)), names)
    if len(classes) <= _MOST_CLASSES_COUNTED:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(
                column, row, counts[row, column], color=colour, size=6, ha="center", va="center"
            )
    return figure


def short_name(classes: Sequence[str], label: int) -> str:
    """A class's name or, where the font cannot write it, its number in the page's table."""
    name, glyphs = classes[label], get_font(findfont(WHOLE_FONT)).get_charmap()
    if not all(ord(letter) in glyphs for letter in name):
        return f"#{label}"
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
