"""Write a design's chip, and the files that go with it."""

from collections.abc import Sequence
from pathlib import Path

from hwflow.chip.built import Built, build
from hwflow.chip.die.drawing import draw_chip
from hwflow.chip.die.floorplan import plan_chip
from hwflow.chip.encoder_drive import driven_encoders
from hwflow.chip.figures import Footprint, measure
from hwflow.chip.gds import write_layout
from hwflow.chip.losses import with_feeds_levelled
from hwflow.chip.named_ports import write_copy_with_ports
from hwflow.chip.netlist import write_netlist
from hwflow.chip.preview import write_layer_properties
from hwflow.chip.tables import DRIVE_TABLE, write_heaters, write_pads, write_ports
from hwflow.config.pdk import Pdk
from hwflow.design.circuit import Circuit
from hwflow.design.electronics import write_electronics
from hwflow.design.network import Design
from hwflow.design.storage import save_design

BUILT_DESIGN_FILE = "built.safetensors"
DRIVEN_DESIGN_FILE = "calibrated.safetensors"


def write_chip(
    design: Design,
    pdk: Pdk,
    folder: Path,
    core_only: bool = False,
    names: tuple[str, ...] = ("chip.gds",),
) -> Footprint:
    """Write a design's layout and its tables. Unlike `hwflow export-gds`, this checks nothing.

    Args:
        design: A design with mesh layers.
        pdk: The process, in its package if it has one.
        folder: An existing folder for the files.
        core_only: Draw only waveguides and heaters.
        names: The layout's file names, each ending in `.gds` or `.oas`.

    Example:
        >>> from pathlib import Path
        >>> from hwflow.chip import write_chip
        >>> from hwflow.config.pdk import load_pdk
        >>> from hwflow.flow import Run
        >>> write_chip(Run("runs/wine").design(), load_pdk("generic"), Path())  # doctest: +SKIP
    """
    built = build(design, pdk, core_only)
    write_built(built, folder, names)
    return measure(built.plan)


def write_built(built: Built, folder: Path, names: tuple[str, ...]) -> None:
    """As `write_chip`, for a chip that is planned already."""
    plan = built.plan
    top = draw_chip(plan)
    for name in names:
        write_layout(top, folder / name)
        if name.endswith(".gds"):
            write_copy_with_ports(plan, top.name, folder / name)
    _write_drive(built, folder)
    save_design(built.design, folder / BUILT_DESIGN_FILE)
    write_ports(plan, folder / "ports.csv")
    if not plan.core_only:
        write_pads(plan, folder / "pads.csv")
    heat = built.heat.errors(built.circuits) if built.heat else []
    write_netlist(plan, folder / "netlist.json", heat)
    write_layer_properties(plan.kit.pdk, folder / "chip.lyp")


def write_core(circuits: Sequence[Circuit], pdk: Pdk, path: Path) -> None:
    """Write the waveguides and heaters of some circuits as one file, with no wiring or tables.

    Args:
        circuits: One for each layer.
        pdk: The process.
        path: The file to write, ending in `.gds` or `.oas`.

    Example:
        >>> from pathlib import Path
        >>> from hwflow.chip import write_core
        >>> from hwflow.config.pdk import load_pdk
        >>> from hwflow.design.clements import clements_mesh
        >>> write_core([clements_mesh(4)], load_pdk("generic"), Path("core.gds"))
    """
    write_layout(draw_chip(plan_chip(circuits, pdk, core_only=True)), path)


def write_drive_files(design: Design, pdk: Pdk, folder: Path, core_only: bool = False) -> float:
    """Write `heaters.csv` and `electronics.json` for new phases on a chip that is already made.

    Args:
        design: The chip's design with the new phases. It is saved beside the files, for `verify`
            to compare them with.
        pdk: The process that the chip was exported in.
        folder: An existing folder for the files.
        core_only: Whether the chip was exported with no wiring.

    Returns:
        The heaters' power in mW.

    Example:
        >>> from hwflow.chip import write_drive_files
        >>> power_mw = write_drive_files(design, pdk, folder)  # doctest: +SKIP
    """
    save_design(design, folder / DRIVEN_DESIGN_FILE)
    built = build(design, pdk, core_only)
    _write_drive(built, folder)
    return built.static_power_mw


def _write_drive(built: Built, folder: Path) -> None:
    write_heaters(built.plan, folder / DRIVE_TABLE)
    gains = [layer.gain for layer in built.layers]
    levelled = with_feeds_levelled(built.design, built.plan.blocks)
    write_electronics(levelled, gains, folder / "electronics.json", driven_encoders(built))
