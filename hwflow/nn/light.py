"""The camera of one stack, and the photons that its source must give."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from hwflow.config.instruments import Camera, Source
from hwflow.design.free_space import FreeSpace
from hwflow.design.sensor import Sensor, sensor_for
from hwflow.nn.camera import full_scale, read_out
from hwflow.nn.transducers import launched_power


@dataclass(frozen=True)
class StackCamera:
    """Turns the power behind a stack, where a fully lit pixel has 1, into noisy readings."""

    sensor: Sensor
    power_per_source: float
    """The power that a pixel's light has behind the plates, over that which lights the display."""
    photons_per_image: float = math.inf
    """The most that light the display."""

    @classmethod
    def behind(
        cls, stack: FreeSpace, image_shape: tuple[int, ...], camera: Camera, source: Source
    ) -> "StackCamera":
        """The camera of `stack`, whose source evenly lights all that shows an image."""
        optics = stack.optics
        lit_pixels = float(launched_power(torch.ones(1, *image_shape), optics))
        return cls(
            sensor_for(camera, optics.wavelength_um, stack.reading_um),
            stack.plate.transmission**optics.layers / lit_pixels,
            source.photons_per_image or math.inf,
        )

    def __call__(
        self, power: Tensor, peak: Tensor | None = None, generator: torch.Generator | None = None
    ) -> Tensor:
        """The readings of (batch, pixels) power, exposed for `peak` or else for this batch."""
        photons_per_power = self.photons_per_image * self.power_per_source
        peak = full_scale(power) if peak is None else peak
        return read_out(power, self.sensor, peak, photons_per_power, generator)

    def photons_used(self, peak: Tensor) -> float:
        """Those that light the display for one image: enough to fill the camera, or the budget."""
        sensor = self.sensor
        at_peak = sensor.full_well_electrons * sensor.overexposure / sensor.quantum_efficiency
        return min(at_peak / float(peak) / self.power_per_source, self.photons_per_image)


def camera_in_training(stack: FreeSpace, image_shape: tuple[int, ...]) -> StackCamera | None:
    """The camera whose noise the stack's settings ask training to draw, if they do."""
    settings, source = stack.optics.camera, stack.optics.source
    if settings is None:
        return None
    camera = StackCamera.behind(stack, image_shape, settings, source)
    is_short = camera.sensor.kind == "thermal" or source.photons_per_image is not None
    return camera if (is_short if settings.in_training is None else settings.in_training) else None
