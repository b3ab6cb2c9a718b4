"""Tables as people, programs and spreadsheets save them."""

import cmath
import logging
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from hwflow.config.schema import did_you_mean
from hwflow.data.cells import CELL_BREAK, COMMENT, Line, Rows, read_lines
from hwflow.data.header import Start, find_start
from hwflow.data.words import heading_key, is_number, tidy
from hwflow.errors import InputError

_SAMPLED_LINES = 200
_CELLS_AT_ONCE = 50_000
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}(,\d{3})+")


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of text, all of one width."""

    path: Path
    delimiter: str
    header: tuple[str, ...]
    """Empty if the table has no headings."""
    rows: Rows
    lines: Sequence[int]
    """The line of the file that each row starts on."""
    margin: int = 0
    """How many of the file's first columns were left out, being empty or naming the rows."""

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def find(self, *names: str) -> int | None:
        """The column headed by the first of `names` that is there, in any case and spacing."""
        keys = [heading_key(heading) for heading in self.header]
        for name in names:
            if keys.count(heading_key(name)) > 1:
                raise InputError(f"{self.path} has two columns headed '{name}'. Rename one.")
            if heading_key(name) in keys:
                return keys.index(heading_key(name))
        return None

    def column(self, *names: str) -> int:
        """As `find`, for a column that must be there."""
        if (found := self.find(*names)) is None:
            hint = did_you_mean(names[0], [*self.header]) if self.header else "It has no headings."
            raise InputError(f"{self.path} has no column headed '{names[0]}'. {hint}")
        return found

    def texts(self, column: int) -> list[str]:
        """A column in which no cell may be empty."""
        texts = [tidy(row[column]) for row in self.rows]
        if "" in texts:
            raise InputError(f"{self.place(texts.index(''), column)} is empty.")
        return texts

    def numbers(self, columns: Iterable[int], dtype: type = float) -> np.ndarray:
        """Finite numbers as (rows, columns). With `dtype` complex, 1+2j and 1+2i are read too."""
        columns = list(columns)
        return np.concatenate([np.empty((0, len(columns)), dtype), *self.blocks(columns, dtype)])

    def blocks(self, columns: list[int], dtype: type = float) -> Iterator[np.ndarray]:
        """As `numbers`, a few rows at a time."""
        step = _CELLS_AT_ONCE // self.width + 1 if self.rows else 1
        for start in range(0, len(self.rows), step):
            lines = self.rows.joined(start, start + step)
            if (values := self._plain_numbers(lines, columns)) is not None:
                yield values.astype(dtype, copy=False)
                continue
            yield np.array(
                [
                    [self._number(cells[column], row, column, dtype) for column in columns]
                    for row, cells in enumerate(self.rows[start : start + step], start)
                ]
            )

    def name(self, column: int) -> str:
        """A column's heading or number, for messages."""
        is_headed = self.header and self.header[column]
        return f"column '{self.header[column]}'" if is_headed else f"column {self.number(column)}"

    def number(self, column: int) -> int:
        """A column's place in the file, counting from 1."""
        return self.margin + column + 1

    def place(self, row: int, column: int) -> str:
        """A cell's address, for messages."""
        return f"{self.path}, line {self.lines[row]}, {self.name(column)}"

    def _plain_numbers(self, lines: list[str], columns: list[int]) -> np.ndarray | None:
        """NumPy's quick reading, or None where the cells must be looked at one by one."""
        if any("," in line for line in lines) and self._has_decimal_commas:
            lines = [line.replace(",", ".") for line in lines]
        with suppress(ValueError):
            values = np.loadtxt(
                lines, delimiter=CELL_BREAK, comments=None, usecols=columns, ndmin=2
            )
            if values.shape == (len(lines), len(columns)) and np.isfinite(values).all():
                return values
        return None

    def _number(self, cell: str, row: int, column: int, dtype: type) -> complex:
        cell = cell.strip()
        text = cell.replace("−", "-")
        if "," in text and is_number(text):
            if not self._has_decimal_commas:
                raise InputError(
                    f"{self.place(row, column)}: the comma in {cell!r} could mark decimals or "
                    "thousands. Save the table with one decimal mark and no thousands separators."
                )
            text = text.replace(",", ".")
        with suppress(ValueError):
            if dtype is complex and text.rstrip(")").endswith(("i", "j", "I", "J")):
                value = complex(re.sub("[iI]", "j", text).replace(" ", "").replace("+-", "-"))
            else:
                value = dtype(float(text))
            # Python would read the name 1_1 as eleven.
            if cmath.isfinite(value) and "_" not in text:
                return value
        message = f"{self.place(row, column)}: {cell[:40]!r} is not a finite number."
        if row == 0 and not self.header:
            message += " That line was read as data, though it could hold headings."
        raise InputError(message)

    @cached_property
    def _has_decimal_commas(self) -> bool:
        has_comma = self.delimiter == ";"
        for cell in chain.from_iterable(self.rows):
            if "." in cell and is_number(cell):
                return False
            if not has_comma and "," in cell and is_number(cell):
                has_comma = not _THOUSANDS.fullmatch(cell.strip())
        return has_comma


def read_table(path: Path, headings: Sequence[str] = (), keep_row_names: bool = False) -> Table:
    """Read a text table or a workbook, leaving out titles, comments and blank rows.

    `headings` are some that the caller expects, and help to find the header. A first column with
    no heading names the rows, as pandas and R write it, and is left out unless `keep_row_names`.
    """
    delimiter, found = read_lines(path)
    top = _top(found)
    start = find_start(path, top, headings)
    width = len(start.header or start.is_numeric)
    rows, lines, margin = Rows(), array("i"), width
    for line, cells in _data(path, chain(top, found), start, delimiter):
        if len(cells) > width:
            hint = " Give every column a heading." if start.header and not rows else ""
            raise InputError(
                f"{path}, line {line} has {len(cells)} values, and should have {width}.{hint}"
            )
        if margin:
            margin = min(margin, _first_filled(cells))
        rows.append(cells + [""] * (width - len(cells)))
        lines.append(line)
    if start.header:
        unheaded = _first_filled(start.header)
        if unheaded > margin and not keep_row_names:
            logging.getLogger(__name__).info(
                f"Left out column {unheaded} of {path}: with no heading, it names the rows."
            )
        margin = min(margin, unheaded) if keep_row_names else unheaded
    if margin:
        rows = Rows(cells[margin:] for cells in rows)
    return Table(path, delimiter, tuple(map(tidy, start.header[margin:])), rows, lines, margin)


def _top(lines: Iterator[Line]) -> list[Line]:
    """The first lines, however many comments an instrument wrote above them."""
    top = []
    for line in lines:
        top.append(line)
        if not COMMENT.match(line[1][0]):
            break
    return top + list(islice(lines, _SAMPLED_LINES))


def _data(path: Path, lines: Iterable[Line], start: Start, delimiter: str) -> Iterator[Line]:
    for line, cells in lines:
        if not COMMENT.match(cells[0]):
            if line >= start.first_line:
                yield line, cells
        elif line > start.header_line and _could_be_row(cells, start.is_numeric, delimiter):
            raise InputError(
                f"{path}, line {line} could be a comment, or a row that starts with "
                f"{cells[0]!r}. Delete the line, or change its first character."
            )


def _could_be_row(comment: list[str], is_numeric: list[bool], delimiter: str) -> bool:
    """Whether a comment is shaped like a row whose first cell is a name, such as the class '#'."""
    mark_fills_cell = delimiter != " " and len(comment[0].strip()) == 1
    could_be_name = mark_fills_cell or not is_numeric[0]
    return could_be_name and len(comment) == len(is_numeric) and all(map(is_number, comment[1:2]))


def _first_filled(cells: list[str]) -> int:
    return next((column for column, cell in enumerate(cells) if cell.strip()), 0)
