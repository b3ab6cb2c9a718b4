"""The circuits as one flat SAX netlist, and the models of its three components."""

import cmath
import json
from pathlib import Path
from typing import Any

import numpy as np

from hwflow.chip.die.floorplan import Floorplan
from hwflow.chip.figures import common_loss_db
from hwflow.chip.layer.block import Block
from hwflow.design.circuit import Kind

SDict = dict[tuple[str, str], complex]


def _reciprocal(forward: SDict) -> SDict:
    return forward | {(end, start): value for (start, end), value in forward.items()}


def _phasor(phase_rad: float, loss_db: float) -> complex:
    return 10 ** (-loss_db / 20) * np.e ** (1j * phase_rad)


def guide(phase_rad: float = 0.0, loss_db: float = 0.0) -> SDict:
    """A heater, a fixed delay, or the loss that all of a layer's routes share."""
    return _reciprocal({("in0", "out0"): _phasor(phase_rad, loss_db)})


def coupler(loss_db: float = 0.0) -> SDict:
    bar = _phasor(0.0, loss_db) / cmath.sqrt(2)
    return _reciprocal({(f"in{a}", f"out{b}"): bar * 1j ** (a ^ b) for a in (0, 1) for b in (0, 1)})


def crossing(phase_rad: float = 0.0, loss_db: float = 0.0) -> SDict:
    through = _phasor(phase_rad, loss_db)
    return _reciprocal({("in0", "out1"): through, ("in1", "out0"): through})


MODELS = {"guide": guide, "coupler": coupler, "crossing": crossing}


class _Netlist:
    def __init__(self) -> None:
        self.instances: dict[str, dict[str, Any]] = {}
        self.connections: dict[str, str] = {}
        self.ports: dict[str, str] = {}

    def add(
        self, name: str, component: str, sources: list[str | None], **settings: float
    ) -> list[str | None]:
        """Join an instance's inputs to `sources` (None leaves one dark), and give its outputs."""
        self.instances[name] = {"component": component, "settings": settings}
        for number, source in enumerate(sources):
            if source:
                self.connections[source] = f"{name},in{number}"
        return [f"{name},out{number}" for number in range(len(sources))]


def write_netlist(plan: Floorplan, path: Path) -> None:
    netlist = _Netlist()
    for block in plan.blocks:
        _add_layer(netlist, block)
    path.write_text(json.dumps(vars(netlist)) + "\n", encoding="utf-8")


def _add_layer(netlist: _Netlist, block: Block) -> None:
    circuit, losses = block.core.circuit, block.core.kit.pdk.losses
    ends: list[str | None] = [None] * circuit.wires

    def add_ports(tag: str, wires: np.ndarray, side: str) -> None:
        for number in np.flatnonzero(wires >= 0):
            name, wire = f"L{block.layer}{tag}{number}", wires[number]
            half_db = common_loss_db(block) / 2
            [ends[wire]] = netlist.add(f"{name}_feed", "guide", [ends[wire]], loss_db=half_db)
            netlist.ports[name] = f"{name}_feed,{side}"

    def add_mzi(name: str, sources: list[str | None], phase_rad: float) -> list[str | None]:
        upper, lower = netlist.add(f"{name}_split", "coupler", sources, loss_db=losses.coupler_db)
        [upper] = netlist.add(name, "guide", [upper], phase_rad=phase_rad)
        return netlist.add(f"{name}_join", "coupler", [upper, lower], loss_db=losses.coupler_db)

    add_ports("IN", circuit.inputs, "in0")
    arrays = (array.tolist() for array in (circuit.kind, circuit.wire, circuit.phase_rad))
    for name, kind, wire, phase_rad in zip(circuit.names(block.layer), *arrays, strict=True):
        pair = slice(wire, wire + 2)
        if kind == Kind.MZI:
            ends[pair] = add_mzi(name, ends[pair], phase_rad)
        elif kind == Kind.ATTENUATOR:
            _, ends[wire] = add_mzi(name, [ends[wire], None], phase_rad)
        elif kind == Kind.CROSSING:
            settings = {"phase_rad": phase_rad, "loss_db": losses.crossing_db}
            ends[pair] = netlist.add(name, "crossing", ends[pair], **settings)
        else:
            [ends[wire]] = netlist.add(name, "guide", [ends[wire]], phase_rad=phase_rad)
    add_ports("OUT", circuit.outputs, "out0")
