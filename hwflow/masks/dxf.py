"""DXF (R12, in µm) for greyscale writers: closed polylines, with a layer for each dose."""

from collections.abc import Iterator
from pathlib import Path

from hwflow.masks.gds import NOTES_LAYER, layout_notes, level_masks
from hwflow.masks.polygons import polygons
from hwflow.masks.relief import Relief


def write_dxf(relief: Relief, mirror: bool, path: Path) -> None:
    with path.open("w", encoding="ascii") as file:
        file.writelines(_drawing(relief, mirror))


def _drawing(relief: Relief, mirror: bool) -> Iterator[str]:
    masks = level_masks(relief)
    height, width = (side * relief.pitch_um for side in relief.heights_um.shape)
    corner = complex(width, height)
    yield "0\nSECTION\n2\nHEADER\n9\n$ACADVER\n1\nAC1009\n0\nENDSEC\n0\nSECTION\n2\nENTITIES\n"
    yield _polyline([0j, width, corner, height * 1j], NOTES_LAYER)
    for text in layout_notes(relief, masks, "etch", mirror):
        yield f"0\nTEXT\n8\n{NOTES_LAYER}\n{_point(corner / 2)}40\n{relief.pitch_um}\n1\n{text}\n"
    for mask in masks:
        for points in polygons(mask.etched[:, :: -1 if mirror else 1], relief.pitch_um):
            yield _polyline(points, mask.layer)
    yield "0\nENDSEC\n0\nEOF\n"


def _polyline(points: list[complex], layer: int) -> str:
    on_layer = f"8\n{layer}\n"
    vertices = "".join(f"0\nVERTEX\n{on_layer}{_point(point)}" for point in points)
    return f"0\nPOLYLINE\n{on_layer}66\n1\n70\n1\n{vertices}0\nSEQEND\n{on_layer}"


def _point(point: complex) -> str:
    return f"10\n{point.real:.4f}\n20\n{point.imag:.4f}\n"
