"""A PDK's dimensions in nanometres, its devices, and the smallest cells drawn from them."""

import math
from collections.abc import Callable
from functools import cached_property
from hashlib import sha256

import numpy as np
from gdstk import Cell

from hwflow.chip.cells import curves
from hwflow.chip.cells.components import mark_guide, mark_heater
from hwflow.chip.cells.curves import Moves, straight
from hwflow.chip.cells.devices import make_devices
from hwflow.chip.cells.fibre_spot import fibre_spot
from hwflow.chip.cells.heater import Heater, Metal
from hwflow.chip.cells.paths import Path
from hwflow.chip.gds import NM_PER_UM, add_polygon, even, nm, place
from hwflow.config.pdk import Pdk
from hwflow.design.circuit import TWO_PI
from hwflow.devices import NO_ERRORS, NOMINAL, Conditions, PhaseErrors, device_models
from hwflow.devices.lengths import OpticalLengths

SLACK_NM = 500
"""Straight guide beside a bend, which the bend may use up as it is tuned."""
DELAY_STEP_NM = 0.1
MATCH_NM = 0.02


class Kit:
    """What every part of one chip is drawn with. It keeps one cell for each distinct guide."""

    def __init__(self, pdk: Pdk) -> None:
        guide = pdk.waveguide
        self.pdk = pdk
        self.width, self.radius = nm(guide.width_um), nm(guide.bend_radius_um)
        self.pitch, self.gap = nm(guide.pitch_um), nm(guide.gap_um)

        devices = make_devices(pdk)
        self.coupler, self.crossing = devices["coupler"], devices["crossing"]
        self.grating, self.terminator = devices["grating"], devices["terminator"]

        self.models = device_models(pdk)
        self.optical = OpticalLengths(self.models)
        self.nm_per_rad = self.optical.nm_per_rad
        self._ruler = curves.Ruler(self.width, self.optical.bend_nm2)

        self.metal, self.heater = Metal(pdk), Heater(pdk)
        mark_heater(self.heater.cell, pdk)
        self.heater_run = self.heater.run

        self._steepest = 1.1 * float(self.delay_angle(np.array(TWO_PI)))
        self.delay_run = even(4 * self.radius * math.sin(min(self._steepest, 1.5)) + SLACK_NM)
        self._cells: dict[str, Cell] = {}

    @cached_property
    def fibre_offset(self) -> tuple[int, int]:
        """How far a fibre lies beyond its grating's port, and how far north of it."""
        grating = self.grating
        x, y = fibre_spot(grating.cell, grating.box, self.models)
        port_x, port_y = grating.device.ports_nm[0]
        return port_x - x if grating.device.facing == "east" else x - port_x, y - port_y

    def ribbon(self, moves: Moves) -> np.ndarray:
        return curves.ribbon(moves, self.width)

    def length(self, outline: np.ndarray) -> float:
        """That of the straight guide with the same phase, as is every length that is matched."""
        return self._ruler.of_outline(outline)

    def length_of_moves(self, moves: Moves) -> float:
        return self._ruler.of_moves(moves)

    def matched(
        self,
        shape: Callable[[float], Moves],
        low: float,
        high: float,
        length: float,
        within: float = MATCH_NM,
    ) -> np.ndarray:
        """The outline of the `shape`, which lengthens from `low` to `high`, of that `length`."""
        return self._ruler.matched(shape, low, high, length, within)

    def path(self, outline: np.ndarray) -> Path:
        lengths, turns = curves.drawn_chords(outline)
        bend_db = float(self.models.bend.loss_db(lengths / turns / NM_PER_UM, turns).sum())
        drawn_nm = curves.drawn_length(outline, self.width)
        return Path(drawn_nm, curves.drawn_bending(outline), bend_db)

    @cached_property
    def bend_db_per_rad(self) -> float:
        """At the PDK's radius."""
        return float(self.models.bend.loss_db(self.radius / NM_PER_UM, 1.0))

    def add_guide(self, cell: Cell, outline: np.ndarray, x: int = 0, y: int = 0) -> None:
        """Place a `ribbon`, which may have been mirrored or turned, as a cell of its own."""
        name = "GUIDE_" + sha256(outline.astype("<i8").tobytes()).hexdigest()[:16].upper()
        place(cell, self._cells.get(name) or self.guide_cell(name, outline), x, y)

    def guide_cell(self, name: str, outline: np.ndarray) -> Cell:
        cell = self._cells[name] = Cell(name)
        add_polygon(cell, outline, self.pdk.layers.silicon)
        mark_guide(cell, outline, self.pdk)
        return cell

    def straight(self, length: int) -> Cell:
        name = f"STRAIGHT_{length}"
        return self._cells.get(name) or self.guide_cell(name, self.ribbon(straight(length)))

    def delay(self, phase_rad: float) -> Cell:
        """A guide that is longer than its column by that phase."""
        extra_nm = round(phase_rad % TWO_PI * self.nm_per_rad / DELAY_STEP_NM) * DELAY_STEP_NM
        name = f"DELAY_{extra_nm:.1f}".replace(".", "_")
        if name not in self._cells:
            length = self.delay_run + extra_nm
            outline = self.matched(self._ripple, 0, self._steepest, length, DELAY_STEP_NM / 2)
            self.guide_cell(name, outline)
        return self._cells[name]

    def delay_angle(self, phase_rad: np.ndarray) -> np.ndarray:
        """Roughly the angle a of a delay's four arcs, which add 4R(a − sin a) ≈ 2R·a³/3."""
        return (1.5 * phase_rad * self.nm_per_rad / self.radius) ** (1 / 3)

    def delay_drift_rad(
        self,
        phase_rad: np.ndarray,
        conditions: Conditions = NOMINAL,
        errors: PhaseErrors = NO_ERRORS,
    ) -> np.ndarray:
        """How far fixed delays move from their phases. A tile's `paths` say this of the rest."""
        phase_rad, guide = phase_rad % TWO_PI, self.models.guide
        stretch = guide.phase_rad(1.0, conditions) / guide.phase_rad(1.0) - 1
        bending_per_um = 4 * self.delay_angle(phase_rad) / (self.radius / NM_PER_UM)
        return phase_rad * stretch + self.models.bend.error_rad(bending_per_um, errors.bend_rad)

    def heater_lead(self, neighbour: np.ndarray) -> int:
        """How far a heater must end before a guide that starts a pitch north and bends south."""
        return even(self.heater.lead(neighbour) + SLACK_NM)

    def _ripple(self, angle: float) -> Moves:
        ends = straight((self.delay_run - 4 * self.radius * math.sin(angle)) / 2)
        turns = (curves.arc(self.radius, turn * angle) for turn in (-1, 2, -1))
        return [*ends, *(move for turn in turns for move in turn), *ends]
