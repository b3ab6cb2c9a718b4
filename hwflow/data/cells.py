"""The cells of a text table or a workbook, as text, before any meaning is given to them."""

import csv
import logging
import re
import zipfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from hwflow.data.encodings import encoding_of
from hwflow.data.limits import MAX_TABLE_BYTES, check_limit
from hwflow.errors import InputError, first_few

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
CELL_BREAK = "\x1f"
"""ASCII's unit separator, which no cell holds."""
COMMENT = re.compile(r"\s*[#%](\s|$)")
_WRAPPING = re.compile(r'```|"?sep=.?"?\s*$|sep=$')
"""A code fence, or the line that tells Excel the separator."""
_SAMPLED_LINES, _SAMPLED_CHARACTERS = 30, 300

Line = tuple[int, list[str]]
"""A line's number, and its cells up to the last one that holds something."""


class Rows(Sequence[list[str]]):
    """Rows of cells in one buffer, since Python's lists of strings take many times the room."""

    def __init__(self, rows: Iterable[list[str]] = ()) -> None:
        self._text, self._bounds = bytearray(), array("q", [0])
        for cells in rows:
            self.append(cells)

    def append(self, cells: list[str]) -> None:
        self._text += CELL_BREAK.join(cells).encode()
        self._bounds.append(len(self._text))

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return [self._row(row) for row in chosen] if isinstance(index, slice) else self._row(chosen)

    def __iter__(self) -> Iterator[list[str]]:
        return map(self._row, range(len(self)))

    def joined(self, start: int, stop: int) -> list[str]:
        """Some rows, each as one text with CELL_BREAK between its cells."""
        return [self._text[a:b].decode() for a, b in pairwise(self._bounds[start : stop + 1])]

    def _row(self, row: int) -> list[str]:
        return self._text[self._bounds[row] : self._bounds[row + 1]].decode().split(CELL_BREAK)


def read_lines(path: Path) -> tuple[str, Iterator[Line]]:
    """The separator, which a workbook lacks, and every line that holds something."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    _check_size(path, path.stat().st_size)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return "", _filled(enumerate(_sheet(path), 1))
    encoding = encoding_of(path.read_bytes())
    if not encoding.startswith(("ascii", "utf")):
        logging.getLogger(__name__).info(f"Read {path} as {encoding} text.")
    delimiter = _delimiter(_text_lines(path, encoding))
    return delimiter, _filled(_split(path, _text_lines(path, encoding), delimiter))


def _check_size(path: Path, size: int) -> None:
    check_limit(size, MAX_TABLE_BYTES, f"{path} is {{}} bytes long", "Use NPZ.")


def _text_lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding) as file:
            yield from file
    except UnicodeError:
        raise InputError(
            f"{path} is not a table of text. hwflow reads tables from text and XLSX files, and "
            "arrays from NPY, NPZ, MAT and safetensors files, which it knows by their extensions."
        ) from None


def _delimiter(lines: Iterable[str]) -> str:
    lines = (line.strip(" \n") for line in lines if not COMMENT.match(line))
    kept = (line for line in lines if line.strip(",;\t") and not _WRAPPING.match(line))
    # What is quoted, or pads a column, says nothing of the separator.
    plain = (re.sub(" +", " ", re.sub(r'"[^"]*"|\0', "x", line)) for line in kept)
    sample = [line[:_SAMPLED_CHARACTERS] for line in islice(plain, _SAMPLED_LINES)]
    if not sample:
        return ","
    common = [mark for mark in "\t;|, " if 2 * sum(mark in line for line in sample) >= len(sample)]
    # Spaces also stand inside values, so they part the cells only where nothing else could.
    candidates = [mark for mark in common if mark != " "] or common or [","]
    if len(candidates) == 1:
        return candidates[0]
    from clevercsv import Detector  # slow to import

    dialect = Detector().detect("\n".join(sample), delimiters=candidates)
    return dialect.delimiter if dialect and dialect.delimiter else candidates[-1]


def _split(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Line]:
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            # An unclosed quotation mark would swallow the rows below it.
            if reader.line_num > start and delimiter != " ":
                swallowed = [cell.partition("\n")[2].count(delimiter) for cell in cells]
                if max(swallowed) >= max(len(cells) - 1, 1):
                    raise csv.Error("a quotation mark joins it to the next line")
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {start} is not a row of a table: {error}.") from None


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    for number, cells in lines:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells and not _WRAPPING.match(cells[0]):
            yield number, cells


def _sheet(path: Path) -> Iterator[list[str]]:
    """The one sheet that holds numbers. Others may hold notes."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                _check_size(path, sum(member.file_size for member in archive.infolist()))
        with CalamineWorkbook.from_path(path) as book:
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
            ]
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path} is damaged, locked or not a workbook: {error}") from None
    sheets = [sheet for sheet in sheets if sheet.height]
    if len(sheets) > 1:
        sheets = [
            sheet
            for sheet in sheets
            if any(isinstance(cell, int | float) for row in sheet.iter_rows() for cell in row)
        ] or sheets
    if len(sheets) > 1:
        raise InputError(
            f"{path} has more than one sheet that could be the table: "
            f"{first_few([sheet.name for sheet in sheets])}. Save the one to read by itself."
        )
    for sheet in sheets:
        for row in sheet.to_python(skip_empty_area=False):
            # A workbook stores whole numbers as floats too.
            yield [str(c).removesuffix(".0") if isinstance(c, float) else str(c) for c in row]
