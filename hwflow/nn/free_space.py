"""The torch model of a mask stack, from images to class scores or to a mesh's inputs."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.config.optics import PlateErrors
from hwflow.design.free_space import FreeSpace, neighbouring_levels
from hwflow.nn.diffraction import Gaps, phasor, subdivide, through_masks
from hwflow.nn.phases import Phases
from hwflow.nn.transducers import DARK, Readout, grey_values, illuminate, intensity


class FreeSpaceNet(nn.Module):
    """Images (batch, rows, columns) from 0 to 1 in, real values (batch, outputs) out."""

    def __init__(self, free_space: FreeSpace) -> None:
        super().__init__()
        self.source, self.optics = free_space, free_space.optics
        kept = [None] * self.optics.layers if free_space.kept is None else free_space.kept
        self.layers = [
            Phases(phase_rad, "pixel", mask)
            for phase_rad, mask in zip(free_space.phase_rad, kept, strict=True)
        ]
        self.phases = nn.ModuleList(self.layers).requires_grad_(free_space.levels_rad is None)
        self.gaps = Gaps(self.optics, free_space.plate.gaps(self.optics.gaps_um))
        self.readout = Readout(free_space)
        self.penalty: Tensor | None = None
        self.rounding: np.ndarray | None = None
        """Levels that the phases are rounded to on the way forward."""
        self.fault: Tensor | None = None
        """Fixed errors of the masks, as `draw_fault` gives them."""

    @property
    def draws_errors(self) -> bool:
        return self.optics.errors != PlateErrors()

    def forward(self, images: Tensor) -> Tensor:
        field = illuminate(grey_values(images, self.optics), self.optics)
        power = self.readout.detect(self.transmit(field))
        self.penalty = None
        if self.training and self.optics.efficiency_weight:
            self.penalty = -self.optics.efficiency_weight * self._share(power, field).log().mean()
        return self.readout(power)

    def detector_field(self, images: Tensor) -> Tensor:
        """The complex field on the detector plane."""
        return self.transmit(illuminate(grey_values(images, self.optics), self.optics))

    def efficiency(self, images: Tensor) -> Tensor:
        """The share of each image's light that reaches the camera, or any of the detectors."""
        field = illuminate(grey_values(images, self.optics), self.optics)
        return self._share(self.readout.detect(self.transmit(field)), field)

    def transmit(self, field: Tensor) -> Tensor:
        """Carry an input field to the detector plane."""
        spectra, fault, depth = self.gaps(), self.fault, None
        if self.training and self.draws_errors:
            fault = draw_fault(self.optics.layers, self.optics.errors)
        if fault is not None:
            fault = fault.to(field.device)
            spectra, depth = self._displaced(spectra, fault[:, :3]), 1 + fault[:, 3, None, None]
        masks = subdivide(self._masks(depth), self.optics.oversample)
        return through_masks(field, spectra, masks.unbind(), in_line=fault is None)

    def design(self) -> FreeSpace:
        weight, bias = self.readout.arrays()
        design = replace(self.source, weight=weight, bias=bias)
        if design.levels_rad is not None:
            return design
        kept = np.array([layer.mask.numpy(force=True) for layer in self.layers])
        phase_rad = np.array([layer().numpy(force=True) for layer in self.layers], float)
        design = replace(design, phase_rad=phase_rad, kept=None if kept.all() else kept)
        return design if self.rounding is None else design.rounded(self.rounding)

    def _masks(self, depth: Tensor | None) -> Tensor:
        """Each pixel's transmission, with every relief `depth` times as deep as it should be."""
        phase_rad = torch.stack([layer() for layer in self.layers])
        scale = 1 if depth is None else depth
        if self.rounding is None:
            is_wrapped = depth is None or self.source.levels_rad is not None
            return phasor(scale * (phase_rad if is_wrapped else phase_rad % math.tau))
        levels = neighbouring_levels(phase_rad.numpy(force=True), self.rounding)
        nearer, further, angle = map(phase_rad.new_tensor, levels)
        rounded = phasor(scale * nearer)
        # The gradient follows the chord to the next level. The circle's tangent would not do: at
        # two levels it is at right angles to the only change that a pixel can make.
        chord = (phasor(scale * further) - rounded) / angle
        return rounded + chord * (phase_rad - phase_rad.detach())

    def _share(self, power: Tensor, field: Tensor) -> Tensor:
        launched = intensity(field).sum((-2, -1)) / self.optics.oversample**2
        return (power.sum(1) + DARK) / (launched + DARK)

    def _displaced(self, spectra: list[Tensor], offsets_um: Tensor) -> list[Tensor]:
        """Each gap's spectrum when its far plane is moved against its near one.

        Every plane keeps its own grid, so a shift by part of a pixel blurs no mask.
        """
        step_um = self.optics.pitch_um / self.optics.oversample
        down, across = (
            torch.fft.fftfreq(length, step_um, device=offsets_um.device)
            for length in spectra[0].shape
        )
        down = down[:, None]
        cutoff = self.source.plate.ambient_index / self.optics.wavelength_um
        along = (cutoff**2 - down**2 - across**2).clamp(min=0).sqrt() - cutoff
        fixed = offsets_um.new_zeros(1, 3)
        moves = offsets_um.diff(dim=0, prepend=fixed, append=fixed)
        return [
            spectrum * phasor(math.tau * (x * across - y * down + z * along))
            for spectrum, (x, y, z) in zip(spectra, moves, strict=True)
        ]


def draw_fault(
    layers: int, errors: PlateErrors, generator: torch.Generator | None = None
) -> Tensor:
    """For each mask: its offsets along x, y and z in µm, and its relative error of depth."""
    bounds = torch.tensor([errors.lateral_um, errors.lateral_um, errors.axial_um, errors.depth])
    return bounds * (2 * torch.rand(layers, 4, generator=generator) - 1)
