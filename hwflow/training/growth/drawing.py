"""Turn a model of braids into a design, with the crossings where the search left them."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hwflow.design.circuit import NO_PORT, Circuit, Heater
from hwflow.design.elements import Kind
from hwflow.design.encoder import Encoder
from hwflow.design.network import Design, Detectors
from hwflow.design.passes.delays import settle_delays
from hwflow.design.passes.netlist import Element, Netlist, assemble
from hwflow.design.passes.placement import Placement
from hwflow.design.passes.route import route_through
from hwflow.design.response import IDEAL
from hwflow.training.growth.braid import Braid
from hwflow.training.growth.model import Model
from hwflow.training.growth.trims import Trim
from hwflow.training.growth.untangling import Order
from hwflow.training.growth.usage import TRIM_BIAS_RAD


def drawn(model: Model, trims: Sequence[Trim], source: Design) -> Design:
    """`source` with the model's layers. A hidden layer is as wide as the outputs that it uses."""
    layers = []
    for number, (layer, braid) in enumerate(zip(source.layers, model.braids, strict=True)):
        fed, read = model.fed[number], model.read[number]
        heated = {(trim.column, trim.line) for trim in trims if trim.layer == number}
        circuit = _circuit(braid, Order.of(braid, fed), heated, read)
        if not number:
            inputs = np.full(len(layer.circuit.inputs), NO_PORT, np.int32)
            inputs[fed] = circuit.inputs
            circuit = replace(circuit, inputs=inputs)
        detectors = Detectors(np.exp(braid.log_gain[read]), braid.offset[read])
        encoder = layer.encoder and Encoder(layer.encoder.kind)
        layers.append(
            replace(layer, circuit=circuit, gain=1.0, detectors=detectors, encoder=encoder)
        )
    return replace(source, layers=tuple(layers), response=IDEAL)


def _circuit(braid: Braid, order: Order, heated: set[tuple[int, int]], read: np.ndarray) -> Circuit:
    """The compiler's lines stay on their side of an MZI. `carrier` says which has whose light."""
    count = len(order.lines)
    carrier, elements, step_at = np.arange(count), [], {}
    wires: list[np.ndarray] = []
    for column, (partner, wire) in enumerate(zip(order.partner, order.wire, strict=True)):
        for own, line in enumerate(order.lines.tolist()):
            if (column, line) in heated:
                elements += _trim(int(carrier[own]), 2 * column)
        for upper in np.flatnonzero(wire < wire[partner]):
            pair = int(carrier[upper]), int(carrier[partner[upper]])
            elements += _mzi(pair, braid.coupling[column, order.lines[upper]], 2 * column + 1)
        if (partner != np.arange(count)).any():
            step_at[2.0 * column + 1] = len(wires)
            wires.append(wire[carrier.argsort()])
        carrier = carrier[partner]
    outputs = carrier[np.searchsorted(order.lines, braid.line_of[read])]
    netlist = Netlist(count, elements, np.arange(count), outputs)
    placement = Placement(netlist, step_at, np.array(wires or [order.wire[0]]))
    circuit = assemble(settle_delays(route_through(placement, crossing_phase_rad=0.0)))
    return replace(circuit, heater=circuit.has_heater * np.uint8(Heater.DRIVEN))


def _trim(line: int, column: int) -> list[Element]:
    """Unpowered for the time being, or `settle_delays` would lower its bias to save power."""
    heater = Element(Kind.PHASE, (line,), TRIM_BIAS_RAD, Heater.UNPOWERED, column=column)
    return [heater, Element(Kind.DELAY, (line,), -TRIM_BIAS_RAD)]


def _mzi(lines: tuple[int, int], coupling: complex, column: int) -> list[Element]:
    """An MZI is i·e^{iθ/2}·[[sin, cos], [cos, −sin]] of θ/2. Delays make the coupling of it."""
    (upper, lower), theta_rad = lines, 2 * math.atan(abs(coupling))
    lead_rad, common_rad = cmath.phase(-coupling), (math.pi + theta_rad) / 2
    return [
        Element(Kind.DELAY, (lower,), lead_rad),
        Element(Kind.MZI, lines, theta_rad, Heater.DRIVEN, column=column),
        Element(Kind.DELAY, (upper,), -common_rad - lead_rad),
        Element(Kind.DELAY, (lower,), -common_rad),
    ]
