import csv
from collections import Counter
from dataclasses import replace

import gdstk
import klayout.db as kdb
import numpy as np
import pytest
import shapely
import torch
from PIL import Image

from hwflow.config.optics import MaskExport
from hwflow.errors import InputError
from hwflow.masks.export import write_masks
from hwflow.masks.gds import write_mask_set
from hwflow.masks.polygons import polygons
from hwflow.nn.relief import ReliefNet
from hwflow.verify.masks import read_back_masks
from tests.stacks import lens, quantised, stack

CASES = [
    *({"formats": [kind]} for kind in ("png", "tiff", "stl", "dxf", "slm")),
    *({"formats": [kind], "bits": 8, "mirror": True} for kind in ("png", "tiff", "dxf", "slm")),
    {},
    {"tone": "keep", "mirror": True},
    {"scheme": "levels"},
]


def round_trip(made, folder, **settings):
    write = write_masks if "formats" in settings else write_mask_set
    write(made, MaskExport(**settings), folder)
    paths = [*folder.glob("masks.gds"), *folder.glob("plate-*")]
    return read_back_masks(paths, made, made).free_space


@pytest.mark.parametrize("settings", CASES, ids=str)
@pytest.mark.parametrize("levels", [2, 8])
def test_every_format_reads_back_to_the_exact_levels(settings, levels, tmp_path):
    made = quantised(stack(pitch_um=3.3165), levels=levels)
    read = round_trip(made, tmp_path, **settings)
    # An STL holds 32-bit floats, on top of a base of 500 µm.
    exact_um = 1e-4 if settings.get("formats") == ["stl"] else 1e-8
    np.testing.assert_allclose(read.heights_um, made.heights_um, atol=exact_um)


@pytest.mark.parametrize("settings", CASES, ids=str)
def test_an_off_centre_lens_focuses_where_it_should(settings, tmp_path):
    read = round_trip(quantised(lens(x_px=6.5, y_px=3.5)), tmp_path, **settings)
    light = ReliefNet(read, 2).transmit(torch.ones(1, 80, 96, dtype=torch.cfloat)).abs() ** 2
    pixels = light.reshape(40, 2, 48, 2).mean((1, 3))
    assert divmod(int(pixels.argmax()), 48) == (16, 30)
    assert pixels[15:18, 29:32].sum() > 0.6 * 40 * 48


@pytest.mark.parametrize("settings", [{}, {"formats": ["dxf", "png", "stl"]}], ids=str)
def test_uneven_levels_are_kept(settings, tmp_path):
    made = quantised(stack(), heights_um=(0, 0.2, 0.55, 0.9))
    read = round_trip(made, tmp_path, **settings)
    assert np.unique(read.heights_um.round(3)).tolist() == [0, 0.2, 0.55, 0.9]
    with pytest.raises(InputError, match="evenly spaced"):
        write_mask_set(made, MaskExport(scheme="binary"), tmp_path)


def test_continuous_masks_make_pictures_but_no_polygons(tmp_path):
    read = round_trip(stack(), tmp_path, formats=["png", "stl"])
    np.testing.assert_allclose(read.heights_um, stack().heights_um, atol=1e-4)
    with pytest.raises(InputError, match="hwflow quantize"):
        write_mask_set(stack(), MaskExport(), tmp_path)


@pytest.fixture
def one_tall_pixel():
    """The top level at the top left, the middle level right of it, and the lowest elsewhere."""
    made = stack(layers=1)
    phase_rad = np.zeros_like(made.phase_rad)
    phase_rad[0, 0, :2] = 1.5 * np.pi, np.pi
    return quantised(replace(made, phase_rad=phase_rad), levels=4)


@pytest.mark.parametrize(("mirror", "xs"), [(False, (4, 12, 20)), (True, (-4, -12, -20))])
def test_etching_through_the_masks_leaves_the_tall_pixel(one_tall_pixel, mirror, xs, tmp_path):
    write_mask_set(one_tall_pixel, MaskExport(mirror=mirror), tmp_path)
    (top,) = gdstk.read_gds(tmp_path / "masks.gds").top_level()
    sheet = list(csv.DictReader((tmp_path / "masks.csv").read_text().splitlines()))
    depths_um = [float(row["etch_depth_um"]) for row in sheet]
    assert depths_um == pytest.approx([0.532 / 0.4607 / 2, 0.532 / 0.4607 / 4], rel=1e-4)
    etched = [
        gdstk.inside([(x, 92) for x in xs], top.get_polygons(layer=layer, datatype=0))
        for layer in (1, 2)
    ]
    assert etched == [(False, False, True), (False, True, True)]


def test_the_two_tones_are_complements_and_bytes_repeat(tmp_path):
    regions, files = [], []
    for tone in ("etch", "keep", "keep"):
        write_mask_set(quantised(stack(layers=1)), MaskExport(tone=tone), tmp_path)
        layout = kdb.Layout()
        layout.read(str(tmp_path / "masks.gds"))
        regions.append(kdb.Region(layout.top_cell().begin_shapes_rec(layout.layer(2, 0))).merged())
        files.append((tmp_path / "masks.gds").read_bytes())
    assert (regions[0] & regions[1]).is_empty() and (regions[0] | regions[1]).is_box()
    assert files[1] == files[2]


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9, 1])
def test_polygons_are_simple_merged_and_tile_the_bitmap(share):
    bitmap = np.random.default_rng(1).random((110, 23)) < share
    drawn = [shapely.Polygon([(p.real, p.imag) for p in ring]) for ring in polygons(bitmap, 1)]
    assert all(shape.is_valid and len(shape.exterior.coords) <= 199 for shape in drawn)
    assert sum(shape.area for shape in drawn) == bitmap.sum()
    y, x = np.mgrid[109.5:0:-1, 0.5:23]
    assert (shapely.contains_xy(shapely.union_all(drawn), x, y) == bitmap).all()
    assert len(drawn) <= {1: 3, 0.9: bitmap.sum() / 10}.get(share, bitmap.sum())


def test_the_stl_is_a_manifold_of_the_right_volume(tmp_path):
    made = quantised(stack("thz-printed", wavelength_um=750, pitch_um=400, layers=1), levels=2)
    (path,) = write_masks(made, MaskExport(formats=["stl"], frame=False), tmp_path)
    faces = np.frombuffer(path.read_bytes(), "3<f4,(3,3)<f4,<u2", offset=84)["f1"].astype(float)
    edges = Counter((*face[k], *face[k - 1]) for face in faces for k in range(3))
    assert all(count == edges[(*edge[3:], *edge[:3])] == 1 for edge, count in edges.items())
    volume_mm3 = (made.heights_um + 500).sum() * 400**2 / 1e9
    assert np.linalg.det(faces).sum() / 6 == pytest.approx(volume_mm3, rel=1e-3)
    assert faces[..., 2].min() == 0


def test_greys_go_through_the_measured_tables(one_tall_pixel, tmp_path):
    greys = np.arange(0, 256, 5)
    writer, modulator = tmp_path / "writer.csv", tmp_path / "slm.csv"
    writer.write_text("Gray;Depth (µm)\n" + "\n".join(f"{g};{(g / 200) ** 2}" for g in greys))
    modulator.write_text(f"grey,phase_rad\n1023,0\n0,{3 * np.pi}")
    tables = {"grey_table": writer, "slm_table": modulator}
    round_trip(one_tall_pixel, tmp_path, formats=["png", "slm"], **tables)
    depths_um = np.array([0, 0.25, 0.75]) * 0.532 / 0.4607
    dose, delay = (Image.open(tmp_path / f"plate-1.{end}") for end in ("png", "slm.png"))
    assert dose.mode == "L"
    np.testing.assert_allclose(np.asarray(dose)[0, :3], 200 * np.sqrt(depths_um), atol=0.6)
    np.testing.assert_allclose(np.asarray(delay)[0, :3], [511.5, 682, 1023], atol=0.6)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0\n255,0.5", "misses a level"),
        ("0,0\n255,1200", "misses a level"),
        ("0,0\n9,1\n9,2", "line 4.*twice"),
        ("0,0\n0.5,2", "whole number"),
        ("0,0\n100,-1\n255,-2", "negative"),
    ],
)
def test_a_table_that_cannot_make_the_masks_is_refused(rows, message, tmp_path):
    (table := tmp_path / "writer.csv").write_text("grey,depth_um\n" + rows)
    with pytest.raises(InputError, match=message):
        write_masks(quantised(stack()), MaskExport(grey_table=table), tmp_path)
