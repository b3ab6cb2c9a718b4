"""Bring each MZI's two lines side by side, with columns of crossings."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from hwflow.design.circuit import TWO_PI, Kind
from hwflow.design.passes.netlist import Element, Netlist
from hwflow.design.passes.order import choose_wires


def route(netlist: Netlist, crossing_phase_rad: float) -> Netlist:
    """Renumber the lines, add crossings, and turn over the MZIs whose lines arrive exchanged."""
    at_column: dict[float, list[Element]] = defaultdict(list)
    waiting: dict[int, list[Element]] = defaultdict(list)
    for element in netlist.elements:
        if element.kind == Kind.DELAY:
            waiting[element.lines[0]].append(element)
        else:
            at_column[element.column] += [d for n in element.lines for d in waiting.pop(n, [])]
            at_column[element.column].append(element)
    mzis = list(netlist.of_kind(Kind.MZI))
    columns = sorted({mzi.column for mzi in mzis})
    if not mzis:
        return netlist
    partner = np.tile(np.arange(netlist.lines), (len(columns), 1))
    guess = np.full(partner.shape, np.nan)
    for mzi in mzis:
        step = columns.index(mzi.column)
        partner[step, list(mzi.lines)] = mzi.lines[::-1]
        guess[step, list(mzi.lines)] = mzi.wire, mzi.wire + 1
    for line in range(netlist.lines):
        known = np.flatnonzero(~np.isnan(guess[:, line]))
        guess[:, line] = (
            np.interp(range(len(columns)), known, guess[known, line]) if len(known) else -1
        )
    wires = choose_wires(partner, guess)
    elements = []
    for column in sorted(at_column):
        if column in columns:
            step = columns.index(column)
            stages = _sort(wires[max(step - 1, 0)], wires[step])
            for number, stage in enumerate(stages):
                place = column - 0.5 + number / len(stages) / 4
                for lines in stage:
                    elements.append(
                        Element(Kind.CROSSING, lines, crossing_phase_rad % TWO_PI, column=place)
                    )
                    elements += [Element(Kind.DELAY, (n,), -crossing_phase_rad) for n in lines]
        for element in at_column[column]:
            if (
                element.kind == Kind.MZI
                and wires[step, element.lines[0]] > wires[step, element.lines[1]]
            ):
                a, b = element.lines
                elements += [
                    Element(Kind.DELAY, (a,), np.pi),
                    element._replace(lines=(b, a)),
                    Element(Kind.DELAY, (b,), np.pi),
                ]
            else:
                elements.append(element)
    return replace(netlist, elements=elements).renamed(wires[0])


def _sort(start: np.ndarray, goal: np.ndarray) -> list[list[tuple[int, int]]]:
    order, rank = start.argsort().tolist(), goal.tolist()
    stages = []
    while True:
        stage, wire = [], 0
        while wire < len(order) - 1:
            upper, lower = order[wire : wire + 2]
            if rank[upper] > rank[lower]:
                stage.append((upper, lower))
                order[wire : wire + 2] = lower, upper
                wire += 1
            wire += 1
        if not stage:
            return stages
        stages.append(stage)
