"""The torch model of any design."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from hwflow.design.network import Design, MeshLayer
from hwflow.nn.features import encode
from hwflow.nn.free_space import FreeSpaceNet
from hwflow.nn.mesh.interferometer import Interferometer

# Keeps the gradient of a modulus finite on a dark port.
_DARK_POWER = 1e-20


class Stage(nn.Module):
    """One mesh layer with its detectors: input fields in, (gain·|output field|)² out."""

    def __init__(self, layer: MeshLayer, coupler_db: float, crossing_db: float) -> None:
        super().__init__()
        self.mesh = Interferometer(layer.circuit, coupler_db, crossing_db)
        self.log_gain = nn.Parameter(torch.tensor(math.log(layer.gain)))
        self._inputs, self._outputs = layer.circuit.inputs >= 0, layer.circuit.outputs >= 0
        self.noise_share = 0.0
        """A detector's noise, as a share of the mean power that a lossless circuit would pass."""

    def forward(self, field: Tensor) -> Tensor:
        real, imag = torch.view_as_real(self.mesh(field)).unbind(-1)
        power = real * real + imag * imag
        if self.noise_share:
            launched = field[:, self._inputs].abs().square().sum(1).mean()
            noise = torch.randn_like(power) * power.new_tensor(self._outputs)
            power = (power + self.noise_share * launched * noise).clamp(min=0)
        return power * (2 * self.log_gain).exp()


class Network(nn.Module):
    """Samples in, class scores out."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.source = design
        self.free_space = FreeSpaceNet(design.free_space) if design.free_space else None
        self.stages = [
            Stage(layer, design.coupler_db, design.crossing_db) for layer in design.layers
        ]
        self.layers = nn.ModuleList(self.stages)

    def forward(self, samples: Tensor) -> Tensor:
        return self.classify(self.encode(samples))

    def encode(self, samples: Tensor) -> Tensor:
        """The part with no parameters, which training does once for the whole dataset."""
        return encode(samples, self.source.features) if self.source.features else samples

    def classify(self, encoded: Tensor) -> Tensor:
        values = self.free_space(encoded) if self.free_space else encoded
        for index, stage in enumerate(self.stages):
            values = stage(remodulate(values) if index else values)
        return values

    def design(self) -> Design:
        """The design with the parameters as they now are."""
        layers = [MeshLayer(s.mesh.circuit(), math.exp(s.log_gain.item())) for s in self.stages]
        free_space = self.free_space.design() if self.free_space else None
        return replace(self.source, free_space=free_space, layers=tuple(layers))


def remodulate(power: Tensor) -> Tensor:
    """The next layer's input fields: softplus of the detected modulus, so never quite dark."""
    return nn.functional.softplus((power + _DARK_POWER).sqrt())
