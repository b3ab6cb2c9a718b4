"""Small mask stacks for the tests."""

from dataclasses import replace

import numpy as np

from hwflow.config.optics import Optics, Quantize
from hwflow.config.process import load_process
from hwflow.design.free_space import initial_free_space

SMALL = {"size": (12, 16), "layers": 2, "pitch_um": 8.0, "spacing_um": 1500.0}


def stack(process="etched-silica", classes=3, **optics):
    """Masks of wholly random phases."""
    settings = Optics(**SMALL | {"initial_phase_rad": 10} | optics)
    rng = np.random.default_rng(0)
    return initial_free_space(settings, load_process(process), (8, 8), classes, rng)


def quantised(free_space, **quantize):
    return free_space.rounded(free_space.plate.levels_rad(Quantize(**quantize)))


def lens(x_px, y_px, size=(40, 48), focus_um=12000.0):
    """One mask that focuses a plane wave right of and above the axis, seen from the detector."""
    blank = stack(size=size, layers=1, spacing_um=(600.0, focus_um), classes=None)
    y = ((size[0] - 1) / 2 - np.arange(size[0]) - y_px)[:, None] * 8.0
    x = (np.arange(size[1]) - (size[1] - 1) / 2 - x_px) * 8.0
    # Every ray takes the same time to the focus, so the glass is thickest where the path is least.
    delay_rad = -2 * np.pi / 0.532 * np.sqrt(x**2 + y**2 + focus_um**2)
    return replace(blank, phase_rad=delay_rad[None])
