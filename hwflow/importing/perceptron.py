"""A multi-layer perceptron as plain arrays, whatever wrote it."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from hwflow.design.activation import Activation
from hwflow.nn.activation import activate

IDENTITY = Activation("identity")


@dataclass(frozen=True, eq=False)
class Dense:
    """One layer: activation(weight @ x + bias), with `weight` as (outputs, inputs)."""

    weight: np.ndarray
    bias: np.ndarray
    activation: Activation = IDENTITY

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The (samples, outputs) values ahead of the activation."""
        return values @ self.weight.T + self.bias

    def activated(self, sums: np.ndarray) -> np.ndarray:
        return activate(torch.from_numpy(sums), self.activation).numpy()


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Dense layers in series, in double precision.

    Example:
        >>> relu = Dense(np.eye(2), np.zeros(2), Activation("relu"))
        >>> Perceptron((relu,)).scores(np.array([[3.0, -1.0]]))
        array([[3., 0.]])
    """

    layers: tuple[Dense, ...]
    classes: tuple[str, ...] = ()
    """The class of each output, where the file names them."""

    @property
    def widths(self) -> list[int]:
        """The inputs, and then each layer's outputs."""
        return [self.layers[0].weight.shape[1], *(len(layer.bias) for layer in self.layers)]

    def scores(self, samples: np.ndarray) -> np.ndarray:
        """The (samples, outputs) values of the last layer. Images are flattened row by row."""
        values = samples.reshape(len(samples), -1)
        for layer in self.layers:
            values = layer.activated(layer.sums(values))
        return values

    def fed(self, factor: np.ndarray | float, shift: np.ndarray | float) -> "Perceptron":
        """The perceptron that does to x what this one does to factor·x + shift, input by input."""
        first, *others = self.layers
        bias = first.bias + (first.weight * shift).sum(1)
        return replace(
            self, layers=(replace(first, weight=first.weight * factor, bias=bias), *others)
        )

    def followed_by(self, matrix: np.ndarray, shift: np.ndarray) -> "Perceptron":
        """The perceptron that gives matrix @ y + shift, where this one gives y."""
        *others, last = self.layers
        only_reorders = np.isin(matrix, (0, 1)).all() and not shift.any()
        if last.activation != IDENTITY and not only_reorders:
            return replace(self, layers=(*self.layers, Dense(matrix, shift)))
        last = replace(last, weight=matrix @ last.weight, bias=matrix @ last.bias + shift)
        return replace(self, layers=(*others, last))

    def without_last_activation(self) -> "Perceptron":
        *others, last = self.layers
        return replace(self, layers=(*others, replace(last, activation=IDENTITY)))
