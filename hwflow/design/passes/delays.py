"""Push fixed phase towards the detectors, which cannot see it."""

import math
from dataclasses import replace

from hwflow.design.circuit import NO_PORT, TWO_PI, Heater
from hwflow.design.elements import Kind
from hwflow.design.passes.netlist import Element, Netlist

_ROUNDING_RAD = 1e-12


def settle_delays(netlist: Netlist, keeps_output_phases: bool = False) -> Netlist:
    """Leave at most one delay for each MZI that has two lit inputs, in few columns.

    Each line carries its fixed phase forward, as if the delay lay further on.
    The phase common to an MZI's inputs passes through it, so only their difference is paid
    there: by a heater that it makes cheaper, or else by a delay on the guide that began first.
    A new column opens only when the last one lies before both guides, and as late as it can.
    Outputs whose phases are kept pay what they carry in the same way, in one last column.
    """
    carried_rad, lit = [0.0] * netlist.lines, netlist.ported(netlist.inputs)
    began, delay_column = [-math.inf] * netlist.lines, -math.inf
    heater_on: dict[int, int] = {}
    elements: list[Element] = []
    for element in netlist.elements:
        if element.type.is_delay:
            carried_rad[element.lines[0]] += element.phase_rad
            continue
        if element.type.is_phase_heater and element.heater == Heater.DRIVEN:
            heater_on[element.lines[0]] = len(elements)
        elif element.type.joins_wires:
            payer, other = sorted(element.lines, key=lambda line: (lit[line], began[line]))
            difference = math.remainder(carried_rad[payer] - carried_rad[other], TWO_PI)
            if lit[payer] and abs(difference) > _ROUNDING_RAD:
                if _absorb(elements, heater_on.get(other), -difference):
                    other = payer
                elif not _absorb(elements, heater_on.get(payer), difference):
                    if delay_column <= began[payer]:
                        delay_column = math.nextafter(element.column, -math.inf)
                    delay = Element(Kind.DELAY, (payer,), difference % TWO_PI, part=element.part)
                    elements.append(delay._replace(column=delay_column))
            common = carried_rad[other] % TWO_PI
            for line in element.lines:
                carried_rad[line], lit[line], began[line] = common, True, element.column
                heater_on.pop(line, None)
        elements.append(element)
    if keeps_output_phases:
        for line in netlist.outputs[netlist.outputs != NO_PORT].tolist():
            owed = math.remainder(carried_rad[line], TWO_PI)
            if abs(owed) > _ROUNDING_RAD and not _absorb(elements, heater_on.get(line), owed):
                elements.append(Element(Kind.DELAY, (line,), owed % TWO_PI, column=math.inf))
    return replace(netlist, elements=sorted(elements, key=lambda element: element.column))


def _absorb(elements: list[Element], index: int | None, phase_rad: float) -> bool:
    """Add a phase to a heater, if there is one and it then draws less."""
    if index is None:
        return False
    before = elements[index].phase_rad % TWO_PI
    after = (before + phase_rad) % TWO_PI
    if after < before:
        elements[index] = elements[index]._replace(phase_rad=after)
    return after < before
