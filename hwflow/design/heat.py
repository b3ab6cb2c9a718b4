"""The phase that every heater of a die gives to every guide, as the errors of the elements."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hwflow.design.circuit import Circuit
from hwflow.design.heat_gains import Gains, Sources
from hwflow.design.variation import KnownErrors, no_errors
from hwflow.devices.heater import Heater as HeaterModel


@dataclass(frozen=True, eq=False)
class Course:
    """A guide of any shape between a wire's end and its grating, as pieces."""

    middles_um: np.ndarray
    """x + iy of each piece's middle."""
    lengths_um: np.ndarray
    """A piece runs west to east, or is short enough to count as doing so."""


@dataclass(frozen=True, eq=False)
class Site:
    """Where a circuit lies on the die. Its wires count as straight, and run west to east."""

    west_um: float
    east_um: float
    wire_0_um: float
    """The height of wire 0. The others follow it southward."""
    pitch_um: float
    centre_um: np.ndarray
    """(elements,) the middle of each one's arms or heater, along its wire."""
    arm_um: np.ndarray
    """(elements,) the length between its couplers, or zero."""
    detour_um: np.ndarray
    """(elements,) how much longer than a straight line the route from the west to each one is."""
    input_feeds: dict[int, Course] = field(default_factory=dict)
    output_feeds: dict[int, Course] = field(default_factory=dict)
    """With `input_feeds`, by wire. Those whose phase nothing depends on are left out."""

    def height_um(self, wire: np.ndarray) -> np.ndarray:
        return self.wire_0_um - self.pitch_um * wire


@dataclass(frozen=True, eq=False)
class Stretches:
    """The guides of a circuit that matter, each from one numbered point to another on its wire."""

    x_um: np.ndarray
    y_um: np.ndarray
    """With `x_um`, where each point is."""
    lead_start: np.ndarray
    """(elements, 2) where the guides into each element leave the element before, or the inputs."""
    arm_start: np.ndarray
    arm_end: np.ndarray
    """With `arm_start`, (elements, 2). They are the same for an element with no arms."""
    lead_winding: np.ndarray
    """(elements, 2) the length of each guide into an element, over the distance that it
    advances."""

    @classmethod
    def of(cls, circuit: Circuit, site: Site) -> "Stretches":
        has_lower = circuit.spans_two_wires | circuit.has_couplers
        wires = np.column_stack([circuit.wire, circuit.wire + has_lower])
        end_um = site.centre_um + site.arm_um / 2
        lead_um, left_at_um = np.empty(wires.shape), np.full(circuit.wires, site.west_um)
        detour_um, detour_so_far_um = np.empty(wires.shape), np.zeros(circuit.wires)
        for element, members in circuit.by_column():
            own = wires[members, : element.wires]
            detour_um[members] = site.detour_um[members, None] - detour_so_far_um[own]
            detour_so_far_um[own] = site.detour_um[members, None]
            lead_um[members] = left_at_um[own]
            left_at_um[own] = end_um[members, None]
        along_um = np.broadcast_arrays(lead_um, (end_um - site.arm_um)[:, None], end_um[:, None])
        places = np.stack(along_um) + 1j * site.height_um(wires)
        points, numbers = np.unique(places, return_inverse=True)
        lead_start, arm_start, arm_end = numbers.reshape(places.shape)
        winding = 1 + detour_um / np.maximum(along_um[1] - along_um[0], 1.0)
        return cls(points.real, points.imag, lead_start, arm_start, arm_end, winding)

    def gained(self, circuit: Circuit, so_far: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each element's offset and its two leads, from the phase gained up to each point."""
        upper_arm, lower_arm = np.swapaxes(so_far[self.arm_end] - so_far[self.arm_start], 0, 1)
        # What is common to both arms might as well lie ahead of the element.
        straight = so_far[self.arm_start] - so_far[self.lead_start]
        leads = np.einsum("es...,es->es...", straight, self.lead_winding) + lower_arm[:, None]
        leads[~circuit.spans_two_wires, 1] = 0
        return upper_arm - lower_arm, leads


class Heat:
    """Crosstalk is linear in the heaters' phases, so it is worked out once for any drive.

    The heaters are numbered through the layers, in each circuit's order. The phase under a heater
    is its element's own, and is no part of this.
    """

    def __init__(
        self,
        circuits: Sequence[Circuit],
        sites: Sequence[Site],
        model: HeaterModel,
        heated_length_um: float,
    ) -> None:
        placed = list(zip(circuits, sites, strict=True))
        x_um = np.concatenate([site.centre_um[c.has_heater] for c, site in placed])
        y_um = np.concatenate([site.height_um(c.wire[c.has_heater]) for c, site in placed])
        self._circuits, self._sources = circuits, Sources(x_um, y_um, model, heated_length_um)
        self._stretches = [Stretches.of(circuit, site) for circuit, site in placed]
        self._gains = [Gains(self._sources, each.x_um, each.y_um) for each in self._stretches]
        for layer, site in enumerate(sites):
            self._add_feeds(layer, site)

    def errors(self, circuits: Sequence[Circuit]) -> list[KnownErrors]:
        """Each layer's errors when the same heaters have the phases of `circuits`."""
        drive_rad = np.concatenate([c.drive_rad()[c.has_heater] for c in circuits])
        found = []
        for circuit, stretches, gains in zip(
            self._circuits, self._stretches, self._gains, strict=True
        ):
            errors = no_errors(circuit)
            so_far = gains.phases_rad(drive_rad)
            errors.offset_rad[:], errors.lead_rad[:] = stretches.gained(circuit, so_far)
            found.append(errors)
        return found

    def of_first_heaters(self, layer: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """A layer's offsets and leads for a radian on each of its first heaters, on a last axis."""
        first = sum(int(circuit.has_heater.sum()) for circuit in self._circuits[:layer])
        so_far = self._gains[layer].shares(np.arange(first, first + count)).astype(float)
        return self._stretches[layer].gained(self._circuits[layer], so_far)

    def of_every_heater(self, layer: int) -> tuple[np.ndarray, np.ndarray]:
        """The same for each heater of the die."""
        so_far = self._gains[layer].shares(np.arange(len(self._sources.x_um)))
        return self._stretches[layer].gained(self._circuits[layer], so_far)

    def _add_feeds(self, layer: int, site: Site) -> None:
        """Count an input's feed ahead of its first element, and an output's ahead of its last.

        The second holds only where the last element mixes nothing, as a spare delay does not.
        """
        circuit, stretches = self._circuits[layer], self._stretches[layer]
        gains, sources = self._gains[layer], self._sources
        for wire, course in site.input_feeds.items():
            if len(met := _elements_on(circuit, wire)):
                lead = met[0], wire - circuit.wire[met[0]]
                fed = sources.along(course.middles_um, course.lengths_um)
                gains.add(stretches.lead_start[lead], -fed / stretches.lead_winding[lead])
        for wire, course in site.output_feeds.items():
            met = _elements_on(circuit, wire)
            if len(met) and not (circuit.spans_two_wires | circuit.has_couplers)[met[-1]]:
                lead, end = (met[-1], 0), stretches.arm_end[met[-1], 0]
                beyond = sources.between(stretches.y_um[end], stretches.x_um[end], site.east_um)
                beyond += sources.along(course.middles_um, course.lengths_um)
                gains.add(end, beyond / stretches.lead_winding[lead])


def _elements_on(circuit: Circuit, wire: int) -> np.ndarray:
    """From west to east."""
    is_lower = circuit.spans_two_wires & (circuit.wire + 1 == wire)
    met = np.flatnonzero((circuit.wire == wire) | is_lower)
    return met[np.argsort(circuit.column[met])]
