"""The one kind of optical parameter: a group of phases with a mask."""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

Role = Literal["shifter", "attenuator", "delay", "pixel", "tap"]


class Phases(nn.Module):
    """Phases in radians. Where `mask` is false the phase is pruned: zero, with no gradient.

    The taps of a convolution's kernels stand in for its mask's phases until that is made.
    """

    mask: Tensor

    def __init__(self, phase_rad: np.ndarray, role: Role, mask: np.ndarray | None = None) -> None:
        super().__init__()
        self.role = role
        self.stops_at_zero = self.is_heated
        """A heater only adds phase, so −0.01 rad costs nearly 2π: training does not go there."""
        self.top_rad: float | None = None
        """With one, they stand for heights from zero to this, and do not wrap."""
        self.value = nn.Parameter(torch.tensor(phase_rad, dtype=torch.float32))
        kept = np.ones(phase_rad.shape, bool) if mask is None else mask
        self.register_buffer("mask", torch.tensor(kept))

    @property
    def is_heated(self) -> bool:
        return self.role in ("shifter", "attenuator")

    def forward(self) -> Tensor:
        return self.value * self.mask

    @torch.no_grad()
    def magnitude(self) -> Tensor:
        """How far each phase is from zero: a heater's drive, or the short way round the circle."""
        return (
            self()
            if self.is_heated or self.top_rad
            else ((self() + math.pi) % math.tau - math.pi).abs()
        )

    @torch.no_grad()
    def prune(self, cut: Tensor) -> None:
        self.mask &= ~cut
        self.value.mul_(self.mask)

    @torch.no_grad()
    def project(self) -> None:
        """Return, after an update, to what the hardware can do."""
        if self.stops_at_zero or self.top_rad:
            self.value.clamp_(min=0, max=self.top_rad)
        if self.is_heated:
            self.value.sub_((self.value / math.tau).floor_(), alpha=math.tau)
        self.value.mul_(self.mask)


def joined(groups: list[Phases]) -> tuple[Tensor, Tensor]:
    """The values of flat groups end to end, and their masks."""
    if len(groups) == 1:
        return groups[0].value, groups[0].mask
    if not groups:
        return torch.zeros(0), torch.zeros(0, dtype=torch.bool)
    return torch.cat([group.value for group in groups]), torch.cat([group.mask for group in groups])


def phase_groups(model: nn.Module) -> list[Phases]:
    """Every group of phases in `model` that is not frozen."""
    groups = [module for module in model.modules() if isinstance(module, Phases)]
    return [group for group in groups if group.value.requires_grad]
