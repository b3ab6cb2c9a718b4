"""A relief of real thickness, as thin slices with a short gap between each and the next."""

import math

import numpy as np

from hwflow.design.free_space import FreeSpace
from hwflow.design.propagation import Slabs

MAX_SLICES = 16
SLICE_PHASE_RAD = 0.1
"""The most that one slice may dephase a grating of two pixels' period."""


def slices_needed(stack: FreeSpace) -> int:
    """How many slices each of the stack's reliefs is crossed in."""
    plate, grating = stack.plate, 1 / (2 * stack.optics.pitch_um)
    if plate.thin:
        return 1
    dephasing_rad = math.pi * _top_um(stack) * plate.wavelength_um * grating**2
    return int(np.clip(math.ceil(dephasing_rad / SLICE_PHASE_RAD), 2, MAX_SLICES))


def slice_delay_rad(stack: FreeSpace, slices: int) -> float:
    """The delay of a slice that is full of material."""
    return math.tau * _top_um(stack) / stack.plate.wave_height_um / slices


def sliced_gaps(stack: FreeSpace, slices: int) -> list[Slabs]:
    """What fills the gap ahead of each slice, and the last gap.

    A slice's delay acts in its middle. Between middles, light sees the mean index.
    """
    plate, top_um = stack.plate, _top_um(stack)
    if slices == 1:
        return plate.gaps(stack.optics.gaps_um)
    mean_index, slice_um = (plate.index + plate.ambient_index) / 2, top_um / slices
    half, substrate = (slice_um / 2, mean_index), (plate.substrate_um, plate.substrate_index)
    *to_masks_um, to_detector_um = stack.optics.gaps_um
    gaps: list[Slabs] = []
    behind: Slabs = ()
    protrusion_um = 0.0
    for gap_um in to_masks_um:
        clear_um = gap_um - protrusion_um - plate.substrate_um - plate.plane_height_um
        gaps.append((*behind, (clear_um, plate.ambient_index), substrate, half))
        gaps += [((slice_um, mean_index),)] * (slices - 1)
        behind, protrusion_um = (half,), top_um - plate.plane_height_um
    return [*gaps, (half, (to_detector_um - protrusion_um, plate.ambient_index))]


def _top_um(stack: FreeSpace) -> float:
    deepest_um = stack.optics.relief_depth_um or stack.plate.wave_height_um
    return float(max(stack.heights_um.max(), deepest_um))
