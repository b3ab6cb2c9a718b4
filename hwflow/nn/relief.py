"""A mask stack with its real thickness: each relief is crossed in slices, on a finer grid.

This is the scalar split-step method. It leaves out reflection and polarisation, so it grows
rough as pixels shrink towards a wavelength.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.design.free_space import FreeSpace
from hwflow.design.propagation import Slabs
from hwflow.nn.convolution import convolve, plain_convolve
from hwflow.nn.diffraction import Gaps, phasor, subdivide
from hwflow.nn.transducers import Readout, grey_values, illuminate

MAX_SLICES = 16
SLICE_PHASE_RAD = 0.1
"""The most that one slice may dephase a grating of two pixels' period."""
SAMPLES_AT_ONCE = 1 << 22
MAX_MATRIX_BYTES = 1 << 30
MAX_PLAIN_SAMPLES = 5_000_000
"""Less work than this is over before the CPU kernel has compiled."""


class ReliefNet(nn.Module):
    """Like FreeSpaceNet, for evaluation only. `images` says how many it is going to see."""

    heights_um: Tensor

    def __init__(self, free_space: FreeSpace, oversample: int, images: int = 1) -> None:
        super().__init__()
        self.optics = free_space.optics.model_copy(update={"oversample": oversample})
        self.plate, self.images = free_space.plate, images
        self.register_buffer("heights_um", torch.tensor(free_space.heights_um))
        self.top_um = max(free_space.heights_um.max(), self.plate.wave_height_um)
        self.slices = 1 if self.plate.thin else self._slices_needed()
        thin = self.plate.gaps(self.optics.gaps_um)
        self.gaps = Gaps(self.optics, thin if self.plate.thin else self._sliced_gaps())
        self.readout = Readout(replace(free_space, optics=self.optics))
        self.samples = math.prod(self.optics.shape) * oversample**2
        self._matrix: Tensor | None = None

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        grey = grey_values(images, self.optics)
        pixels = grey[0].numel()
        # Fields are linear in amplitudes, so many images cost no more than their pixels do.
        is_linear = self.optics.encoding == "amplitude" and 2 * pixels <= self.images
        if self._matrix is None and is_linear and 8 * pixels * self.samples <= MAX_MATRIX_BYTES:
            self.images = pixels
            basis = torch.eye(pixels, device=grey.device).reshape(pixels, *grey.shape[1:])
            self._matrix = torch.cat([self._detector_field(part) for part in self._parts(basis)])
        size = SAMPLES_AT_ONCE if self._matrix is None else 4 * SAMPLES_AT_ONCE
        fields = (self._detector_field(part) for part in self._parts(grey, size))
        return torch.cat([self.readout(self.readout.detect(field)) for field in fields])

    def transmit(self, field: Tensor) -> Tensor:
        """Carry an oversampled input field to the detector plane."""
        first, *spectra = self.gaps()
        is_small = self.images * self.samples * len(spectra) < MAX_PLAIN_SAMPLES
        cross = plain_convolve if is_small else convolve
        field, slice_um = cross(field, first), self.top_um / self.slices
        for index, spectrum in enumerate(spectra):
            layer, below = divmod(index, self.slices)
            filled_um = (self.heights_um[layer] - below * slice_um).clamp(0, slice_um)
            screen = phasor(math.tau * (filled_um / self.plate.wave_height_um).float())
            field = cross(field, spectrum, subdivide(screen, self.optics.oversample))
        return field

    def _detector_field(self, grey: Tensor) -> Tensor:
        if self._matrix is None:
            return self.transmit(illuminate(grey, self.optics))
        matrix = torch.view_as_real(self._matrix)
        product = grey.flatten(1) @ matrix.flatten(1)
        return torch.view_as_complex(product.unflatten(1, matrix.shape[1:]))

    def _parts(self, grey: Tensor, samples: int = SAMPLES_AT_ONCE) -> tuple[Tensor, ...]:
        return grey.split(max(1, samples // self.samples))

    def _slices_needed(self) -> int:
        grating = 1 / (2 * self.optics.pitch_um)
        dephasing_rad = math.pi * self.top_um * self.plate.wavelength_um * grating**2
        return int(np.clip(math.ceil(dephasing_rad / SLICE_PHASE_RAD), 2, MAX_SLICES))

    def _sliced_gaps(self) -> list[Slabs]:
        """A slice's delay acts in its middle. Between middles, light sees the mean index."""
        plate = self.plate
        mean_index, slice_um = (plate.index + plate.ambient_index) / 2, self.top_um / self.slices
        half, substrate = (slice_um / 2, mean_index), (plate.substrate_um, plate.substrate_index)
        *to_masks_um, to_detector_um = self.optics.gaps_um
        gaps: list[Slabs] = []
        behind: Slabs = ()
        protrusion_um = 0.0
        for gap_um in to_masks_um:
            clear_um = gap_um - protrusion_um - plate.substrate_um - plate.plane_height_um
            gaps.append((*behind, (clear_um, plate.ambient_index), substrate, half))
            gaps += [((slice_um, mean_index),)] * (self.slices - 1)
            behind, protrusion_um = (half,), self.top_um - plate.plane_height_um
        return [*gaps, (half, (to_detector_um - protrusion_um, plate.ambient_index))]
