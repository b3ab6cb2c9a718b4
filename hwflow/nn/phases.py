"""The one kind of optical parameter: a group of phases with a mask."""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

Role = Literal["shifter", "attenuator", "delay", "pixel"]


class Phases(nn.Module):
    """Phases in radians. Where `mask` is false the phase is pruned: zero, with no gradient."""

    mask: Tensor

    def __init__(self, phase_rad: np.ndarray, role: Role, mask: np.ndarray | None = None) -> None:
        super().__init__()
        self.role = role
        self.value = nn.Parameter(torch.tensor(phase_rad, dtype=torch.float32))
        kept = np.ones(phase_rad.shape, bool) if mask is None else mask
        self.register_buffer("mask", torch.tensor(kept))

    @property
    def is_heated(self) -> bool:
        return self.role in ("shifter", "attenuator")

    def forward(self) -> Tensor:
        return self.value * self.mask

    @torch.no_grad()
    def project(self) -> None:
        """Return to what hardware can do. A heater only adds phase: −0.01 rad costs nearly 2π."""
        if self.is_heated:
            self.value.clamp_(min=0).remainder_(2 * math.pi)
        self.value.mul_(self.mask)


def phase_groups(model: nn.Module) -> list[Phases]:
    """Every group of phases in `model`."""
    return [module for module in model.modules() if isinstance(module, Phases)]
