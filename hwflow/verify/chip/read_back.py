"""Read a chip back: check it, rebuild its matrices, and compare both with the design."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
from scipy.sparse import csc_array

from hwflow.chip.built import Built, build
from hwflow.chip.encoder_drive import driven_encoders
from hwflow.chip.losses import feed_makeup
from hwflow.config.pdk import Pdk
from hwflow.design.circuit import Circuit
from hwflow.design.encoder.record import DrivenEncoder
from hwflow.design.network import Design
from hwflow.design.response import response_of
from hwflow.devices import DeviceModels, device_models
from hwflow.verify.altered import check_chip_files
from hwflow.verify.chip.comparison import of_matrices, of_readings
from hwflow.verify.chip.heat import heat_shares
from hwflow.verify.chip.operation import LaserLayer, PortedLayer, WorkingLayer
from hwflow.verify.chip.transfer import Network, Transfer
from hwflow.verify.chip.walk import Walk
from hwflow.verify.faults import Check, Fault, Findings, Rule, is_fit_to_make
from hwflow.verify.layout.drive import PHASE_TOLERANCE_RAD, wiring_ohms
from hwflow.verify.layout.extraction import Extraction, extract
from hwflow.verify.layout.ports import PORT_MAP, port_name

MIN_FIDELITY = 0.999
MIN_WORKING_FIDELITY = 0.99
"""On a die a little heat is left uncancelled, and an encoder's changes with each sample."""
GAIN_TOLERANCE = 0.02
PHASES, MATRIX = Rule(Check.TABLE, "drive phase"), Rule(Check.PATH, "matrix")
HEATERS, GAIN = Rule(Check.PATH, "heater placement"), Rule(Check.TABLE, "gain")
VOLTS = Rule(Check.TABLE, "encoder's volts")


@dataclass(frozen=True, eq=False)
class LayerReadBack:
    transfer: Transfer
    """With the drive table's powers on the heaters."""
    working: WorkingLayer
    makeup: np.ndarray
    """The part of each detector's gain that makes up for the length of its feed."""
    fidelity: float
    lossy_fidelity: float
    needed_gain: float | None
    """These three are its `Likeness` to the design's layer."""
    worst_mismatch_nm: float


@dataclass(frozen=True, eq=False)
class ChipReadBack:
    """What `read_back_chip` found. Each of its layers has a `fidelity` and a `transfer` matrix."""

    faults: list[Fault]
    layers: list[LayerReadBack]
    """Empty if the layout could not be read."""
    heaters: int = 0
    static_power_mw: float = 0.0


def read_back_chip(
    gds: Path,
    design: Design,
    pdk: Pdk,
    core_only: bool = False,
    gains: Sequence[float] = (),
    is_as_exported: bool = False,
    encoders: Sequence[DrivenEncoder | None] = (),
) -> ChipReadBack:
    """Make every check of a chip's files, and extract each layer's matrix from its polygons.

    Args:
        gds: The layout, with its tables beside it.
        design: What to compare it with. The matrices owe nothing to this but their shapes.
        pdk: The process, in its package if it has one.
        core_only: Whether the layout was written with no wiring.
        gains: Each layer's gain in `electronics.json`, to check too.
        is_as_exported: Skip the search for alterations, for files that are known to have none.
        encoders: Each layer's encoder in `electronics.json`, to check too.

    Example:
        >>> from hwflow.verify.chip import read_back_chip
        >>> found = read_back_chip(gds, design, pdk)  # doctest: +SKIP
        >>> found.faults, found.layers[0].fidelity  # doctest: +SKIP
    """
    found = Findings()
    chip = extract(gds, pdk, core_only, found)
    if chip is None:
        return ChipReadBack(found.faults, [])
    built, models = build(design, pdk, core_only), device_models(pdk)
    shares = heat_shares(chip.routes, chip.heaters, models, core_only)
    reader = _Reader(chip, design, built, models, shares, found)
    drivers = encoders or driven_encoders(built)
    layers = [reader.layer(number, driver) for number, driver in enumerate(drivers)]
    table, expected = chip.heaters.table, set()
    for number, circuit in enumerate(built.circuits):
        expected |= set(compress(circuit.names(number), circuit.has_heater))
    for row in found.first(PHASES, np.flatnonzero([name not in expected for name in table.names])):
        found.add(PHASES, f"the design has no heater {table.names[row]}", table.points[row])
    if not found.faults:
        _check_volts(reader, layers, found)
    if not found.faults:
        _check_matrices(layers, gains, core_only, found)
    if not is_as_exported and is_fit_to_make(found.faults):
        check_chip_files(gds.parent, chip.layers, design, pdk, core_only, found)
    return ChipReadBack(found.faults, layers, len(chip.heaters.bodies), float(table.power_mw.sum()))


@dataclass(frozen=True, eq=False)
class _Reader:
    chip: Extraction
    design: Design
    built: Built
    """What should have been drawn, which only says where the layout departs from it."""
    models: DeviceModels
    shares: csc_array
    found: Findings

    def layer(self, number: int, driver: DrivenEncoder | None) -> LayerReadBack:
        chip, circuit, found = self.chip, self.built.circuits[number], self.found
        inputs, outputs = (
            _ports(chip, role, number, circuit, found) for role in ("input", "output")
        )
        names, walk = (
            circuit.names(number),
            Walk(chip.routes, self.models, found, self.design.keeps_output_phases),
        )
        walk.follow(circuit, names, inputs, outputs)
        _compare_heaters(chip, circuit, np.array(names), walk.heated_ports, found)

        network = Network(chip.routes, inputs, outputs, self.models)
        heat_rad = self.shares @ self._table_rad
        read, layer = network.transfer(heat_rad), self.design.layers[number]
        made = response_of(self.models.pdk)
        makeup = feed_makeup(self.built.plan.blocks[number])
        working: WorkingLayer
        if layer.encoder and driver:
            heater_names = list(compress(names, circuit.has_heater))
            working = self._with_laser(network, heater_names, driver)
            likeness = of_readings(self.design, layer, working, made, makeup)
        else:
            working = PortedLayer(network, heat_rad)
            likeness = of_matrices(self.design, layer, read, made, makeup)
        return LayerReadBack(
            read, working, makeup, worst_mismatch_nm=walk.worst_mismatch_nm, **asdict(likeness)
        )

    @cached_property
    def _table_rad(self) -> np.ndarray:
        """Each body's own phase. A heater does what its power says, whatever its row's phase."""
        heaters, phase_rad = self.chip.heaters, np.zeros(len(self.chip.heaters.row))
        power_mw = heaters.table.power_mw[heaters.row[heaters.row >= 0]]
        phase_rad[heaters.row >= 0] = np.pi * power_mw / self.models.pdk.heater.power_per_pi_mw
        return phase_rad

    def _with_laser(self, network: Network, names: list[str], driver: DrivenEncoder) -> LaserLayer:
        """A heater that is missing from the layout or the table takes no current."""
        heaters, pdk = self.chip.heaters, self.models.pdk
        body_of = {heaters.name(body): body for body in range(len(heaters.row))}
        present = [place for place, name in enumerate(names) if name in body_of]
        bodies = np.array([body_of[names[place]] for place in present], int)
        ohms = pdk.heater.resistance_ohm * np.eye(len(bodies))
        if self.chip.wiring:
            ohms += wiring_ohms(self.chip.wiring, bodies, len(heaters.row), pdk)
        siemens = np.zeros((len(bodies), len(names)))
        siemens[:, present] = np.linalg.inv(ohms)

        others_rad = self._table_rad.copy()
        others_rad[bodies] = 0
        shares = self.shares[:, bodies][network.routes].toarray()
        rad_per_watt = 1000 * np.pi / pdk.heater.power_per_pi_mw
        rad_per_square_ampere = rad_per_watt * pdk.heater.resistance_ohm
        return LaserLayer(
            network, self.shares @ others_rad, shares, siemens, rad_per_square_ampere, driver
        )


def _ports(
    chip: Extraction, role: str, layer: int, circuit: Circuit, found: Findings
) -> np.ndarray:
    wires = circuit.inputs if role == "input" else circuit.outputs
    names = [port_name(role, layer, index) for index in range(len(wires))]
    for name, wire in zip(names, wires, strict=True):
        if (name in chip.ports) != (wire >= 0):
            holder, other = (
                ("the design", "ports.csv") if wire >= 0 else ("ports.csv", "the design")
            )
            found.add(PORT_MAP, f"{holder} has {name}, and {other} does not")
    return np.array([chip.ports.get(name, -1) for name in names], int)


def _compare_heaters(
    chip: Extraction,
    circuit: Circuit,
    names: np.ndarray,
    heated_ports: dict[int, list[int]],
    found: Findings,
) -> None:
    """Each heater of the design has a row with its phase, and lies on the right route."""
    heaters, table = chip.heaters, chip.heaters.table
    elements, listed = np.flatnonzero(circuit.has_heater), {n: r for r, n in enumerate(table.names)}
    rows = np.array([listed.get(name, -1) for name in names[elements]], int)
    # Where the layout has heaters with no row, it is the row that is missing.
    rule = PHASES if np.any(heaters.row < 0) else HEATERS
    for element in found.first(rule, elements[rows < 0]):
        found.add(rule, f"heaters.csv lacks the design's heater {names[element]}")
    elements, rows = elements[rows >= 0], rows[rows >= 0]
    wanted_rad = circuit.drive_rad()[elements]
    error_rad = np.angle(np.exp(1j * (table.phase_rad[rows] - wanted_rad)))
    for each in found.first(PHASES, np.flatnonzero(np.abs(error_rad) > PHASE_TOLERANCE_RAD)):
        row = rows[each]
        message = f"{table.names[row]} has phase_rad {table.phase_rad[row]:.6g}"
        found.add(PHASES, f"{message}, and the design {wanted_rad[each]:.6g}", table.points[row])
    route_of_row = dict(zip(heaters.row.tolist(), heaters.route.tolist(), strict=True))
    for element, row in zip(elements.tolist(), rows.tolist(), strict=True):
        route, ports = route_of_row.get(row, -1), heated_ports.get(element, [])
        # A heater off any guide, or a broken guide, has been reported already.
        is_known = route >= 0 and ports and all(chip.routes.far[port] >= 0 for port in ports)
        is_astray = is_known and all(chip.routes.of_port[port] != route for port in ports)
        if is_astray and found.admits(HEATERS):
            found.add(HEATERS, f"{table.names[row]} heats the wrong guide", table.points[row])


def _check_volts(reader: _Reader, layers: list[LayerReadBack], found: Findings) -> None:
    """A layout that works with the design's own volts is sound, and the written ones are not."""
    for number, layer in enumerate(layers):
        if isinstance(layer.working, LaserLayer) and layer.fidelity < MIN_WORKING_FIDELITY:
            as_designed = reader.layer(number, driven_encoders(reader.built)[number])
            if as_designed.fidelity >= MIN_WORKING_FIDELITY:
                message = f"with the volts of electronics.json, layer {number} has a fidelity of"
                found.add(VOLTS, f"{message} {layer.fidelity:.5f}, under {MIN_WORKING_FIDELITY}")


def _check_matrices(
    layers: list[LayerReadBack], gains: Sequence[float], core_only: bool, found: Findings
) -> None:
    """The last word on whatever the located checks let through."""
    for number, layer in enumerate(layers):
        is_plain = core_only and not isinstance(layer.working, LaserLayer)
        least = MIN_FIDELITY if is_plain else MIN_WORKING_FIDELITY
        if layer.fidelity < least:
            message = f"layer {number} has a fidelity of {layer.fidelity:.5f}, under {least}"
            found.add(MATRIX, f"{message}. If the PDK's devices changed, export again")
        elif (
            gains
            and layer.needed_gain
            and not abs(gains[number] / layer.needed_gain - 1) < GAIN_TOLERANCE
        ):
            message = f"electronics.json gives layer {number} {gains[number]:.6g}"
            found.add(GAIN, f"{message}, and the layout's losses call for {layer.needed_gain:.6g}")
