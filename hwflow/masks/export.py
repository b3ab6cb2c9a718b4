"""Write a stack's masks in the formats asked for."""

import json
from pathlib import Path

from hwflow.config.optics import MaskExport, MaskFormat
from hwflow.config.process import Modulator
from hwflow.design.bench_layout import parts
from hwflow.design.free_space import FreeSpace
from hwflow.errors import InputError
from hwflow.masks.assembly import as_mounted, write_bench_files
from hwflow.masks.bitmap import write_bitmap
from hwflow.masks.dxf import write_dxf
from hwflow.masks.gds import level_masks
from hwflow.masks.modulator import write_frame
from hwflow.masks.relief import Relief, reliefs
from hwflow.masks.response import WHITE, Response, modulator_response, proportional, writer_response
from hwflow.masks.stl import write_stl

SUFFIXES = {"png": "png", "tiff": "tiff", "stl": "stl", "dxf": "dxf", "slm": "slm.png"}


def write_masks(
    free_space: FreeSpace,
    settings: MaskExport,
    folder: Path,
    device: Modulator | None = None,
    classes: tuple[str, ...] = (),
) -> list[Path]:
    """Write plate-N files in `folder`, with plates.json and the bench's tables and drawing.

    For a modulator `device`, the files are its frames.
    """
    plates, paths = reliefs(free_space), []
    formats = () if device else tuple(dict.fromkeys(settings.formats))
    if device:
        _refuse_other_settings(settings)
        paths = [write_frame(relief, device, folder) for relief in plates]
    for kind in formats:
        for relief in plates:
            paths.append(folder / f"plate-{relief.number}.{SUFFIXES[kind]}")
            _write(relief, kind, settings, paths[-1])
    first, mounted = plates[0], as_mounted(free_space, formats)
    write_bench_files(mounted, classes, folder)
    sheet = {
        "pitch_um": first.pitch_um,
        "gaps_um": free_space.optics.gaps_um,
        "air_gaps_um": [part.air_before_um for part in parts(mounted)[1:]],
        "substrate_um": first.plate.substrate_um,
        "mirrored": settings.mirror and set(settings.formats) != {"stl"},
        "relief_depth_um": first.top_um,
        "level_heights_um": None if first.levels_um is None else first.levels_um.tolist(),
    }
    if "dxf" in formats:
        sheet["dxf_layer_depths_um"] = {mask.layer: mask.depth_um for mask in level_masks(first)}
    if {"png", "tiff"} & set(formats):
        scale = _greyscale(first, settings)
        if scale.heights_um[0] == 0 and scale.greys.tolist() in ([0, w] for w in WHITE.values()):
            sheet["white_height_um"] = scale.heights_um[-1]
    (folder / "plates.json").write_text(json.dumps(sheet, indent=1) + "\n", encoding="utf-8")
    return paths


def _refuse_other_settings(settings: MaskExport) -> None:
    if settings.slm_table or settings.mirror:
        raise InputError(
            "This process describes its modulator, so give modulator.table and "
            "modulator.mirrored_masks there, in place of masks.slm_table and masks.mirror."
        )
    if settings.formats not in (("slm",), MaskExport().formats):
        raise InputError("This process shows the masks on a modulator. Set masks.formats to [slm].")


def _write(relief: Relief, kind: MaskFormat, settings: MaskExport, path: Path) -> None:
    if kind == "stl":
        write_stl(relief, path, settings.frame)
    elif kind == "dxf":
        write_dxf(relief, settings.mirror, path)
    elif kind == "slm":
        response = modulator_response(relief, settings.slm_table)
        write_bitmap(relief, response, path, mirror=settings.mirror)
    else:
        write_bitmap(relief, _greyscale(relief, settings), path, settings.bits, settings.mirror)


def _greyscale(relief: Relief, settings: MaskExport) -> Response:
    if settings.grey_table:
        return writer_response(relief, settings.grey_table)
    return proportional(relief, settings.bits or 16)
