import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from hwflow.config.instruments import Camera, Source
from hwflow.config.process import load_process
from hwflow.design.plate import Plate
from hwflow.design.sensor import sensor_for
from hwflow.nn.camera import full_scale, read_out
from hwflow.nn.free_space import FreeSpaceNet
from hwflow.nn.light import StackCamera
from tests.stacks import lens, stack

PEAK = torch.tensor(2.0)


def readings(power, photons_per_power=math.inf, reading_um=0.0, **camera):
    sensor = sensor_for(Camera(**{"bits": 16} | camera), 0.532, reading_um)
    even = torch.full((200, 200), power)
    return read_out(even, sensor, PEAK, photons_per_power, torch.Generator().manual_seed(0))


@pytest.mark.parametrize("read_noise", [0.5, 20])
@pytest.mark.parametrize(
    ("photons_per_power", "reading_um", "pixels", "electrons"),
    [(math.inf, 0, 1, 2500), (math.inf, 11, 4, 10_000), (1000, 0, 1, 250)],
)
def test_noise_is_that_of_the_electrons_and_of_reading_them(
    read_noise, photons_per_power, reading_um, pixels, electrons
):
    camera = {"full_well_electrons": 10_000, "quantum_efficiency": 0.5, "pixel_um": 5}
    read = readings(0.5, photons_per_power, reading_um, read_noise_electrons=read_noise, **camera)
    assert read.mean() == pytest.approx(0.5, rel=2e-3)
    noise = math.sqrt(electrons + pixels * read_noise**2)
    assert read.std() / 0.5 == pytest.approx(noise / electrons, rel=0.02)


def test_a_camera_saturates_and_rounds():
    quiet = {"full_well_electrons": 1e15, "read_noise_electrons": 2}
    assert readings(1.5, overexposure=4, **quiet).unique().tolist() == [0.5]
    assert readings(0.9, bits=2, **quiet).unique().tolist() == [pytest.approx(2 / 3)]


def test_one_bright_image_does_not_set_the_exposure():
    power = torch.ones(300, 4)
    power[0, 0] = 100
    assert full_scale(power) == 1


def test_the_photons_at_the_source_count_the_whole_display_and_every_face():
    two_plates = stack(input_size=10)
    settings = Camera(full_well_electrons=1000, quantum_efficiency=0.5, pixel_um=8)
    camera = StackCamera.behind(two_plates, (8, 8), settings, Source())
    face = 1 - (0.4607 / 2.4607) ** 2
    assert camera.photons_used(PEAK) == pytest.approx(2000 / 2 * 100 / face**4, rel=1e-3)


def test_training_draws_the_noise_where_light_is_short():
    def varies(**optics):
        model, images = FreeSpaceNet(stack(**optics)), torch.rand(4, 8, 8)
        model(images).sum().backward()
        assert all(weight.grad.isfinite().all() for weight in model.parameters())
        assert torch.equal(model.eval()(images), model(images))
        return not torch.equal(model.train()(images), model(images))

    assert varies(camera={}, source={"photons_per_image": 1e4}, response="sqrt")
    assert varies(camera={"sensor": "thermal"})
    assert not varies(camera={})


def test_a_relief_absorbs_by_its_height():
    process = load_process("thz-printed")
    plate = replace(Plate.made_by(process, 750), thin=True)
    blank = stack("thz-printed", layers=1, wavelength_um=750, pitch_um=2000, spacing_um=5000)
    images = torch.ones(1, 8, 8)

    def power(height_um, fault=None):
        flat = replace(blank, plate=plate).with_heights(np.full((1, 12, 16), height_um))
        return FreeSpaceNet(flat).power(images, fault).sum()

    assert power(600.0) / power(0.0) == pytest.approx(math.exp(-4 * math.pi * 0.03 * 0.8), rel=1e-4)
    darker, half_a_wave_um = torch.tensor([[0] * 8 + [0.36]]), plate.wave_height_um / 2
    assert power(half_a_wave_um, darker) / power(half_a_wave_um) == pytest.approx(0.8, rel=1e-4)


def test_a_tilt_moves_the_focus_by_its_angle():
    model = FreeSpaceNet(lens(0.5, 0.5))
    # 2 mrad over 12 mm is three pixels: to the right, and 4 mrad is six up.
    fault = torch.tensor([[0, 0, 0, 0, 2.0, 4.0, 0, 0, 0]])
    spots = [model.power(torch.ones(1, 8, 8), each).argmax().item() for each in (None, fault)]
    assert np.subtract(divmod(spots[1], 48), divmod(spots[0], 48)).tolist() == [-6, 3]


def test_a_flat_plate_is_an_etalon():
    model = FreeSpaceNet(stack(layers=1, initial_phase_rad=0))
    faults = [torch.tensor([[0, 0, 0, 0, 0, 0, 0.1, phase, 0]]) for phase in (0, math.pi)]
    bright, dim = (model.power(torch.ones(1, 8, 8), fault).sum().item() for fault in faults)
    assert bright / dim == pytest.approx((1.1 / 0.9) ** 2, rel=1e-4)
