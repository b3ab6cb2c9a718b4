"""Remove the phase heaters that add no freedom."""

from dataclasses import replace

from hwflow.design.circuit import TWO_PI, Heater
from hwflow.design.elements import Kind
from hwflow.design.passes.netlist import Element, Netlist


def merge_series(netlist: Netlist) -> Netlist:
    """Make one heater of those between the same two MZIs. It never draws more than they did."""
    elements: list[Element] = []
    open_heater: dict[int, int] = {}
    for element in netlist.elements:
        line = element.lines[0]
        if element.type.is_phase_heater and line in open_heater:
            first = elements[open_heater[line]]
            elements[open_heater[line]] = first._replace(
                phase_rad=(first.phase_rad + element.phase_rad) % TWO_PI,
                heater=max(first.heater, element.heater),
            )
            continue
        if element.type.is_phase_heater:
            open_heater[line] = len(elements)
        elif element.type.joins_wires:
            for line in element.lines:
                open_heater.pop(line, None)
        elements.append(element)
    return replace(netlist, elements=elements)


def fix_redundant(netlist: Netlist, keeps_output_phases: bool = False) -> Netlist:
    """Freeze into a delay each phase heater that can do nothing the others cannot.

    Detectors see only the phase round a loop of guides, counting the inputs as one point. So of
    the heaters, those that complete a spanning tree of the unheated guides are spare: one before
    a detector, one on the only lit input of an MZI, one of two on an MZI's inputs that then
    feeds detectors alone. Trim heaters go first, then those that draw the most.

    Outputs whose phases are kept count as the same point as the inputs, and so close more loops.
    """
    # A node for each element, and one for the inputs.
    group = list(range(len(netlist.elements) + 1))

    def root(node: int) -> int:
        while group[node] != node:
            group[node] = node = group[group[node]]
        return node

    def rank(guide: tuple[int, int, int | None]) -> tuple[int, float]:
        if guide[2] is None:
            return Heater.ABSENT, 0
        return netlist.elements[guide[2]].heater, -(netlist.elements[guide[2]].phase_rad % TWO_PI)

    needed = set()
    for start, end, heater in sorted(_guides(netlist, keeps_output_phases), key=rank):
        if root(start) == root(end):
            needed.add(heater)
        group[root(end)] = root(start)
    elements = [
        element._replace(kind=Kind.DELAY, heater=Heater.ABSENT)
        if element.type.is_phase_heater and index not in needed
        else element
        for index, element in enumerate(netlist.elements)
    ]
    return replace(netlist, elements=elements)


def _guides(netlist: Netlist, to_outputs_too: bool) -> list[tuple[int, int, int | None]]:
    """Each lit guide into an MZI: the indices of its start, that MZI, and its one heater."""
    inputs_node = len(netlist.elements)
    start = dict.fromkeys(netlist.inputs.tolist(), inputs_node)
    heater: dict[int, int] = {}
    guides = []
    for index, element in enumerate(netlist.elements):
        if element.type.is_phase_heater:
            heater[element.lines[0]] = index
        elif element.type.joins_wires:
            guides += [(start[n], index, heater.pop(n, None)) for n in element.lines if n in start]
            start.update(dict.fromkeys(element.lines, index))
    if to_outputs_too:
        lit_outputs = [line for line in netlist.outputs.tolist() if line in start and line >= 0]
        guides += [(start[line], inputs_node, heater.get(line)) for line in lit_outputs]
    return guides
