"""Light's way through two lenses and the mask in their shared focal plane.

Each ideal lens takes a Fourier transform, so with x and n in input pixels

    camera(x) = Σₙ input(n) · q(x + n),    q(x) = ∫ mask(ν) sinc(ν) exp(−2πiνx) dν.

The sinc is the spectrum of a flat input pixel, and the integral runs over the mask's flat pixels
and stops at its opaque surround. So q holds the stray light and the repeated orders as well as
the kernels.
"""

import math
from functools import partial, reduce

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from hwflow.design.fourier import FourierLayout
from hwflow.design.free_space import FreeSpace
from hwflow.nn.diffraction import phasor
from hwflow.nn.passage import transmission
from hwflow.nn.transducers import illuminate, intensity

CPU_SAMPLES_AT_ONCE = 1 << 20
"""So few that the fields stay in the processor's cache."""
GPU_SAMPLES_AT_ONCE = 1 << 25


class FourierPassage(nn.Module):
    """The lenses of a convolutional design, with `oversample`² samples to an input pixel."""

    transform: Tensor
    pupil: Tensor
    input_um: Tensor

    def __init__(self, free_space: FreeSpace, oversample: int) -> None:
        super().__init__()
        self.optics = free_space.optics.model_copy(update={"oversample": oversample})
        self.layout, self.plate = FourierLayout(free_space.optics), free_space.plate
        layout, side = self.layout, self.optics.shape[0]
        period_px = layout.period_px(self.plate)
        frequency = _centred(side) / period_px
        within_pixel = _centred(oversample) / oversample
        place_px = np.add.outer(within_pixel, _centred(layout.reach_px))[..., None]
        envelope = np.sinc(frequency) * np.sinc(place_px / period_px) / period_px
        transform = envelope * np.exp(-2j * np.pi * frequency * place_px)
        radius_um = np.hypot(*np.meshgrid(*[_centred(side) * self.optics.pitch_um] * 2))
        buffers = {
            # Held as real pairs, because Module.to(dtype) would drop an imaginary part.
            "transform": torch.view_as_real(torch.tensor(transform, dtype=torch.complex64)),
            "pupil": torch.tensor(2 * radius_um <= (layout.settings.iris_um or math.inf)),
            "input_um": torch.tensor(
                _centred(layout.lit_px) * layout.settings.input_pitch_um
            ).float(),
        }
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)
        self.padded = (next_fast_len(layout.reach_px, real=True),) * 2

    def screens(self, heights_rad: Tensor) -> Tensor:
        """The mask's transmission, as (layer, slice, row, column) with one of each of the first."""
        return transmission(heights_rad[:, None], self.plate) * self.pupil

    def is_surface(self, heights_rad: Tensor) -> Tensor:
        return torch.ones_like(heights_rad[:, None], dtype=torch.bool)

    def spread(self, screens: Tensor) -> Tensor:
        """The point-spread function q, as (sample down a pixel, sample across it, row, column)."""
        transform = torch.view_as_complex(self.transform)
        return (transform @ screens[0, 0])[:, None] @ transform.mT

    def mask_for(self, spread: Tensor) -> Tensor:
        """The dimmest complex mask with about this point-spread function, at one sample a pixel."""
        back = torch.view_as_complex(self.transform)[0].conj()
        weights = (
            self.layout.reach_px / self.layout.period_px(self.plate) / back.abs().square().sum(0)
        )
        return (back * weights).T @ spread @ (back * weights)

    def spectra(self, screens: Tensor) -> Tensor:
        return torch.fft.fft2(self.spread(screens), self.padded) / math.prod(self.padded)

    def samples(self, field: Tensor, spectra: Tensor, offsets_um: Tensor | None) -> Tensor:
        """The camera's field, as (batch, sample down a pixel, sample across it, row, column)."""
        if offsets_um is not None:
            field = field * self._as_seen_by_moved_mask(*offsets_um[0])
        # The input is small, so its rows are transformed before its empty ones are added.
        waves = torch.fft.ifft(field, self.padded[1], dim=2, norm="forward")
        waves = torch.fft.ifft(waves, self.padded[0], dim=1, norm="forward")
        window = slice(self.layout.window_px)
        return torch.fft.ifft2(waves[:, None, None] * spectra, norm="forward")[..., window, window]

    def transmit(self, field: Tensor, screens: Tensor, offsets_um: Tensor | None = None) -> Tensor:
        """Carry the lit input's field to the camera, past a mask moved by (1, xyz) `offsets_um`."""
        samples = self.samples(field, self.spectra(screens), offsets_um)
        side = self.layout.window_px * self.optics.oversample
        return samples.permute(0, 3, 1, 4, 2).reshape(-1, side, side)

    def _as_seen_by_moved_mask(self, x_um: Tensor, y_um: Tensor, z_um: Tensor) -> Tensor:
        """Each input pixel is a plane wave at the mask, so a move only changes its phase."""
        slope = self.input_um / self.layout.settings.focal_lengths_um[0]
        down, across = slope[:, None], slope
        path_um = y_um * down - x_um * across - z_um * (down**2 + across**2) / 2
        return phasor(math.tau * path_um * self.plate.ambient_index / self.plate.wavelength_um)


class FourierExposure:
    """The power that images put on the camera's pixels, in bounded memory.

    The point-spread function is kept for as long as the mask stays the same.
    """

    def __init__(self, passage: FourierPassage) -> None:
        self.passage, self.optics = passage, passage.optics
        self._kept: tuple[Tensor, Tensor] | None = None

    def power(
        self,
        grey: Tensor,
        screens: Tensor,
        offsets_um: Tensor | None = None,
        expected_images: float = 0,
    ) -> Tensor:
        """As (batch, camera pixels), where a fully lit input pixel has 1."""
        if screens.requires_grad or not grey.is_cpu:
            return self.propagated(grey, screens, offsets_um)
        if not (self._kept and torch.equal(self._kept[0], screens)):
            self._kept = screens, self.passage.spectra(screens)
        return self._in_parts(grey, self._kept[1], offsets_um)

    def propagated(self, grey: Tensor, screens: Tensor, offsets_um: Tensor | None) -> Tensor:
        """The same, with nothing kept."""
        return self._in_parts(grey, self.passage.spectra(screens), offsets_um)

    def _in_parts(self, grey: Tensor, spectra: Tensor, offsets_um: Tensor | None) -> Tensor:
        at_once = CPU_SAMPLES_AT_ONCE if grey.is_cpu else GPU_SAMPLES_AT_ONCE
        parts = illuminate(grey, self.optics).split(max(1, at_once // spectra.numel()))
        detect = self._detect
        if spectra.requires_grad:
            detect = partial(checkpoint, detect, use_reentrant=False, preserve_rng_state=False)
        return torch.cat([detect(part, spectra, offsets_um) for part in parts])

    def _detect(self, field: Tensor, spectra: Tensor, offsets_um: Tensor | None) -> Tensor:
        samples = intensity(self.passage.samples(field, spectra, offsets_um)).flatten(1, 2)
        within_pixel = (-1, self.optics.binning)
        # Adding whole slices is several times as fast as pooling, or as a sum over a short axis.
        power = reduce(torch.add, samples.unbind(1))
        power = reduce(torch.add, power.unflatten(1, within_pixel).unbind(2))
        power = reduce(torch.add, power.unflatten(2, within_pixel).unbind(3))
        return power.flatten(1) / self.optics.oversample**2


def _centred(count: int) -> np.ndarray:
    return np.arange(count) - (count - 1) / 2
