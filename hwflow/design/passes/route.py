"""Bring each MZI's two lines side by side, with columns of crossings."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hwflow.design.circuit import TWO_PI
from hwflow.design.elements import Kind
from hwflow.design.passes.netlist import Element, Netlist
from hwflow.design.passes.placement import Placement, place


def route(netlist: Netlist, crossing_phase_rad: float) -> Netlist:
    """Find an order for the lines at each column, and take them from one to the next."""
    return route_through(place(netlist), crossing_phase_rad)


def route_through(placement: Placement, crossing_phase_rad: float) -> Netlist:
    """Renumber the lines, add crossings, and turn over the MZIs whose lines arrive exchanged.

    Each phase that this adds is cancelled by a delay, for `settle_delays` to clear away.
    """
    wires, elements = placement.wires, []
    for column, members in _by_column(placement.netlist):
        step = placement.step_at.get(column)
        if step:
            stages = list(_stages(wires[step - 1], wires[step]))
            places = np.linspace(column - 0.75, column - 0.25, len(stages)).tolist()
            for stage, at in zip(stages, places, strict=True):
                for lines in stage:
                    elements += _crossing(lines, crossing_phase_rad % TWO_PI, at)
        for element in members:
            upper, lower = element.lines[0], element.lines[-1]
            is_exchanged = upper != lower and wires[step, upper] > wires[step, lower]
            elements += _turned_over(element) if is_exchanged else [element]
    return replace(placement.netlist, elements=elements).renamed(wires[0])


def _by_column(netlist: Netlist) -> list[tuple[float, list[Element]]]:
    """A delay has no column yet, so it goes with the next element on its line, or is last."""
    members: dict[float, list[Element]] = defaultdict(list)
    next_column: dict[int, float] = {}
    for element in reversed(netlist.elements):
        if not element.type.is_delay:
            next_column.update(dict.fromkeys(element.lines, element.column))
        members[next_column.get(element.lines[0], math.inf)].append(element)
    return [(column, members[column][::-1]) for column in sorted(members)]


def _stages(start: np.ndarray, goal: np.ndarray) -> Iterator[list[tuple[int, int]]]:
    """The lines that cross in each column, to go from one order to another.

    Only neighbours that are out of order swap, so no two lines cross twice. Where two swaps
    compete for a line, the one that has further to go comes first.
    """
    order = start.argsort()
    while len(tops := np.flatnonzero(np.diff(goal[order]) < 0)):
        to_go = np.maximum(goal[order[tops]] - tops, tops + 1 - goal[order[tops + 1]])
        taken: set[int] = set()
        for top in tops[np.argsort(-to_go, kind="stable")].tolist():
            if top - 1 not in taken and top + 1 not in taken:
                taken.add(top)
        upper = np.array(sorted(taken))
        yield list(zip(order[upper].tolist(), order[upper + 1].tolist(), strict=True))
        order[upper], order[upper + 1] = order[upper + 1], order[upper]


def _crossing(lines: tuple[int, int], phase_rad: float, column: float) -> list[Element]:
    undone = [Element(Kind.DELAY, (line,), -phase_rad) for line in lines if phase_rad]
    return [Element(Kind.CROSSING, lines, phase_rad, column=column), *undone]


def _turned_over(mzi: Element) -> list[Element]:
    """Upside down, an MZI's bar terms change sign. π before it and π after it put that right."""
    upper, lower = mzi.lines
    before, after = (Element(Kind.DELAY, (line,), mzi.type.turning_rad) for line in mzi.lines)
    return [before, mzi._replace(lines=(lower, upper)), after]
