"""A photonic circuit: an ordered list of elements on parallel wires, each with one phase.

    wire w    ──[φ]──╲  ╱──[θ]──╲  ╱──        PHASE on wire w, then MZI on wires w and w + 1:
                      B          B
    wire w+1  ───────╱  ╲───────╱  ╲──        B·diag(e^{iθ}, 1)·B·diag(e^{iφ}, 1)

with B = [[1, i], [i, 1]]/√2, so θ = 0 is the cross state.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

TWO_PI = 2 * np.pi


class Kind(IntEnum):
    """What an element is, and what its phase means."""

    PHASE = 0
    """A heater's slot on one wire: e^{iφ}."""
    MZI = 1
    """B·diag(e^{iθ}, 1)·B on its wire and the next."""
    ATTENUATOR = 2
    """An MZI on one wire, taken on its cross port: i·e^{iθ/2}·cos(θ/2)."""
    CROSSING = 3
    """Swaps its wire and the next; both gain its phase, which is the PDK's."""
    DELAY = 4
    """Extra guide on one wire, worth a fixed phase in [0, 2π)."""


class Heater(IntEnum):
    """Whether an element's heater is drawn and driven. An undriven heater's phase is zero."""

    ABSENT = 0
    UNPOWERED = 1
    DRIVEN = 2


class Part(IntEnum):
    """The factor of U·Σ·V† that an element came from."""

    V = 0
    SIGMA = 1
    U = 2


HEATER_KINDS = {Kind.MZI: "theta", Kind.PHASE: "phi", Kind.ATTENUATOR: "sigma"}
ELEMENT_FIELDS = ("kind", "wire", "column", "phase_rad", "heater", "part")


@dataclass(frozen=True, eq=False)
class Circuit:
    """Elements as parallel arrays, sorted by column, then wire.

    Columns are numbered from 0 without gaps. A column holds one kind of element, on distinct
    wires, and every route through it is equally long, but for a DELAY's own extra length.
    """

    wires: int
    kind: np.ndarray
    wire: np.ndarray
    column: np.ndarray
    phase_rad: np.ndarray
    heater: np.ndarray
    part: np.ndarray
    inputs: np.ndarray
    """The wire that each input enters, or -1 where the circuit has no port for it."""
    outputs: np.ndarray
    """The wire that each output leaves, or -1 where it has no port and reads zero."""

    def __len__(self) -> int:
        return len(self.kind)

    @property
    def columns(self) -> int:
        return int(self.column[-1]) + 1 if len(self) else 0

    @property
    def driven(self) -> np.ndarray:
        return self.heater == Heater.DRIVEN

    @property
    def has_heater(self) -> np.ndarray:
        return self.heater != Heater.ABSENT

    def by_column(self) -> list[np.ndarray]:
        """The elements of each column."""
        starts = np.flatnonzero(np.diff(self.column, prepend=-1))
        return np.split(np.arange(len(self)), starts)[1:]

    def power_mw(self, power_per_pi_mw: float) -> np.ndarray:
        """Static power of each element: Pπ·(phase mod 2π)/π, since a heater only adds phase."""
        return self.driven * np.mod(self.phase_rad, TWO_PI) * power_per_pi_mw / np.pi

    def names(self, layer: int) -> list[str]:
        """Each element's name in every file: its layer, column and wire, as in `L0C12W3`."""
        places = zip(self.column.tolist(), self.wire.tolist(), strict=True)
        return [f"L{layer}C{column}W{wire}" for column, wire in places]

    def without_unpowered_heaters(self) -> "Circuit":
        return replace(self, heater=np.where(self.driven, self.heater, np.uint8(Heater.ABSENT)))

    def matrix(
        self, coupler_db: float = 0.0, crossing_db: float = 0.0, wire_db: np.ndarray | None = None
    ) -> np.ndarray:
        """The complex (outputs, inputs) transfer matrix, in double precision.

        `wire_db` is a further loss on each wire: ahead of the first column, then after each.
        """
        # The spare last row absorbs the inputs without a port, then is the outputs' zero.
        field = np.zeros((self.wires + 1, len(self.inputs)), complex)
        field[self.inputs, np.arange(len(self.inputs))] = 1
        field[-1] = 0
        amplitude = 10 ** (-loss_db(self.kind, coupler_db, crossing_db) / 20)
        for place, members in enumerate([None, *self.by_column()]):
            if members is not None:
                _apply_column(field, self, members, amplitude[members[0]])
            if wire_db is not None:
                field[:-1] *= 10 ** (-wire_db[place, :, None] / 20)
        return field[self.outputs]


def loss_db(kind: np.ndarray, coupler_db: float, crossing_db: float) -> np.ndarray:
    """What each element loses beyond a plain guide of its length."""
    is_mzi = (kind == Kind.MZI) | (kind == Kind.ATTENUATOR)
    return 2 * coupler_db * is_mzi + crossing_db * (kind == Kind.CROSSING)


def _apply_column(
    field: np.ndarray, circuit: Circuit, members: np.ndarray, amplitude: float
) -> None:
    kind, wire = circuit.kind[members[0]], circuit.wire[members]
    phasor = np.exp(1j * circuit.phase_rad[members])[:, None]
    bar, cross = amplitude * (phasor - 1) / 2, amplitude * 1j * (phasor + 1) / 2
    upper = field[wire]
    if kind == Kind.MZI:
        lower = field[wire + 1]
        field[wire], field[wire + 1] = bar * upper + cross * lower, cross * upper - bar * lower
    elif kind == Kind.CROSSING:
        lower = field[wire + 1]
        field[wire], field[wire + 1] = amplitude * phasor * lower, amplitude * phasor * upper
    else:
        field[wire] = (cross if kind == Kind.ATTENUATOR else phasor) * upper
