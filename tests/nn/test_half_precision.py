"""The Triton convolution, on a GPU or else in Triton's interpreter."""

import pytest
import torch

from hwflow.design.propagation import kernel_spectrum
from hwflow.nn import DiffractiveStack
from hwflow.nn.convolution import plain_convolve

gpu = pytest.importorskip("hwflow.nn.convolution.gpu")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def values_and_gradients(convolve, field, spectrum, mask, weights):
    leaves = [leaf.clone().requires_grad_() for leaf in (field, mask) if leaf is not None]
    out = convolve(leaves[0], spectrum, *leaves[1:] or [None])
    return [out.detach(), *torch.autograd.grad((out * weights).real.sum(), leaves)]


def error(found, expected):
    return float((found - expected).norm() / expected.norm())


@pytest.mark.parametrize(
    ("shape", "masked"),
    [((100, 100), True), ((1, 3), True), ((33, 20), False), ((128, 127), True), ((131, 9), True)],
)
def test_matches_the_fft_in_double_precision(shape, masked):
    torch.manual_seed(0)
    field, weights = torch.randn(2, 2, *shape, dtype=torch.complex128, device=DEVICE)
    # Half precision holds neither of these brightnesses, and one batch may have both.
    brightness = torch.tensor([1e-9, 1e7], device=DEVICE)[:, None, None]
    field, weights = field * brightness, weights / brightness
    mask = torch.randn_like(field[0]).sgn() if masked else None
    spectrum = torch.tensor(kernel_spectrum(shape, 0.532, 0.266, ((3.0, 1.0),)), device=DEVICE)
    exact = (field, spectrum, mask, weights)
    single = [None if each is None else each.to(torch.complex64) for each in exact]
    found = values_and_gradients(gpu.HalfConvolution.apply, *single)
    expected = values_and_gradients(plain_convolve, *exact)
    for ours, theirs in zip(found, expected, strict=True):
        pairs = zip(ours, theirs, strict=True) if ours.ndim == 3 else [(ours, theirs)]
        assert all(error(*pair) < 2e-3 for pair in pairs)


def test_a_dark_image_stays_dark_and_a_lone_bright_pixel_stays_finite():
    field = torch.zeros(2, 20, 20, dtype=torch.complex64, device=DEVICE)
    field[1, 9, 10] = 1
    unchanged = torch.ones(40, 40, dtype=torch.complex64, device=DEVICE)
    torch.testing.assert_close(
        gpu.HalfConvolution.apply(field, unchanged, None), field, atol=2e-3, rtol=0
    )


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_only_autocast_lowers_the_precision():
    torch.manual_seed(0)
    stack, field = DiffractiveStack(48, 3, 0.532, 8, 3000), torch.rand(4, 48, 48)
    exact = stack(field).detach().cuda()
    stack, field = stack.cuda(), field.cuda()
    assert error(stack(field).detach(), exact) < 1e-5
    with torch.autocast("cuda"):
        assert 1e-5 < error(stack(field).detach(), exact) < 3e-3
