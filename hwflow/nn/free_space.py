"""The torch model of a mask stack, from images to class scores or to a mesh's inputs."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.design.free_space import FreeSpace
from hwflow.design.spectrum import LINES_IN_TRAINING, with_bandwidth
from hwflow.nn.detected import DetectedNet
from hwflow.nn.diffraction import phasor
from hwflow.nn.mounting import draw_fault, with_flaws
from hwflow.nn.optical_path import AnyExposure, exposure_through
from hwflow.nn.passage import Passage
from hwflow.nn.phases import Phases
from hwflow.nn.trained_gaps import TrainedGaps
from hwflow.nn.transducers import Readout, grey_values, illuminate

_PIXELS_AT_ONCE = 40_000_000
"""Mask pixels, over all samples and layers, that are held in memory at once."""
_FRAMES_AT_ONCE = 256
"""Behind lenses, fields are computed a few at a time, and only the camera's frames are held."""


class Beam(NamedTuple):
    """The way of one wavelength, with the screens and offsets that `Passage.transmit` takes."""

    exposure: AnyExposure
    screens: Tensor
    offsets_um: Tensor | None


class FreeSpaceNet(DetectedNet):
    """Phase masks, with the detectors and the electronics behind them.

    In training, light takes the design's quick model. In evaluation it crosses the reliefs as
    they would be made, if the design has a `relief_oversample`.
    """

    offset_rad: Tensor

    def __init__(self, free_space: FreeSpace) -> None:
        super().__init__(free_space)
        is_continuous = free_space.levels_rad is None
        # Once quantised, pruned pixels lie on whichever level the plate's offset took them to.
        kept = free_space.kept if is_continuous else None
        self.layers = [
            Phases(phase_rad, "pixel", None if kept is None else kept[layer])
            for layer, phase_rad in enumerate(free_space.phase_rad)
        ]
        for layer in self.layers:
            layer.top_rad = free_space.depth_rad
        self.phases = nn.ModuleList(self.layers).requires_grad_(is_continuous)
        offset_rad = torch.tensor(free_space.plate_offsets_rad).float()
        self.register_buffer("offset_rad", offset_rad, persistent=False)
        self.readout = Readout(free_space)
        models = [(self.optics.oversample, free_space.trains_in_slices)]
        if free_space.relief_oversample:
            models.append((free_space.relief_oversample, True))
        bandwidth_nm = self.optics.source.bandwidth_nm
        self._lit = with_bandwidth(free_space, bandwidth_nm, lines=LINES_IN_TRAINING).by_wavelength
        self._exposures = [
            [exposure_through(stack, self.readout, *model) for stack in self._lit]
            for model in models
        ]
        self.passages = nn.ModuleList(each.passage for model in self._exposures for each in model)
        self.gaps = self._trained_gaps()

    @property
    def draws_errors(self) -> bool:
        return any(self.optics.errors.model_dump().values())

    @property
    def stays_on_device(self) -> bool:
        return not self.draws_errors and self.rounding is None and self.gaps is None

    @property
    def samples_at_once(self) -> int:
        optics = self.optics
        if optics.convolution:
            return _FRAMES_AT_ONCE
        pixels = math.prod(optics.shape) * optics.oversample**2 * (optics.layers + 8)
        return max(1, _PIXELS_AT_ONCE // (pixels * len(optics.wavelengths_um)))

    def detector_field(self, images: Tensor, fault: Tensor | None = None) -> Tensor:
        """The complex field on the detector plane."""
        return self.transmit(
            illuminate(grey_values(images, self.optics), self._exposure.optics), fault
        )

    def transmit(self, field: Tensor, fault: Tensor | None = None) -> Tensor:
        """Carry an input field to the detector plane, at the first wavelength."""
        exposure, screens, offsets_um = self._beams(fault)[0]
        return exposure.passage.transmit(field, screens, offsets_um)

    def design(self) -> FreeSpace:
        weight, bias = self.readout.arrays()
        design = replace(self.source, weight=weight, bias=bias)
        if self.gaps:
            design = replace(design, optics=self.gaps.optics())
        if design.levels_rad is not None:
            return design
        kept = np.array([layer.mask.numpy(force=True) for layer in self.layers])
        phase_rad = np.array([layer().numpy(force=True) for layer in self.layers], float)
        design = replace(design, phase_rad=phase_rad, kept=None if kept.all() else kept)
        return design if self.rounding is None else design.rounded(self.rounding)

    @property
    def _exposure(self) -> AnyExposure:
        return self._exposures[0 if self.training else -1][0]

    def _trained_gaps(self) -> TrainedGaps | None:
        """Gaps are trained with the first, thin model. They then stay for all fine-tuning."""
        stack = self.source
        is_first = not (stack.relief_oversample or stack.trains_in_slices)
        if not (self.optics.trained_gaps_um and is_first and stack.levels_rad is None):
            return None
        gaps = TrainedGaps(self.optics)
        for passage in self.passages:
            assert isinstance(passage, Passage)
            passage.extra_um = gaps.forward
        return gaps

    def _power(self, grey: Tensor, fault: Tensor | None = None) -> Tensor:
        """The mean over the wavelengths, which do not interfere."""
        first, *others = (self._power_of(beam, grey) for beam in self._beams(fault))
        return sum(others, first) / (1 + len(others)) if others else first

    def _power_of(self, beam: Beam, grey: Tensor) -> Tensor:
        exposure, screens, offsets_um = beam
        if not self.training or screens.requires_grad:
            return exposure.power(grey, screens, offsets_um)
        if grey.is_cpu and offsets_um is None:
            return exposure.power(grey, screens, expected_images=math.inf)
        # Drawn errors never repeat, and a GPU's recorded step cannot ask whether plates changed.
        return exposure.propagated(grey, screens, offsets_um)

    def _beams(self, fault: Tensor | None) -> list[Beam]:
        """One for each wavelength, all with the same errors."""
        if self.training and self.draws_errors:
            fault = draw_fault(self.optics.layers, self.optics.errors)
        exposures = self._exposures[0 if self.training else -1]
        return [self._beam(*lit, fault) for lit in zip(exposures, self._lit, strict=True)]

    def _beam(self, exposure: AnyExposure, lit: FreeSpace, fault: Tensor | None) -> Beam:
        # To another wavelength, the same heights are as a relief of another depth.
        dispersion = self.source.plate.wave_height_um / lit.plate.wave_height_um
        if fault is None:
            return Beam(exposure, self._screens(exposure, dispersion), None)
        fault = fault.to(self.offset_rad.device)
        error = 1 + fault[:, 3, None, None]
        heights_rad = dispersion * error * self._heights_rad().detach()
        screens = self._screens(exposure, dispersion, error)
        return Beam(exposure, with_flaws(screens, heights_rad, fault, lit), fault[:, :3])

    def _phase_rad(self) -> Tensor:
        return torch.stack([layer() for layer in self.layers]) + self.offset_rad

    def _heights_rad(self) -> Tensor:
        wraps = self.source.levels_rad is None and not self.source.depth_rad
        return self._phase_rad() % math.tau if wraps else self._phase_rad()

    def _screens(
        self, exposure: AnyExposure, dispersion: float, error: Tensor | float = 1.0
    ) -> Tensor:
        """Each slice's transmission, with every relief `error` times as deep as it should be."""
        passage, depth = exposure.passage, dispersion * error
        if self.source.levels_rad is not None or self.rounding is None:
            return passage.screens(depth * self._heights_rad())
        phase_rad = self._phase_rad()
        levels = self.source.levels_around(phase_rad.numpy(force=True).astype(float), self.rounding)
        nearer, further, angle = map(phase_rad.new_tensor, levels)
        # The gradient follows the chord to the next level. The circle's tangent would not do: at
        # two levels it is at right angles to the only change that a pixel can make.
        chord = (phasor(depth * (further - nearer)) - 1) / angle
        change = (chord * (phase_rad - phase_rad.detach()))[:, None]
        is_surface = passage.is_surface(dispersion * nearer)
        return passage.screens(depth * nearer) * (1 + change * is_surface)
