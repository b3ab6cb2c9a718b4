"""Lower a circuit to what the kernel sweeps: 2×2 blocks on the rows of a field.

Only an MZI that mixes light becomes a block. Crossings and unheated MZIs just rename rows, and
all that acts on one guide joins the *segment* from one block to the next, so a sweep costs as
much as the MZIs that are left. Each angle has a slot. With K blocks:

    [0, K) θ    [K, 3K) the segments after each block, upper then lower    [3K, …) each row's first
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from hwflow.design.circuit import Circuit, Kind, loss_db
from hwflow.design.variation import Errors

_MZI, _ATTENUATOR, _CROSSING = int(Kind.MZI), int(Kind.ATTENUATOR), int(Kind.CROSSING)
# Blocks are swept in diagonal bands of this many columns, whose rows stay in the first cache.
_BAND_COLUMNS = 24


@dataclass(frozen=True, eq=False)
class Program:
    """The wiring of a circuit, or of its transpose, in terms of rows and slots."""

    circuit: Circuit
    mixing: np.ndarray
    transposed: bool
    elements: np.ndarray
    """(K,) the element that each block stands for."""
    links: np.ndarray
    """(K, 4) each block's two rows, then the slots of the two segments that lead into it."""
    last_slot: np.ndarray
    """(rows,) the slot of each row's final segment."""
    input_rows: np.ndarray
    output_rows: np.ndarray
    own_slot: np.ndarray
    """(elements,) where each element's own phase goes."""
    lead_slots: np.ndarray
    """(elements, 2) the segments on the input side of each element."""

    @property
    def slots(self) -> int:
        """One more than the kernel reads: the last takes what no light passes."""
        return 3 * len(self.links) + len(self.last_slot) + 1

    def fixed_angles(self, phase_rad: np.ndarray, errors: Errors | None) -> np.ndarray:
        """The angle in each slot, given the phases that are not trained."""
        kind = self.circuit.kind
        unheated = ((kind == _MZI) | (kind == _ATTENUATOR)) & ~self.mixing
        own = phase_rad if errors is None else phase_rad + errors.own_rad
        on_leads = np.where(kind == _CROSSING, own, unheated * np.pi / 2)[:, None]
        own = np.where(kind == _CROSSING, 0, own)
        if errors is not None:
            on_leads = on_leads + errors.lead_rad
        angles = np.bincount(self.own_slot, own, self.slots) + self._on_leads(on_leads)
        # A folded 256-port mesh sums to hundreds of radians, too many for float32.
        return (angles - 2 * np.pi * np.round(angles / (2 * np.pi))).astype(np.float32)

    def amplitudes(self, coupler_db: float, crossing_db: float) -> np.ndarray:
        """The share of the field that each segment lets through."""
        lost_db = self._on_leads(loss_db(self.circuit.kind, coupler_db, crossing_db)[:, None])
        return (10 ** (-lost_db / 20)).astype(np.float32)

    def couplers(self, errors: Errors | None) -> np.ndarray:
        """(4, K): the through and cross amplitudes of each block's first and second coupler."""
        crossed = np.full((len(self.elements), 2), 0.5)
        if errors is not None:
            crossed = np.clip(crossed + errors.imbalance[self.elements], 0, 1)
        if self.transposed:
            is_mzi = self.circuit.kind[self.elements] == _MZI
            crossed = np.where(is_mzi[:, None], crossed[:, ::-1], crossed)
        first, second = crossed.T
        return np.sqrt([1 - first, first, 1 - second, second]).astype(np.float32)

    def _on_leads(self, values: np.ndarray) -> np.ndarray:
        both = np.broadcast_to(values, self.lead_slots.shape)
        return np.bincount(self.lead_slots.ravel(), both.ravel(), self.slots)


def lower(circuit: Circuit, mixing: np.ndarray, transposed: bool) -> Program:
    """Trace the light. `mixing` marks the MZIs and attenuators that may leave the cross state."""
    # Along a band, wire + column never falls from an element to one that depends on it.
    order = np.lexsort(
        (circuit.column, circuit.wire + circuit.column, circuit.column // _BAND_COLUMNS)
    )
    sources, sinks = circuit.inputs, circuit.outputs
    if transposed:
        order, sources, sinks = order[::-1].copy(), sinks, sources
    lit = np.isin(np.arange(circuit.wires), sources)
    elements, links, last, row_of, own, before, after = _trace(
        order, circuit.kind.astype(np.int64), circuit.wire.astype(np.int64), mixing, lit
    )
    output_rows = np.append(row_of, -1)[sinks]
    # Only rows that light can reach or a detector reads are kept. The last entry maps -1 to -1.
    used = np.setdiff1d(np.concatenate([links[:, :2].ravel(), sources, output_rows]), [-1])
    blocks, rows, row = len(elements), len(used), np.full(len(last) + 1, -1, np.int32)
    row[used] = np.arange(rows)
    # The trace numbers segments from 0, rows first, as it cannot know K until it ends.
    after_blocks = blocks + np.arange(2 * blocks).reshape(2, blocks).T.ravel()
    slot = np.concatenate([3 * blocks + row[:-1] % (rows + 1), after_blocks, [3 * blocks + rows]])
    links = np.column_stack([row[links[:, :2]], slot[links[:, 2:]]])
    own_slot = slot[own]
    own_slot[elements] = np.arange(blocks)
    return Program(
        circuit=circuit,
        mixing=mixing,
        transposed=transposed,
        elements=elements,
        links=links.astype(np.int32),
        last_slot=slot[last[used]].astype(np.int32),
        input_rows=row[sources],
        output_rows=row[output_rows],
        own_slot=own_slot,
        lead_slots=slot[after if transposed else before],
    )


def levels(pairs: np.ndarray) -> np.ndarray:
    """For blocks on these (K, 2) rows, the number of blocks in the longest chain up to each."""
    reached, found = [0] * (pairs.max(initial=0) + 1), []
    for upper, lower in pairs.tolist():
        reached[upper] = reached[lower] = max(reached[upper], reached[lower]) + 1
        found.append(reached[upper])
    return np.array(found, int)


@njit(cache=True)
def _trace(
    order: np.ndarray, kind: np.ndarray, wire: np.ndarray, mixing: np.ndarray, lit: np.ndarray
) -> tuple[np.ndarray, ...]:
    wires, count = len(lit), len(order)
    rows = wires
    for element in order:
        rows += mixing[element] and kind[element] == _ATTENUATOR
    row_of, segment = np.arange(wires), np.arange(rows)
    elements, links = np.empty(count, np.int64), np.empty((count, 4), np.int64)
    own, before, after = np.full(count, -1), np.full((count, 2), -1), np.full((count, 2), -1)
    blocks, spare = 0, wires
    for element in order:
        top, is_pair = wire[element], kind[element] == _MZI or kind[element] == _CROSSING
        bottom = top + is_pair
        if not (lit[top] or lit[bottom]):
            continue
        upper, lower = row_of[top], row_of[bottom]
        own[element] = before[element, 0] = segment[upper]
        if is_pair:
            before[element, 1] = segment[lower]
        if mixing[element]:
            if not is_pair:
                # An attenuator's light moves to a row of its own, so the sweep stays reversible.
                lower = row_of[top] = spare
                spare += 1
            elements[blocks], links[blocks, 0], links[blocks, 1] = element, upper, lower
            links[blocks, 2], links[blocks, 3] = segment[upper], segment[lower]
            segment[upper], segment[lower] = rows + 2 * blocks, rows + 2 * blocks + 1
            lit[top] = lit[bottom] = True
            blocks += 1
        else:
            row_of[top], row_of[bottom] = lower, upper
            lit[top], lit[bottom] = lit[bottom], lit[top]
        after[element, 0] = segment[row_of[top]]
        if is_pair:
            after[element, 1] = segment[row_of[bottom]]
    return elements[:blocks], links[:blocks], segment, row_of, own, before, after
