"""The model of the light's way through a design: gaps between plates, or two lenses."""

from hwflow.design.free_space import FreeSpace
from hwflow.nn.exposure import Exposure
from hwflow.nn.fourier import FourierExposure, FourierPassage
from hwflow.nn.passage import Passage
from hwflow.nn.transducers import Readout

AnyExposure = Exposure | FourierExposure


def exposure_through(
    free_space: FreeSpace, readout: Readout, oversample: int, is_sliced: bool
) -> AnyExposure:
    """A mask between lenses is never sliced, as one too deep to be thin is refused."""
    if free_space.optics.convolution:
        return FourierExposure(FourierPassage(free_space, oversample))
    return Exposure(Passage(free_space, oversample, is_sliced), readout)
