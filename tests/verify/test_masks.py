import json
import shutil

import gdstk
import numpy as np
import pytest
import torch
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from hwflow.config.optics import MaskExport
from hwflow.errors import DesignCheckError
from hwflow.masks.export import write_masks
from hwflow.masks.gds import write_mask_set
from hwflow.nn import propagate
from hwflow.nn.transducers import illuminate
from hwflow.verify.masks import read_back_masks
from tests.stacks import quantised, stack

MADE = quantised(stack())


def edit_gds(folder, change):
    library = gdstk.read_gds(folder / "masks.gds")
    change(library["PLATE_2_MASK_3"])
    library.write_gds(folder / "masks.gds")


def edit_plate(folder, layer, change):
    library = gdstk.read_gds(folder / "masks.gds")
    change(next(shape for shape in library["PLATE_2"].polygons if shape.layer == layer))
    library.write_gds(folder / "masks.gds")


def mirror_the_solid(folder):
    data = (folder / "plate-1.stl").read_bytes()
    faces = np.frombuffer(data, "3<f4,(3,3)<f4,<u2", offset=84).copy()
    corners = faces["f1"][:, ::-1].copy()
    corners[..., 0] = corners[..., 0].max() - corners[..., 0]
    faces["f1"] = corners
    (folder / "plate-1.stl").write_bytes(data[:84] + faces.tobytes())


def edit_sheet(folder, old, new, name="masks.csv"):
    path = folder / name
    path.write_text(path.read_text().replace(old, new, 1))


def written_in(folder):
    return [folder / "masks.gds", *sorted(folder.glob("plate-*"))]


def resave(path, change, keep_note=True):
    image, metadata = Image.open(path), PngInfo()
    metadata.add_text("Description", image.info["Description"])
    change(image).save(path, pnginfo=metadata if keep_note else None)


def drop_a_triangle(folder):
    data = (folder / "plate-1.stl").read_bytes()
    count = (int.from_bytes(data[80:84], "little") - 1).to_bytes(4, "little")
    (folder / "plate-1.stl").write_bytes(data[:80] + count + data[84:-50])


FAULTS = {
    "plate 2 has .* wrong height": lambda f: edit_gds(f, lambda c: c.remove(c.polygons[0])),
    "layer 3 covers": lambda f: edit_gds(f, lambda c: c.polygons[0].translate(1, 0)),
    "plate-1.png: plate 1 has": lambda f: resave(
        f / "plate-1.png", lambda image: image.transpose(Image.FLIP_LEFT_RIGHT)
    ),
    r"\(4, 4\) pixels": lambda f: resave(f / "plate-1.png", lambda i: i.crop((0, 0, 4, 4))),
    "lost its note": lambda f: resave(f / "plate-2.png", Image.Image.copy, keep_note=False),
    "plate-2.dxf is missing": lambda f: (f / "plate-2.dxf").unlink(),
    r"hold plates \[1, 1\]": lambda f: shutil.copy(f / "plate-1.dxf", f / "plate-2.dxf"),
    "in colour": lambda f: resave(f / "plate-1.png", lambda image: image.convert("RGB")),
    "holds no cell": lambda f: gdstk.Library().write_gds(f / "masks.gds"),
    "masks.csv asks for plate 1, layer 1, 0.9": lambda f: edit_sheet(f, ",0.5", ",0.9"),
    "masks.csv asks for .* outside": lambda f: edit_sheet(f, "etched", "protected"),
    "masks.csv asks for .* mirrored,": lambda f: edit_sheet(f, "relief's side", "substrate's back"),
    "masks.csv is missing": lambda f: (f / "masks.csv").unlink(),
    "on plate 2, the opaque layer is wrong near": lambda f: edit_plate(
        f, 300, lambda p: p.translate(3, 0)
    ),
    "on plate 2, the dicing layer": lambda f: edit_plate(f, 301, lambda p: p.scale(0.9)),
    "air_gap_before_um of plate 2 as 1500, and the design needs 998.99": lambda f: edit_sheet(
        f, "plate 2,998.9896", "plate 2,1500", "assembly.csv"
    ),
    "position_um of camera": lambda f: edit_sheet(f, ",4500.0,", ",4400,", "assembly.csv"),
    "assembly.csv must list": lambda f: edit_sheet(f, "plate 1", "plate 2", "assembly.csv"),
    "top_um of region 1 as 40": lambda f: edit_sheet(f, ",48.0", ",40", "camera.csv"),
    "camera.csv is missing": lambda f: (f / "camera.csv").unlink(),
    "no key at the top left": mirror_the_solid,
    "not closed": drop_a_triangle,
    "masks.gds cannot be read": lambda f: (f / "masks.gds").write_bytes(
        (f / "masks.gds").read_bytes()[:999]
    ),
}


@pytest.fixture
def folder(tmp_path):
    write_masks(MADE, MaskExport(formats=["png", "stl", "dxf"]), tmp_path)
    write_mask_set(MADE, MaskExport(), tmp_path)
    return tmp_path


def test_every_file_is_read(folder):
    metrics = read_back_masks(written_in(folder), MADE, MADE).metrics
    assert sorted(metrics["mask_formats"]) == ["dxf", "gds", "png", "stl"]


@pytest.mark.parametrize("message", FAULTS)
def test_a_planted_fault_is_caught_and_located(folder, message):
    paths = written_in(folder)
    FAULTS[message](folder)
    with pytest.raises(DesignCheckError, match=message):
        read_back_masks(paths, MADE, MADE)


def alterations(value):
    """Copies of a JSON value, each with one thing in it changed or left out."""
    if isinstance(value, dict):
        for key in value:
            yield {other: value[other] for other in value if other != key}
            yield from (value | {key: altered} for altered in alterations(value[key]))
    elif isinstance(value, list):
        yield value[:-1]
        for index, item in enumerate(value):
            yield from ([*value[:index], new, *value[index + 1 :]] for new in alterations(item))
    else:
        yield not value if isinstance(value, bool) else (value or 0) + 1e-4
        yield str(value)


@pytest.mark.parametrize(
    ("made", "settings"),
    [
        (quantised(stack(size=4), levels=4), {"formats": ["tiff", "dxf"], "mirror": True}),
        (stack(size=4), {"formats": ["stl"], "mirror": True}),
    ],
)
def test_any_altered_value_in_plates_json_fails(tmp_path, made, settings):
    paths, sheet = write_masks(made, MaskExport(**settings), tmp_path), tmp_path / "plates.json"
    read_back_masks(paths, made, made)
    for text in ["{", *map(json.dumps, alterations(json.loads(sheet.read_text())))]:
        sheet.write_text(text)
        with pytest.raises(DesignCheckError, match=r"plates\.json"):
            read_back_masks(paths, made, made)


@torch.no_grad()
def test_slm_files_are_read_back_in_air(tmp_path):
    paths = write_masks(MADE, MaskExport(formats=["png", "slm"]), tmp_path)
    field = illuminate(torch.ones(1, 8, 8), MADE.optics)
    light = read_back_masks(paths, MADE, MADE).model(1, 1).transmit(field)
    for number in (1, 2):
        greys = torch.tensor(np.array(Image.open(tmp_path / f"plate-{number}.slm.png")))
        field = propagate(field, 0.532, 8, 1500) * torch.exp(-2j * torch.pi * (greys / 256))
    torch.testing.assert_close(light.abs(), propagate(field, 0.532, 8, 1500).abs())
