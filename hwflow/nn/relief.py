"""A mask stack of given heights, with flat pixels and its real thickness."""

import torch
from torch import Tensor, nn

from hwflow.design.free_space import FreeSpace
from hwflow.nn.optical_path import exposure_through
from hwflow.nn.transducers import Readout, grey_values


class ReliefNet(nn.Module):
    """Fixed heights, for evaluation only. `images` says how many it is going to see."""

    heights_rad: Tensor

    def __init__(self, free_space: FreeSpace, oversample: int, images: int = 1) -> None:
        super().__init__()
        self.register_buffer("heights_rad", torch.tensor(free_space.heights_rad).float())
        self.readout, self.images = Readout(free_space), images
        self.exposure = exposure_through(free_space, self.readout, oversample, is_sliced=True)
        self.passage = self.exposure.passage
        self._others = [ReliefNet(lit, oversample, images) for lit in free_space.by_wavelength[1:]]
        self.others = nn.ModuleList(self._others)

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        return self.readout(self.power(images))

    @torch.no_grad()
    def power(self, images: Tensor) -> Tensor:
        """The light as `readout` takes it: the mean over the stack's wavelengths."""
        grey = grey_values(images, self.passage.optics)
        screens = self.passage.screens(self.heights_rad)
        own = self.exposure.power(grey, screens, expected_images=self.images)
        return sum((other.power(images) for other in self._others), own) / (1 + len(self._others))

    def transmit(self, field: Tensor) -> Tensor:
        """Carry an oversampled input field to the detector plane."""
        return self.passage.transmit(field, self.passage.screens(self.heights_rad))
