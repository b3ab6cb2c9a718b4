"""CSV tables as people and spreadsheets save them."""

import cmath
import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mode

import numpy as np

from hwflow.config.schema import did_you_mean
from hwflow.data.limits import MAX_TABLE_BYTES, check_limit
from hwflow.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_SAMPLED_ROWS = 50
_NUMERIC = re.compile(r"\(?[-+−]?([.,]?\d[-+−\d.,e ]*[ij]?|nan|inf)\)?", re.IGNORECASE)
_ASIDE = re.compile(r"#( |$)|```|sep=")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}(,\d{3})+")


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of text, all of one width."""

    path: Path
    delimiter: str
    header: tuple[str, ...]
    """Empty if the table has no headings."""
    rows: list[list[str]]
    lines: list[int]
    """The line of the file that each row ends on."""

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def find(self, *names: str) -> int | None:
        """The column headed by the first of `names` that is there, in any case and spacing."""
        keys = [_key(heading) for heading in self.header]
        for name in names:
            if keys.count(_key(name)) > 1:
                raise InputError(f"{self.path} has two columns headed '{name}'. Rename one.")
            if _key(name) in keys:
                return keys.index(_key(name))
        return None

    def column(self, *names: str) -> int:
        """As `find`, for a column that must be there."""
        if (found := self.find(*names)) is None:
            hint = did_you_mean(names[0], [*self.header]) if self.header else "It has no headings."
            raise InputError(f"{self.path} has no column headed '{names[0]}'. {hint}")
        return found

    def texts(self, column: int) -> list[str]:
        """A column in which no cell may be empty."""
        texts = [_tidy(row[column]) for row in self.rows]
        if "" in texts:
            raise InputError(f"{self.place(texts.index(''), column)} is empty.")
        return texts

    def numbers(self, columns: Iterable[int], dtype: type = float) -> np.ndarray:
        """Finite numbers as (rows, columns). With `dtype` complex, 1+2j and 1+2i are read too."""
        columns = list(columns)
        try:
            values = np.array([[float(row[n]) for n in columns] for row in self.rows])
            if np.isfinite(values).all():
                return values.astype(dtype)
        except ValueError:
            pass
        rows = range(len(self.rows))
        return np.array([[self._number(row, n, dtype) for n in columns] for row in rows])

    def place(self, row: int, column: int) -> str:
        """A cell's address, for messages."""
        name = f"'{self.header[column]}'" if self.header else column + 1
        return f"{self.path}, line {self.lines[row]}, column {name}"

    def _number(self, row: int, column: int, dtype: type) -> complex:
        cell = self.rows[row][column].strip()
        text = cell.replace("−", "-")
        if "," in text and _NUMERIC.fullmatch(text):
            if not self._has_decimal_commas:
                raise InputError(
                    f"{self.place(row, column)}: the comma in {cell!r} could mark decimals or "
                    "thousands. Save the table with one decimal mark and no thousands separators."
                )
            text = text.replace(",", ".")
        try:
            if dtype is complex and text.rstrip(")").endswith(("i", "j", "I", "J")):
                value = complex(re.sub("[iI]", "j", text).replace(" ", "").replace("+-", "-"))
            else:
                value = dtype(float(text))
            if cmath.isfinite(value):
                return value
        except ValueError:
            pass
        raise InputError(f"{self.place(row, column)}: {cell[:40]!r} is not a finite number.")

    @cached_property
    def _has_decimal_commas(self) -> bool:
        cells = [cell.strip() for row in self.rows for cell in row if _is_number(cell)]
        if any("." in cell for cell in cells):
            return False
        return self.delimiter == ";" or any("," in c and not _THOUSANDS.fullmatch(c) for c in cells)


def read_table(path: Path, headings: Sequence[str] = ()) -> Table:
    """Read a table, whatever its separator, leaving out titles, blank rows and row numbers.

    The header is the first row that holds one of `headings`. Failing that, it is the first full
    row, if that holds no number.
    """
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    check_limit(path.stat().st_size, MAX_TABLE_BYTES, f"{path} is {{}} bytes long", "Use NPZ.")
    try:
        text = path.read_text("utf-8-sig")
        delimiter = _delimiter(text)
        found = list(_rows(text, delimiter))
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(
            f"{path} is not a table of text ({error}). Save it as CSV UTF-8."
        ) from None
    start, has_header = _start([row for _, row in found[:_SAMPLED_ROWS]], headings)
    if len(found) <= start + has_header:
        raise InputError(f"{path} holds no rows of data.")
    lines, rows = map(list, zip(*found[start:], strict=True))
    if len(rows) > 1 and _counts(rows[0]) and "." in rows[1][0]:
        raise InputError(
            f"{path}, line {lines[0]} could number the columns, as pandas does, or be data. "
            "Delete it, or write its 0 as 0.0."
        )
    width = len(rows[0]) if has_header else mode(map(len, rows))
    for line, row in zip(lines, rows, strict=True):
        if len(row) > width:
            raise InputError(f"{path}, line {line} has {len(row)} values, and should have {width}.")
        row += [""] * (width - len(row))
    # A first column with no heading numbers the rows, as pandas and R write it.
    while not any(row[0].strip() for row in (rows[:1] if has_header else rows)):
        rows = [row[1:] for row in rows]
    header = tuple(map(_tidy, rows[0])) if has_header else ()
    return Table(path, delimiter, header, rows[has_header:], lines[has_header:])


def _delimiter(text: str) -> str:
    """The first separator that splits most rows. A comma comes late, as it may mark decimals."""
    for delimiter in "\t;|, ":
        rows = zip(range(_SAMPLED_ROWS), _rows(text, delimiter), strict=False)
        widths = [len(row) for _, (_, row) in rows]
        if 2 * sum(width > 1 for width in widths) >= len(widths):
            return delimiter
    return ","


def _rows(text: str, delimiter: str) -> Iterable[tuple[int, list[str]]]:
    """Each row that holds something, with its line and without its empty last cells."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        while row and not row[-1].strip():
            row.pop()
        if row and not _ASIDE.match(row[0]):
            yield reader.line_num, row


def _start(rows: list[list[str]], headings: Sequence[str]) -> tuple[int, bool]:
    """The table's first row, below any titles, and whether it is a header."""
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    width, wanted = mode(map(len, filled[::-1] or [[]])), set(map(_key, headings))
    for index, cells in enumerate(filled):
        if wanted & set(map(_key, cells)):
            return index, True
    for index, cells in enumerate(filled):
        has_corner = len(cells) == width - 1 and not rows[index][0].strip()
        if has_corner and _counts(cells):
            return index, True
        if _is_number(cells[0]) or len(cells) >= width or has_corner:
            return index, not any(map(_is_number, cells))
    return 0, False


def _counts(cells: list[str]) -> bool:
    return cells == [str(number) for number in range(len(cells))]


def _is_number(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell.strip()))


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def _key(heading: str) -> str:
    """'Error (rad)' and 'error_rad' are one heading."""
    return re.sub(r"[\s_()\[\]#]+", "_", _tidy(heading).casefold()).strip("_")
