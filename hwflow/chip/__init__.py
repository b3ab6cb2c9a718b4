"""Draw mesh circuits as a silicon chip: cells, placement, wiring and files."""

from hwflow.chip.export import write_chip, write_core, write_drive_files
from hwflow.chip.figures import Footprint, LayerFootprint, footprint

__all__ = [
    "Footprint",
    "LayerFootprint",
    "footprint",
    "write_chip",
    "write_core",
    "write_drive_files",
]
