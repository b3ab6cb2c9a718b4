"""Give the heated elements few columns, each of one kind."""

from dataclasses import replace

import numpy as np

from hwflow.design.circuit import Kind
from hwflow.design.passes.netlist import Element, Netlist

_COLUMN_UM = {Kind.MZI: 260, Kind.ATTENUATOR: 670, Kind.PHASE: 175}
"""Typical lengths, to weigh the kinds. Attenuators are staggered to fit their second arms."""
_BEAM = 32


def schedule(netlist: Netlist) -> Netlist:
    """Put each heated element in a column, midway between the first and last that it could take.

    Slack on both sides leaves time for its lines to come together and to part again.
    """
    heated = [element for element in netlist.elements if element.kind != Kind.DELAY]
    kinds = _column_kinds(heated, netlist.lines)
    earliest = _place(heated, kinds, [0] * len(heated))
    latest = len(kinds) - 1 - np.array(_place(heated[::-1], kinds[::-1], [0] * len(heated)))[::-1]
    columns = iter(_place(heated, kinds, ((latest + earliest) // 2).tolist()))
    elements = [
        element if element.kind == Kind.DELAY else element._replace(column=next(columns))
        for element in netlist.elements
    ]
    return replace(netlist, elements=elements)


def _place(elements: list[Element], kinds: list[Kind], wanted: list[int]) -> list[int]:
    """For each element, the first column of its kind from `wanted` on that follows its feeders."""
    free: dict[int, int] = {}
    columns = []
    for element, column in zip(elements, wanted, strict=True):
        column = kinds.index(element.kind, max(column, *(free.get(n, 0) for n in element.lines)))
        free.update(dict.fromkeys(element.lines, column + 1))
        columns.append(column)
    return columns


def _column_kinds(elements: list[Element], lines: int) -> list[Kind]:
    """A short sequence of columns that holds the elements, by beam search.

    A state is the element that each line waits at. A column takes all of its kind that are ready.
    States are ranked by their length so far plus the longest path that is left.
    """
    done = len(elements)
    following, remaining_um, first = _chains(elements, lines)
    kind = np.array([*(element.kind for element in elements), -1])
    ends = np.array([*((element.lines[0], element.lines[-1]) for element in elements), (0, 0)])
    waiting, length_um, best_um = first[None], np.zeros(1), np.inf
    histories: list[list[Kind]] = [[]]
    best: list[Kind] = []
    while len(waiting) and elements:
        is_lower = ends[waiting, 1] == np.arange(lines)
        partner = np.where(is_lower, ends[waiting, 0], ends[waiting, 1])
        ready = np.take_along_axis(waiting, partner, 1) == waiting
        taken = np.concatenate([ready & (kind[waiting] == choice) for choice in _COLUMN_UM])
        onward = following[waiting, is_lower.astype(int)]
        states = np.where(taken, np.tile(onward, (3, 1)), np.tile(waiting, (3, 1)))
        lengths = np.concatenate([length_um + _COLUMN_UM[choice] for choice in _COLUMN_UM])
        paths = [[*history, choice] for choice in _COLUMN_UM for history in histories]
        bound = lengths + remaining_um[states].max(1)
        kept: dict[bytes, int] = {}
        for index in np.lexsort((remaining_um[states].sum(1), bound)):
            if bound[index] >= best_um or not taken[index].any():
                continue
            if (states[index] == done).all():
                best, best_um = paths[index], lengths[index]
            elif len(kept) < _BEAM:
                kept.setdefault(states[index].tobytes(), index)
        chosen = list(kept.values())
        waiting, length_um, histories = states[chosen], lengths[chosen], [paths[i] for i in chosen]
    return best


def _chains(elements: list[Element], lines: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What follows each element on either side, the longest path from it, and each line's first."""
    done = len(elements)
    following, remaining_um, first = [(done, done)] * (done + 1), [0] * (done + 1), [done] * lines
    for index in reversed(range(done)):
        upper, lower = elements[index].lines[0], elements[index].lines[-1]
        following[index] = first[upper], first[lower]
        longest = max(remaining_um[first[upper]], remaining_um[first[lower]])
        remaining_um[index] = _COLUMN_UM[elements[index].kind] + longest
        first[upper] = first[lower] = index
    return np.array(following), np.array(remaining_um), np.array(first, int)
