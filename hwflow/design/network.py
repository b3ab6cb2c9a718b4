"""A whole classifier: an optional free-space front end, then optional mesh layers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hwflow.config.mesh import Topology
from hwflow.design.activation import Activation, usual_activation
from hwflow.design.circuit import NO_PORT, Circuit
from hwflow.design.elements import Kind
from hwflow.design.encoder import Encoder
from hwflow.design.encoder.feed import Feed, feed_for
from hwflow.design.free_space import FreeSpace
from hwflow.design.response import IDEAL, DeviceResponse
from hwflow.design.splicing import in_series
from hwflow.design.target import CLASSES, Target


@dataclass(frozen=True, eq=False)
class Features:
    """How a sample becomes the fields at a mesh's inputs: (features − offset)·scale."""

    fft_side: int | None
    """Side of the central square of the shifted orthonormal FFT; None takes the values as given."""
    offset: np.ndarray
    scale: np.ndarray
    reference: float | None = None
    """A constant field on one more input, the last. Without it |Wx| is the same for x and −x."""

    @property
    def inputs(self) -> int:
        return len(self.scale) + (self.reference is not None)


@dataclass(frozen=True, eq=False)
class Detectors:
    """Each detector's own electronics, with a value for each output of a layer."""

    gain: np.ndarray
    """Multiplies the layer's gain."""
    offset: np.ndarray


@dataclass(frozen=True, eq=False)
class MeshLayer:
    """A circuit and its detectors, which read r = gain·|field|.

    The next layer's input fields are softplus(r); the last layer's r² are the class scores.
    With `detectors`, r has each one's gain too, and these are softplus(r + offset) and r² + offset.
    An `activation` takes the place of the softplus or the square.
    """

    circuit: Circuit
    gain: float = 1.0
    detectors: Detectors | None = None
    encoder: Encoder | None = None
    """With none, each input has a port of its own."""
    activation: Activation | None = None
    topology: Topology = "svd"
    """The mesh that its circuit started as."""

    def feed(self, response: DeviceResponse, wire_db: np.ndarray | None = None) -> Feed | None:
        """The encoder's circuit, if there is an encoder and an input for it to make."""
        if self.encoder is None or (self.circuit.inputs == NO_PORT).all():
            return None
        return feed_for(self.circuit, self.encoder.kind, response, wire_db)

    def fed_circuit(self, response: DeviceResponse) -> Circuit:
        """The circuit behind its encoder, whose heaters have their mean phases."""
        if not (self.encoder and (feed := self.feed(response))):
            return self.circuit
        fields = self.encoder.typical_fields(len(self.circuit.inputs))
        return in_series(feed.driven_at(feed.law.phases_rad(fields).mean(0)), self.circuit)


@dataclass(frozen=True, eq=False)
class Design:
    """Everything that defines a network's function: its masks, its mesh layers and its electronics.

    Training makes one, and `Run.design` reads it. `circuits` are its layers' meshes, and
    `fed_circuits` the same behind their encoders.
    """

    classes: tuple[str, ...] = ()
    """The names of the classes or numbers. Empty where the light itself is the result."""
    input_shape: tuple[int, ...] = ()
    free_space: FreeSpace | None = None
    features: Features | None = None
    """Present where samples go straight to a mesh."""
    layers: tuple[MeshLayer, ...] = ()
    response: DeviceResponse = IDEAL
    """The couplers and crossings that the design was fitted to."""
    is_built: bool = False
    """Whether its circuits are those of one layout, with phases that cancel that layout's heat."""
    target: Target = CLASSES

    @property
    def circuits(self) -> list[Circuit]:
        return [layer.circuit for layer in self.layers]

    @property
    def activations(self) -> tuple[Activation, ...]:
        """Each layer's own or, where it names none, the usual one."""
        return tuple(
            layer.activation or usual_activation(is_last=number == len(self.layers))
            for number, layer in enumerate(self.layers, 1)
        )

    @cached_property
    def fed_circuits(self) -> list[Circuit]:
        """The circuits with their encoders."""
        return [layer.fed_circuit(self.response) for layer in self.layers]

    @property
    def has_readout(self) -> bool:
        """Whether electronics make scores of its light. Without them, the light is its result."""
        return bool(self.classes)

    @property
    def keeps_output_phases(self) -> bool:
        """Classes and numbers are read as power. A matrix's outputs are fields."""
        return not self.has_readout

    def count(self, kind: Kind) -> int:
        return sum(circuit.count(kind) for circuit in self.fed_circuits)

    def static_power_mw(self, power_per_pi_mw: float) -> float:
        """Of all heaters, the encoders' at their mean, before any heat is cancelled."""
        return sum(float(each.power_mw(power_per_pi_mw).sum()) for each in self.fed_circuits)

    def with_response(self, response: DeviceResponse) -> "Design":
        """The design on other devices, with gains that keep each layer's mean output power."""
        if response == self.response:
            return self
        layers = []
        for layer in self.layers:
            before = np.linalg.norm(layer.circuit.matrix(self.response))
            after = np.linalg.norm(layer.circuit.matrix(response))
            layers.append(replace(layer, gain=layer.gain * float(before / after if after else 1)))
        return replace(self, layers=tuple(layers), response=response)

    def with_circuits(self, circuits: Iterable[Circuit]) -> "Design":
        pairs = zip(self.layers, circuits, strict=True)
        return replace(self, layers=tuple(replace(layer, circuit=new) for layer, new in pairs))
