"""What every device's model says about itself."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

import numpy as np

from hwflow.devices.conditions import NOMINAL, Conditions

UNKNOWN_PHASE_RAD = math.pi / math.sqrt(3)
"""The standard deviation of a phase that could be anything."""


class Source(StrEnum):
    """Where a device's model comes from: `SOLVER`, a foundry's `FILE`, or `ASSUMED`."""

    SOLVER = "hwflow's solver"
    FILE = "foundry's file"
    ASSUMED = "assumed"


class Figure(Protocol):
    """A function of the conditions, with their broadcast shape. They default to nominal."""

    def __call__(self, conditions: Conditions = NOMINAL) -> np.ndarray: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    source: Source
    trust: str
    """How far the figures can be trusted, in words."""
    phase_sigma_rad: float = 0.0
    """Standard deviation of the error in phase that all such devices on a chip share."""
    notes: tuple[str, ...] = ()
    """Where the template's stated values and the simulated ones differ, and which is used."""


def amplitude(loss_db: np.ndarray | float) -> np.ndarray:
    """The factor on the field."""
    return 10 ** (-np.asarray(loss_db) / 20)


def decibels(power: np.ndarray | float) -> np.ndarray:
    """The loss of which that share of the power is left."""
    return -10 * np.log10(np.maximum(power, 1e-30))
