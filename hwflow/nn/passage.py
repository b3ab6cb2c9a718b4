"""Light's way through a stack's plates, from thin screens to reliefs of real thickness.

A relief is crossed in slices, by the scalar split-step method. That leaves out reflection and
polarisation, so it grows rough as pixels shrink towards a wavelength.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from hwflow.design.free_space import FreeSpace
from hwflow.design.plate import Plate
from hwflow.design.slices import slice_delay_rad, sliced_gaps, slices_needed
from hwflow.nn.diffraction import Gaps, phasor, subdivide, through_masks


class Passage(nn.Module):
    """The gaps of a stack, with `oversample`² samples a pixel, and each relief thin or sliced."""

    def __init__(self, free_space: FreeSpace, oversample: int, is_sliced: bool) -> None:
        super().__init__()
        self.optics = free_space.optics.model_copy(update={"oversample": oversample})
        self.plate = free_space.plate
        self.slices = slices_needed(free_space) if is_sliced else 1
        self._slice_rad = slice_delay_rad(free_space, self.slices)
        self.gaps = Gaps(self.optics, sliced_gaps(free_space, self.slices))
        self.crossings = 1 + self.optics.layers * self.slices
        self.extra_um: Callable[[], Tensor] | None = None
        """While the gaps of thin plates are trained, how much longer each has become."""

    def screens(self, heights_rad: Tensor) -> Tensor:
        """The transmission of each slice, as (layer, slice, row, column), of reliefs this high."""
        if self.slices == 1:
            return transmission(heights_rad[:, None], self.plate)
        above_rad = heights_rad[:, None] - self._slice_rad * self._numbers(heights_rad)
        # The top slice takes all that is left, as a relief may be made too deep.
        lower, top = above_rad[:, :-1].clamp(0, self._slice_rad), above_rad[:, -1:].clamp(min=0)
        return transmission(torch.cat([lower, top], 1), self.plate)

    def is_surface(self, heights_rad: Tensor) -> Tensor:
        """True, in the shape of `screens`, for the slice in which each pixel's material ends."""
        surface = (heights_rad[:, None] // self._slice_rad).clamp(0, self.slices - 1)
        return surface == self._numbers(heights_rad)

    def transmit(self, field: Tensor, screens: Tensor, offsets_um: Tensor | None = None) -> Tensor:
        """Carry a sampled field to the detector, past plates moved by (layer, xyz) `offsets_um`."""
        spectra = self._spectra() if offsets_um is None else self._displaced(offsets_um)
        masks = subdivide(screens.flatten(0, 1), self.optics.oversample).unbind()
        return through_masks(field, spectra, masks, in_line=offsets_um is None)

    def _spectra(self) -> list[Tensor]:
        if self.extra_um is None:
            return self.gaps()
        return self.gaps.lengthened(self.extra_um(), self.plate.ambient_index)

    def _numbers(self, like: Tensor) -> Tensor:
        return torch.arange(self.slices, device=like.device)[:, None, None]

    def _displaced(self, offsets_um: Tensor) -> list[Tensor]:
        """Each gap's spectrum when its far plate is moved against its near one.

        Every plane keeps its own grid, so a shift by part of a pixel blurs no mask.
        """
        spectra, step_um = self._spectra(), self.optics.pitch_um / self.optics.oversample
        down, across = (
            torch.fft.fftfreq(length, step_um, device=offsets_um.device)
            for length in spectra[0].shape
        )
        down = down[:, None]
        cutoff = self.plate.ambient_index / self.optics.wavelength_um
        along = (cutoff**2 - down**2 - across**2).clamp(min=0).sqrt() - cutoff
        fixed = offsets_um.new_zeros(1, 3)
        for gap, (x, y, z) in enumerate(offsets_um.diff(dim=0, prepend=fixed, append=fixed)):
            move = phasor(math.tau * (x * across - y * down + z * along))
            spectra[gap * self.slices] = spectra[gap * self.slices] * move
        return spectra


def transmission(delay_rad: Tensor, plate: Plate) -> Tensor:
    """Through as much material as gives this delay. A modulator's dead space gives none."""
    passed = phasor(delay_rad)
    if plate.extinction:
        nepers_per_rad = plate.extinction / (plate.index - plate.ambient_index)
        passed = passed * (-nepers_per_rad * delay_rad).exp()
    return passed if plate.fill_factor == 1 else 1 + plate.fill_factor * (passed - 1)
