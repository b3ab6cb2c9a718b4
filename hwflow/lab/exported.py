"""What a lab knows of a chip before it measures anything: its exported files and its template."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from hwflow.chip.built import Built, build
from hwflow.chip.export import BUILT_DESIGN_FILE
from hwflow.chip.layer.resistance import resistance_in_circuit_order
from hwflow.chip.tables import DRIVE_TABLE
from hwflow.config.pdk import Pdk
from hwflow.design.circuit import NO_PORT, TWO_PI, Circuit, Part
from hwflow.design.electronics import Electronics, read_electronics
from hwflow.design.network import Design
from hwflow.design.response import DeviceResponse, response_of
from hwflow.design.storage import load_design
from hwflow.errors import InputError
from hwflow.nn.mesh.sample_sweep import SampleSweep
from hwflow.verify.layout.ports import port_name
from hwflow.verify.layout.tables import read_drive_table, read_port_map

MOST_DRIVE_RAD = TWO_PI
"""The layout's traces and pads are checked with every heater at this, so no drive goes beyond."""


@dataclass(frozen=True, eq=False)
class ExportedLayer:
    circuit: Circuit
    """With its encoder, and with only the inputs and outputs that have a port."""
    heaters: slice
    """Its rows of heaters.csv, the encoder's first."""
    inputs: np.ndarray
    """Its places among ports.csv's inputs."""
    outputs: np.ndarray
    """Its places among ports.csv's outputs, and so its columns of the readings."""
    output_numbers: np.ndarray
    """Which of the design's outputs those are."""
    crosstalk: np.ndarray
    """(slots, the chip's heaters): what the guides gain from a radian on each heater."""
    sweep: SampleSweep

    @cached_property
    def own_slots(self) -> np.ndarray:
        """The slot under each of its heaters."""
        return self.sweep.program.own_slot[self.circuit.has_heater]

    @cached_property
    def under_heaters(self) -> csr_array:
        """(slots, its heaters). Two heaters on one stretch of guide share a slot."""
        return self.sweep.of_phases[:, self.circuit.has_heater].astype(np.float32)

    @cached_property
    def cold_rad(self) -> np.ndarray:
        """The angle in each slot as drawn, with every heater off."""
        return self.sweep.of_phases @ (self.circuit.phase_rad * ~self.circuit.has_heater)


@dataclass(frozen=True, eq=False)
class ExportedChip:
    """A *drive* is the phase that a heater of the template's own resistance and Pπ would give."""

    pdk: Pdk
    design: Design
    """As it is drawn and driven."""
    electronics: Electronics
    layers: list[ExportedLayer]
    heater_names: list[str]
    input_names: list[str]
    output_names: list[str]
    ohms: np.ndarray
    """(heaters, heaters): the volts on each pad for an ampere through each heater."""

    @classmethod
    def load(cls, folder: Path, pdk: Pdk) -> "ExportedChip":
        """From the folder that export-gds wrote."""
        if not (folder / BUILT_DESIGN_FILE).is_file() or not (folder / "pads.csv").is_file():
            raise InputError(f"{folder} holds no wired chip. Run hwflow export-gds first.")
        built = build(load_design(folder / BUILT_DESIGN_FILE), pdk)
        heaters, (inputs, outputs) = read_drive_table(folder / DRIVE_TABLE).names, ports(folder)
        if not heaters:
            raise InputError(
                f"The chip in {folder} has no heater, so there is nothing to bring up."
            )
        drawn = [
            name
            for number, circuit in enumerate(built.circuits)
            for name in np.array(circuit.names(number))[circuit.has_heater]
        ]
        if heaters != drawn:
            raise InputError(
                f"{folder / DRIVE_TABLE} does not list the design's heaters in their order. "
                "Restore it, or run hwflow export-gds again."
            )
        layers = [_layer(built, number, inputs, outputs) for number in range(len(built.layers))]
        ohms = block_diag(*map(resistance_in_circuit_order, built.plan.blocks))
        electronics = read_electronics(folder / "electronics.json")
        return cls(pdk, built.design, electronics, layers, heaters, inputs, outputs, ohms)

    @property
    def has_encoders(self) -> bool:
        return all(self.electronics.encoders)

    def check_has_encoders(self) -> None:
        if not self.has_encoders:
            raise InputError(
                "This chip has no encoder, so volts alone cannot show it a sample. Light its "
                "ports from a source that holds their phases."
            )

    @cached_property
    def nominal_drive_rad(self) -> np.ndarray:
        """That of heaters.csv, with the encoders at their mean."""
        return np.concatenate([c.drive_rad()[c.has_heater] for c in self._circuits])

    @cached_property
    def in_encoder(self) -> np.ndarray:
        return np.concatenate([c.part[c.has_heater] == Part.ENCODER for c in self._circuits])

    @cached_property
    def is_split(self) -> np.ndarray:
        """Whether each heater lies between two couplers."""
        return np.concatenate([c.has_couplers[c.has_heater] for c in self._circuits])

    @property
    def mw_per_rad(self) -> float:
        return self.pdk.heater.power_per_pi_mw / np.pi

    @property
    def amperes_at_pi(self) -> float:
        return self.pdk.heater.amperes_at_pi

    @cached_property
    def response(self) -> DeviceResponse:
        return response_of(self.pdk)

    def volts(self, drive_rad: np.ndarray) -> np.ndarray:
        """(..., heaters). A heater that is off has the volts of the ground beside it."""
        return self.amperes_at_pi * np.sqrt(drive_rad / np.pi) @ self.ohms.T

    def amperes(self, volts: np.ndarray) -> np.ndarray:
        return volts @ self._siemens.T

    def drive_rad(self, volts: np.ndarray) -> np.ndarray:
        return np.pi * (self.amperes(volts) / self.amperes_at_pi) ** 2

    @property
    def _circuits(self) -> list[Circuit]:
        return [layer.circuit for layer in self.layers]

    @cached_property
    def _siemens(self) -> np.ndarray:
        return np.linalg.inv(self.ohms)


def ports(folder: Path) -> tuple[list[str], list[str]]:
    """The names of ports.csv's inputs and of its outputs, in the file's order."""
    listed = read_port_map(folder / "ports.csv")
    inputs, outputs = (
        [listed.names[row] for (role, _, _), row in listed.place.items() if role == wanted]
        for wanted in ("input", "output")
    )
    return inputs, outputs


def _layer(built: Built, number: int, inputs: list[str], outputs: list[str]) -> ExportedLayer:
    whole = built.circuits[number]
    fed, read = (np.flatnonzero(wires != NO_PORT) for wires in (whole.inputs, whole.outputs))
    circuit = replace(whole, inputs=whole.inputs[fed], outputs=whole.outputs[read])
    first = sum(int(earlier.has_heater.sum()) for earlier in built.circuits[:number])
    sweep = SampleSweep.of(circuit)
    assert built.heat
    return ExportedLayer(
        circuit,
        slice(first, first + int(circuit.has_heater.sum())),
        np.array([inputs.index(port_name("input", number, at)) for at in fed.tolist()], int),
        np.array([outputs.index(port_name("output", number, at)) for at in read.tolist()], int),
        read,
        sweep.angles(*built.heat.of_every_heater(number)).astype(np.float32),
        sweep,
    )
