"""Trained distances, several wavelengths, and long thin grids."""

import numpy as np
import pytest
import torch

from hwflow.errors import InputError
from hwflow.nn import DiffractiveStack, propagate

WAVELENGTH_UM, PITCH_UM = 0.532, 4.0


def random_field(*shape):
    return torch.randn(shape, dtype=torch.complex128, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("shape", [(200, 1), (2, 150), (90, 7)])
@pytest.mark.parametrize(("pitch_um", "distance_um"), [(8, 3000), (8, 1e6), (0.3, 0.5), (2, 90)])
def test_a_thin_grid_is_a_corner_of_a_square_one(shape, pitch_um, distance_um):
    field, square = random_field(*shape), torch.zeros(max(shape), max(shape), dtype=torch.cdouble)
    square[: shape[0], : shape[1]] = field
    wanted = propagate(square, WAVELENGTH_UM, pitch_um, distance_um)[: shape[0], : shape[1]]
    found = propagate(field, WAVELENGTH_UM, pitch_um, distance_um)
    assert (found - wanted).norm() < 1e-5 * wanted.norm()


@pytest.mark.parametrize("distance_um", [300.0, -300.0])
def test_the_distances_gradient_is_its_finite_difference(distance_um):
    field, distance = random_field(6, 9), torch.tensor([distance_um]).double().requires_grad_()
    assert torch.autograd.gradcheck(
        lambda given: propagate(field, WAVELENGTH_UM, PITCH_UM, given),
        distance,
        eps=1e-5,
        fast_mode=True,
    )


def test_a_trained_gap_finds_a_lenses_focus():
    focus_um, place_um = 1200.0, (np.arange(33) - 16) * PITCH_UM
    lens_rad = -np.pi * np.add.outer(place_um**2, place_um**2) / (WAVELENGTH_UM * focus_um)
    spacing_um = torch.nn.Parameter(torch.tensor([1.0, 1100.0]))
    stack = DiffractiveStack(33, 1, WAVELENGTH_UM, PITCH_UM, spacing_um)
    stack.phases[0].value.data = torch.tensor(lens_rad).float()
    assert any(parameter is spacing_um for parameter in stack.parameters())
    optimizer = torch.optim.SGD([spacing_um], lr=1.5e4)
    for _ in range(12):
        optimizer.zero_grad()
        # The factor undoes the 1/distance that draws the brightest point towards the lens.
        (-(stack(torch.ones(33, 33))[16, 16].abs() * spacing_um[1]).log()).backward()
        spacing_um.grad[0] = 0
        optimizer.step()
    assert spacing_um[1].item() == pytest.approx(focus_um, rel=0.02)


def test_each_wavelength_sees_the_same_heights():
    index, heights_um = {0.5: 1.6, 0.7: 1.5}, 2 * random_field(8, 8).abs().float()
    delay_rad = {each: 2 * np.pi * (n - 1) * heights_um / each for each, n in index.items()}
    stack = DiffractiveStack(8, 1, list(index), PITCH_UM, [100, 200], index.get)
    stack.phases[0].value.data = delay_rad[0.5]
    field = random_field(3, 2, 8, 8)
    for number, each in enumerate(index):
        behind = propagate(field[:, number], each, PITCH_UM, 100) * torch.exp(1j * delay_rad[each])
        wanted = propagate(behind, each, PITCH_UM, 200)
        assert (stack(field)[:, number] - wanted).norm() < 1e-5 * wanted.norm()


def test_what_cannot_be_trained_is_named():
    field, trained = torch.ones(4, 4), torch.nn.Parameter(torch.tensor(1.0))
    with pytest.raises(InputError, match="Only distance_um"):
        propagate(field, trained, PITCH_UM, 100)
    with pytest.raises(InputError, match="one value"):
        propagate(field, WAVELENGTH_UM, PITCH_UM, torch.ones(2))
    stack = DiffractiveStack(4, 1, WAVELENGTH_UM, PITCH_UM, trained)
    trained.data -= 2
    with pytest.raises(InputError, match="must be positive"):
        stack(field)
