"""Keep the readings that refine a chip, so that a stopped bring-up need not take them again.

Refining has no plan, as each row of volts follows from the readings before it. But it is seeded, so
given the same readings it asks for the same rows again, and those are answered from the file.
"""

from collections import defaultdict, deque
from pathlib import Path

import numpy as np

from hwflow.data.table import read_table
from hwflow.lab.exported import ExportedChip
from hwflow.lab.readings import Bench
from hwflow.lab.tables import ROWS_SAVED_AT_ONCE, VOLT_DECIMALS, whole_rows, write_rows

REFINING_FILE = "refining.csv"


class RecordedBench:
    """A bench with a table of its volts and powers, each row of which answers for it once."""

    def __init__(self, bench: Bench, chip: ExportedChip, path: Path) -> None:
        self._bench, self._path, self._outputs = bench, path, len(chip.output_names)
        self._headings = [*chip.heater_names, *chip.output_names]
        self._saved_mw: dict[tuple[float, ...], deque[list[float]]] = defaultdict(deque)
        self._has_rows = path.is_file() and whole_rows(path) > 0
        if self._has_rows:
            table = read_table(path, self._headings)
            for row in table.numbers(range(table.width)).tolist():
                self._saved_mw[tuple(row[: -self._outputs])].append(row[-self._outputs :])

    def measure(self, volts: np.ndarray) -> np.ndarray:
        volts, powers_mw = volts.round(VOLT_DECIMALS), np.empty((len(volts), self._outputs))
        unread = []
        for number, row in enumerate(volts.tolist()):
            if saved_mw := self._saved_mw.get(tuple(row)):
                powers_mw[number] = saved_mw.popleft()
            else:
                unread.append(number)
        for done in range(0, len(unread), ROWS_SAVED_AT_ONCE):
            rows = unread[done : done + ROWS_SAVED_AT_ONCE]
            powers_mw[rows] = self._bench.measure(volts[rows])
            self._save(np.hstack([volts[rows], powers_mw[rows]]))
        return powers_mw

    def _save(self, rows: np.ndarray) -> None:
        if not self._has_rows:
            write_rows(self._path, [self._headings])
        write_rows(self._path, rows.tolist(), "a")
        self._has_rows = True
