"""Write the chip, the mask set and the electronics that a design calls for."""

import logging
from pathlib import Path

from hwflow.chip.built import build
from hwflow.chip.export import write_built
from hwflow.chip.figures import Footprint, measure
from hwflow.chip.preview import write_preview
from hwflow.config.pdk import Pdk
from hwflow.design.electronics import write_electronics
from hwflow.design.free_space import FreeSpace
from hwflow.flow.declarations import ExportGdsContext
from hwflow.flow.layout_names import FAILED, SUFFIXES, rename_layout
from hwflow.flow.metrics import FailedCheck
from hwflow.flow.results import ChipSize, ExportedGds, MaskSet


def run(context: ExportGdsContext) -> ExportedGds:
    design = context.design
    mask_set = _write_masks(context, design.free_space) if design.free_space else None
    if not design.layers:
        write_electronics(design, [], context.folder / "electronics.json")
        return ExportedGds(mask_set=mask_set)
    export, folder, pdk = context.export, context.folder, context.pdk
    built = build(design, pdk, export.core_only)
    figures, is_hopeless = measure(built.plan), not (built.heat or export.core_only)
    # A layout counts as failed until it has passed its checks.
    names = tuple(FAILED + suffix for suffix in SUFFIXES[: 1 + export.oasis])
    # A hopeless chip is described whole, though only its cores are drawn.
    write_built(build(design, pdk, core_only=True) if is_hopeless else built, folder, names)
    result = ExportedGds(chip=_size(figures, export.core_only), mask_set=mask_set)
    layout = folder / names[0]
    write_preview(layout, folder / "chip.lyp", folder / "chip.png")
    if not export.core_only and (problem := _problem(figures, layout, pdk)):
        kept = "Its cores are" if is_hopeless else "The layout is"
        raise FailedCheck(f"{problem}\n{kept} kept as {layout.name}.", result)
    rename_layout(folder, is_sound=True)
    return result


def _write_masks(context: ExportGdsContext, free_space: FreeSpace) -> MaskSet | None:
    from hwflow.masks.gds import write_mask_set

    free_space.plate.require_process(context.process)
    if free_space.levels_rad is None and context.design.layers:
        logging.getLogger("hwflow").warning(
            "The masks are not quantised, so there is no masks.gds. Run hwflow quantize first."
        )
        return None
    return MaskSet.from_metrics(write_mask_set(free_space, context.masks, context.folder))


def _problem(figures: Footprint, layout: Path, pdk: Pdk) -> str | None:
    if not figures.fits:
        return "\n".join(figures.problems)
    if figures.ground_pad_ma > pdk.pads.max_current_ma:
        return (
            f"With every heater at 2π a ground pad would carry {figures.ground_pad_ma:.3g} mA, and "
            f"{pdk.name} allows {pdk.pads.max_current_ma:g}. Raise pads.max_current_ma or lower "
            "pads.pitch_um in a copy of the package or PDK, or prune further."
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


def _size(figures: Footprint, core_only: bool) -> ChipSize:
    return ChipSize(
        heaters=figures.heaters,
        pads=figures.pads,
        ground_pads=figures.ground_pads,
        ports=figures.ports,
        lasers=figures.lasers,
        encoder_heaters=figures.encoder_heaters,
        crossings=figures.crossings,
        core_area_mm2=figures.core_area_mm2,
        die_width_mm=figures.die_width_mm,
        die_height_mm=figures.die_height_mm,
        die_area_mm2=figures.die_area_mm2,
        worst_path_loss_db=figures.worst_path_loss_db,
        core_only=core_only,
    )
