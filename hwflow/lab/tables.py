"""The tables that pass between hwflow and a lab: volts to apply, powers read, and drives."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hwflow.data.table import Table, read_table
from hwflow.errors import InputError, first_few
from hwflow.lab.calibration import Calibration
from hwflow.lab.exported import ExportedChip
from hwflow.lab.readings import NO_PORT_LIT, Plan

PLAN_FILE, POWERS_FILE = "plan.csv", "powers.csv"
DRIFT_PLAN_FILE = "plan-after-drift.csv"
ROW, PORT = "row", "port"
VOLT_DECIMALS = 6
ROWS_SAVED_AT_ONCE = 25


def write_plan(path: Path, chip: ExportedChip, plan: Plan) -> None:
    """A row's number from 1, the input to light on a chip with no encoder, and each pad's volts."""
    headings = [ROW] if chip.has_encoders else [ROW, PORT]
    rows = (
        [number, *([] if port == NO_PORT_LIT else [chip.input_names[port]]), *volts.tolist()]
        for number, (port, volts) in enumerate(zip(plan.port, plan.volts, strict=True), 1)
    )
    write_rows(path, [[*headings, *chip.heater_names], *rows])


def read_plan(path: Path, chip: ExportedChip) -> Plan:
    table = read_table(path, [ROW, PORT])
    volts = table.numbers(map(table.column, chip.heater_names))
    if chip.has_encoders:
        return Plan(volts, np.full(len(volts), NO_PORT_LIT))
    return Plan(volts, np.array(list(map(chip.input_names.index, table.texts(table.column(PORT))))))


def append_powers(path: Path, chip: ExportedChip, powers_mw: np.ndarray, done: int = 0) -> None:
    """Add rows to a table that has `done` of them."""
    rows = [[number, *row] for number, row in enumerate(powers_mw.tolist(), done + 1)]
    write_rows(path, rows if done else [[ROW, *chip.output_names], *rows], "a" if done else "w")


def read_powers(path: Path, chip: ExportedChip, rows: int | None = None) -> np.ndarray:
    """(rows, outputs) mW in the plan's order. Without `rows`, as many as the table has."""
    table = read_table(path, [ROW, *chip.output_names])
    powers_mw, rows = table.numbers(_power_columns(table, chip)), rows or len(table.rows)
    if (numbered := table.find(ROW)) is not None:
        return powers_mw[_plan_order(table, numbered, rows)]
    if len(powers_mw) != rows:
        raise InputError(
            f"{path} has {len(powers_mw):,} rows of powers, and the plan has {rows:,}. With the "
            f"plan's column '{ROW}' in it, hwflow can tell which rows are missing or extra."
        )
    return powers_mw


def write_drive_table(path: Path, exported: Path, chip: ExportedChip, found: Calibration) -> None:
    """The `exported` heaters.csv with one chip's own drives."""
    volts = chip.volts(found.drive_rad)
    columns = {
        "phase_rad": found.drive_rad,
        "power_mw": chip.mw_per_rad * found.drive_rad,
        "current_ma": 1000 * np.abs(chip.amperes(volts)),
        "voltage_v": volts,
    }
    table = read_table(exported, list(columns))
    rows = [list(row) for row in table.rows]
    for heading, values in columns.items():
        column = table.column(heading)
        for row, value in zip(rows, values, strict=True):
            row[column] = f"{value:.9f}"
    write_rows(path, [table.header, *rows])


def write_rows(path: Path, rows: Iterable[Sequence[Any]], mode: str = "w") -> None:
    with path.open(mode, newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def whole_rows(path: Path) -> int:
    """Cut off any line that a kill left half written, and count the rows that stay."""
    content = path.read_bytes()
    with path.open("r+b") as file:
        file.truncate(content.rfind(b"\n") + 1)
    return content.count(b"\n") - 1


def _power_columns(table: Table, chip: ExportedChip) -> list[int]:
    names = chip.output_names
    if not table.header and table.width == len(names):
        return list(range(len(names)))
    if table.find(*(f"{name}_dbm" for name in names)) is not None:
        raise InputError(f"{table.path} is in dBm. Convert it to mW, as 10 ** (dBm / 10).")
    if absent := [name for name in names if table.find(name, f"{name}_mw") is None]:
        raise InputError(
            f"{table.path} has no column of powers for {first_few(absent)}. Head one with the name "
            "of each output in ports.csv."
        )
    return [table.column(name, f"{name}_mw") for name in names]


def _plan_order(table: Table, column: int, rows: int) -> list[int]:
    """Where in the table each row of the plan is."""
    places: dict[float, int] = {}
    for place, number in enumerate(table.numbers([column])[:, 0].tolist()):
        if not (number.is_integer() and 1 <= number <= rows):
            raise InputError(
                f"{table.place(place, column)}: the plan has rows 1 to {rows:,}, and no {number:g}."
            )
        if places.setdefault(number, place) != place:
            raise InputError(f"{table.place(place, column)}: row {number:g} is listed twice.")
    if missing := [str(number) for number in range(1, rows + 1) if number not in places]:
        raise InputError(
            f"{table.path} is missing {len(missing):,} of the plan's {rows:,} rows: "
            f"{first_few(missing)}. Measure them, and add them anywhere in the table."
        )
    return [places[number] for number in range(1, rows + 1)]
