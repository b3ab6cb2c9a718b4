"""Which column of a table holds the labels, and the class of each row."""

import logging
import re
from collections import Counter

import numpy as np

from hwflow.config.data import Data
from hwflow.data.table import Table
from hwflow.data.words import counts_from_zero, heading_key, is_missing, is_number, tidy
from hwflow.errors import InputError, first_few

log = logging.getLogger(__name__)
LABEL_HEADINGS = ("label", "class", "target")
_CHOOSE = "Give the column of labels in data.label_column, by its heading or its number from 1."
_NUMBERS = "To train to its values as numbers, set data.target to numbers."
_NOTES_HEADING = re.compile("remarks?|comments?|notes")
_MOST_CLASSES_PER_ROW = 0.4
"""Past this, most classes lack the three rows that training, validation and testing need."""


def chosen_column(table: Table, choice: int | str) -> int:
    """The column that a setting gives by its heading, or by its number in the file."""
    if isinstance(choice, str) and (not choice.isdecimal() or table.find(choice) is not None):
        return table.column(choice)
    if not 0 <= (column := int(choice) - table.number(0)) < table.width:
        raise InputError(
            f"{table.path} has no column {choice} to use: its values are in columns "
            f"{table.number(0)} to {table.number(table.width - 1)}."
        )
    return column


def note_columns(table: Table) -> list[int]:
    """The columns headed like `Remarks` that hold no number."""
    return [
        column
        for column, heading in enumerate(table.header)
        if _NOTES_HEADING.fullmatch(heading_key(heading))
        and not any(is_number(row[column]) for row in table.rows)
    ]


def label_column(table: Table, settings: Data) -> tuple[int, bool]:
    """The column of labels, and whether it is only a guess."""
    if settings.label_column:
        column: int | None = chosen_column(table, settings.label_column)
    else:
        column = _headed_column(table)
    is_guess = column is None
    if column is None:
        column = max(set(range(table.width)) - set(note_columns(table)), default=0)
    log.info("data: the labels are in %s%s", table.name(column), ", the last" * is_guess)
    return column, is_guess


def read_labels(table: Table, settings: Data) -> tuple[int, np.ndarray]:
    """The column of labels, and its numbers or names."""
    column, is_guess = label_column(table, settings)
    labels = _labels(table, column)
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(counts) > max(3, _MOST_CLASSES_PER_ROW * len(labels)):
        raise InputError(
            f"{table.path}: {table.name(column)} has {len(counts):,} different values in "
            f"{len(labels):,} rows, too many for classes. {_CHOOSE} {_NUMBERS}"
        )
    could_be_heading = labels.dtype.kind == "U" or counts_from_zero(table.rows[0])
    if not table.header and counts[classes[0]] == 1 and could_be_heading:
        raise InputError(
            f"{table.place(0, column)}: '{table.rows[0][column]}' labels no other row, so that "
            "line could hold headings or a sample. If headings, give this one in "
            "data.label_column. If a sample, move it down."
        )
    if is_guess and labels.dtype.kind != "U" and column:
        _weigh_first_column(table, column, counts)
    return column, labels


def _headed_column(table: Table) -> int | None:
    """The column headed as labels are, or the one word among headings such as wavelengths."""
    headed = [column for name in LABEL_HEADINGS if (column := table.find(name)) is not None]
    if len(headed) > 1:
        log.warning(
            f"{_doubt(table, *headed[:2])} Took the first, and the other is a feature unless it is "
            f"in data.ignore_columns. {_CHOOSE}"
        )
    if headed:
        return headed[0]
    worded = [column for column, heading in enumerate(table.header) if not is_number(heading)]
    return worded[0] if len(worded) == 1 else None


def _labels(table: Table, column: int) -> np.ndarray:
    """Numbers where all are numbers. In any case, 1 and 1.0 are one class."""
    try:
        numbers = table.numbers([column])[:, 0]
    except InputError:
        return _names(table, column)
    for row in np.flatnonzero(numbers != np.round(numbers))[:1]:
        cell = table.rows[row][column].strip()
        raise InputError(f"{table.place(row, column)}: {cell} is not a class. {_CHOOSE} {_NUMBERS}")
    return numbers


def _names(table: Table, column: int) -> np.ndarray:
    names = [tidy(row[column]) for row in table.rows]
    distinct = set(names)
    missing = set(filter(is_missing, distinct))
    # "None" may be a class among names, but not among numbers.
    words = {name for name in distinct - missing if not is_number(name)}
    if len(distinct - missing - words) > 1:
        missing |= {word for word in words if word.lower() in ("none", "na", "-", ".")}
    if lines := [str(line) for line, n in zip(table.lines, names, strict=True) if n in missing]:
        raise InputError(
            f"{table.path} has no label in {table.name(column)} on line {first_few(lines)}, "
            f"only {first_few([repr(name) for name in sorted(missing)])}. Label or delete those "
            "rows. If that is a class, rename it."
        )
    plain = {name: name.partition(".")[0] for name in distinct if name.rstrip("0").endswith(".")}
    same = {name: whole for name, whole in plain.items() if whole.isdigit() and whole in distinct}
    return np.array([same.get(name, name) for name in names])


def _weigh_first_column(table: Table, last: int, last_counts: np.ndarray) -> None:
    """Labels that no heading marks come first about as often as last."""
    counts = Counter(row[0].strip().removesuffix(".0") for row in table.rows)
    if len(counts) < 2 or min(counts.values()) < 3 or not all(map(str.isdigit, counts)):
        return
    doubt = _doubt(table, 0, last)
    # The last pixel of an image is nearly always black, and now and then anything else.
    is_lopsided = last_counts.min() < 3 and last_counts.max() > 0.8 * last_counts.sum()
    if is_lopsided or len(last_counts) == 1:
        raise InputError(f"{doubt} {_CHOOSE}")
    log.warning(f"{doubt} Took the last. {_CHOOSE}")


def _doubt(table: Table, one: int, other: int) -> str:
    return f"The labels of {table.path} could be in {table.name(one)} or in {table.name(other)}."
