import numpy as np
import pytest
import torch
from scipy.signal import fftconvolve

from hwflow.design.propagation import kernel, padded_length, transfer_function
from hwflow.errors import InputError
from hwflow.nn import DiffractiveStack, propagate
from hwflow.nn.convolution.autograd import Convolution

WAVELENGTH_UM = 0.532


def random_phase(shape, seed=0):
    return np.exp(2j * np.pi * np.random.default_rng(seed).random(shape))


def error(found, expected):
    return np.linalg.norm(np.asarray(found) - np.asarray(expected)) / np.linalg.norm(expected)


def rayleigh_sommerfeld(field, pitch_um, distance_um):
    """The sum of a secondary wave from every pixel, one output row at a time."""
    y, x = (np.arange(side) * pitch_um for side in field.shape)
    rows = []
    for lag in y:
        r = np.sqrt((x[:, None] - x) ** 2 + lag**2 + distance_um**2)
        slope = 1 / (2 * np.pi * r) + 1 / (1j * WAVELENGTH_UM)
        rows.append(
            pitch_um**2 * distance_um / r**2 * slope * np.exp(2j * np.pi * r / WAVELENGTH_UM)
        )
    count = len(y)
    return np.array([sum(rows[abs(i - j)] @ field[j] for j in range(count)) for i in range(count)])


def angular_spectrum(field, pitch_um, slabs, side=1200):
    frequency = np.fft.fftfreq(side, pitch_um)
    square = frequency[:, None] ** 2 + frequency**2
    spectrum = np.fft.fft2(field, (side, side))
    for thickness_um, index in slabs:
        along = np.emath.sqrt((index / WAVELENGTH_UM) ** 2 - square)
        spectrum *= np.exp(2j * np.pi * along * thickness_um)
    return np.fft.ifft2(spectrum)[: field.shape[0], : field.shape[1]]


@pytest.mark.parametrize(
    ("shape", "waves"), [((100, 100), 40), ((31, 40), 2e5), ((1, 300), 40), ((3, 150), 3000)]
)
def test_matches_the_direct_sum_at_half_a_wavelength(shape, waves):
    field, grid = random_phase(shape), (WAVELENGTH_UM / 2, waves * WAVELENGTH_UM)
    found = propagate(torch.tensor(field, dtype=torch.complex64), WAVELENGTH_UM, *grid)
    assert error(found, rayleigh_sommerfeld(field, *grid)) < 1e-4


@pytest.mark.parametrize(
    ("shape", "pitch_waves", "distance_waves"),
    [
        ((32, 32), 8, 20),
        ((33, 27), 8, 3000),
        ((17, 40), 2, 60),
        ((29, 29), 0.75, 3),
        ((30, 21), 0.6, 1.5),
        ((26, 26), 0.5, 1.5),
        ((27, 35), 0.25, 0.3),
        ((1, 9), 1, 2),
    ],
)
def test_matches_a_widely_padded_angular_spectrum(shape, pitch_waves, distance_waves):
    field = random_phase(shape)
    pitch_um, distance_um = pitch_waves * WAVELENGTH_UM, distance_waves * WAVELENGTH_UM
    found = propagate(torch.tensor(field).cfloat(), WAVELENGTH_UM, pitch_um, distance_um)
    assert error(found, angular_spectrum(field, pitch_um, [(distance_um, 1)])) < 5e-3


def test_a_kernel_crosses_layers_of_glass_and_air():
    field, slabs = random_phase((20, 20)), ((300.0, 1.0), (500.0, 1.46))
    lags = abs(np.arange(-19, 20))
    whole = kernel((20, 20), 4.0, lambda f2: transfer_function(f2, WAVELENGTH_UM, slabs))[
        np.ix_(lags, lags)
    ]
    assert error(fftconvolve(field, whole, "same"), angular_spectrum(field, 4.0, slabs)) < 1e-3


def test_going_back_undoes_going_forward_and_never_amplifies():
    axis = torch.arange(48.0, dtype=torch.float64) - 24
    beam = torch.exp(-(axis[:, None] ** 2 + axis**2) / 16 + 0.3j * axis)
    assert error(propagate(propagate(beam, 0.5, 2, 150), 0.5, 2, -150), beam) < 1e-4
    assert error(propagate(beam, 0.5, 2, 0), beam) < 1e-6
    rough = torch.tensor(random_phase((20, 20)))
    assert propagate(rough, 0.5, 0.05, -30).norm() < rough.norm()


@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 9, 25), (2, 37, 90), (5, 28, 127), (1, 3, 60)])
@pytest.mark.parametrize("has_mask", [False, True])
def test_the_cpu_kernel_and_its_gradients_match_a_padded_fft(shape, has_mask):
    torch.manual_seed(0)
    field, mask = (torch.randn(s, dtype=torch.cfloat).requires_grad_() for s in (shape, shape[1:]))
    spectrum = torch.randn([padded_length(side) for side in shape[1:]], dtype=torch.cfloat)
    found = Convolution.apply(field, spectrum, mask if has_mask else None)
    padded = torch.fft.fft2(field * mask if has_mask else field, spectrum.shape)
    expected = torch.fft.ifft2(padded * spectrum)[:, : shape[1], : shape[2]]
    inputs, pull = [field, mask][: 1 + has_mask], torch.randn_like(field).conj()
    results = [(y.detach(), *torch.autograd.grad(y, inputs, pull)) for y in (found, expected)]
    assert all(error(*pair) < 1e-5 for pair in zip(*results, strict=True))


def test_a_stack_is_gaps_and_masks_in_turn():
    model = DiffractiveStack((10, 14), 2, 0.5, 1.0, [20, 30, 40]).to(torch.float64)
    expected = field = torch.tensor(random_phase((2, 3, 10, 14)))
    for phases, gap_um in zip(model.phases, (20, 30), strict=True):
        phases.value.data.normal_()
        expected = propagate(expected, 0.5, 1.0, gap_um) * torch.exp(1j * phases.value.data)
    assert error(model(field).detach(), propagate(expected, 0.5, 1.0, 40)) < 1e-5


def test_bad_geometry_is_refused():
    with pytest.raises(InputError, match="micrometres"):
        DiffractiveStack(16, 2, 532e-9, 8, 1000)
    with pytest.raises(InputError, match="spacing_um needs"):
        DiffractiveStack(16, 2, 0.532, 8, [1000, 1000])
    with pytest.raises(InputError, match="masks are"):
        DiffractiveStack(16, 2, 0.532, 8, 1000)(torch.ones(8, 32))
    with pytest.raises(InputError, match="positive"):
        propagate(torch.ones(4, 4), 0.5, 0, 1)
