import math

import pytest
import torch

from hwflow.errors import InputError
from hwflow.nn import aperture, lens, propagate

WAVELENGTH_UM, PITCH_UM, FOCAL_UM, DIAMETER_UM = 0.532, 4.0, 20_000.0, 400.0
PLANE_WAVE = torch.ones(129, 129, dtype=torch.complex128)


def test_a_round_lens_makes_airys_pattern():
    behind = lens(PLANE_WAVE, WAVELENGTH_UM, PITCH_UM, FOCAL_UM, DIAMETER_UM)
    across = propagate(behind, WAVELENGTH_UM, PITCH_UM, FOCAL_UM)[64, 65:].abs()
    peak = math.pi * DIAMETER_UM**2 / (4 * WAVELENGTH_UM * FOCAL_UM)
    u = math.pi * DIAMETER_UM * PITCH_UM * torch.arange(1, 65).double() / (WAVELENGTH_UM * FOCAL_UM)
    torch.testing.assert_close(
        across / peak, (2 * torch.special.bessel_j1(u) / u).abs(), atol=0.005, rtol=0
    )


def test_a_focal_length_is_trained_towards_the_screen():
    for start_um, sign in [(0.8 * FOCAL_UM, 1), (1.2 * FOCAL_UM, -1)]:
        focal_um = torch.tensor(start_um, requires_grad=True)
        behind = lens(PLANE_WAVE, WAVELENGTH_UM, PITCH_UM, focal_um, DIAMETER_UM)
        propagate(behind, WAVELENGTH_UM, PITCH_UM, FOCAL_UM)[64, 64].abs().backward()
        assert focal_um.grad.sign() == sign


def test_an_aperture_passes_its_area():
    area_um2 = aperture(torch.ones(2, 150, 200), PITCH_UM, DIAMETER_UM)[1].sum() * PITCH_UM**2
    assert area_um2 == pytest.approx(math.pi * DIAMETER_UM**2 / 4, rel=0.005)


@pytest.mark.parametrize("focal_um", [3000, -3000, 0, math.nan])
def test_a_lens_too_strong_for_its_grid_is_refused(focal_um):
    with pytest.raises(InputError, match="3,880 or more"):
        lens(PLANE_WAVE, WAVELENGTH_UM, PITCH_UM, focal_um)
