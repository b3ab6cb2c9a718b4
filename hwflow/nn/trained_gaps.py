"""The distances between a stack's planes, as parameters."""

import math

import torch
from torch import Tensor, nn

from hwflow.config.optics import Optics


class TrainedGaps(nn.Module):
    """Each gap's length, within `optics.trained_gaps_um`.

    A parameter is a logarithm, so one step changes every gap by the same share. Past an end of the
    range it is reflected, since a gap clamped there would have no gradient to come back by.
    """

    def __init__(self, optics: Optics) -> None:
        super().__init__()
        assert optics.trained_gaps_um
        self._optics, (self._shortest_um, self._longest_um) = optics, optics.trained_gaps_um
        self._start_um = torch.tensor(optics.gaps_um, dtype=torch.float64)
        self.log_stretch = nn.Parameter(torch.zeros(len(optics.gaps_um)))

    def forward(self) -> Tensor:
        """How much longer each gap is than it started, in µm."""
        span = math.log(self._longest_um / self._shortest_um)
        place = (self._start_um / self._shortest_um).log() + self.log_stretch.cpu()
        folded = place % (2 * span)
        within = torch.where(folded <= span, folded, 2 * span - folded)
        return self._shortest_um * within.exp() - self._start_um

    def optics(self) -> Optics:
        """The stack's optics with the gaps as they now are, to a nanometre."""
        gaps_um = (self._start_um + self().detach()).round(decimals=3)
        spacing_um = tuple(gaps_um.clamp(self._shortest_um, self._longest_um).tolist())
        return self._optics.model_copy(update={"spacing_um": spacing_um})
