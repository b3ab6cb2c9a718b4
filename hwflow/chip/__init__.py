"""Draw mesh circuits as a silicon chip.

cells → layer → die → export, which writes the layout with its tables, netlist and preview
"""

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
