"""Lay a circuit out as a row of slots, each one tile long, with wire w at y = −w·pitch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from gdstk import Cell

from hwflow.chip.cells.kit import Kit
from hwflow.chip.cells.tiles import Tile, Tiles
from hwflow.chip.gds import Box, nm, place, place_on_wires
from hwflow.design.circuit import Circuit
from hwflow.design.elements import ElementType

ATTENUATOR_WIRES = 3
"""An attenuator's second arm displaces one wire, which must keep clear of the next heater."""
_NONE = np.empty(0, int)


@dataclass(frozen=True, eq=False)
class Slot:
    """A column of the circuit, part of one, or (with no members) straight guides that make room."""

    x: int
    tile: Tile
    members: np.ndarray
    """The circuit's elements that it holds."""
    heated: np.ndarray
    """Those of them that have a heater."""
    element: ElementType | None = None
    """What they are."""


@dataclass(frozen=True, eq=False)
class Core:
    circuit: Circuit
    kit: Kit
    slots: list[Slot]
    first: np.ndarray
    """The first slot that each wire runs through."""
    last: np.ndarray
    """The last; before `first` for a wire that is not drawn."""

    @property
    def run(self) -> int:
        return self.slots[-1].x + self.slots[-1].tile.run

    @property
    def path_nm(self) -> float:
        return sum(slot.tile.path_nm for slot in self.slots)

    @cached_property
    def box(self) -> Box:
        """The rectangle of the lanes in use. It has no area if the circuit is empty."""
        circuit, pitch = self.circuit, self.kit.pitch
        borrowed = circuit.wire[circuit.each(lambda element: element.has_own_arm)] + 1
        drawn = np.flatnonzero(self.first <= self.last)
        if not len(drawn):
            return Box(0, 0, 0, 0)
        # A wire that steps aside for an attenuator, and then dips, reaches a pitch below its own.
        lowest = max(drawn.max(), borrowed.max(initial=0) + 0.5) + 0.5
        return Box(0, -int(lowest * pitch), self.run, pitch // 2 - int(drawn.min()) * pitch)

    @cached_property
    def heater_slots(self) -> list[Slot]:
        return [slot for slot in self.slots if len(slot.heated)]

    @cached_property
    def heaters(self) -> np.ndarray:
        """The elements with heaters, from west to east and, within a slot, south to north."""
        return np.concatenate([_NONE, *(slot.heated[::-1] for slot in self.heater_slots)])

    @cached_property
    def heater_points(self) -> np.ndarray:
        xs = [slot.x + slot.tile.heater_x for slot in self.heater_slots]
        counts = [len(slot.heated) for slot in self.heater_slots]
        ys = -self.circuit.wire[self.heaters].astype(int) * self.kit.pitch
        return np.column_stack([np.repeat(np.array(xs, int), counts), ys])


def plan_core(circuit: Circuit, kit: Kit, tiles: Tiles, wired: bool) -> Core:
    """Place the columns. If `wired`, leave room between heaters for their traces and returns."""
    # The ends hold terminators, and keep the bends outside the core away from its heaters.
    margin = max(kit.terminator.box.width + kit.gap, nm(kit.pdk.heater.clearance_um))
    slots, x, metal_x = [_spacer(kit, 0, margin)], margin, 0
    has_heater = circuit.has_heater
    for element, members in _groups(circuit):
        tile, heated = tiles[circuit.kind[members[0]]], members[has_heater[members]]
        if wired and len(heated):
            reach = (
                kit.heater_run // 2
                + len(heated) * (kit.metal.trace + kit.metal.space)
                + kit.metal.space
            )
            if (short := metal_x + reach - x - tile.heater_x) > 0:
                slots.append(_spacer(kit, x, _whole_um(short)))
                x += slots[-1].tile.run
            metal_x = x + tile.heater_x + spine_span(kit, len(heated))[1]
        slots.append(Slot(x, tile, members, heated, element))
        x += tile.run
    slots.append(_spacer(kit, x, max(margin, _whole_um(metal_x - x))))
    return Core(circuit, kit, slots, *_extents(circuit, slots))


def spine_span(kit: Kit, heaters: int) -> tuple[int, int]:
    """The edges of the return that joins a slot's heaters, measured from their centres."""
    west = kit.heater_run // 2 - kit.heater.contact_length
    return west, west + max(
        kit.heater.contact_length, kit.metal.width(heaters * kit.metal.full_current_ma)
    )


def _whole_um(length_nm: int) -> int:
    return -(-length_nm // 1000) * 1000


def _spacer(kit: Kit, x: int, run: int) -> Slot:
    return Slot(x, Tile(run, run, kit.straight(run), kit.straight(run)), _NONE, _NONE)


def _groups(circuit: Circuit) -> list[tuple[ElementType, np.ndarray]]:
    """The circuit's columns, with those of attenuators split until their members fit."""
    groups = []
    for element, members in circuit.by_column():
        if not element.has_own_arm:
            groups.append((element, members))
            continue
        shares: list[list[int]] = []
        for member in members.tolist():
            room = circuit.wire[member] - ATTENUATOR_WIRES
            share = next((s for s in shares if circuit.wire[s[-1]] <= room), None)
            if share is None:
                shares.append(share := [])
            share.append(member)
        groups.extend((element, np.array(share)) for share in shares)
    return groups


def _extents(circuit: Circuit, slots: list[Slot]) -> tuple[np.ndarray, np.ndarray]:
    """A wire runs from its port or first element to its port or last element."""
    first, last = np.full(circuit.wires, len(slots)), np.full(circuit.wires, -1)

    def reach(wires: np.ndarray, slot: np.ndarray | int) -> None:
        np.minimum.at(first, wires, slot)
        np.maximum.at(last, wires, slot)

    slot_of = np.zeros(len(circuit), int)
    for number, slot in enumerate(slots):
        slot_of[slot.members] = number
    is_pair = circuit.spans_two_wires
    reach(circuit.wire, slot_of)
    reach(circuit.wire[is_pair] + 1, slot_of[is_pair])
    reach(circuit.inputs[circuit.inputs >= 0], 0)
    reach(circuit.outputs[circuit.outputs >= 0], len(slots) - 1)
    # A terminator would lie in the lane that an attenuator borrows, so the wire passes it first.
    is_below_drawn = np.isin(circuit.wire + 1, np.flatnonzero(last >= 0))
    passes = circuit.each(lambda element: element.has_own_arm) & is_below_drawn
    reach(circuit.wire[passes] + 1, slot_of[passes])
    return first, last


def draw_core(core: Core, name: str) -> Cell:
    """The guides, terminators and heaters. Slots that are alike share one cell."""
    kit, circuit, cell = core.kit, core.circuit, Cell(name)
    columns: dict[tuple[int | bytes, ...], Cell] = {}
    for number, slot in enumerate(core.slots):
        live = (core.first <= number) & (number <= core.last)
        is_delay = bool(slot.element and slot.element.is_delay)
        contents = live, circuit.wire[slot.members], circuit.phase_rad[slot.members] * is_delay
        key = id(slot.tile.cell), *(array.tobytes() for array in contents)
        if key not in columns:
            columns[key] = _draw_slot(core, slot, live, f"{name}_COLUMN{len(columns)}")
        place(cell, columns[key], slot.x, 0)
        heated = circuit.wire[slot.heated]
        place_on_wires(cell, kit.heater.cell, slot.x + slot.tile.heater_x, heated, kit.pitch)
    drawn = np.flatnonzero(core.first <= core.last)
    for wire in np.setdiff1d(drawn, circuit.inputs).tolist():
        start = core.slots[core.first[wire]].x
        kit.terminator.end_guide(cell, start, -wire * kit.pitch, east_end=False)
    for wire in np.setdiff1d(drawn, circuit.outputs).tolist():
        slot = core.slots[core.last[wire]]
        kit.terminator.end_guide(cell, slot.x + slot.tile.run, -wire * kit.pitch, east_end=True)
    return cell


def _draw_slot(core: Core, slot: Slot, live: np.ndarray, name: str) -> Cell:
    kit, tile, cell = core.kit, slot.tile, Cell(name)
    wires = core.circuit.wire[slot.members]
    idle = np.setdiff1d(np.flatnonzero(live), wires)
    if slot.element and slot.element.is_delay:
        for wire, phase_rad in zip(wires, core.circuit.phase_rad[slot.members], strict=True):
            place(cell, kit.delay(phase_rad), 0, -int(wire) * kit.pitch)
    else:
        place_on_wires(cell, tile.cell, 0, wires, kit.pitch)
    if tile.bypass:
        place_on_wires(cell, tile.bypass, 0, np.intersect1d(idle, wires + 1), kit.pitch)
    if slot.element and (slot.element.wires == 2 or slot.element.has_own_arm):
        idle = np.setdiff1d(idle, wires + 1)
    place_on_wires(cell, tile.idle, 0, idle, kit.pitch)
    return cell
