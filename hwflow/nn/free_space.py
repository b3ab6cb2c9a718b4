"""The torch model of a mask stack, from images to class scores or to a mesh's inputs."""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.design.cliffs import neighbouring_levels
from hwflow.design.free_space import FreeSpace
from hwflow.nn.diffraction import phasor
from hwflow.nn.light import camera_in_training
from hwflow.nn.mounting import draw_fault, with_tilt_and_ghosts
from hwflow.nn.optical_path import AnyExposure, exposure_through
from hwflow.nn.phases import Phases
from hwflow.nn.transducers import DARK, Readout, grey_values, illuminate, launched_power


class FreeSpaceNet(nn.Module):
    """Images (batch, rows, columns) from 0 to 1 in, real values (batch, outputs) out.

    In training, light takes the design's quick model. In evaluation it crosses the reliefs as
    they would be made, if the design has a `relief_oversample`.
    """

    offset_rad: Tensor

    def __init__(self, free_space: FreeSpace) -> None:
        super().__init__()
        self.source, self.optics = free_space, free_space.optics
        is_continuous = free_space.levels_rad is None
        # Once quantised, pruned pixels lie on whichever level the plate's offset took them to.
        kept = free_space.kept if is_continuous else None
        self.layers = [
            Phases(phase_rad, "pixel", None if kept is None else kept[layer])
            for layer, phase_rad in enumerate(free_space.phase_rad)
        ]
        self.phases = nn.ModuleList(self.layers).requires_grad_(is_continuous)
        offset_rad = torch.tensor(free_space.plate_offsets_rad).float()
        self.register_buffer("offset_rad", offset_rad, persistent=False)
        self.readout = Readout(free_space)
        models = [(self.optics.oversample, free_space.trains_in_slices)]
        if free_space.relief_oversample:
            models.append((free_space.relief_oversample, True))
        self._exposures = [exposure_through(free_space, self.readout, *model) for model in models]
        self.passages = nn.ModuleList(exposure.passage for exposure in self._exposures)
        self._camera_in_training = cache(partial(camera_in_training, free_space))
        self.penalty: Tensor | None = None
        self.rounding: np.ndarray | None = None
        """Levels that the phases are rounded to on the way forward."""

    @property
    def draws_errors(self) -> bool:
        return any(self.optics.errors.model_dump().values())

    def forward(self, images: Tensor, fault: Tensor | None = None) -> Tensor:
        """`fault` holds the errors of made masks, as `draw_fault` gives them."""
        grey = grey_values(images, self.optics)
        power = self._power(grey, fault)
        self.penalty = None
        if self.training and self.optics.efficiency_weight:
            self.penalty = -self.optics.efficiency_weight * self._share(power, grey).log().mean()
        if self.training and (camera := self._camera_in_training(images.shape[1:])):
            power = camera(power)
        return self.readout(power)

    def power(self, images: Tensor, fault: Tensor | None = None) -> Tensor:
        """The light on each of the camera's pixels or detectors, as `readout` takes it."""
        return self._power(grey_values(images, self.optics), fault)

    def detector_field(self, images: Tensor, fault: Tensor | None = None) -> Tensor:
        """The complex field on the detector plane."""
        return self.transmit(
            illuminate(grey_values(images, self.optics), self._exposure.optics), fault
        )

    def efficiency(self, images: Tensor) -> Tensor:
        """The share of each image's light that reaches the camera, or any of the detectors."""
        grey = grey_values(images, self.optics)
        return self._share(self._power(grey), grey)

    def transmit(self, field: Tensor, fault: Tensor | None = None) -> Tensor:
        """Carry an input field to the detector plane."""
        return self._exposure.passage.transmit(field, *self._plates(fault))

    def design(self) -> FreeSpace:
        weight, bias = self.readout.arrays()
        design = replace(self.source, weight=weight, bias=bias)
        if design.levels_rad is not None:
            return design
        kept = np.array([layer.mask.numpy(force=True) for layer in self.layers])
        phase_rad = np.array([layer().numpy(force=True) for layer in self.layers], float)
        design = replace(design, phase_rad=phase_rad, kept=None if kept.all() else kept)
        return design if self.rounding is None else design.rounded(self.rounding)

    @property
    def _exposure(self) -> AnyExposure:
        return self._exposures[0 if self.training else -1]

    def _power(self, grey: Tensor, fault: Tensor | None = None) -> Tensor:
        screens, offsets_um = self._plates(fault)
        if not self.training or screens.requires_grad:
            return self._exposure.power(grey, screens, offsets_um)
        if grey.is_cpu and offsets_um is None:
            return self._exposure.power(grey, screens, expected_images=math.inf)
        # Drawn errors never repeat, and a GPU's recorded step cannot ask whether plates changed.
        return self._exposure.propagated(grey, screens, offsets_um)

    def _plates(self, fault: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The screens and the offsets in µm that `Passage.transmit` takes, errors included."""
        if self.training and self.draws_errors:
            fault = draw_fault(self.optics.layers, self.optics.errors)
        if fault is None:
            return self._screens(1.0), None
        fault = fault.to(self.offset_rad.device)
        depth = 1 + fault[:, 3, None, None]
        heights_rad = depth * (self._phase_rad().detach() % math.tau)
        screens = with_tilt_and_ghosts(self._screens(depth), heights_rad, fault, self.source)
        return screens, fault[:, :3]

    def _phase_rad(self) -> Tensor:
        return torch.stack([layer() for layer in self.layers]) + self.offset_rad

    def _screens(self, depth: Tensor | float) -> Tensor:
        """Each slice's transmission, with every relief `depth` times as deep as it should be."""
        passage, phase_rad = self._exposure.passage, self._phase_rad()
        if self.source.levels_rad is not None:
            return passage.screens(depth * phase_rad)
        if self.rounding is None:
            return passage.screens(depth * (phase_rad % math.tau))
        levels = neighbouring_levels(phase_rad.numpy(force=True).astype(float), self.rounding)
        nearer, further, angle = map(phase_rad.new_tensor, levels)
        # The gradient follows the chord to the next level. The circle's tangent would not do: at
        # two levels it is at right angles to the only change that a pixel can make.
        chord = (phasor(depth * (further - nearer)) - 1) / angle
        change = (chord * (phase_rad - phase_rad.detach()))[:, None]
        return passage.screens(depth * nearer) * (1 + change * passage.is_surface(nearer))

    def _share(self, power: Tensor, grey: Tensor) -> Tensor:
        launched = launched_power(grey, self.optics)
        return (self.readout.read_pixels(power).sum(1) + DARK) / (launched + DARK)
