"""The torch model of any design."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.design.activation import Activation
from hwflow.design.circuit import Circuit
from hwflow.design.network import Design, Detectors, Features, MeshLayer
from hwflow.design.response import DeviceResponse
from hwflow.nn.activation import passed_on
from hwflow.nn.encoder import EncoderNet
from hwflow.nn.features import encode
from hwflow.nn.mesh.interferometer import Interferometer
from hwflow.nn.trainable import AS_DESIGNED, SAMPLES_AT_ONCE, HardwareErrors, LayerErrors, Trainable
from hwflow.nn.window import stack_model

_LARGEST_LOG_GAIN = 40


class Stage(nn.Module):
    """One mesh layer with its electronics: all its input fields in, a value for each output out.

    The values are the next layer's input fields or, from the last layer, the class scores. Only
    inputs and outputs that have a port go through the mesh, as pruning leaves most without one.
    """

    inputs: Tensor
    outputs: Tensor

    def __init__(self, layer: MeshLayer, response: DeviceResponse, activation: Activation) -> None:
        super().__init__()
        self._circuit = circuit = layer.circuit
        self._source, self._activation = layer, activation
        inputs, outputs = np.flatnonzero(circuit.inputs >= 0), np.flatnonzero(circuit.outputs >= 0)
        self.register_buffer("inputs", torch.from_numpy(inputs), persistent=False)
        self.register_buffer("outputs", torch.from_numpy(outputs), persistent=False)
        ported = replace(circuit, inputs=circuit.inputs[inputs], outputs=circuit.outputs[outputs])
        self.encoder = EncoderNet(layer, response) if layer.encoder else None
        self.mesh = Interferometer(ported, response)
        self.log_gain = nn.Parameter(torch.tensor(math.log(layer.gain)))
        own = layer.detectors
        self.own_log_gain = nn.Parameter(torch.tensor(np.log(own.gain)).float()) if own else None
        self.offset = nn.Parameter(torch.tensor(own.offset).float()) if own else None

    def forward(self, values: Tensor, errors: LayerErrors) -> Tensor:
        field = self.entering(values, errors)
        out = self.mesh(field, errors.mesh)
        power = (out * out.conj()).real
        if errors.noise_share:
            launched = field.abs().square().sum(1, keepdim=True)
            # Modulators share a mean power. An encoder launches the whole laser for every sample.
            launched = launched if self.encoder else launched.mean()
            power = (power + errors.noise_share * launched * torch.randn_like(power)).clamp(min=0)
        return self.detected(power)

    def fields(self, values: Tensor, errors: LayerErrors) -> Tensor:
        """The complex field on each output, with no detector or gain behind it."""
        return self._on_every_output(self.mesh(self.entering(values, errors), errors.mesh))

    def layer(self) -> MeshLayer:
        ports = self._circuit
        circuit = replace(self.mesh.circuit(), inputs=ports.inputs, outputs=ports.outputs)
        return self.with_electronics(circuit)

    def with_electronics(self, circuit: Circuit, gain: float = 1.0) -> MeshLayer:
        """A layer of `circuit`, with this one's encoder and detectors and `gain` times its gain."""
        detectors, encoder = None, self.encoder.design() if self.encoder else None
        if self.own_log_gain is not None and self.offset is not None:
            own = self.own_log_gain.double().exp(), self.offset.double()
            detectors = Detectors(*(values.numpy(force=True) for values in own))
        gain *= math.exp(self.log_gain.item())
        return replace(
            self._source, circuit=circuit, gain=gain, detectors=detectors, encoder=encoder
        )

    def entering(self, values: Tensor, errors: LayerErrors) -> Tensor:
        """The fields on the inputs that have a port."""
        field = self.encoder(values, errors.encoder) if self.encoder else values
        return field.index_select(1, self.inputs) if len(self.inputs) < field.shape[1] else field

    def _on_every_output(self, power: Tensor) -> Tensor:
        """An output with no port reads zero."""
        count = len(self._circuit.outputs)
        if len(self.outputs) == count:
            return power
        return power.new_zeros(len(power), count).index_copy(1, self.outputs, power)

    def detected(self, power: Tensor) -> Tensor:
        """The value of every output, from the powers on those that have a port."""
        squared = self._on_every_output(power) * self.squared_gain()
        return passed_on(squared, self.offset, self._activation)

    def squared_gain(self) -> Tensor:
        """What multiplies the power on every output, or on each."""
        own = self.own_log_gain
        return (2 * (self.log_gain if own is None else self.log_gain + own)).exp()


class Network(Trainable):
    """A whole design as a torch module, with its masks, meshes and electronics.

    It takes a batch of samples, as a `Split` holds them, and gives what the design's target names:
    class scores, numbers, images or fields.

    Args:
        design: The design, whose phases and weights become the parameters.

    Example:
        >>> import torch
        >>> from hwflow.flow import Run
        >>> from hwflow.nn import Network
        >>> network = Network(Run("runs/wine").design())  # doctest: +SKIP
        >>> network(torch.from_numpy(samples)).argmax(1)  # doctest: +SKIP
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.source = design
        self.free_space = stack_model(design.free_space) if design.free_space else None
        self.stages = [
            Stage(layer, design.response, activation)
            for layer, activation in zip(design.layers, design.activations, strict=True)
        ]
        self.layers = nn.ModuleList(self.stages)

    def encode(self, samples: Tensor) -> Tensor:
        return encode(samples, self.source.features) if self.source.features else samples

    def respond(self, encoded: Tensor, errors: HardwareErrors = AS_DESIGNED) -> Tensor:
        values = self.free_space(encoded, errors.plates) if self.free_space else encoded
        by_layer = errors.layers or [LayerErrors()] * len(self.stages)
        gives_fields = self.source.keeps_output_phases
        for stage, made in zip(self.stages, by_layer, strict=True):
            values = stage.fields(values, made) if gives_fields else stage(values, made)
        return values

    @property
    def encoding(self) -> Features | None:
        return self.source.features

    @property
    def samples_at_once(self) -> int:
        if not self.free_space:
            return SAMPLES_AT_ONCE
        return min(SAMPLES_AT_ONCE, self.free_space.samples_at_once)

    @property
    def penalty(self) -> Tensor | None:
        return self.free_space.penalty if self.free_space else None

    @property
    def draws_errors(self) -> bool:
        return bool(self.free_space and self.free_space.draws_errors)

    @property
    def stays_on_device(self) -> bool:
        return not self.free_space or self.free_space.stays_on_device

    def is_sound(self) -> bool:
        """A gain can also run away to zero, where the loss stays finite and nothing is learnt."""
        has_gain = all(stage.log_gain.abs() < _LARGEST_LOG_GAIN for stage in self.stages)
        return has_gain and super().is_sound()

    @torch.no_grad()
    def layer_inputs(self, encoded: Tensor) -> list[Tensor]:
        """The values that these samples bring to each mesh layer."""
        values = [self.free_space(encoded) if self.free_space else encoded]
        for stage in self.stages[:-1]:
            values.append(stage(values[-1], LayerErrors()))
        return values

    def design(self) -> Design:
        """The design with the parameters as they now are."""
        layers = tuple(stage.layer() for stage in self.stages)
        free_space = self.free_space.design() if self.free_space else None
        return replace(self.source, free_space=free_space, layers=layers)
