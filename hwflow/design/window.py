"""Stacks whose result is the light in a central window of their last plane."""

from dataclasses import replace

import numpy as np

from hwflow.config.optics import Optics
from hwflow.design.free_space import FreeSpace
from hwflow.errors import InputError

_OF_A_CAMERA = ("readout", "binning", "response", "detector_size", "convolution")
_OF_AN_IMAGE = ("encoding", "input_size", "input_tiles", "normalize_contrast", "output_size")


def check_window(
    optics: Optics, readout: str, input_shape: tuple[int, ...], window: tuple[int, ...]
) -> None:
    """Refuse settings that this `readout` would ignore, and fields that the masks cannot hold."""
    unused = _OF_A_CAMERA + _OF_AN_IMAGE * (readout == "field")
    if given := [key for key in unused if getattr(optics, key) != Optics.model_fields[key].default]:
        listed = ", ".join(f"model.optics.{key}" for key in given)
        raise InputError(f"The masks' {readout}s are their result as they are. Remove {listed}.")
    needed = np.maximum(input_shape, window)
    if readout == "field" and (needed > optics.shape).any():
        raise InputError(
            "Fields lie on the masks' own grid, so model.optics.size must be at least "
            f"{needed.tolist()}."
        )


def with_window(stack: FreeSpace, readout: str, window: tuple[int, ...]) -> FreeSpace:
    """The stack with no camera or electronics behind it. `readout` is `image` or `field`."""
    optics, nothing = stack.optics.model_copy(update={"camera": None}), np.zeros(0)
    return replace(
        stack,
        optics=optics,
        readout=readout,
        weight=nothing,
        bias=nothing,
        window=(window[0], window[1]),
    )
