"""CSV tables with a sample a row: its features, and its label."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hwflow.config.data import Data
from hwflow.data.dataset import Source
from hwflow.data.table import Table, read_table
from hwflow.errors import InputError

log = logging.getLogger(__name__)
_LABEL_HEADINGS = ("label", "class", "target")


def read_labelled_table(path: Path, settings: Data) -> Source:
    """Every column but the label and `data.ignore_columns` is a feature."""
    table = read_table(path, _label_headings(settings))
    named = settings.label_column
    label = table.column(named) if named else table.find(*_LABEL_HEADINGS)
    if label is None:
        label = table.width - 1
        if table.header:
            log.info("data: the labels are in the last column, '%s'", table.header[label])
    others = {label, *(table.column(name) for name in settings.ignore_columns)}
    columns = [column for column in range(table.width) if column not in others]
    headings = tuple(table.header[column] for column in columns) if table.header else ()
    features, labels = _features(table, columns), _labels(table, label)
    for heading, values in zip(headings, features.T, strict=False):
        if (np.diff(values) == 1).all():
            log.warning(
                f"Column '{heading}' only counts the rows, which gives the labels away if they are "
                "sorted. Name it in data.ignore_columns."
            )
    return Source({"train": (features, labels)}, columns=headings)


def read_feature_rows(path: Path, settings: Data, headings: Sequence[str]) -> np.ndarray:
    """New samples for a network that was trained on the columns under `headings`."""
    table = read_table(path, headings or _label_headings(settings))
    if headings and table.header:
        return _features(table, [table.column(heading) for heading in headings])
    label = table.find(*_label_headings(settings))
    return _features(table, [column for column in range(table.width) if column != label])


def _label_headings(settings: Data) -> tuple[str, ...]:
    return (settings.label_column,) if settings.label_column else _LABEL_HEADINGS


def _features(table: Table, columns: list[int]) -> np.ndarray:
    if not columns:
        raise InputError(f"{table.path} has no column of features beside its labels.")
    try:
        return table.numbers(columns)
    except InputError as error:
        raise InputError(
            f"{error} Correct it, or name its column in data.label_column or data.ignore_columns."
        ) from None


def _labels(table: Table, column: int) -> np.ndarray:
    """Numbers where all are numbers, so that 1 and 1.0 are one class."""
    names = table.texts(column)
    try:
        numbers = table.numbers([column])[:, 0]
    except InputError:
        if not table.header and names.count(names[0]) == 1:
            raise InputError(
                f"{table.place(0, column)}: '{names[0]}' labels no other row. If that line holds "
                "headings, name this one in data.label_column."
            ) from None
        return np.array(names)
    if len(fractions := np.flatnonzero(numbers != np.round(numbers))):
        raise InputError(
            f"{table.place(fractions[0], column)}: {names[fractions[0]]} is not a class. "
            "Name the column of labels in data.label_column."
        )
    return numbers
