"""Exact scalar diffraction between planes, and stacks of phase masks."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.config.optics import Optics
from hwflow.config.schema import validate
from hwflow.design.propagation import Slabs, kernel_spectrum
from hwflow.errors import InputError
from hwflow.nn.convolution import convolve
from hwflow.nn.phases import Phases


def propagate(field: Tensor, wavelength_um: float, pitch_um: float, distance_um: float) -> Tensor:
    """The field (..., rows, columns) on the same grid after `distance_um` of vacuum.

    Light that leaves the grid is lost, not wrapped. Evanescent waves decay in both directions.
    """
    if not (0 < wavelength_um < math.inf and 0 < pitch_um < math.inf and abs(distance_um) < 1e12):
        raise InputError("wavelength_um and pitch_um must be positive, and distance_um finite.")
    if field.ndim < 2:
        raise InputError(f"A field has rows and columns, not the shape {tuple(field.shape)}.")
    rows, columns = field.shape[-2:]
    dtype = torch.promote_types(field.dtype, torch.complex64)
    forward = kernel_spectrum((rows, columns), wavelength_um, pitch_um, ((abs(distance_um), 1.0),))
    spectrum = torch.tensor(forward if distance_um >= 0 else forward.conj(), dtype=dtype)
    batch = field.to(dtype).reshape(-1, rows, columns)
    return convolve(batch, spectrum.to(field.device)).reshape(field.shape)


def through_masks(
    field: Tensor, spectra: Sequence[Tensor], masks: Sequence[Tensor], in_line: bool = True
) -> Tensor:
    """Cross a gap, then each mask and the gap behind it."""
    for spectrum, mask in zip(spectra, [None, *masks], strict=True):
        field = convolve(field, spectrum, mask, is_even=in_line)
    return field


def subdivide(pixels: Tensor, oversample: int) -> Tensor:
    """Each pixel as a flat square of samples."""
    if oversample == 1:
        return pixels
    return pixels.repeat_interleave(oversample, -1).repeat_interleave(oversample, -2)


def phasor(phase_rad: Tensor) -> Tensor:
    return torch.complex(phase_rad.cos(), phase_rad.sin())


class Gaps(nn.Module):
    """The kernel spectra of a row of gaps, on the module's device. Equal gaps share one."""

    spectra: Tensor

    def __init__(self, optics: Optics, gaps: Sequence[Slabs]) -> None:
        super().__init__()
        rows, columns = (side * optics.oversample for side in optics.shape)
        grid = ((rows, columns), optics.wavelength_um, optics.pitch_um / optics.oversample)
        distinct = list(dict.fromkeys(gaps))
        self.order = [distinct.index(gap) for gap in gaps]
        spectra = np.array([kernel_spectrum(*grid, gap) for gap in distinct], np.complex64)
        # Held as real pairs, because Module.to(dtype) would drop an imaginary part.
        self.register_buffer("spectra", torch.view_as_real(torch.tensor(spectra)), persistent=False)

    def forward(self) -> list[Tensor]:
        distinct = torch.view_as_complex(self.spectra).unbind()
        return [distinct[index] for index in self.order]


class DiffractiveStack(nn.Module):
    """Thin trainable phase masks: the field (..., rows, columns) in, that at the detector out.

    A gap lies before each mask and after the last. `spacing_um` is one distance, or one a gap.
    """

    def __init__(
        self,
        size: int | tuple[int, int],
        layers: int,
        wavelength_um: float,
        pitch_um: float,
        spacing_um: float | Sequence[float],
    ) -> None:
        super().__init__()
        grid = {"size": size, "wavelength_um": wavelength_um, "pitch_um": pitch_um}
        optics = validate(Optics, grid | {"layers": layers, "spacing_um": spacing_um}, "The stack")
        self.shape = optics.shape
        self.gaps = Gaps(optics, [((gap_um, 1.0),) for gap_um in optics.gaps_um])
        self.phases = nn.ModuleList(Phases(np.zeros(self.shape), "pixel") for _ in range(layers))

    def forward(self, field: Tensor) -> Tensor:
        if field.shape[-2:] != self.shape:
            raise InputError(f"The masks are {self.shape}, and the field {tuple(field.shape)}.")
        spectra = self.gaps()
        batch = field.to(spectra[0].dtype).reshape(-1, *self.shape)
        masks = phasor(torch.stack([phases() for phases in self.phases])).unbind()
        return through_masks(batch, spectra, masks).reshape(field.shape)
