"""Send the same samples through a network of meshes many times, as its phases change.

It gives what `Network.respond` does, with no gradient and several times sooner. Each layer is one
product of real matrices, and the samples go through in parts that stay in the processor's cache.
"""

import torch
from torch import Tensor
from torch.nn import functional

from hwflow.nn.network import Network
from hwflow.nn.trainable import LayerErrors

_VALUES_AT_ONCE = 70_000
_ROUNDING = 1e-6
"""Of the largest singular value. Single precision holds nothing of a direction below this."""
_NO_ERRORS = LayerErrors()


class MeshInference:
    """Calling it gives the network's outputs for `encoded`, under its phases as they then are.

    The network has no masks, and detectors behind each layer. Its encoders must stay as they are.
    """

    @torch.no_grad()
    def __init__(self, model: Network, encoded: Tensor) -> None:
        self._stages = model.stages
        coordinates, self._basis = _in_a_real_basis(self._stages[0].entering(encoded, _NO_ERRORS))
        widest = max(len(stage.outputs) for stage in self._stages)
        parts = -(-len(encoded) * widest // _VALUES_AT_ONCE) if encoded.is_cpu else 1
        self._parts = coordinates.tensor_split(max(parts, 1))

    @torch.no_grad()
    def __call__(self) -> Tensor:
        first, *later = (stage.mesh.matrix(self._basis.device) for stage in self._stages)
        matrices = [first @ self._basis.T, *later]
        weights = [torch.cat([matrix.real, matrix.imag]) for matrix in matrices]
        return torch.cat([self._respond(part, matrices, weights) for part in self._parts])

    def _respond(self, values: Tensor, matrices: list[Tensor], weights: list[Tensor]) -> Tensor:
        for number, stage in enumerate(self._stages):
            fields = stage.entering(values, _NO_ERRORS) if number else values
            if fields.is_complex():
                power = (fields @ matrices[number].T).abs().square()
            else:
                real, imaginary = _product(fields.float(), weights[number]).tensor_split(2, 1)
                power = real.square().addcmul_(imaginary, imaginary)
            values = stage.detected(power)
        return values


def _in_a_real_basis(fields: Tensor) -> tuple[Tensor, Tensor]:
    """Real (samples, rank) and complex (rank, inputs), whose product is `fields`.

    The spectrum of a real image is symmetric, so its rank is about half its count of real numbers.
    """
    parts = torch.view_as_real(fields.to(torch.complex128)).flatten(1)
    _, singular, directions = torch.linalg.svd(parts, full_matrices=False)
    directions = directions[singular >= _ROUNDING * singular[:1].sum()]
    basis = torch.complex(directions[:, 0::2], directions[:, 1::2])
    return (parts @ directions.T).float(), basis.to(torch.complex64)


def _product(values: Tensor, weights: Tensor) -> Tensor:
    """On AMD's processors, oneDNN is twice as fast as the MKL that torch would use."""
    if values.is_cpu and weights.numel() and torch.backends.mkldnn.is_available():
        return functional.linear(values.to_mkldnn(), weights.to_mkldnn()).to_dense()
    return functional.linear(values, weights)
