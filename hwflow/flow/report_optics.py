"""The report's chapters on free-space optics: the bench's layout, the masks and their errors."""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np

from hwflow.flow.report_sources import Sources, grids_of, table_of
from hwflow.flow.results import FaultCounts
from hwflow.masks.assembly import as_mounted, assembly_rows
from hwflow.masks.drawing import write_drawing
from hwflow.report.figures import masks, robustness, training
from hwflow.report.page import Chapter, Picture, grids
from hwflow.report.system.grids import with_unit

_ASSEMBLY_COLUMNS = ("part", "air_gap_before_um", "thickness_um", "position_um")


def optics_headlines(sources: Sources) -> Iterator[tuple[str, str]]:
    if not (stack := sources.context.design.free_space):
        return
    yield "Masks", "{} of {} × {}".format(*stack.phase_rad.shape)
    verified = sources.context.verified.result
    if verified and verified.light and (energy_j := verified.light.energy_per_image_j):
        yield "Least light for an image", with_unit(energy_j, "J")


def layout_chapter(sources: Sources) -> Chapter:
    """The sheet that `export-masks` writes, which a run has here before it is exported too."""
    context, design = sources.context, sources.context.design
    if not design.free_space:
        return Chapter("Optical layout")
    stack = as_mounted(design.free_space, context.flow.masks.formats)
    path = context.folder / "figures" / "layout.svg"
    width_px = write_drawing(stack, design.classes, path)
    caption = "The parts along the beam, and the gaps to set between their faces."
    rows = [{key: row[key] for key in _ASSEMBLY_COLUMNS} for row in assembly_rows(stack)]
    tables = list(grids({"assembly": rows}, ""))
    return Chapter("Optical layout", [Picture(path, caption, width_px)], tables)


def masks_chapter(sources: Sources) -> Chapter:
    context, design, pictures = sources.context, sources.context.design, []
    if stack := design.free_space:
        what = "delays" if stack.plate.is_modulator else "heights above their lowest level"
        caption = f"The masks' {what}, as seen from the camera, and their histograms."
        pictures.append(sources.picture("masks", masks.heights_and_histograms(stack), caption))
    if stack and design.classes and (examples := _examples(sources)):
        titles = [
            training.short_name(design.classes, name) if isinstance(name, int) else name
            for name in examples["example_names"].tolist()
        ]
        images, light = examples["example_images"], examples["example_light"]
        figure = masks.detector_light(stack, images, light, titles)
        caption = "Test images, and their light on the camera's plane."
        pictures.append(sources.picture("detector", figure, caption))
    return Chapter("Masks", pictures, grids_of(context.quantized, context.exported_masks))


def error_pictures(sources: Sources, band: str) -> Iterator[Picture]:
    """Of the sweeps of `robustness`. `band` is the sentence that explains their curves."""
    if curves := table_of(sources.context.trials, "masks.csv"):
        caption = f"Errors in making and mounting the masks. {band}"
        yield sources.picture("alignment", robustness.mask_errors(curves), caption)
    if curves := table_of(sources.context.trials, "light.csv"):
        caption = f"Less light, a worse camera or a broader source. {band}"
        yield sources.picture("exposure", robustness.light_errors(curves), caption)


def faults_of_chips(sources: Sources) -> list[str]:
    """The counts that `verify` gives as zero only because the design has no chip."""
    counts = [field.name for field in fields(FaultCounts) if field.name != "table_faults"]
    return [] if sources.context.design.layers else counts


def _examples(sources: Sources) -> dict[str, np.ndarray]:
    """Those that `verify` saved spare the report from loading the data and torch."""
    if "example_light" in sources.saved_by_verify:
        return sources.saved_by_verify
    if not sources.test:
        return {}
    from hwflow.report.responses import light_of_examples

    return light_of_examples(sources.context.design, sources.test)
