"""Write the chip, the mask set and the electronics that a design calls for."""

import logging
from pathlib import Path
from typing import Any

from hwflow.chip import Footprint, write_chip
from hwflow.chip.drawing import TOP_CELL
from hwflow.chip.preview import write_preview
from hwflow.config.pdk import Pdk
from hwflow.design.electronics import write_electronics
from hwflow.design.free_space import FreeSpace
from hwflow.errors import DesignCheckError
from hwflow.flow.context import Context

UNCHECKED = "chip.failed"
"""A layout has this name until it has passed its checks."""


def run(context: Context) -> dict[str, Any]:
    design = context.design
    metrics = _write_masks(context, design.free_space) if design.free_space else {}
    if not design.layers:
        write_electronics(design, [], context.folder / "electronics.json")
        return metrics
    export, folder = context.flow.export, context.folder
    suffixes = (".gds", ".oas") if export.oasis else (".gds",)
    names = tuple(UNCHECKED + suffix for suffix in suffixes)
    figures = write_chip(design, context.pdk, folder, export.core_only, names)
    metrics = _metrics(figures, export.core_only) | metrics
    write_preview(folder / names[0], folder / "chip.lyp", folder / "chip.png")
    if not export.core_only and (problem := _problem(folder / names[0], figures, context.pdk)):
        raise DesignCheckError(f"{problem}\nThe layout is kept as {names[0]}.", metrics)
    for name, suffix in zip(names, suffixes, strict=True):
        (folder / name).rename(folder / f"chip{suffix}")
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


def _problem(layout: Path, figures: Footprint, pdk: Pdk) -> str | None:
    """What keeps a whole chip from being made, and what to change."""
    if not figures.fits:
        return (
            f"The chip needs a die of {figures.die_width_mm:g} × {figures.die_height_mm:g} mm, and "
            f"{pdk.name} allows {pdk.die.max_width_mm:g} × {pdk.die.max_height_mm:g} mm. Prune "
            "further (with --remove-ps) and compile; raise die.max_width_mm, die.max_height_mm or "
            "pads.max_rows in a copy of the PDK (hwflow init); or pass --core-only."
        )
    from hwflow.verify.faults import summarize, write_markers
    from hwflow.verify.layout import check_layout

    if faults := check_layout(layout, pdk):
        write_markers(faults, layout.with_name("markers.lyrdb"), TOP_CELL)
        return (
            f"{summarize(faults)}\nOpen markers.lyrdb in KLayout to see where, and change the "
            "PDK's dimensions or rules to suit."
        )
    return None


def _metrics(figures: Footprint, core_only: bool) -> dict[str, Any]:
    keys = ("heaters", "pads", "ground_pads", "ports", "core_area_mm2")
    keys += ("die_width_mm", "die_height_mm", "die_area_mm2", "worst_path_loss_db")
    return {key: getattr(figures, key) for key in keys} | {"core_only": core_only}
