"""Thin lenses and round apertures on the axis, to use between calls of `propagate`."""

import math

import torch
from torch import Tensor

from hwflow.errors import InputError
from hwflow.nn.diffraction import phasor


def aperture(field: Tensor, pitch_um: float, diameter_um: float) -> Tensor:
    """The field behind a round opening. A pixel passes if its centre lies within the opening.

    Args:
        field: Complex or real amplitudes, as (..., rows, columns).
        pitch_um: The side of a pixel.
        diameter_um: The opening's diameter.

    Example:
        >>> import torch
        >>> from hwflow.nn import aperture
        >>> int(aperture(torch.ones(4, 4), pitch_um=8, diameter_um=16).sum())
        4
    """
    if not diameter_um > 0:
        raise InputError(f"diameter_um must be positive, not {diameter_um}.")
    return field * (2 * _radius_um(field, pitch_um) <= diameter_um)


def lens(
    field: Tensor,
    wavelength_um: float,
    pitch_um: float,
    focal_um: float | Tensor,
    diameter_um: float = math.inf,
) -> Tensor:
    """The field behind a thin lens, which multiplies it by exp(−iπr²/λf).

    A lens whose phase changes by more than π from one pixel to the next would have false foci on
    this grid, and is refused.

    Args:
        field: Complex or real amplitudes, as (..., rows, columns).
        wavelength_um: The wavelength in vacuum.
        pitch_um: The side of a pixel.
        focal_um: The focal length, negative for a diverging lens. A tensor can be trained.
        diameter_um: The clear aperture. By default the lens covers the grid.

    Example:
        >>> import torch
        >>> from hwflow.nn import lens, propagate
        >>> behind = lens(torch.ones(17, 17), 0.532, pitch_um=8, focal_um=5000)
        >>> divmod(int(propagate(behind, 0.532, 8, 5000).abs().argmax()), 17)
        (8, 8)
    """
    radius_um, focal = _radius_um(field, pitch_um), torch.as_tensor(focal_um, dtype=torch.float64)
    if not 0 < wavelength_um < math.inf or focal.numel() != 1:
        raise InputError("A lens takes one positive wavelength_um and one focal_um.")
    width_um = min(diameter_um, max(field.shape[-2:]) * pitch_um)
    if not focal.abs() >= (shortest_um := width_um * pitch_um / wavelength_um):
        raise InputError(
            f"Pixels of {pitch_um:g} µm cannot hold a lens {width_um:g} µm wide unless its "
            f"focal_um is {shortest_um:,.0f} or more. Lower pitch_um or diameter_um."
        )
    delay = phasor(-math.pi * radius_um.square() / (wavelength_um * focal.to(field.device)))
    dtype = torch.promote_types(field.dtype, torch.complex64)
    return aperture(field, pitch_um, diameter_um) * delay.to(dtype)


def _radius_um(field: Tensor, pitch_um: float) -> Tensor:
    if field.ndim < 2:
        raise InputError(f"A field has rows and columns, not the shape {tuple(field.shape)}.")
    if not 0 < pitch_um < math.inf:
        raise InputError(f"pitch_um must be positive, not {pitch_um}.")
    down, across = (
        torch.arange(side, dtype=torch.float64, device=field.device) - (side - 1) / 2
        for side in field.shape[-2:]
    )
    return pitch_um * torch.hypot(down[:, None], across)
