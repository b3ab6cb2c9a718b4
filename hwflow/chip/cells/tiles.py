"""The cells that columns are made of. Every route through one kind of column has the same phase.

The guides round a coupler or a crossing cancel its own phases at the centre wavelength, so each
tile is the element that a `Circuit` takes it for.

A tile's origin is where its upper wire enters; its lower wire, if it has one, is a pitch south.

    MZI    ─╮  ╭─[θ]─╮  ╭─    crossing  ─╮  ╭───    attenuator  ──╮  ╭─[θ]─╮  ╭─▷ ╭─
             ══       ══                 ╰──┼──╮                   ══       ══    │
           ─╯  ╰─────╯  ╰─              ────╯  ╰─                ◁╯  ╰─────╯  ╰───╯
    idle   ─╮  ╭─────╮  ╭─              ─╮     ╭─   (the wire to its south steps aside)
            ╰──╯     ╰──╯                ╰─────╯
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from gdstk import Cell

from hwflow.chip.cells.curves import (
    QUARTER,
    Moves,
    arc,
    dip,
    s_bend,
    s_bend_run,
    straight,
)
from hwflow.chip.cells.kit import SLACK_NM, Kit
from hwflow.chip.cells.paths import Path, Paths
from hwflow.chip.gds import NM_PER_UM, even, nm, place, polygons_on
from hwflow.design.circuit import Circuit
from hwflow.design.elements import Kind
from hwflow.errors import InputError

SLOPE = math.radians(60)
GENTLE_SLOPE = math.radians(45)
EXACT_NM = 0.003
"""How closely a tile's routes are matched. A wire may meet the same error in every column."""
NORTH_WEST, SOUTH_WEST, NORTH_EAST, SOUTH_EAST = range(4)


@dataclass(frozen=True)
class Tile:
    """One kind of column."""

    run: int
    """Its length on the chip."""
    path_nm: float
    """The optical length of an idle wire. Other routes have its phase, and about its delay."""
    cell: Cell
    idle: Cell
    """What a wire with no element gets."""
    heater_x: int = 0
    paths: Paths = field(default_factory=Paths)
    """Empty where its routes are all straight."""
    bypass: Cell | None = None
    """What the wire south of an attenuator gets."""
    arm_nm: float = 0.0
    """The length of one arm between its two couplers, bends included; 0 if it has no such pair."""


Tiles = dict[Kind, Tile]


def make_tiles(kit: Kit, circuits: Sequence[Circuit] = ()) -> Tiles:
    """The tiles for `circuits`, whose crossings get the phase that these give them."""
    try:
        splitter, crossing = _splitter(kit), _crossing(kit, _crossing_phase_rad(circuits))
        mzi = _mzi(kit, splitter)
        attenuator = _attenuator(kit, mzi)
    except ValueError as error:
        raise InputError(
            f"The cells of {kit.pdk.name} cannot be drawn: {error}. "
            "Raise waveguide.pitch_um, or lower waveguide.bend_radius_um."
        ) from None
    # No guide turns towards a neighbouring heater more sharply than those of a crossing's column.
    beside = _lead(kit, crossing)
    # On a wide pitch the nearest guide is instead the one that stands upright in a crossing.
    ahead = even(nm(kit.pdk.heater.clearance_um) - (crossing.run - kit.width) / 2)
    run = kit.heater_run + 2 * max(beside, ahead)
    plain, undelayed = kit.straight(run), kit.straight(kit.delay_run)
    return {
        Kind.PHASE: Tile(run, run, plain, plain, run // 2),
        Kind.MZI: mzi,
        Kind.ATTENUATOR: attenuator,
        Kind.COUPLER: splitter,
        Kind.CROSSING: crossing,
        Kind.DELAY: Tile(kit.delay_run, kit.delay_run, undelayed, undelayed),
    }


def _crossing_phase_rad(circuits: Sequence[Circuit]) -> float:
    each = (circuit.phase_rad[circuit.kind == Kind.CROSSING] for circuit in circuits)
    phase_rad = np.concatenate([np.empty(0), *each])
    if not np.allclose(np.exp(1j * phase_rad), np.exp(1j * phase_rad[:1]), rtol=0, atol=1e-6):
        raise InputError(
            "The design's crossings differ in phase, and a chip's are all alike. "
            "Run hwflow compile again."
        )
    return float(phase_rad[0]) if len(phase_rad) else 0.0


def _outline(guide: Cell) -> np.ndarray:
    return np.array(guide.polygons[0].points) * NM_PER_UM


def _lead(kit: Kit, tile: Tile) -> int:
    """How far a heater must end before a tile, whichever of its guides turns towards it."""
    leads, silicon = [], kit.pdk.layers.silicon
    for guide in (each for cell in (tile.cell, tile.idle) for each in polygons_on(cell, silicon)):
        x, y = np.rint(np.array(guide.points) * NM_PER_UM).T
        for along in x, tile.run - x:
            if (at_edge := along == 0).any():
                south = -np.abs(y - y[at_edge].mean())
                leads.append(kit.heater_lead(np.column_stack([along, south])))
    return max(leads)


def _matched_dip(kit: Kit, name: str, run: int, flat: int, angle: float, length: float) -> Cell:
    def shape(depth: float) -> Moves:
        return dip(run, flat, depth, kit.radius, angle)

    return kit.guide_cell(name, kit.matched(shape, 0, kit.pitch - kit.gap, length, EXACT_NM))


def _splitter(kit: Kit) -> Tile:
    """Half an MZI: a coupler between two wires.

    A lopsided coupler's quicker port on each side gets a steeper, and so longer, approach.
    """
    (_, north), (_, south), _, _ = kit.coupler.device.ports_nm
    drop, ports_nm = (kit.pitch - north + south) // 2, kit.optical.coupler_ports_nm()
    slower_nm = ports_nm.reshape(2, 2).max(axis=1)
    # Each nanometre of depth lengthens both sides of the idle wire's dip by tan(SLOPE/2).
    deepest = drop + max(slower_nm.sum(), 0) / (2 * math.tan(SLOPE / 2))
    side = even(s_bend_run(deepest, kit.radius, SLOPE) + SLACK_NM)
    down, run = kit.ribbon(s_bend(side, -drop, kit.radius, SLOPE)), 2 * side + kit.coupler.run

    def approach(trim_nm: float) -> np.ndarray:
        if trim_nm < EXACT_NM:
            return down
        length = kit.length(down) + trim_nm
        return kit.matched(
            lambda a: s_bend(side, -drop, kit.radius, a), SLOPE, QUARTER, length, EXACT_NM
        )

    bends = [approach(trim_nm) for trim_nm in np.repeat(slower_nm, 2) - ports_nm]
    cell = Cell("SPLITTER")
    kit.add_guide(cell, bends[NORTH_WEST])
    kit.add_guide(cell, bends[SOUTH_WEST] * (1, -1), 0, -kit.pitch)
    kit.coupler.place(cell, side, -drop)
    kit.add_guide(cell, bends[NORTH_EAST] * (1, -1), run - side, -drop)
    kit.add_guide(cell, bends[SOUTH_EAST], run - side, drop - kit.pitch)
    path_nm = 2 * kit.length(down) + kit.coupler.run + float(slower_nm.sum())
    idle = _matched_dip(kit, "SPLITTER_IDLE", run, kit.coupler.run, SLOPE, path_nm)
    north_west, south_west, north_east, south_east = (
        kit.path(bend) + Path(kit.coupler.run / 2, coupler_ports=(port,))
        for port, bend in enumerate(bends)
    )
    paths = Paths(kit.path(_outline(idle)), (north_west, south_west), (north_east, south_east))
    return Tile(run, path_nm, cell, idle, paths=paths)


def _mzi(kit: Kit, splitter: Tile) -> Tile:
    """The second splitter is the first, turned by 180°.

    Each arm then joins a north-east port to a south-east one, so the arms stay equal at every
    wavelength and width, however lopsided the coupler is.
    """
    arm = kit.heater_run + 2 * _lead(kit, splitter)
    cell, idle, run = Cell("MZI"), Cell("MZI_IDLE"), 2 * splitter.run + arm
    place(cell, splitter.cell, 0, 0)
    place(cell, splitter.cell, run, -kit.pitch, flip_x=True, flip_y=True)
    for x in 0, splitter.run + arm:
        place(idle, splitter.idle, x, 0)
    for parent, y in (cell, 0), (cell, -kit.pitch), (idle, 0):
        place(parent, kit.straight(arm), splitter.run, y)
    half = splitter.paths
    between, (north, south) = half.leaving[0] + Path(arm) + half.leaving[1], half.entering
    paths = Paths(
        half.idle + Path(arm) + half.idle, half.entering, (between + south, between + north)
    )
    arm_nm = between.drawn_nm - kit.coupler.run
    return Tile(run, 2 * splitter.path_nm + arm, cell, idle, run // 2, paths, arm_nm=arm_nm)


def _crossing(kit: Kit, phase_rad: float) -> Tile:
    """The crossing stays square to the grid, so one route meets it level and the other upright."""
    radius, half, arm = kit.radius, kit.pitch // 2, kit.crossing.run // 2
    side = 2 * radius + 2 * SLACK_NM
    run, wide = 2 * (side + arm), min(2 * radius, half - arm)
    if wide < radius:
        raise ValueError("the crossing leaves no room for a bend")
    # One bend of twice the radius is about as long as two of the radius; a tighter one is longer.
    rising = kit.ribbon(
        straight(side + arm - wide) + arc(wide, QUARTER) + straight(half - arm - wide)
    )
    length = kit.length(rising)
    falling = kit.matched(lambda a: s_bend(side, -half, radius, a), 1.5, 2.5, length, EXACT_NM)
    cell = Cell("SWAP")
    kit.add_guide(cell, rising, 0, -kit.pitch)
    kit.add_guide(cell, -rising, run, 0)
    kit.add_guide(cell, falling)
    kit.add_guide(cell, falling, run - side, -half)
    kit.crossing.place(cell, side, -half)
    path_nm = 2 * (length + arm) + kit.optical.crossing_nm(phase_rad)
    idle = _matched_dip(kit, "SWAP_IDLE", run, 2 * arm, QUARTER, path_nm)
    upper, lower = (
        kit.path(bend) + Path(2 * arm, crossings=1) + kit.path(bend) for bend in (rising, falling)
    )
    paths = Paths(kit.path(_outline(idle)), leaving=(upper, lower))
    return Tile(run, path_nm, cell, idle, paths=paths)


def _attenuator(kit: Kit, mzi: Tile) -> Tile:
    """An MZI whose second arm borrows the next wire's place, and whose cross port climbs back."""
    pitch, radius, stub = kit.pitch, kit.radius, kit.terminator.box.width + kit.gap
    aside = even(s_bend_run(pitch // 2, radius, SLOPE) + SLACK_NM)
    climb = max(even(s_bend_run(pitch, radius, GENTLE_SLOPE)), 2 * aside - stub)
    start, end = aside + stub, aside + stub + mzi.run
    away = kit.ribbon(s_bend(aside, -pitch // 2, radius, SLOPE) + straight(stub))
    back = kit.ribbon(straight(stub) + s_bend(climb, pitch // 2, radius, SLOPE))
    closing_nm = kit.length(away) + kit.length(back) - start

    def rise(angle: float) -> Moves:
        return straight(stub) + s_bend(climb, pitch, radius, angle)

    cell, idle, bypass = Cell("ATTENUATOR"), Cell("ATTENUATOR_IDLE"), Cell("ATTENUATOR_BYPASS")
    for parent, inner in (cell, mzi.cell), (idle, mzi.idle):
        place(parent, kit.straight(start), 0, 0)
        place(parent, inner, start, 0)
    kit.terminator.end_guide(cell, start, -pitch, east_end=False)
    kit.terminator.end_guide(cell, end, 0, east_end=True)
    rising = kit.matched(rise, GENTLE_SLOPE, QUARTER, closing_nm, EXACT_NM)
    dipping = _matched_dip(kit, "ATTENUATOR_DIP", stub + climb, 0, SLOPE, closing_nm)
    kit.add_guide(cell, rising, end, -pitch)
    place(idle, dipping, end, 0)
    kit.add_guide(bypass, away)
    place(bypass, mzi.idle, start, -pitch // 2)
    kit.add_guide(bypass, back, end, -pitch // 2)
    path_nm = start + mzi.path_nm + closing_nm
    paths = Paths(
        idle=Path(start) + mzi.paths.idle + kit.path(_outline(dipping)),
        entering=(mzi.paths.entering[0], Path()),
        leaving=(
            Path(start) + mzi.paths.leaving[1] + kit.path(rising),
            kit.path(away) + mzi.paths.idle + kit.path(back),
        ),
    )
    run, heater_x = end + stub + climb, start + mzi.heater_x
    return Tile(run, path_nm, cell, idle, heater_x, paths, bypass, mzi.arm_nm)
