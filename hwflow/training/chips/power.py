"""How much a made chip's meshes may draw, and which heaters get the whole turns that it allows."""

import numpy as np

from hwflow.design.circuit import TWO_PI
from hwflow.errors import DesignCheckError

POWER_L1 = 3e-5
"""The weight of the heaters' summed phases in the loss of a made chip."""
MORE_POWER = 0.25
"""A made chip's meshes may draw this share more than the exported drives do."""
_FEWEST_SPARE_TURNS = 4
_ENCODER_MARGIN = 1.02
_WORTH_A_TURN_RAD = 0.15
_ROOM = 0.95
"""Turns are handed out up to this share of the power, which leaves training some to move in."""


def usual_cap_rad(nominal_rad: float) -> float:
    """The most that the meshes' drives may sum to, where the exported ones sum to `nominal_rad`."""
    return nominal_rad + max(MORE_POWER * nominal_rad, _FEWEST_SPARE_TURNS * TWO_PI)


def left_for_meshes_mw(most_power_mw: float, encoders_mw: float) -> float:
    if (left_mw := most_power_mw - _ENCODER_MARGIN * encoders_mw) <= 0:
        raise DesignCheckError(
            f"On this chip the encoders alone draw {encoders_mw:,.0f} mW, which leaves its meshes "
            f"none of the {most_power_mw:,.0f} mW allowed. Raise prune.budget.power_mw or, if "
            "the mount can take more heat, bench.max_power_mw."
        )
    return left_mw


def whole_turns_rad(
    drive_rad: np.ndarray, cap_rad: float, weight: np.ndarray | float = 1.0
) -> np.ndarray:
    """The multiple of 2π to add to each drive, after which any that is below zero stops there.

    A heater cannot cool, so a drive a little below zero costs nearly 2π. Those of the most negative
    drive × `weight` are lifted first, while their sum keeps within `cap_rad`.
    """
    turns_rad = np.fmod(drive_rad, TWO_PI) - drive_rad
    drive_rad = drive_rad + turns_rad
    order = np.argsort(drive_rad * weight)
    order = order[drive_rad[order] < -_WORTH_A_TURN_RAD]
    total_rad = drive_rad.clip(0).sum() + np.cumsum(drive_rad[order] + TWO_PI)
    turns_rad[order[total_rad <= _ROOM * cap_rad]] += TWO_PI
    return turns_rad
