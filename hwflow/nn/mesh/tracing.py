"""Follow light through a circuit, to find the blocks that mix it and the guides between them.

A *row* holds the field of one guide. It follows that light through crossings, so a row changes
wire where a wire changes light. A *segment* is the stretch of a row from one block to the next.
Segments are numbered as they are met: one for each row, then two after each block, upper first.
"""

from typing import NamedTuple

import numpy as np

from hwflow.design.compiling import compiled

UNLIT = -1
"""In place of a segment, where no light comes."""


class Trace(NamedTuple):
    blocks: np.ndarray
    """(blocks,) the element that each stands for."""
    block_rows: np.ndarray
    """(blocks, 2) upper, then lower."""
    block_leads: np.ndarray
    """(blocks, 2) the segments that lead into each."""
    last_segment: np.ndarray
    """(rows,)"""
    row_of_wire: np.ndarray
    """(wires,) at the far end."""
    before: np.ndarray
    """(elements, 2) the segments that enter each element. On one wire, only the first."""
    after: np.ndarray
    """(elements, 2) those that leave it."""


def trace(
    order: np.ndarray, wire: np.ndarray, is_pair: np.ndarray, mixes: np.ndarray, is_lit: np.ndarray
) -> Trace:
    """Meet the elements in `order`. Those that do not mix swap their wires, if they have two."""
    return Trace(*_follow(order, wire.astype(np.int64), is_pair, mixes, is_lit.copy()))


@compiled()
def _follow(
    order: np.ndarray, wire: np.ndarray, is_pair: np.ndarray, mixes: np.ndarray, is_lit: np.ndarray
) -> tuple[np.ndarray, ...]:
    wires, count = len(is_lit), len(order)
    rows = wires + np.count_nonzero(mixes & ~is_pair)
    row_of_wire, segment_of_row = np.arange(wires), np.arange(rows)
    blocks = np.empty(count, np.int64)
    block_rows, block_leads = np.empty((count, 2), np.int64), np.empty((count, 2), np.int64)
    before, after = np.full((count, 2), UNLIT), np.full((count, 2), UNLIT)
    found, next_row, next_segment = 0, wires, rows

    for element in order:
        top = wire[element]
        bottom = top + is_pair[element]
        if not (is_lit[top] or is_lit[bottom]):
            continue
        upper, lower = row_of_wire[top], row_of_wire[bottom]
        before[element, 0] = segment_of_row[upper]
        if is_pair[element]:
            before[element, 1] = segment_of_row[lower]

        if mixes[element]:
            if not is_pair[element]:
                # An attenuator's light moves to a row of its own, so the sweep stays reversible.
                lower = row_of_wire[top] = next_row
                next_row += 1
            blocks[found] = element
            for side, row in enumerate((upper, lower)):
                block_rows[found, side], block_leads[found, side] = row, segment_of_row[row]
                segment_of_row[row] = next_segment
                next_segment += 1
            is_lit[top] = is_lit[bottom] = True
            found += 1
        else:
            row_of_wire[top], row_of_wire[bottom] = lower, upper
            is_lit[top], is_lit[bottom] = is_lit[bottom], is_lit[top]

        after[element, 0] = segment_of_row[row_of_wire[top]]
        if is_pair[element]:
            after[element, 1] = segment_of_row[row_of_wire[bottom]]

    blocks, block_rows, block_leads = blocks[:found], block_rows[:found], block_leads[:found]
    return blocks, block_rows, block_leads, segment_of_row, row_of_wire, before, after
