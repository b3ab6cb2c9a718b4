"""The torch model of any design."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.design.network import Design, MeshLayer
from hwflow.nn.features import encode
from hwflow.nn.free_space import FreeSpaceNet
from hwflow.nn.mesh.interferometer import Interferometer

# Keeps the gradient of a modulus finite on a dark port.
_DARK_POWER = 1e-20


class Stage(nn.Module):
    """One mesh layer with its detectors: input fields in, (gain·|output field|)² out.

    Only inputs and outputs that have a port take part, as pruning leaves most without one.
    """

    def __init__(self, layer: MeshLayer, coupler_db: float, crossing_db: float) -> None:
        super().__init__()
        self._circuit = circuit = layer.circuit
        self.inputs, self.outputs = (
            np.flatnonzero(circuit.inputs >= 0),
            np.flatnonzero(circuit.outputs >= 0),
        )
        ported = replace(
            circuit, inputs=circuit.inputs[self.inputs], outputs=circuit.outputs[self.outputs]
        )
        self.mesh = Interferometer(ported, coupler_db, crossing_db)
        self.log_gain = nn.Parameter(torch.tensor(math.log(layer.gain)))
        self.noise_share = 0.0
        """A detector's noise, as a share of the mean power that a lossless circuit would pass."""

    def forward(self, field: Tensor) -> Tensor:
        out = self.mesh(field)
        power = (out * out.conj()).real
        if self.noise_share:
            launched = field.abs().square().sum(1).mean()
            power = (power + self.noise_share * launched * torch.randn_like(power)).clamp(min=0)
        return power * (2 * self.log_gain).exp()

    def layer(self) -> MeshLayer:
        ports = self._circuit
        circuit = replace(self.mesh.circuit(), inputs=ports.inputs, outputs=ports.outputs)
        return MeshLayer(circuit, math.exp(self.log_gain.item()))


class _Patch(nn.Module):
    """From the values at the ports `given` to those `wanted`, which are zero where not given."""

    places: Tensor

    def __init__(self, given: np.ndarray, wanted: np.ndarray) -> None:
        super().__init__()
        self._is_straight = np.array_equal(given, wanted)
        places = np.where(np.isin(wanted, given), np.searchsorted(given, wanted), len(given))
        self.register_buffer("places", torch.from_numpy(places), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        return (
            values
            if self._is_straight
            else nn.functional.pad(values, (0, 1)).index_select(1, self.places)
        )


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
        self.patches = nn.ModuleList()
        if circuits := design.circuits:
            given = [np.arange(len(circuits[0].inputs)), *(stage.outputs for stage in self.stages)]
            wanted = [
                *(stage.inputs for stage in self.stages),
                np.arange(len(circuits[-1].outputs)),
            ]
            self.patches.extend(map(_Patch, given, wanted))

    def forward(self, samples: Tensor) -> Tensor:
        return self.classify(self.encode(samples))

    def encode(self, samples: Tensor) -> Tensor:
        """The part with no parameters, which training does once for the whole dataset."""
        return encode(samples, self.source.features) if self.source.features else samples

    def classify(self, encoded: Tensor) -> Tensor:
        values = self.free_space(encoded) if self.free_space else encoded
        for index, patch in enumerate(self.patches):
            values = patch(values)
            if index < len(self.stages):
                values = self.stages[index](remodulate(values) if index else values)
        return values

    def design(self) -> Design:
        """The design with the parameters as they now are."""
        layers = tuple(stage.layer() for stage in self.stages)
        free_space = self.free_space.design() if self.free_space else None
        return replace(self.source, free_space=free_space, layers=layers)


def remodulate(power: Tensor) -> Tensor:
    """The next layer's input fields: softplus of the detected modulus, so never quite dark."""
    return nn.functional.softplus((power + _DARK_POWER).sqrt())
