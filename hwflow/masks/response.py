"""The height that each grey value makes: on a greyscale writer, or as delay on a modulator."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hwflow.data.table import Table, read_table
from hwflow.errors import InputError
from hwflow.masks.relief import Relief

WHITE = {8: 255, 16: 65535}


@dataclass(frozen=True, eq=False)
class Response:
    """Heights at rising greys, with straight lines between them."""

    greys: np.ndarray
    heights_um: np.ndarray
    origin: str

    def greys_for(self, relief: Relief) -> np.ndarray:
        """The grey that comes nearest to each pixel's height."""
        greys = np.arange(self.greys[0], self.greys[-1] + 1)
        made_um, first = np.unique(np.interp(greys, self.greys, self.heights_um), return_index=True)
        between_um = (made_um[1:] + made_um[:-1]) / 2
        wanted_um = relief.heights_um if relief.levels_um is None else relief.levels_um
        miss_um = np.abs(made_um[np.searchsorted(between_um, wanted_um)] - wanted_um).max()
        if miss_um > relief.tolerance_um:
            wave_um = relief.plate.wave_height_um
            raise InputError(
                f"{self.origin} misses a level by {miss_um / wave_um:.3f} waves: it spans "
                f"{np.ptp(made_um) / wave_um:.3f} waves in {len(greys)} greys, and the masks span "
                f"{relief.top_um / wave_um:.3f} ({relief.top_um:.4g} µm). Give a table that covers "
                "them, or choose levels that it reaches with quantize.heights_um."
            )
        return greys[first][np.searchsorted(between_um, relief.heights_um)]


def proportional(relief: Relief, bits: int) -> Response:
    """Black is the lowest level. Evenly spaced levels fall on whole greys."""
    steps = len(relief.levels()[1]) - 1 if relief.has_even_levels else 1
    range_um = relief.top_um * WHITE[bits] / (WHITE[bits] // steps * steps)
    return Response(np.array([0, WHITE[bits]]), np.array([0, range_um]), f"A {bits}-bit image")


def writer_response(relief: Relief, table: Path) -> Response:
    """The shallowest measured depth makes the top level."""
    greys, depths_um = _read(table, "depth_um")
    if np.median(depths_um) < 0:
        raise InputError(f"{table} has negative depths. Give depth_um as positive into the resist.")
    return Response(greys, relief.top_um - (depths_um - depths_um.min()), str(table))


def modulator_response(relief: Relief, table: Path | None) -> Response:
    """With no table, delay falls as grey rises, as it does on most modulators."""
    if table:
        greys, phase_rad = _read(table, "phase_rad")
    else:
        greys, phase_rad = np.array([0, 255]), np.array([math.tau * 255 / 256, 0])
    if np.ptp(phase_rad) > 10 * math.tau:
        raise InputError(f"{table} spans {np.ptp(phase_rad):g} rad. Give phase_rad in radians.")
    heights_um = relief.plate.height_um(phase_rad - phase_rad.min())
    return Response(greys, heights_um, str(table or "An 8-bit modulator"))


def table_columns(table: Table, heading: str) -> list[int]:
    """Where a measured table has its greys, and the values under `heading`."""
    spellings = [f"{grey}{word}" for grey in ("grey", "gray") for word in ("", "_value", "_level")]
    return [table.column(*spellings), table.column(heading, heading.replace("um", "µm"))]


def _read(path: Path, heading: str) -> tuple[np.ndarray, np.ndarray]:
    table = read_table(path, (heading,))
    columns = table_columns(table, heading)
    greys, values = table.numbers(columns).T
    for row in np.flatnonzero((greys % 1 != 0) | (greys < 0) | (greys > WHITE[16]))[:1]:
        raise InputError(f"{table.place(row, columns[0])}: a grey is a whole number to 65535.")
    order = np.argsort(greys, kind="stable")
    for row in order[1:][np.diff(greys[order]) == 0][:1]:
        raise InputError(f"{table.place(row, columns[0])}: grey {greys[row]:g} is given twice.")
    return greys[order].astype(int), values[order]
