"""The CSV tables of curves that steps leave beside their metrics."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """One line a row, under the keys of all the rows. With no rows there is no file."""
    if rows:
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list({key: None for row in rows for key in row}))
            writer.writeheader()
            writer.writerows({key: _inert(cell) for key, cell in row.items()} for row in rows)


def _inert(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_STARTS_A_FORMULA) else cell
