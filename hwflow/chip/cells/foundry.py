"""Take a cell, unchanged, from a foundry's GDS file."""

from pathlib import Path
from tempfile import TemporaryDirectory

import gdstk
import klayout.db as db
import numpy as np

from hwflow.chip.plain_names import readable
from hwflow.config.pdk import Device
from hwflow.config.schema import did_you_mean
from hwflow.errors import InputError

MAX_FILE_BYTES = 200 << 20


def read_cell(device: Device, known: dict[str, gdstk.Cell]) -> gdstk.Cell:
    """The device's cell. It shares those of its children that `known` holds, and adds the rest."""
    # A damaged file can crash gdstk, so gdstk reads only what KLayout has read and written again.
    with TemporaryDirectory() as folder:
        source, copy = device.path(), Path(folder) / "cell.gds"
        try:
            _extract(source, device.cell, copy)
        except (RuntimeError, UnicodeDecodeError) as error:
            raise InputError(f"{source} is not a readable GDS file: {error}") from None
        with readable(copy) as name:
            cells = gdstk.read_gds(name, unit=1e-6).cells
    own = {cell.name: cell for cell in cells if isinstance(cell, gdstk.Cell)}
    shared = {
        name: cell
        for name, cell in own.items()
        if _contents(known.setdefault(name, cell)) == _contents(cell)
    }
    for cell in own.values():
        for reference in cell.references:
            if reference.cell_name in shared:
                reference.cell = known[reference.cell_name]
    return own[device.cell]


def _extract(source: Path, name: str, target: Path) -> None:
    if source.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{source} is over {MAX_FILE_BYTES >> 20} MB. Save {name} on its own.")
    layout, reading = db.Layout(), db.LoadLayoutOptions()
    reading.warn_level = 0
    layout.read(str(source), reading)
    if (cell := layout.cell(name)) is None:
        names = [each.name for each in layout.each_cell()]
        raise InputError(f"{source} has no cell named {name}. {did_you_mean(name, names)}")
    if abs(layout.dbu * 1000 - round(layout.dbu * 1000)) > 1e-6:
        raise InputError(f"{source} is on a {layout.dbu * 1000:g} nm grid; chips are on 1 nm.")
    family = [cell, *map(layout.cell, cell.called_cells())]
    is_missing = {each.name: each.is_ghost_cell() for each in family}
    if ghosts := [child for child, missing in is_missing.items() if missing]:
        raise InputError(f"In {source}, {name} uses {ghosts[0]}, which the file does not hold.")
    writing = db.SaveLayoutOptions()
    writing.write_context_info = False
    writing.select_cell(cell.cell_index())
    layout.write(str(target), writing)


def _contents(cell: gdstk.Cell) -> tuple[list[object], list[object]]:
    polygons = ((p.layer, p.datatype, np.array(p.points).tobytes()) for p in cell.get_polygons())
    texts = ((text.layer, text.text, text.origin) for text in cell.get_labels())
    return [*sorted(polygons)], [*sorted(texts)]
