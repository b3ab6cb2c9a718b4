"""From a design, which says what light must see, to the circuits and drives that make it so.

Each layer gains its encoder. On a wired chip the heaters warm each other's guides, by several
radians in all. That heat is cancelled here: by the drive of each MZI's own heater, and by a short
delay drawn on the guides into it.
"""

from dataclasses import dataclass, replace

import numpy as np

from hwflow.chip.die.floorplan import Floorplan, plan_chip
from hwflow.chip.gds import NM_PER_UM
from hwflow.chip.layer.block import Block, End
from hwflow.chip.losses import bend_loss_db, common_loss_db, feed_makeup
from hwflow.config.pdk import Pdk
from hwflow.design.cancelling import cancelling_rad, with_spare_delays
from hwflow.design.circuit import TWO_PI, Circuit
from hwflow.design.encoder.feed import Feed
from hwflow.design.encoder.law import HeatLaw
from hwflow.design.heat import Course, Heat, Site
from hwflow.design.network import Design, MeshLayer
from hwflow.design.response import DeviceResponse, response_of
from hwflow.design.splicing import in_series
from hwflow.devices import device_models

# A change of drive changes the heat by a tenth as much, so each round gains a digit.
_ROUNDS = 8
MAX_HEATERS_WIRED_IN_VAIN = 5000
"""Of a larger chip that does not fit its die, only the cores are drawn."""
_DELAY_STEP_RAD = 0.004
"""Of the delays that cancel heat. It is far finer than the heat is known, and lets a large chip
share a few hundred cells among them."""
_FEED_PIECE_NM = 40_000
_MOST_RAD = TWO_PI - 1e-9


@dataclass(frozen=True, eq=False)
class BuiltLayer:
    mesh: Circuit
    """With its spare delays, and with the phases that its heaters are driven for."""
    feed: Feed | None
    heat_law: HeatLaw | None
    gain: float
    """The design's, raised until the layout's mean output power is the design's."""

    @property
    def mean_feed(self) -> Circuit | None:
        """The encoder at its mean drive."""
        return self.feed.driven_at(self.heat_law.mean_rad) if self.feed and self.heat_law else None

    @property
    def circuit(self) -> Circuit:
        """All that is drawn."""
        feed = self.mean_feed
        return self.mesh if feed is None else in_series(feed, self.mesh)


@dataclass(frozen=True, eq=False)
class Built:
    design: Design
    """With each layer's `mesh` for its circuit. Only with `heat` does it do what the source did."""
    layers: list[BuiltLayer]
    plan: Floorplan
    heat: Heat | None
    """None for cores alone, and for a large chip that does not fit its die."""

    @property
    def circuits(self) -> list[Circuit]:
        return [block.core.circuit for block in self.plan.blocks]

    @property
    def static_power_mw(self) -> float:
        """All heaters, the encoders' at their mean."""
        per_pi_mw = self.plan.kit.pdk.heater.power_per_pi_mw
        return sum(float(circuit.power_mw(per_pi_mw).sum()) for circuit in self.circuits)


def drawn_circuits(design: Design, core_only: bool = False) -> list[Circuit]:
    """The circuits that `build` draws, before any heat is cancelled. They take the same room."""
    meshes = [mesh for mesh, _ in _with_spare_delays(design, core_only)]
    return design.with_circuits(meshes).fed_circuits


def build(design: Design, pdk: Pdk, core_only: bool = False) -> Built:
    """Plan the chip of `design`. The mesh of a design that `is_built` already stays as it is."""
    response, spared = response_of(pdk), _with_spare_delays(design, core_only)
    wanted = design.with_circuits(mesh for mesh, _ in spared)
    plan = plan_chip(wanted.fed_circuits, pdk, core_only, design.keeps_output_phases)
    layers = [
        _without_heat(layer, block, response)
        for layer, block in zip(wanted.layers, plan.blocks, strict=True)
    ]
    heat = None
    heaters = sum(len(block.core.heaters) for block in plan.blocks)
    if layers and not core_only and (plan.fits or heaters <= MAX_HEATERS_WIRED_IN_VAIN):
        circuits, sites = [layer.circuit for layer in layers], [site_of(b) for b in plan.blocks]
        heat = Heat(circuits, sites, device_models(pdk).heater, pdk.heater.length_um)
        layers = _with_heat(layers, wanted, [is_spare for _, is_spare in spared], heat)
    placed = zip(plan.blocks, layers, strict=True)
    plan = replace(plan, blocks=[block.with_phases_of(layer.circuit) for block, layer in placed])
    # The delays that cancel the heat have bends, so the losses are known only from here on.
    layers = [
        replace(layer, gain=_gain(source, block, design.response, response))
        for layer, source, block in zip(layers, wanted.layers, plan.blocks, strict=True)
    ]
    made = replace(design.with_circuits(layer.mesh for layer in layers), is_built=True)
    return Built(made, layers, plan, heat)


def _with_spare_delays(design: Design, core_only: bool) -> list[tuple[Circuit, np.ndarray]]:
    if core_only or design.is_built:
        return [(circuit, np.zeros(len(circuit), bool)) for circuit in design.circuits]
    return [with_spare_delays(circuit, design.keeps_output_phases) for circuit in design.circuits]


def _without_heat(layer: MeshLayer, block: Block, made: DeviceResponse) -> BuiltLayer:
    """The layer with its encoder, under the losses of its layout."""
    feed_columns = block.core.circuit.columns - layer.circuit.columns
    feed, heat_law = layer.feed(made, bend_loss_db(block)[: feed_columns + 1]), None
    if feed:
        count = int(feed.circuit.has_heater.sum())
        heat_law = _centred(HeatLaw(np.zeros(count), np.zeros(count), np.eye(count)), layer, feed)
    return BuiltLayer(layer.circuit, feed, heat_law, layer.gain)


def _gain(layer: MeshLayer, block: Block, fitted: DeviceResponse, made: DeviceResponse) -> float:
    """The layer's gain, raised to make up for the losses of its layout."""
    bends_db, inputs = bend_loss_db(block), len(layer.circuit.inputs)
    # Paths lose unevenly, so the mean is over the light that samples really bring.
    light = layer.encoder.typical_fields(inputs).T if layer.encoder else np.eye(inputs)
    if layer.encoder:
        # The encoder's law makes up for all that lies ahead of the mesh.
        feed_columns = block.core.circuit.columns - layer.circuit.columns
        bends_db = np.vstack([np.zeros(layer.circuit.wires), bends_db[feed_columns + 1 :]])
    designed = np.linalg.norm(layer.circuit.matrix(fitted) @ light)
    leaving = layer.circuit.matrix(made, bends_db) @ light
    passed = np.linalg.norm(feed_makeup(block)[:, None] * leaving)
    makeup = float(designed / passed if passed else 1) * 10 ** (common_loss_db(block) / 20)
    return layer.gain * makeup


def _with_heat(
    layers: list[BuiltLayer], wanted: Design, spares: list[np.ndarray], heat: Heat
) -> list[BuiltLayer]:
    """Cancel the heat of the drives as they stand, again and again, as that changes the drives."""
    layers = [_with_unmixing(layer, number, heat) for number, layer in enumerate(layers)]
    for done in range(1, _ROUNDS + 1):
        circuits = [layer.circuit for layer in layers]
        for number, (circuit, errors) in enumerate(
            zip(circuits, heat.errors(circuits), strict=True)
        ):
            layer, source = layers[number], wanted.layers[number]
            in_feed = len(circuit) - len(layer.mesh)
            is_spare = np.append(np.zeros(in_feed, bool), spares[number])
            added_rad = cancelling_rad(circuit, is_spare, errors.offset_rad, errors.lead_rad)
            if not wanted.is_built:
                layer = replace(layer, mesh=_with_added(source.circuit, added_rad[in_feed:]))
            if layer.feed and layer.heat_law:
                shift_rad = -added_rad[:in_feed][layer.feed.circuit.has_heater]
                law = replace(layer.heat_law, shift_rad=shift_rad)
                # A sample's drive jumps where it wraps, so the mean settles first, and then the
                # rest.
                is_early = done <= _ROUNDS // 2
                layer = replace(layer, heat_law=_centred(law, source, layer.feed, is_early))
            layers[number] = layer
    return layers


def _with_unmixing(layer: BuiltLayer, number: int, heat: Heat) -> BuiltLayer:
    """Find how the encoder's heaters move each other's light, and the matrix that undoes that."""
    if not (layer.feed and layer.heat_law):
        return layer
    circuit, count = layer.feed.circuit, len(layer.heat_law.mean_rad)
    offset_rad, lead_rad = (each[: len(circuit)] for each in heat.of_first_heaters(number, count))
    no_spares = np.zeros(len(circuit), bool)
    mixing = -cancelling_rad(circuit, no_spares, offset_rad, lead_rad)[circuit.has_heater]
    # A phase that all the inputs gain alike changes no reading, and needs no drive.
    on_inputs = mixing[count - len(layer.feed.law.inputs) :]
    on_inputs -= on_inputs.mean(0)
    unmix = np.linalg.inv(np.eye(count) + mixing)
    return replace(layer, heat_law=replace(layer.heat_law, unmix=unmix))


def _centred(law: HeatLaw, layer: MeshLayer, feed: Feed, moves_mean: bool = True) -> HeatLaw:
    """The law with the encoder's trims in it, about the mean drive of its typical samples."""
    assert layer.encoder
    if layer.encoder.trim_rad is not None:
        law = replace(law, shift_rad=law.shift_rad - layer.encoder.trim_rad)
    if not moves_mean:
        return law
    seen_rad = feed.law.phases_rad(layer.encoder.typical_fields(len(layer.circuit.inputs)))
    return replace(law, mean_rad=np.minimum(law.drive_rad(seen_rad).mean(0), _MOST_RAD))


def _with_added(circuit: Circuit, added_rad: np.ndarray) -> Circuit:
    """A heater cannot cool, so one that would need to stays at zero."""
    driven_rad = np.clip(circuit.drive_rad() + added_rad, 0, _MOST_RAD)
    stepped_rad = np.round(added_rad / _DELAY_STEP_RAD) * _DELAY_STEP_RAD
    drawn_rad = np.mod(circuit.phase_rad + stepped_rad, TWO_PI)
    return replace(circuit, phase_rad=np.where(circuit.driven, driven_rad, drawn_rad))


def site_of(block: Block) -> Site:
    core, (x, y) = block.core, block.origin
    centre_nm, arm_nm, detour_nm = np.zeros((3, len(core.circuit)))
    so_far_nm = 0.0
    for slot in core.slots:
        own_nm = slot.tile.path_nm - slot.tile.run
        detour_nm[slot.members], so_far_nm = so_far_nm + own_nm / 2, so_far_nm + own_nm
        centre_nm[slot.members] = x + slot.x + (slot.tile.heater_x or slot.tile.run / 2)
        arm_nm[slot.members] = slot.tile.arm_nm
    lengths_nm = (x, y, core.kit.pitch)
    west_um, wire_0_um, pitch_um = (length / NM_PER_UM for length in lengths_nm)
    return Site(
        west_um,
        west_um + core.run / NM_PER_UM,
        wire_0_um,
        pitch_um,
        centre_nm / NM_PER_UM,
        arm_nm / NM_PER_UM,
        detour_nm / NM_PER_UM,
        *(_courses(end, block.origin) for end in block.ends),
    )


def _courses(end: End, origin: tuple[int, int]) -> dict[int, Course]:
    """Of an end's feeds, if their phases matter: they do wherever their lengths are matched."""
    if not (end.fibres and end.fibres.is_matched):
        return {}
    courses = {}
    for port, wire in enumerate(end.fibres.wires.tolist()):
        points, lengths_nm = end.fibres.course(port, _FEED_PIECE_NM)
        x = end.x(0) + (points.real if end.is_east else -points.real)
        middles_nm = complex(*origin) + x + 1j * points.imag
        courses[wire] = Course(middles_nm / NM_PER_UM, lengths_nm / NM_PER_UM)
    return courses
