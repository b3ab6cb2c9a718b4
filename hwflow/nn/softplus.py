"""The usual detectors of a hidden layer in one pass over memory, where torch would take seven."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from hwflow.design.compiling import compiled
from hwflow.nn.network import Stage
from hwflow.nn.threads import as_array

_SQUARINGS = 5
_EXP = np.array([1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1, 1], np.float32)
"""Taylor's series, from the highest power down."""
_TWICE_ATANH = np.array([2 / power for power in range(11, 0, -2)], np.float32)
"""The same of 2·atanh(z)/z, in z²."""
_STRAIGHT_FROM = np.float32(16)
"""Beyond this, single precision cannot tell a softplus from its asymptote."""


def softplus_detectors(stage: Stage, outputs: int) -> Callable[[Tensor], Tensor]:
    """`stage.detected` for a layer of so many outputs that ends in a softplus, with no gradient.

    It takes the real parts of the fields on the outputs that have a port, and then their imaginary
    parts.
    """
    ported = stage.outputs
    in_the_dark = stage.detected(torch.zeros(1, len(ported)))
    squared_gain = as_array(stage.squared_gain().expand(outputs)[ported])
    offset = as_array((torch.zeros(outputs) if stage.offset is None else stage.offset)[ported])

    def detected(parts: Tensor) -> Tensor:
        values = torch.from_numpy(_detect(as_array(parts), squared_gain, offset))
        if len(ported) == outputs:
            return values
        return in_the_dark.repeat(len(values), 1).index_copy_(1, ported, values)

    return detected


@compiled(fastmath=True, error_model="numpy")
def _detect(parts: np.ndarray, squared_gain: np.ndarray, offset: np.ndarray) -> np.ndarray:
    count = len(offset)
    values = np.empty((len(parts), count), np.float32)
    for sample in range(len(parts)):
        real, imaginary = parts[sample, :count], parts[sample, count:]
        for n in range(count):
            power = real[n] * real[n] + imaginary[n] * imaginary[n]
            values[sample, n] = np.sqrt(squared_gain[n] * power) + offset[n]
    # One long loop leaves no short rows' ends outside the vectors.
    flat = values.ravel()
    for n in range(len(flat)):
        flat[n] = _softplus(flat[n])
    return values


@compiled(fastmath=True, error_model="numpy", inline="always")
def _softplus(x: np.float32) -> np.float32:
    """max(x, 0) + ln(1 + e^−|x|), to 2·10⁻⁶. LLVM cannot vectorise a call of `exp` or `log`."""
    small = _polynomial(_EXP, min(abs(x), _STRAIGHT_FROM) * np.float32(-(2.0**-_SQUARINGS)))
    for _ in range(_SQUARINGS):
        small *= small
    z = small / (np.float32(2) + small)
    return max(x, np.float32(0)) + z * _polynomial(_TWICE_ATANH, z * z)


@compiled(fastmath=True, inline="always")
def _polynomial(coefficients: np.ndarray, x: np.float32) -> np.float32:
    total = coefficients[0]
    for index in range(1, len(coefficients)):
        total = total * x + coefficients[index]
    return total
