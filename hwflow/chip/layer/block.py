"""One layer with all that serves it: feeds to the west and east, and metal north and south."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hwflow.chip.gds import Box
from hwflow.chip.layer.core import Core
from hwflow.chip.layer.fibres import Feeds
from hwflow.chip.layer.wiring import Wiring
from hwflow.design.circuit import Circuit, Part


class Port(NamedTuple):
    name: str
    role: str
    layer: int | None
    number: int | None
    x: int
    y: int
    """Where the guide ends."""
    is_east: bool = False
    """Whether its grating lies east of there."""

    def moved(self, x: int, y: int) -> "Port":
        return self._replace(x=self.x + x, y=self.y + y)


@dataclass(frozen=True, eq=False)
class End:
    """The inputs or the outputs of a core."""

    core: Core
    is_east: bool
    fibres: Feeds | None = None

    @property
    def wires(self) -> np.ndarray:
        return self.core.circuit.outputs if self.is_east else self.core.circuit.inputs

    @property
    def ported_wires(self) -> np.ndarray:
        """From north to south."""
        return np.sort(self.wires[self.wires >= 0]).astype(int)

    @property
    def tag(self) -> str:
        return "OUT" if self.is_east else "IN"

    def x(self, outward: int) -> int:
        return self.core.run + outward if self.is_east else -outward

    def ports(self, layer: int) -> list[Port]:
        numbers = np.flatnonzero(self.wires >= 0)
        wires, name = self.wires[numbers].astype(int), f"L{layer}{self.tag}"
        points = np.column_stack([0 * wires, -wires * self.core.kit.pitch])
        if self.fibres:
            points = self.fibres.points[np.searchsorted(self.fibres.wires, wires)]
        has_encoder = (self.core.circuit.part == Part.ENCODER).any()
        role = "output" if self.is_east else "laser" if has_encoder else "input"
        own = zip(numbers.tolist(), points.tolist(), strict=True)
        return [Port(f"{name}{n}", role, layer, n, self.x(x), y, self.is_east) for n, (x, y) in own]


@dataclass(frozen=True, eq=False)
class Block:
    """Its parts are in the core's coordinates, whose origin lies at `origin` in the floorplan."""

    layer: int
    core: Core
    ends: tuple[End, End]
    wiring: Wiring | None = None
    origin: tuple[int, int] = (0, 0)

    @property
    def box(self) -> Box:
        """Round the core and its rails, in the floorplan."""
        return (self.wiring.box if self.wiring else self.core.box).moved(*self.origin)

    @property
    def path_nm(self) -> float:
        """The length of every route from an input to an output.

        It leaves out fixed delays, and the `excess_nm` of feeds that are not matched.
        """
        return self.core.path_nm + sum(end.fibres.path_nm for end in self.ends if end.fibres)

    def with_phases_of(self, circuit: Circuit) -> "Block":
        """The same block round a circuit that differs in its phases alone, which take no room."""
        core = replace(self.core, circuit=circuit)
        west, east = (replace(end, core=core) for end in self.ends)
        wiring = self.wiring and replace(self.wiring, core=core)
        return replace(self, core=core, ends=(west, east), wiring=wiring)


def bare_block(layer: int, core: Core) -> Block:
    return Block(layer, core, (End(core, is_east=False), End(core, is_east=True)))


def pad_name(layer: int, number: int, is_ground: bool = False) -> str:
    return f"L{layer}{'G' if is_ground else 'P'}{number}"
