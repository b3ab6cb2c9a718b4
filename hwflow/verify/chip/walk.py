"""Walk a design's circuit beside the extracted routes, to say where the two part.

The matrices never come from this walk. It only turns a poor fidelity into a place on the chip.
"""

from collections.abc import Sequence

import numpy as np

from hwflow.config.pdk import Pdk
from hwflow.design.circuit import Circuit, Kind
from hwflow.verify.chip.transfer import coupler_length_nm, rad_per_nm
from hwflow.verify.faults import Check, Findings, Rule
from hwflow.verify.layout.devices import Role
from hwflow.verify.layout.routes import ACROSS, ALONG, BESIDE, Routes

LENGTH, CONNECTION = Rule(Check.PATH, "path length"), Rule(Check.PATH, "wrong connection")
MAX_MISMATCH_RAD = 0.03
"""About 3 nm of guide. Smaller errors that add up are left to the fidelity."""


class Walk:
    """One layer's walk. A port of -1 stands for a wire that is dark, or lost after a fault."""

    def __init__(self, routes: Routes, pdk: Pdk, found: Findings) -> None:
        self.routes, self.found, self.rad_per_nm = routes, found, rad_per_nm(pdk)
        self.coupler_nm = coupler_length_nm(pdk) + pdk.waveguide.coupler_phase_rad / self.rad_per_nm
        self.worst_mismatch_nm = 0.0
        self._unchecked: dict[int, list[int]] = {}
        """By port, the routes before it that had no other to be compared with."""

    def follow(
        self, circuit: Circuit, names: np.ndarray, inputs: np.ndarray, outputs: np.ndarray
    ) -> np.ndarray:
        """Check every connection and length. Returns two ports for each element, on the route
        from either of which its heater may lie."""
        port, start_nm = np.full(circuit.wires, -1), np.zeros(circuit.wires)
        port[circuit.inputs[circuit.inputs >= 0]] = inputs[circuit.inputs >= 0]
        heated = np.full((2, len(circuit)), -1)
        for members in circuit.by_column():
            kind, wire = circuit.kind[members[0]], circuit.wire[members]
            pair = np.array([wire, wire + 1])
            if kind == Kind.PHASE:
                heated[:, members] = port[wire]
            elif kind == Kind.DELAY:
                start_nm[wire] -= circuit.phase_rad[members] / self.rad_per_nm
            elif kind == Kind.CROSSING:
                port[pair], start_nm[pair] = port[pair[::-1]], start_nm[pair[::-1]]
            elif kind == Kind.MZI:
                arms, port[pair], start_nm[pair] = self._mzi(
                    port[pair], start_nm[pair], names[members]
                )
                heated[:, members] = arms[0]
            else:
                fed = np.array([port[wire], np.full(len(wire), -1)])
                arms, leaving, start_nm[wire] = self._mzi(
                    fed, start_nm[[wire, wire]], names[members]
                )
                heated[:, members], port[wire] = arms, leaving[1]
        index = np.flatnonzero(circuit.outputs >= 0)
        self._finish(port[circuit.outputs[index]], start_nm[circuit.outputs[index]], outputs, index)
        return heated.T

    def _mzi(
        self, ports: np.ndarray, start_nm: np.ndarray, names: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From the (upper, lower) ports that feed MZIs: their arms, their outputs, and how long
        the way to those is."""
        arms, split_nm = self._couple(ports, start_nm, names)
        leaving, joined_nm = self._couple(arms, np.zeros(arms.shape), names)
        for alone in np.flatnonzero((ports >= 0).sum(axis=0) == 1):
            earlier = self._suspects([ports[:, alone].max()])
            self._unchecked |= dict.fromkeys(leaving[:, alone].tolist(), earlier)
        return arms, leaving, split_nm + joined_nm

    def _couple(
        self, ports: np.ndarray, start_nm: np.ndarray, names: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        upper, lower = far = self.routes.far[ports]
        arrives = self.routes.role[far] == Role.COUPLER
        arrives &= ~arrives.all(axis=0) | (lower == upper ^ BESIDE)
        self._expect(ports.ravel(), arrives.ravel(), np.tile(names, 2))
        end_nm = np.where(arrives, start_nm + self._length_nm(ports), np.nan)
        excess_nm = np.nan_to_num(end_nm[0] - end_nm[1])
        for off in self._mismatched(excess_nm):
            longer = "north" if excess_nm[off] > 0 else "south"
            message = f"the {longer} route into {names[off]} is {abs(excess_nm[off]):,.1f} nm"
            self._report(
                LENGTH, f"{message} longer than the design has it beside the other", ports[:, off]
            )
        # Go on from the route that is more like the column's others, so that a fault is told once.
        oddness = np.nan_to_num(np.abs(end_nm - _usual(end_nm[arrives])), nan=np.inf)
        time_nm = np.nan_to_num(np.choose(oddness.argmin(axis=0), end_nm))
        entry = np.where(arrives[0], upper, np.where(arrives[1], lower ^ BESIDE, -1))
        return np.where(entry >= 0, [entry ^ ALONG, entry ^ ACROSS], -1), time_nm + self.coupler_nm

    def _finish(
        self, ports: np.ndarray, start_nm: np.ndarray, outputs: np.ndarray, index: np.ndarray
    ) -> None:
        arrives = (self.routes.far[ports] == outputs[index]) & (outputs[index] >= 0)
        self._expect(ports, arrives, np.char.add("output ", index.astype(str)))
        ports, index, end_nm = (
            ports[arrives],
            index[arrives],
            (start_nm + self._length_nm(ports))[arrives],
        )
        excess_nm = end_nm - _usual(end_nm)
        for off in self._mismatched(excess_nm):
            message = (
                f"the route to output {index[off]} is {excess_nm[off]:+,.1f} nm against the rest"
            )
            self._report(LENGTH, message, ports[[off, 1 - off] if len(ports) == 2 else [off]])

    def _length_nm(self, ports: np.ndarray) -> np.ndarray:
        return self.routes.length_nm[self.routes.of_port[ports]]

    def _mismatched(self, excess_nm: np.ndarray) -> np.ndarray:
        self.worst_mismatch_nm = float(np.abs(excess_nm).max(initial=self.worst_mismatch_nm))
        is_off = np.abs(excess_nm) * self.rad_per_nm > MAX_MISMATCH_RAD
        return self.found.first(LENGTH, np.flatnonzero(is_off))

    def _expect(self, ports: np.ndarray, arrives: np.ndarray, goals: np.ndarray) -> None:
        """Report the whole routes that end in the wrong place. Broken ones are known already."""
        astray = np.flatnonzero(~arrives & (self.routes.far[ports] >= 0))
        for each in self.found.first(CONNECTION, astray):
            self._report(CONNECTION, f"this route should lead to {goals[each]}", ports[[each]])

    def _suspects(self, ports: Sequence[int] | np.ndarray) -> list[int]:
        return [each for port in ports for each in (port, *self._unchecked.get(port, ()))]

    def _report(self, rule: Rule, message: str, ports: np.ndarray) -> None:
        routes = self.routes.of_port[self._suspects(ports)]
        marked = [polygon for route in routes for polygon in self.routes.shapes(route).polygons()]
        self.found.add(rule, message, self.routes.position[self.routes.far[ports[0]]], marked)


def _usual(lengths_nm: np.ndarray) -> float:
    return float(np.quantile(lengths_nm, 0.5, method="lower")) if len(lengths_nm) else 0.0
