"""A circuit without its geometry: elements on lines.

A wire is a place on the chip; a line is a route that light follows from one end of the circuit to
the other. It changes wire at a crossing, and stays on its own side through an MZI.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hwflow.design.circuit import Circuit, Heater, Kind, Part


class Element(NamedTuple):
    kind: Kind
    lines: tuple[int, ...]
    """For an MZI, the upper line, then the lower. A crossing only adds its phase to both."""
    phase_rad: float
    heater: Heater = Heater.ABSENT
    part: Part = Part.U
    wire: int = 0
    """Where it lay before folding, which is a first guess at where it should lie."""
    column: float = 0
    """Its place along the circuit, once scheduled. Fractions fit between whole columns."""


@dataclass(frozen=True, eq=False)
class Netlist:
    """Elements in the order that light meets them. Line n starts on wire n."""

    lines: int
    elements: list[Element]
    inputs: np.ndarray
    """The line of each input, or -1."""
    outputs: np.ndarray
    """The line of each output, or -1."""

    def renamed(self, new: np.ndarray) -> "Netlist":
        """Line n becomes `new[n]`. One that becomes -1 must be empty, and loses its ports."""
        names, ports = new.tolist(), np.append(new, -1).astype(np.int32)
        elements = [e._replace(lines=tuple(names[n] for n in e.lines)) for e in self.elements]
        return Netlist(int(ports.max()) + 1, elements, ports[self.inputs], ports[self.outputs])

    def ported(self, ports: np.ndarray) -> list[bool]:
        """Whether each line is one of `ports`."""
        return np.isin(np.arange(self.lines), ports).tolist()

    def of_kind(self, kind: Kind) -> Iterator[Element]:
        return (element for element in self.elements if element.kind == kind)


def assemble(netlist: Netlist) -> Circuit:
    """Put a routed netlist back on wires."""
    wire_of, wires = list(range(netlist.lines)), []
    for element in netlist.elements:
        upper, lower = element.lines[0], element.lines[-1]
        assert wire_of[lower] - wire_of[upper] == len(element.lines) - 1, "not routed"
        wires.append(wire_of[upper])
        if element.kind == Kind.CROSSING:
            wire_of[upper], wire_of[lower] = wire_of[lower], wire_of[upper]
    _, column = np.unique([element.column for element in netlist.elements], return_inverse=True)
    order = np.lexsort((np.array(wires), column))
    elements = [netlist.elements[index] for index in order]
    return Circuit(
        wires=netlist.lines,
        kind=np.array([element.kind for element in elements], np.uint8),
        wire=np.array(wires, np.int32)[order],
        column=column[order].astype(np.int32),
        phase_rad=np.array([element.phase_rad for element in elements], float),
        heater=np.array([element.heater for element in elements], np.uint8),
        part=np.array([element.part for element in elements], np.uint8),
        inputs=netlist.inputs,
        outputs=np.array([*wire_of, -1], np.int32)[netlist.outputs],
    )
