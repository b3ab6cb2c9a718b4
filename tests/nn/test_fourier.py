"""Convolutional optics, against light that is propagated through the lenses and direct sums."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.signal import convolve2d

from hwflow.config.optics import Optics, Quantize
from hwflow.config.process import load_process
from hwflow.data import Dataset, Split
from hwflow.design.free_space import initial_free_space
from hwflow.errors import InputError
from hwflow.nn import aperture, lens, propagate
from hwflow.nn.diffraction import subdivide
from hwflow.nn.fourier import FourierPassage
from hwflow.nn.kernels import KernelNet, with_random_kernels
from hwflow.nn.relief import ReliefNet
from hwflow.nn.transducers import centred, illuminate
from hwflow.training.plates.mask_fit import with_mask_made, with_mask_on_levels
from hwflow.training.plates.whole_pixels import for_whole_pixels
from hwflow.training.setup import TrainingSetup

CPU = torch.device("cpu")
IMAGES = torch.rand(40, 8, 8, generator=torch.Generator().manual_seed(0))


def optics(side=8, process="etched-silica", convolution=(), **settings):
    convolution = {"kernels": 8, "kernel_size": 3} | dict(convolution)
    settings = Optics(convolution=convolution, initial_phase_rad=10, **settings)
    rng = np.random.default_rng(0)
    return initial_free_space(settings, load_process(process), (side, side), 3, rng)


def with_kernels(**settings):
    return with_random_kernels(optics(**settings), IMAGES.numpy(), np.random.default_rng(0))


def error(found, wanted):
    return float(torch.linalg.norm(found - wanted) / torch.linalg.norm(wanted))


@pytest.mark.parametrize(
    ("iris_um", "offsets_um"), [(None, (0, 0, 0)), (700, (0, 0, 0)), (None, (24, -40, 3000))]
)
def test_the_camera_sees_what_is_propagated_through_both_lenses(iris_um, offsets_um):
    focal_um, grid = 25_000, 200
    stack = optics(4, "ideal", {"input_pitch_um": 16, "iris_um": iris_um}, pitch_um=16)
    assert stack.optics.convolution.focal_um == focal_um
    passage = FourierPassage(stack, oversample=2)
    heights_rad = torch.tensor(stack.heights_rad).float()
    lit = illuminate(IMAGES[:1, :4, :4], stack.optics)
    found = passage.transmit(lit, passage.screens(heights_rad), torch.tensor([offsets_um]).float())

    def through_lens(field, before_um, after_um):
        field = lens(propagate(field, 0.532, 4, before_um), 0.532, 4, focal_um)
        return propagate(field, 0.532, 4, after_um)

    x_um, y_um, z_um = offsets_um
    mask = aperture(torch.exp(1j * heights_rad[0]), 16, iris_um or np.inf)
    mask = centred(subdivide(mask, 4), 2 * grid, 2 * grid).roll((-y_um // 4, x_um // 4), (0, 1))
    field = centred(subdivide(lit[0], 4), 2 * grid, 2 * grid).to(torch.complex128)
    field = through_lens(field, focal_um, focal_um + z_um) * mask
    field = through_lens(field, focal_um - z_um, focal_um)
    pooled = field.unflatten(0, (grid, 2)).unflatten(2, (grid, 2)).mean((1, 3))
    first = (grid - found.shape[-1]) // 2
    wanted = pooled[first:-first, first:-first]
    assert error(found[0].abs(), wanted.abs()) < 0.04


@pytest.mark.parametrize("encoding", ["amplitude", "phase"])
def test_each_region_holds_the_turned_image_convolved_with_its_kernel(encoding):
    model = KernelNet(with_kernels(binning=2, encoding=encoding)).eval()
    field = illuminate(IMAGES[:1], model.optics)[0, 1:-1, 1:-1].numpy()[::-1, ::-1]
    kernels = model.kernels().numpy(force=True)
    power = np.array([abs(convolve2d(field, kernel, "valid")) ** 2 for kernel in kernels])
    wanted = power.reshape(8, 4, 2, 4, 2).sum((2, 4)).ravel()
    np.testing.assert_allclose(model.power(IMAGES[:1])[0].detach(), wanted, rtol=1e-3)


def test_a_stride_estimates_the_same_light_and_only_in_training():
    plain, strided = (
        KernelNet(with_kernels(binning=4, convolution={"stride": stride, "scatter": 0}))
        for stride in (1, 2)
    )
    wanted = plain.power(IMAGES).detach()
    assert strided.power(IMAGES).sum().item() == pytest.approx(wanted.sum().item(), rel=0.1)
    assert not torch.allclose(strided.power(IMAGES), wanted)
    torch.testing.assert_close(strided.eval().power(IMAGES), wanted)


def test_the_kernels_gradient_is_that_of_a_finite_step():
    model = KernelNet(with_kernels(binning=2)).eval()
    taps = model.taps.value
    model(IMAGES).square().sum().backward()
    step = 1e-3 * taps.grad / taps.grad.norm()
    with torch.no_grad():
        taps += step
        above = model(IMAGES).square().sum()
        taps -= 2 * step
        below = model(IMAGES).square().sum()
    assert float(above - below) == pytest.approx(2 * float((step * taps.grad).sum()), rel=0.02)


def test_a_made_mask_gives_its_kernels_light_and_careful_rounding_keeps_it():
    stack = with_kernels(binning=2)
    wanted = KernelNet(stack).eval().power(IMAGES).detach()
    made = with_mask_made(stack, 0, CPU)
    levels_rad = made.plate.levels_rad(Quantize(levels=8))

    def light(design, oversample=1):
        model = ReliefNet(design, oversample)
        return model.readout.read_pixels(model.power(IMAGES))

    assert error(light(made), wanted) < 0.05
    careful = with_mask_on_levels(made, levels_rad, CPU)
    assert set(np.unique(careful.phase_rad)) <= set(levels_rad)
    assert error(light(careful), wanted) < 0.6 * error(light(made.rounded(levels_rad)), wanted)
    # Two samples a pixel are enough for a read-back.
    assert error(light(careful, 2), light(careful, 6)) < 0.02
    # A relief of the wrong depth leaves light undiffracted, which must miss every region.
    deeper = made.with_heights(1.02 * made.heights_um)
    assert error(light(deeper), wanted) < 0.25
    mirrored = replace(made, phase_rad=made.phase_rad[..., ::-1].copy())
    assert error(light(mirrored), wanted) > 0.4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"convolution": {"focal_um": 5000}}, "Stray light"),
        ({"convolution": {"lens_diameter_um": 1000}}, "would clip"),
        ({"convolution": {"focal_um": (25_000, 2000)}}, "Lens 2 would have to work at f/"),
        ({"convolution": {"stride": 2}, "binning": 3}, "must divide"),
        ({"convolution": {"kernels": 1000}, "side": 128}, "pixels wide"),
        ({"pitch_um": 1.5}, "no thin mask"),
    ],
)
def test_optics_that_would_not_convolve_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        optics(**settings)


def test_a_layer_carried_over_to_whole_pixels_keeps_its_scores():
    coarse = torch.rand(150, 1, 3, 3, generator=torch.Generator().manual_seed(0))
    images = torch.nn.functional.interpolate(coarse, 8, mode="bicubic").clamp(0, 1)[:, 0]
    seen, new = Split(images[:100].numpy(), np.arange(100) % 3), images[100:]
    made = with_mask_made(with_kernels(binning=2, response="sqrt"), 0, CPU)
    carried = for_whole_pixels(made, TrainingSetup(Dataset(seen, seen, seen, tuple("abc"), "")))
    wanted = ReliefNet(made, 1)(new)
    as_it_was = error(ReliefNet(made, 2)(new), wanted)
    assert error(ReliefNet(carried, carried.relief_oversample)(new), wanted) < 0.8 * as_it_was
