"""The port map, pad map and drive table, as written or as a spreadsheet saved them again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hwflow.data.cells import Rows
from hwflow.data.table import Table, read_table
from hwflow.errors import InputError
from hwflow.verify.faults import NM_PER_UM

MAX_COORDINATE_UM = 2e6
_QUANTITIES = ("resistance_ohm", "phase_rad", "power_mw", "current_ma", "voltage_v")


@dataclass(frozen=True, eq=False)
class PortMap:
    names: list[str]
    points: np.ndarray
    place: dict[tuple[str, int, int], int]
    """The row of each ("input" or "output", layer, index)."""
    probed: tuple[str, ...] = ()
    """The gratings that belong to no array, and are for a probe station."""


@dataclass(frozen=True, eq=False)
class PadMap:
    names: list[str]
    nets: list[str]
    """The name of the heater that each pad drives, or GND."""
    points: np.ndarray


@dataclass(frozen=True, eq=False)
class DriveTable:
    names: list[str]
    pads: list[str]
    points: np.ndarray
    resistance_ohm: np.ndarray
    phase_rad: np.ndarray
    power_mw: np.ndarray
    current_ma: np.ndarray
    voltage_v: np.ndarray


def read_port_map(path: Path) -> PortMap:
    if (table := _read(path)) is None:
        return PortMap([], np.empty((0, 2), int), {})
    # A laser's port is its layer's one input.
    roles = ["input" if role == "laser" else role for role in table.texts(table.column("role"))]
    rows = [row for row, role in enumerate(roles) if role in ("input", "output")]
    cells, lines = Rows(table.rows[row] for row in rows), [table.lines[row] for row in rows]
    used = replace(table, rows=cells, lines=lines)
    numbers = used.numbers(map(table.column, ("layer", "index"))).astype(int).tolist()
    place = {
        (roles[row], layer, index): row for row, (layer, index) in zip(rows, numbers, strict=True)
    }
    names = table.texts(table.column("name"))
    probed = tuple(
        name
        for name, role in zip(names, roles, strict=True)
        if role == "probe" and name.startswith("TEST_")
    )
    return PortMap(names, _points(table), place, probed)


def read_pad_map(path: Path) -> PadMap:
    if (table := _read(path)) is None:
        return PadMap([], [], np.empty((0, 2), int))
    names, nets = (table.texts(table.column(heading)) for heading in ("name", "net"))
    return PadMap(names, nets, _points(table))


def read_drive_table(path: Path) -> DriveTable:
    columns = read_columns(path, ("name", "pad"), ("x_um", "y_um", *_QUANTITIES))
    return DriveTable(
        columns["name"].tolist(),
        columns["pad"].tolist(),
        _in_nm(np.column_stack([columns["x_um"], columns["y_um"]])),
        *(columns[heading] for heading in _QUANTITIES),
    )


def read_columns(path: Path, words: Sequence[str], numbers: Sequence[str]) -> dict[str, np.ndarray]:
    """Some columns of text and some of numbers, by heading."""
    if (table := _read(path)) is None:
        return {heading: np.empty(0) for heading in (*words, *numbers)}
    columns = dict(zip(numbers, table.numbers(map(table.column, numbers)).T, strict=True))
    for heading in words:
        place = table.column(heading)
        columns[heading] = np.array([row[place].strip() for row in table.rows])
    return columns


def _read(path: Path) -> Table | None:
    """None for a table of headings alone, as a chip with no heaters or no ports has."""
    if not path.is_file():
        raise InputError(f"{path} is missing. Write it again with hwflow export-gds.")
    is_bare = len(path.read_bytes().strip().splitlines()) < 2
    return None if is_bare else read_table(path, headings=("name",))


def _points(table: Table) -> np.ndarray:
    return _in_nm(table.numbers(map(table.column, ("x_um", "y_um"))))


def _in_nm(points_um: np.ndarray) -> np.ndarray:
    return np.rint(points_um.clip(-MAX_COORDINATE_UM, MAX_COORDINATE_UM) * NM_PER_UM).astype(int)
