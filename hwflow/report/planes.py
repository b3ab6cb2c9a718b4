"""Planes of light and of phase, at the size of a figure."""

import math

import numpy as np

_MOST_PIXELS = 512


def thinned(plane: np.ndarray) -> np.ndarray:
    """No more pixels along a side than print can show, as a PDF would hold them all."""
    stride = math.ceil(max(plane.shape) / _MOST_PIXELS)
    return plane[::stride, ::stride]
