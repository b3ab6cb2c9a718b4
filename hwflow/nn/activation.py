"""From a layer's detectors to the values that it passes on, by `design.activation.FORMULAS`."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from hwflow.design.activation import SQUARE, Activation

# Keeps the gradient of a modulus finite on a dark port.
_DARK_POWER = 1e-20


def _elu(x: Tensor, depth: float, scale: float, width: float) -> Tensor:
    """ELU, SELU and CELU differ only in these three numbers."""
    return scale * width * functional.elu(x / width, depth / width)


_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "identity": lambda x: x,
    "softplus": functional.softplus,
    "relu": functional.relu,
    "leaky_relu": functional.leaky_relu,
    "clip": torch.clamp,
    "elu": _elu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
    "mish": functional.mish,
    "hard_swish": functional.hardswish,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "hard_sigmoid": lambda x, slope, middle: (slope * x + middle).clamp(0, 1),
    "softsign": functional.softsign,
}


def activate(x: Tensor, activation: Activation) -> Tensor:
    """The function alone, of signed values, for any activation but the square."""
    return _FUNCTIONS[activation.name](x, *activation.parameters)


def passed_on(power: Tensor, offset: Tensor | None, activation: Activation) -> Tensor:
    """The next layer's values or, from the last layer, the scores.

    Args:
        power: (samples, outputs) readings squared, r², with the gains already in them.
        offset: One for each output, or None.
        activation: The layer's.

    Example:
        >>> passed_on(torch.tensor([[9.0, 1.0]]), torch.tensor(-2.0), Activation("relu"))
        tensor([[1., 0.]])
    """
    is_square = activation.name == SQUARE.name
    values = power if is_square else (power + _DARK_POWER).sqrt()
    if offset is not None:
        values = values + offset
    if not is_square:
        values = activate(values, activation)
    if activation.reference is None:
        return values
    return functional.pad(values[:, :-1], (0, 1), value=activation.reference)
