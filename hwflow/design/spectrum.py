"""A source of finite bandwidth, as a few wavelengths of equal power that do not interfere."""

import math
from dataclasses import replace
from statistics import NormalDist, pstdev

from hwflow.config.process import Process
from hwflow.design.free_space import FreeSpace
from hwflow.design.plate import Plate

LINES_IN_TRAINING, LINES_IN_READ_BACK = 3, 7
WIDTH_PER_SIGMA = math.sqrt(8 * math.log(2))


def with_bandwidth(
    stack: FreeSpace,
    bandwidth_nm: float,
    process: Process | None = None,
    lines: int = LINES_IN_READ_BACK,
) -> FreeSpace:
    """The stack with more wavelengths round each of its own, whose powers its models average.

    Args:
        stack: One whose result is an image or a field is left as it is.
        bandwidth_nm: The full width at half maximum of a Gaussian spectrum.
        process: Gives the index at each wavelength. Without it, the index does not change.
        lines: An odd number. They split the spectrum evenly, and have its variance.

    Example:
        >>> ReliefNet(with_bandwidth(stack, 2.0, load_process("etched-silica")), oversample=4)
    """
    if not bandwidth_nm or stack.window:
        return stack
    middles = [NormalDist().inv_cdf((line + 0.5) / lines) for line in range(lines)]
    um_per_unit = bandwidth_nm / 1000 / WIDTH_PER_SIGMA / pstdev(middles)
    shifts_um = [um_per_unit * middle for middle in middles if middle]

    def shifted(plate: Plate, shift_um: float) -> Plate:
        wavelength_um = plate.wavelength_um + shift_um
        change = 0.0
        if process:
            index_at = process.material.index
            change = index_at(wavelength_um) - index_at(plate.wavelength_um)
        return replace(plate, wavelength_um=wavelength_um, index=plate.index + change)

    own = (stack.plate, *stack.other_plates)
    added = (shifted(plate, shift_um) for plate in own for shift_um in shifts_um)
    return replace(stack, other_plates=(*stack.other_plates, *added))
