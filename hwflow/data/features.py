"""Tables with a sample a row: its features, and its label."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hwflow.config.data import Data
from hwflow.data.dataset import PACKED_TYPES, Source
from hwflow.data.labels import (
    LABEL_HEADINGS,
    chosen_column,
    label_column,
    note_columns,
    read_labels,
)
from hwflow.data.table import Table, read_table
from hwflow.data.words import heading_key
from hwflow.errors import InputError

log = logging.getLogger(__name__)
_ROW_HEADING = re.compile(
    r"(.*_)?id|(row|sample)_?(no\.?|number|id|index)?|index|idx|no\.?|unnamed:_0(\.\d+)?|"
)
_FEWEST_COUNTED, _FEWEST_SHUFFLED = 5, 30
"""Fewer whole numbers than these could be in order, or leave no gap, by chance."""


def read_labelled_table(path: Path, settings: Data, keep_row_numbers: bool = False) -> Source:
    """Every column is a feature, but the label, row numbers, notes and those ignored."""
    table = _read(path, settings)
    label, labels = read_labels(table, settings)
    return _beside(table, [label], labels, settings, keep_row_numbers)


def read_table_of_numbers(path: Path, settings: Data) -> Source:
    """The same, with one or more columns of numbers to give in the place of the label."""
    table = _read(path, settings)
    chosen = [chosen_column(table, choice) for choice in settings.target_columns]
    targets = list(dict.fromkeys(chosen)) or [label_column(table, settings)[0]]
    source = _beside(table, targets, table.numbers(targets), settings)
    names = tuple(table.header[column] for column in targets) if table.header else ()
    return replace(source, target_names=names if len(set(names) - {""}) == len(names) else ())


def _beside(
    table: Table,
    targets: list[int],
    labels: np.ndarray,
    settings: Data,
    keep_row_numbers: bool = False,
) -> Source:
    """The features that stand beside the columns `targets`, whose values are `labels`."""
    others = {*targets, *(chosen_column(table, choice) for choice in settings.ignore_columns)}
    for column in set(note_columns(table)) - others:
        log.info("data: left out the notes in %s", table.name(column))
        others.add(column)
    columns = [column for column in range(table.width) if column not in others]
    features = _features(table, columns)
    if not keep_row_numbers:
        columns, features = _without_row_numbers(table, columns, features)
    if not columns:
        raise InputError(f"{table.path} has no column of features beside its labels.")
    headings = tuple(table.header[column] for column in columns) if table.header else ()
    return Source({"train": (features, labels)}, columns=headings, stands_for=np.float64)


def read_feature_rows(
    path: Path, settings: Data, headings: Sequence[str], width: int
) -> np.ndarray:
    """New samples for a network that takes `width` values, from the columns under `headings`."""
    table = _read(path, settings, headings)
    if headings and table.header:
        return _features(table, [table.column(heading) for heading in headings]).astype(float)
    others = {table.find(*_label_headings(settings))}
    choices = [settings.label_column or "", *settings.target_columns, *settings.ignore_columns]
    numbered = [int(choice) for choice in choices if str(choice).isdecimal()]
    # Numbers hold for the training table's layout, which a table of features alone does not have.
    if table.width >= width + len(numbered):
        others |= {chosen_column(table, number) for number in numbered}
    columns = [column for column in range(table.width) if column not in others]
    features = _features(table, columns)
    if len(columns) > width:
        _, features = _without_row_numbers(table, columns, features)
    return features.astype(float)


def _read(path: Path, settings: Data, headings: Sequence[str] = ()) -> Table:
    is_first_chosen = 1 in (
        settings.label_column,
        *settings.target_columns,
        *settings.ignore_columns,
    )
    return read_table(path, headings or _label_headings(settings), keep_row_names=is_first_chosen)


def _label_headings(settings: Data) -> tuple[str, ...]:
    choices = settings.target_columns or (settings.label_column,)
    return tuple(each for each in choices if isinstance(each, str) and each) or LABEL_HEADINGS


def _features(table: Table, columns: list[int]) -> np.ndarray:
    try:
        return np.concatenate([_narrowed(block) for block in table.blocks(columns)])
    except InputError as error:
        raise InputError(
            f"{error} Correct it, or name its column in data.label_column or data.ignore_columns."
        ) from None


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Small whole numbers in the fewest bytes that give back the same doubles, bit for bit."""
    for dtype in PACKED_TYPES:
        with np.errstate(invalid="ignore"):
            narrow = values.astype(dtype)
        if narrow.astype(float).tobytes() == values.tobytes():
            return narrow
    return values


def _without_row_numbers(
    table: Table, columns: list[int], features: np.ndarray
) -> tuple[list[int], np.ndarray]:
    """A row's number gives its label away wherever the rows are sorted by class."""
    kept = []
    for index, column in enumerate(columns):
        if _numbers_the_rows(features[:, index], table.header[column] if table.header else None):
            log.info("data: left out %s, which only numbers the rows", table.name(column))
        else:
            kept.append(index)
    if len(kept) == len(columns):
        return columns, features
    return [columns[index] for index in kept], features[:, kept]


def _numbers_the_rows(values: np.ndarray, heading: str | None) -> bool:
    """Whole numbers that never repeat, and either leave no gap or are headed like `Id`."""
    count, first = len(values), values[:_FEWEST_SHUFFLED]
    if count < _FEWEST_COUNTED or len(np.unique(first)) < len(first):
        return False
    values = values.astype(float)
    if (values % 1).any() or len(np.unique(values)) < count:
        return False
    is_count = (np.diff(values) == 1).all()
    is_shuffled_count = count >= _FEWEST_SHUFFLED and np.ptp(values) == count - 1
    is_headed_so = heading is not None and _ROW_HEADING.fullmatch(heading_key(heading))
    return bool(is_count or is_shuffled_count or is_headed_so)
