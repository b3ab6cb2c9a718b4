"""The errors of made and mounted masks, as one tensor with a row for each mask."""

import math

import torch
from torch import Tensor

from hwflow.config.optics import PlateErrors
from hwflow.design.free_space import FreeSpace
from hwflow.nn.diffraction import phasor

PLACING_COLUMNS = 4
"""Offsets along x, y and z in µm, and the relative error of depth. Any further columns are the
tilts along x and y in mrad, the reflectance of a face, the phase of a round trip in rad, and the
share of the power that one wave of relief absorbs."""


def draw_fault(
    layers: int, errors: PlateErrors, generator: torch.Generator | None = None
) -> Tensor:
    """One made stack's errors, in the columns that `PLACING_COLUMNS` names."""
    bounds = torch.tensor([errors.lateral_um, errors.lateral_um, errors.axial_um, errors.depth])
    fault = bounds * (2 * torch.rand(layers, PLACING_COLUMNS, generator=generator) - 1)
    if shared := errors.depth if errors.shared_depth is None else errors.shared_depth:
        fault[:, 3] += shared * (2 * torch.rand((), generator=generator) - 1)
    if not (errors.tilt_mrad or errors.reflectance or errors.absorption):
        return fault
    tilt_mrad = errors.tilt_mrad * (2 * torch.rand(layers, 2, generator=generator) - 1)
    # No substrate's thickness is known to a fraction of a wave.
    round_trip_rad = math.tau * torch.rand(layers, 1, generator=generator)
    reflectance = torch.full((layers, 1), errors.reflectance)
    absorption = errors.absorption * torch.rand((), generator=generator).expand(layers, 1)
    return torch.cat([fault, tilt_mrad, reflectance, round_trip_rad, absorption], 1)


def with_flaws(screens: Tensor, heights_rad: Tensor, fault: Tensor, stack: FreeSpace) -> Tensor:
    """(layer, slice, row, column) `screens` of masks that turn the beam, reflect and absorb.

    Each pixel is an etalon, t = 1/(1 − R·exp(i·2nkh)). That takes the reflected light to return
    through the pixel that it left, which is the worst case.
    """
    if fault.shape[1] == PLACING_COLUMNS:
        return screens
    plate, (rows, columns) = stack.plate, screens.shape[-2:]
    flaws = fault[:, PLACING_COLUMNS:].T[:, :, None, None]
    tilt_x, tilt_y, reflectance, round_trip_rad, absorption = flaws
    across = torch.arange(columns, device=fault.device) - (columns - 1) / 2
    up = (rows - 1) / 2 - torch.arange(rows, device=fault.device)[:, None]
    waves_per_mrad = 1e-3 * stack.optics.pitch_um * plate.ambient_index / plate.wavelength_um
    ramp_rad = math.tau * waves_per_mrad * (tilt_x * across + tilt_y * up)
    echo_rad = 2 * plate.index / (plate.index - plate.ambient_index) * heights_rad + round_trip_rad
    passed = (1 - absorption) ** (heights_rad / math.tau / 2)
    factor = passed * phasor(ramp_rad) / (1 - reflectance * phasor(echo_rad))
    return torch.cat([screens[:, :1] * factor[:, None], screens[:, 1:]], 1)
