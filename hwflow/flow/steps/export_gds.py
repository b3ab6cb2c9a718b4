"""Write the chip, the mask set and the electronics that a design calls for."""

import logging
from pathlib import Path
from typing import Any

from hwflow.chip import Footprint, footprint, write_chip
from hwflow.chip.preview import write_preview
from hwflow.config.pdk import Pdk
from hwflow.design.electronics import write_electronics
from hwflow.design.free_space import FreeSpace
from hwflow.errors import DesignCheckError
from hwflow.flow.context import Context

UNCHECKED = "chip.failed"
"""A layout has this name until it has passed its checks."""
MAX_HEATERS_WIRED_IN_VAIN = 5000
"""Of a larger chip that does not fit its die, only the cores are drawn."""


def run(context: Context) -> dict[str, Any]:
    design = context.design
    metrics = _write_masks(context, design.free_space) if design.free_space else {}
    if not design.layers:
        write_electronics(design, [], context.folder / "electronics.json")
        return metrics
    export, folder, pdk = context.flow.export, context.folder, context.pdk
    figures = footprint(design.circuits, pdk, export.core_only)
    metrics = _metrics(figures, export.core_only) | metrics
    is_hopeless = not figures.fits and figures.heaters > MAX_HEATERS_WIRED_IN_VAIN
    names = tuple(UNCHECKED + suffix for suffix in (".gds", ".oas")[: 1 + export.oasis])
    write_chip(design, pdk, folder, export.core_only or is_hopeless, names)
    layout = folder / names[0]
    write_preview(layout, folder / "chip.lyp", folder / "chip.png")
    if not export.core_only and (problem := _problem(figures, layout, pdk)):
        kept = "Its cores are" if is_hopeless else "The layout is"
        raise DesignCheckError(f"{problem}\n{kept} kept as {layout.name}.", metrics)
    for name in names:
        (folder / name).rename(folder / name.replace(UNCHECKED, "chip"))
    return metrics


def _write_masks(context: Context, free_space: FreeSpace) -> dict[str, Any]:
    from hwflow.masks.gds import write_mask_set

    free_space.plate.require_process(context.process)
    if free_space.levels_rad is None and context.design.layers:
        logging.getLogger("hwflow").warning(
            "The masks are not quantised, so there is no masks.gds. Run hwflow quantize first."
        )
        return {}
    return write_mask_set(free_space, context.flow.masks, context.folder)


def _problem(figures: Footprint, layout: Path, pdk: Pdk) -> str | None:
    if not figures.fits:
        return (
            f"The chip needs a die of {figures.die_width_mm:g} × {figures.die_height_mm:g} mm, and "
            f"{pdk.name} allows {pdk.die.max_width_mm:g} × {pdk.die.max_height_mm:g} mm. Prune "
            "further (with --remove-ps) and compile; raise die.max_width_mm, die.max_height_mm or "
            "pads.max_rows in a copy of the PDK (hwflow init); or pass --core-only."
        )
    if figures.ground_pad_ma > pdk.pads.max_current_ma:
        return (
            f"With every heater at 2π a ground pad would carry {figures.ground_pad_ma:.3g} mA, and "
            f"{pdk.name} allows {pdk.pads.max_current_ma:g}. Raise pads.max_current_ma or lower "
            "pads.pitch_um in a copy of the PDK, or prune further."
        )
    return _faults(layout, pdk)


def _faults(layout: Path, pdk: Pdk) -> str | None:
    from hwflow.verify.faults import summarize, write_markers
    from hwflow.verify.layout import check_layout

    if not (faults := check_layout(layout, pdk)):
        return None
    write_markers(faults, layout.with_name("markers.lyrdb"))
    return (
        f"{summarize(faults)}\nOpen markers.lyrdb in KLayout to see where, and change the "
        "PDK's dimensions or rules to suit."
    )


def _metrics(figures: Footprint, core_only: bool) -> dict[str, Any]:
    keys = ["heaters", "pads", "ground_pads", "ports", "core_area_mm2"]
    keys += ["die_width_mm", "die_height_mm", "die_area_mm2", "worst_path_loss_db"]
    return {key: getattr(figures, key) for key in keys} | {"core_only": core_only}
