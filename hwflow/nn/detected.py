"""What every model of free-space optics shares: images in, light on detectors, and a readout."""

from functools import cache, partial

import numpy as np
from torch import Tensor, nn

from hwflow.design.free_space import FreeSpace
from hwflow.nn.light import camera_in_training
from hwflow.nn.transducers import DARK, Readout, grey_values, launched_power


class DetectedNet(nn.Module):
    """Images (batch, rows, columns) from 0 to 1 in, real values (batch, outputs) out.

    A subclass says in `_power` how the light gets to the detectors.
    """

    readout: Readout

    def __init__(self, free_space: FreeSpace) -> None:
        super().__init__()
        self.source, self.optics = free_space, free_space.optics
        self._camera_in_training = cache(partial(camera_in_training, free_space))
        self.penalty: Tensor | None = None
        self.rounding: np.ndarray | None = None
        """Levels that the phases are rounded to on the way forward."""

    @property
    def draws_errors(self) -> bool:
        return False

    @property
    def stays_on_device(self) -> bool:
        """Whether a batch needs nothing drawn or decided on the CPU."""
        return True

    @property
    def samples_at_once(self) -> int:
        """The most images that should be sent through in one go."""
        raise NotImplementedError

    def forward(self, images: Tensor, fault: Tensor | None = None) -> Tensor:
        """`fault` holds the errors of made masks, as `draw_fault` gives them."""
        grey = grey_values(images, self.optics)
        power = self._power(grey, fault)
        self.penalty = None
        if self.training and self.optics.efficiency_weight:
            self.penalty = -self.optics.efficiency_weight * self._share(power, grey).log().mean()
        return self.readout.weigh(self._read(power, images))

    def readings(self, images: Tensor) -> Tensor:
        """The values that a camera's linear layer weighs."""
        return self.readout.relative_of_read(self._read(self.power(images), images)) - 1

    def power(self, images: Tensor, fault: Tensor | None = None) -> Tensor:
        """The light on each of the camera's pixels or detectors, as `readout` takes it."""
        return self._power(grey_values(images, self.optics), fault)

    def efficiency(self, images: Tensor) -> Tensor:
        """The share of each image's light that reaches the pixels or detectors that are read."""
        grey = grey_values(images, self.optics)
        return self._share(self._power(grey), grey)

    def design(self) -> FreeSpace:
        """The design with the parameters as they now are."""
        raise NotImplementedError

    def _power(self, grey: Tensor, fault: Tensor | None = None) -> Tensor:
        raise NotImplementedError

    def _read(self, power: Tensor, images: Tensor) -> Tensor:
        """The pixels that the electronics use, with any noise that training is to meet."""
        read = self.readout.read_pixels(power)
        camera = self._camera_in_training(images.shape[1:]) if self.training else None
        return camera(read) if camera else read

    def _share(self, power: Tensor, grey: Tensor) -> Tensor:
        launched = launched_power(grey, self.optics)
        return (self.readout.read_pixels(power).sum(1) + DARK) / (launched + DARK)
