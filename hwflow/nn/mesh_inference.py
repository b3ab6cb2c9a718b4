"""Send the same samples through a network of meshes many times, as its phases change.

It gives what `Network.respond` does, with no gradient and several times sooner. Each layer is one
product of real matrices, and the samples go through in parts that stay in the processor's cache.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from hwflow.design.activation import SOFTPLUS
from hwflow.nn.network import Network, Stage
from hwflow.nn.softplus import softplus_detectors
from hwflow.nn.trainable import LayerErrors

_VALUES_AT_ONCE = 70_000
_ROUNDING = 1e-6
"""Of the largest singular value. Single precision holds nothing of a direction below this."""
_NO_ERRORS = LayerErrors()


class MeshInference:
    """Calling it gives the network's outputs for `encoded`, under its phases as they then are.

    The network has no masks, and detectors behind each layer. Its electronics must stay as they
    are.
    """

    @torch.no_grad()
    def __init__(self, model: Network, encoded: Tensor) -> None:
        self._stages, design = model.stages, model.source
        coordinates, self._basis = _in_a_real_basis(self._stages[0].entering(encoded, _NO_ERRORS))
        widest = max(len(stage.outputs) for stage in self._stages)
        parts = -(-len(encoded) * widest // _VALUES_AT_ONCE) if encoded.is_cpu else 1
        self._parts = coordinates.tensor_split(max(parts, 1))
        self._detectors = [
            softplus_detectors(stage, len(layer.circuit.outputs))
            if encoded.is_cpu and activation == SOFTPLUS
            else partial(_any_detectors, stage)
            for stage, layer, activation in zip(
                self._stages, design.layers, design.activations, strict=True
            )
        ]

    @torch.no_grad()
    def __call__(self) -> Tensor:
        first, *later = (stage.mesh.matrix(self._basis.device) for stage in self._stages)
        products = [_product_with(matrix) for matrix in (first @ self._basis.T, *later)]
        return torch.cat([self._respond(part, products) for part in self._parts])

    def _respond(self, values: Tensor, products: list[Callable[[Tensor], Tensor]]) -> Tensor:
        for number, stage in enumerate(self._stages):
            fields = stage.entering(values, _NO_ERRORS) if number else values
            values = self._detectors[number](products[number](fields))
        return values


def _any_detectors(stage: Stage, parts: Tensor) -> Tensor:
    real, imaginary = parts.tensor_split(2, 1)
    return stage.detected(real.square().addcmul_(imaginary, imaginary))


def _in_a_real_basis(fields: Tensor) -> tuple[Tensor, Tensor]:
    """Real (samples, rank) and complex (rank, inputs), whose product is `fields`.

    The spectrum of a real image is symmetric, so its rank is about half its count of real numbers.
    """
    parts = torch.view_as_real(fields.to(torch.complex128)).flatten(1)
    _, singular, directions = torch.linalg.svd(parts, full_matrices=False)
    directions = directions[singular >= _ROUNDING * singular[:1].sum()]
    basis = torch.complex(directions[:, 0::2], directions[:, 1::2])
    return (parts @ directions.T).float(), basis.to(torch.complex64)


def _product_with(matrix: Tensor) -> Callable[[Tensor], Tensor]:
    """From (samples, inputs) fields to their outputs' real parts, and then the imaginary ones."""
    weights = torch.cat([matrix.real, matrix.imag])
    # On AMD's processors, oneDNN is twice as fast as the MKL that torch would use.
    is_quick = weights.is_cpu and weights.numel() and torch.backends.mkldnn.is_available()
    weights = weights.to_mkldnn() if is_quick else weights

    def product(fields: Tensor) -> Tensor:
        if fields.is_complex():
            leaving = fields @ matrix.T
            return torch.cat([leaving.real, leaving.imag], 1)
        fields = fields.float().to_mkldnn() if is_quick else fields.float()
        return functional.linear(fields, weights).to_dense()

    return product
