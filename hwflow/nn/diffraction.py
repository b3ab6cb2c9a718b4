"""Exact scalar diffraction between planes, and stacks of phase masks."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from hwflow.config.optics import Optics
from hwflow.config.schema import validate
from hwflow.design.propagation import Slabs, kernel_spectrum, spectrum_slope
from hwflow.errors import InputError
from hwflow.nn.convolution import convolve
from hwflow.nn.phases import Phases

Grid = tuple[tuple[int, int], float, float]
"""The rows and columns of samples, the wavelength in µm, and the samples' pitch in µm."""


def propagate(
    field: Tensor, wavelength_um: float, pitch_um: float, distance_um: float | Tensor
) -> Tensor:
    """The field on the same grid after `distance_um` of vacuum.

    Light that leaves the grid is lost, not wrapped. Evanescent waves decay in both directions.

    Args:
        field: Complex or real amplitudes, as (..., rows, columns).
        wavelength_um: The wavelength in vacuum.
        pitch_um: The side of a pixel.
        distance_um: Negative to go back. A tensor of one value gets its exact first derivative.

    Example:
        >>> import torch
        >>> from hwflow.nn import propagate
        >>> distance_um = torch.tensor(3000.0, requires_grad=True)
        >>> propagate(torch.ones(64, 64), 0.532, 8, distance_um)[32, 32].abs().backward()
    """
    if any(isinstance(each, Tensor) and each.requires_grad for each in (wavelength_um, pitch_um)):
        raise InputError("Only distance_um can be trained, not wavelength_um or pitch_um.")
    distance = torch.as_tensor(distance_um, dtype=torch.float64)
    if distance.numel() != 1:
        raise InputError(f"distance_um is one value, not the shape {tuple(distance.shape)}.")
    if not (0 < wavelength_um < math.inf and 0 < pitch_um < math.inf and distance.abs() < 1e12):
        raise InputError("wavelength_um and pitch_um must be positive, and distance_um finite.")
    if field.ndim < 2:
        raise InputError(f"A field has rows and columns, not the shape {tuple(field.shape)}.")
    rows, columns = field.shape[-2:]
    dtype = torch.promote_types(field.dtype, torch.complex64)
    grid = (rows, columns), float(wavelength_um), float(pitch_um)
    if distance >= 0:
        spectrum = _Spectrum.apply(distance, grid, (), 1.0)
    else:
        spectrum = _Spectrum.apply(-distance, grid, (), 1.0).conj_physical()
    batch = field.to(dtype).reshape(-1, rows, columns)
    return convolve(batch, spectrum.to(field.device, dtype)).reshape(field.shape)


class _Spectrum(torch.autograd.Function):
    """The kernel's spectrum for `slabs` and `extra_um` more of one medium, with a gradient."""

    @staticmethod
    def forward(ctx: Any, extra_um: Tensor, grid: Grid, slabs: Slabs, index: float) -> Tensor:
        ctx.save_for_backward(extra_um)
        ctx.gap, ctx.index = (*grid, (*slabs, (extra_um.item(), index))), index
        return torch.tensor(kernel_spectrum(*ctx.gap))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        (extra_um,), slope = ctx.saved_tensors, spectrum_slope(*ctx.gap, index=ctx.index)
        by_distance = (torch.from_numpy(slope).conj() * gradient).sum().real
        return by_distance.to(extra_um).reshape(extra_um.shape), None, None, None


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
        self.grid = ((rows, columns), optics.wavelength_um, optics.pitch_um / optics.oversample)
        self.slabs = gaps
        distinct = list(dict.fromkeys(gaps))
        self.order = [distinct.index(gap) for gap in gaps]
        spectra = np.array([kernel_spectrum(*self.grid, gap) for gap in distinct], np.complex64)
        # Held as real pairs, because Module.to(dtype) would drop an imaginary part.
        self.register_buffer("spectra", torch.view_as_real(torch.tensor(spectra)), persistent=False)

    def forward(self) -> list[Tensor]:
        distinct = torch.view_as_complex(self.spectra).unbind()
        return [distinct[index] for index in self.order]

    def lengthened(self, extra_um: Tensor, index: float) -> list[Tensor]:
        """The spectra with `extra_um` more of a medium in each gap, and gradients for those."""
        like = torch.view_as_complex(self.spectra)
        return [
            _Spectrum.apply(extra, self.grid, gap, index).to(like)
            for extra, gap in zip(extra_um, self.slabs, strict=True)
        ]


class DiffractiveStack(nn.Module):
    """Thin trainable phase masks: the field (..., rows, columns) in, that at the detector out.

    Args:
        size: Pixels along a side of each mask, or (rows, columns).
        layers: The number of masks. A gap of vacuum lies before each, and after the last.
        wavelength_um: One wavelength in vacuum, or several. With several, fields are
            (..., wavelengths, rows, columns), and `phases` are the delays at the first.
        pitch_um: The side of a pixel.
        spacing_um: One distance, or one a gap. An `nn.Parameter` is trained with the masks.
        index: The masks' refractive index as a function of the wavelength in µm. A height h
            delays light by 2π·(index − 1)·h/λ. By default the index is constant.

    Example:
        >>> import torch
        >>> from hwflow.nn import DiffractiveStack
        >>> spacing_um = torch.nn.Parameter(torch.full((4,), 3000.0))
        >>> stack = DiffractiveStack(64, 3, 0.532, pitch_um=8, spacing_um=spacing_um)
        >>> stack(torch.ones(64, 64))[32, 32].abs().backward()
    """

    def __init__(
        self,
        size: int | tuple[int, int],
        layers: int,
        wavelength_um: float | Sequence[float],
        pitch_um: float,
        spacing_um: float | Sequence[float] | Tensor,
        index: Callable[[float], float] = lambda _: 1.5,
    ) -> None:
        super().__init__()
        is_trained = isinstance(spacing_um, Tensor) and spacing_um.requires_grad
        self.spacing_um = spacing_um if is_trained and isinstance(spacing_um, Tensor) else None
        if isinstance(spacing_um, Tensor):
            spacing_um = spacing_um.squeeze().tolist()
        given = {"size": size, "layers": layers, "pitch_um": pitch_um, "spacing_um": spacing_um}
        self.has_wavelength_axis = np.ndim(wavelength_um) > 0
        lit = [
            validate(Optics, given | {"wavelength_um": each}, "The stack")
            for each in np.ravel(wavelength_um).tolist()
        ]
        delays = [(index(optics.wavelength_um) - 1) / optics.wavelength_um for optics in lit]
        if not delays or min(delays) <= 0:
            raise InputError("The stack needs a wavelength, and an index above 1 at each.")
        self.shape, self.delay_ratios = lit[0].shape, [delay / delays[0] for delay in delays]
        # A trained gap is empty here, and takes its whole length on each pass.
        slabs: list[Slabs] = [((0 if is_trained else gap_um, 1.0),) for gap_um in lit[0].gaps_um]
        self._gaps = [Gaps(optics, slabs) for optics in lit]
        self.gaps = nn.ModuleList(self._gaps)
        self.phases = nn.ModuleList(Phases(np.zeros(self.shape), "pixel") for _ in range(layers))

    def forward(self, field: Tensor) -> Tensor:
        shape = (len(self.gaps), *self.shape) if self.has_wavelength_axis else self.shape
        if field.shape[-len(shape) :] != shape:
            raise InputError(f"The masks are {shape}, and the field {tuple(field.shape)}.")
        phase_rad, leaving = torch.stack([phases() for phases in self.phases]), []
        entering = field.reshape(-1, len(self.gaps), *self.shape).unbind(1)
        for gaps, ratio, batch in zip(self._gaps, self.delay_ratios, entering, strict=True):
            spectra, masks = self._spectra(gaps), phasor(ratio * phase_rad).unbind()
            leaving.append(through_masks(batch.to(spectra[0].dtype), spectra, masks))
        joined = torch.stack(leaving, 1) if len(leaving) > 1 else leaving[0]
        return joined.reshape(field.shape)

    def _spectra(self, gaps: Gaps) -> list[Tensor]:
        if self.spacing_um is None:
            return gaps()
        if not (self.spacing_um > 0).all():
            raise InputError(
                f"Training took spacing_um to {self.spacing_um.tolist()}, and every gap must be "
                "positive. Lower its learning rate, or clamp it after each step."
            )
        return gaps.lengthened(self.spacing_um.flatten().expand(len(gaps.slabs)), 1.0)
