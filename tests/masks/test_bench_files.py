import csv
import math
from dataclasses import replace
from xml.etree import ElementTree

import gdstk
import numpy as np
import pytest
import torch
from PIL import Image

from hwflow.config.optics import MaskExport, Optics
from hwflow.config.process import load_process
from hwflow.design.plate import check_makeable
from hwflow.errors import DesignCheckError, InputError
from hwflow.masks.export import write_masks
from hwflow.masks.gds import write_mask_set
from hwflow.nn import propagate
from hwflow.verify.masks import read_back_masks
from tests.stacks import quantised, stack

WAVE_UM = 0.532 / 0.4607


def column(path, name):
    return [row[name] for row in csv.DictReader(path.read_text("utf-8").splitlines())]


def air_gaps(made, folder):
    read_back_masks(write_masks(made, MaskExport(), folder), made, made)
    return [float(gap) for gap in column(folder / "assembly.csv", "air_gap_before_um")[1:]]


def test_air_gaps_leave_out_the_substrates_and_reliefs(tmp_path):
    gaps = air_gaps(quantised(stack(), levels=4), tmp_path)
    wanted = [1000 - WAVE_UM / 2, 1000 - WAVE_UM * 3 / 4, 1500 - WAVE_UM / 4]
    assert gaps == pytest.approx(wanted, abs=1e-3)


def test_a_plate_between_lenses_stands_in_their_focus(tmp_path):
    made = quantised(
        stack(convolution={"kernels": 2, "kernel_size": 3, "focal_um": [25e3, 50e3]}, pitch_um=16)
    )
    assert air_gaps(made, tmp_path) == pytest.approx(
        [25e3, 25e3 - 500 / 1.4607, 50e3, 50e3], abs=0.5
    )
    assert column(tmp_path / "camera.csv", "meaning") == ["kernel 1", "kernel 2"]


def test_the_cameras_regions_are_named_and_measured_from_the_axis(tmp_path):
    detectors = np.array([[0, 0, 2], [10, 14, 2], [5, 7, 2], [0, 14, 2]])
    made = replace(stack(readout="differential", classes=2), detectors=detectors)
    classes = ("=1+1", "<b>&")
    paths, table = write_masks(made, MaskExport(), tmp_path, None, classes), tmp_path / "camera.csv"
    assert column(table, "left_um") == ["-64.0", "48.0", "-8.0", "48.0"]
    assert column(table, "top_um") == ["48.0", "-32.0", "8.0", "48.0"]
    assert column(table, "meaning")[:2] == ["for class =1+1", "against class =1+1"]
    assert (
        "4: against class <b>&" in ElementTree.parse(tmp_path / "assembly.svg").getroot().itertext()
    )
    read_back_masks(paths, made, made, None, classes)
    with pytest.raises(DesignCheckError, match="calls region 1"):
        read_back_masks(paths, made, made, None, classes[::-1])


@pytest.mark.parametrize("mirror", [False, True])
def test_each_aperture_is_the_only_opening_in_the_middle_of_its_die(tmp_path, mirror):
    write_mask_set(quantised(stack()), MaskExport(mirror=mirror), tmp_path)
    (top,) = gdstk.read_gds(tmp_path / "masks.gds").top_level()
    coats, apertures, lanes = (top.get_polygons(layer=n, datatype=0) for n in (300, 0, 301))
    for coat, aperture in zip(coats, apertures, strict=True):
        assert coat.area() == pytest.approx(5000**2 - 96 * 128)
        assert np.mean(coat.bounding_box(), 0) == pytest.approx(np.mean(aperture.bounding_box(), 0))
    assert not gdstk.boolean(coats, lanes, "and")


def modulator(folder, **changes):
    """A small device that is a third of a wave out of flat."""
    correction = (np.add.outer(np.arange(30), np.arange(40)) * 1.25).astype(np.uint8)
    Image.fromarray(correction).save(folder / "flat.bmp")
    (folder / "lut.csv").write_text(f"Gray,phase_rad\n0,{3 * math.pi}\n500,{math.pi}\n1023,0")
    values = {"pitch_um": 4, "rows": 30, "columns": 40, "flatness_map": "flat.bmp"} | changes
    (path := folder / "slm.yaml").write_text(
        f"name: own\nthin: true\nmaterial: {{name: crystal, cauchy: [1.2]}}\nmodulator: {values}"
    )
    return path, correction


RESPONSES = [
    ({"two_pi_grey": 218, "delay_rises_with_grey": True}, lambda g, c: g / 218 - c / 256),
    ({}, lambda g, c: (255 - g + c) / 256),
    (
        {"table": "lut.csv", "bits": 10},
        lambda g, c: np.interp(g, [0, 500, 1023], [1.5, 0.5, 0]) + c / 256,
    ),
]


@pytest.mark.parametrize(("response", "waves_of"), RESPONSES)
@torch.no_grad()
def test_a_modulators_frames_make_the_masks_on_an_uneven_device(tmp_path, response, waves_of):
    path, correction = modulator(tmp_path, fill_factor=0.9, mirrored_masks=[1], **response)
    made, device = quantised(stack(path), levels=256), load_process(path).modulator
    paths = write_masks(made, MaskExport(), tmp_path, device)
    field = torch.ones(1, 12, 16, dtype=torch.cfloat)
    light = read_back_masks(paths, made, made, device).model(1, 1).transmit(field)
    for frame, step, wanted_rad in zip(paths, (-1, 1), made.phase_rad, strict=True):
        waves = waves_of(np.asarray(Image.open(frame), float), correction)
        assert waves.shape == (30, 40)
        passed = (
            np.exp(2j * np.pi * waves[3:27, 4:36][:, ::step]).reshape(12, 2, 16, 2).mean((1, 3))
        )
        np.testing.assert_allclose(passed, np.exp(1j * wanted_rad), atol=0.02)
        field = propagate(field, 0.532, 8, 1500) * torch.tensor(0.1 + 0.9 * passed)
    np.testing.assert_allclose(light.abs(), propagate(field, 0.532, 8, 1500).abs(), atol=2e-3)

    greys = np.array(Image.open(paths[1]))
    greys[3, 6] ^= 64
    Image.fromarray(greys).save(paths[1])
    with pytest.raises(DesignCheckError, match=r"plate-2\.frame.* row 0, column 1"):
        read_back_masks(paths, made, made, device)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"two_pi_grey": 400}, "misses a delay"),
        ({"rows": 32}, "flat.bmp has 30 rows"),
        ({"table": "lut.csv"}, "Raise modulator.bits"),
    ],
)
def test_a_modulator_that_cannot_show_the_masks_is_refused(tmp_path, changes, message):
    path, _ = modulator(tmp_path, **changes)
    with pytest.raises(InputError, match=message):
        write_masks(stack(path), MaskExport(), tmp_path, load_process(path).modulator)


@pytest.mark.parametrize(
    ("optics", "message"),
    [({"pitch_um": 20}, "such as 25"), ({"pitch_um": 25, "size": 600}, "1200 rows")],
)
def test_masks_must_fall_on_the_modulators_pixels(optics, message):
    with pytest.raises(DesignCheckError, match=message):
        check_makeable(Optics(**optics), None, load_process("slm-hamamatsu"))
