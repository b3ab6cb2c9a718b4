"""Fold everything without a heater into the wiring."""

import numpy as np

from hwflow.design.circuit import TWO_PI, Circuit, Heater, Kind, Part
from hwflow.design.passes.netlist import Element, Netlist


def fold(circuit: Circuit) -> Netlist:
    """Keep the heated elements, and the fixed phase that light gathers between them as delays.

    At θ = 0 an MZI is a crossing of phase π/2, and an attenuator is that phase alone.
    """
    line_on, gathered = np.arange(circuit.wires), np.zeros(circuit.wires)
    heated, elements = circuit.has_heater, []
    for members in circuit.by_column():
        kind = Kind(circuit.kind[members[0]])
        sides = np.arange(2 if kind in (Kind.MZI, Kind.CROSSING) else 1)
        for index in members[heated[members]].tolist():
            wire, phase_rad = int(circuit.wire[index]), float(circuit.phase_rad[index])
            lines = tuple(line_on[wire : wire + len(sides)].tolist())
            elements += _spend(gathered, lines)
            heater, part = Heater(circuit.heater[index]), Part(circuit.part[index])
            elements.append(Element(kind, lines, phase_rad, heater, part, wire))

        passive = members[~heated[members]]
        wires = circuit.wire[passive, None] + sides
        is_mzi = kind in (Kind.MZI, Kind.ATTENUATOR)
        added = np.pi / 2 if is_mzi else circuit.phase_rad[passive, None]
        gathered[line_on[wires]] = (gathered[line_on[wires]] + added) % TWO_PI
        line_on[wires] = line_on[wires[:, ::-1]]
    elements += _spend(gathered, tuple(range(circuit.wires)))
    outputs = np.append(line_on, -1).astype(np.int32)[circuit.outputs]
    return Netlist(circuit.wires, elements, circuit.inputs, outputs)


def _spend(gathered: np.ndarray, lines: tuple[int, ...]) -> list[Element]:
    """Turn the phase gathered on `lines` into delays."""
    delays = [Element(Kind.DELAY, (n,), float(gathered[n])) for n in lines if gathered[n]]
    gathered[list(lines)] = 0
    return delays
