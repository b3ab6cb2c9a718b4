"""The heaters' power, device counts and footprint of a network before and after pruning."""

from collections.abc import Mapping, Sequence

import numpy as np

from hwflow.chip import footprint
from hwflow.config.pdk import Pdk
from hwflow.design.circuit import Circuit, Part
from hwflow.design.elements import TYPES, Kind
from hwflow.report.device_table import assumed_cells
from hwflow.report.power_tables import DesignFigures, HeaterFigures

Circuits = Sequence[Circuit]
_PDK_SECTIONS_USED = (
    "waveguide.",
    "heater.",
    "losses.",
    "rules.",
    "vias.",
    "stack.",
    "variation.laser_",
)
_PACKAGING_SECTIONS = ("metal.", "pads.", "gratings.", "die.")


def variants(
    unpruned: Circuits, pruned: Circuits | None, compiled: Circuits | None
) -> dict[str, Circuits]:
    """The designs to show side by side, by name."""
    designs = {"unpruned": unpruned}
    if pruned is not None:
        designs["gated"] = [circuit.with_every_heater() for circuit in pruned]
        designs["removed"] = [circuit.without_unpowered_heaters() for circuit in pruned]
    return designs | ({"compiled": compiled} if compiled is not None else {})


def power_report(
    designs: Mapping[str, Circuits],
    latest: Circuits,
    pdk: Pdk,
    core_only: bool,
    match_outputs: bool = True,
) -> HeaterFigures:
    """The figures of `latest`, which is what export-gds writes, then those of all `designs`."""
    power_mw, unpruned_mw = (
        sum(_by_layer_mw(c, pdk).values()) for c in (latest, designs["unpruned"])
    )
    # A phase spread evenly over 0 to 2π is π on average.
    slots = sum(int(circuit.can_be_heated.sum()) for circuit in designs["unpruned"])
    uniform_mw = slots * pdk.heater.power_per_pi_mw
    shown = designs.items() if latest else ()
    return HeaterFigures(
        static_power_mw=float(power_mw),
        unpruned_static_power_mw=float(unpruned_mw),
        uniform_phase_static_power_mw=uniform_mw,
        saving_against_unpruned=1 - power_mw / unpruned_mw if unpruned_mw else None,
        saving_against_uniform_phases=1 - power_mw / uniform_mw if uniform_mw else None,
        heaters=sum(int(circuit.has_heater.sum()) for circuit in latest),
        encoder_heaters=sum(int(c.has_heater[c.part == Part.ENCODER].sum()) for c in latest),
        encoder_power_mw=_encoder_mw(latest, pdk),
        designs={name: _figures(c, pdk, core_only, match_outputs) for name, c in shown} or None,
        power_by_layer_mw={name: _by_layer_mw(c, pdk) for name, c in shown} or None,
        power_by_kind_mw={name: _by_kind_mw(c, pdk) for name, c in shown} or None,
    )


def _by_layer_mw(circuits: Circuits, pdk: Pdk) -> dict[str, float]:
    per_pi_mw = pdk.heater.power_per_pi_mw
    return {f"layer {n}": float(each.power_mw(per_pi_mw).sum()) for n, each in enumerate(circuits)}


def _encoder_mw(circuits: Circuits, pdk: Pdk) -> float:
    per_pi_mw = pdk.heater.power_per_pi_mw
    return float(sum(c.power_mw(per_pi_mw)[c.part == Part.ENCODER].sum() for c in circuits))


def _by_kind_mw(circuits: Circuits, pdk: Pdk) -> dict[str, float]:
    kinds = np.concatenate([circuit.kind for circuit in circuits])
    power_mw = np.concatenate(
        [circuit.power_mw(pdk.heater.power_per_pi_mw) for circuit in circuits]
    )
    return {
        row.heater: float(power_mw[kinds == kind].sum())
        for kind, row in TYPES.items()
        if row.heater
    }


def _figures(circuits: Circuits, pdk: Pdk, core_only: bool, match_outputs: bool) -> DesignFigures:
    layout = footprint(circuits, pdk, core_only, match_outputs)
    kinds = np.bincount(np.concatenate([circuit.kind for circuit in circuits]), minlength=len(Kind))
    figures = DesignFigures(
        static_power_mw=sum(_by_layer_mw(circuits, pdk).values()),
        encoder_power_mw=_encoder_mw(circuits, pdk),
        heaters=layout.heaters,
        encoder_heaters=layout.encoder_heaters,
        driven_heaters=sum(int(circuit.driven.sum()) for circuit in circuits),
        mzis=int(kinds[Kind.MZI]),
        attenuators=int(kinds[Kind.ATTENUATOR]),
        crossings=int(kinds[Kind.CROSSING]),
        ports=layout.ports,
        worst_path_loss_db=layout.worst_path_loss_db,
        core_area_mm2=layout.core_area_mm2,
    )
    if not core_only:
        figures["pads"] = layout.pads
        figures["die_width_mm"] = layout.die_width_mm
        figures["die_height_mm"] = layout.die_height_mm
        figures["die_area_mm2"] = layout.die_area_mm2
        figures["fits_die"] = layout.fits
    return figures


def assumed_in_pdk(pdk: Pdk, core_only: bool) -> dict[str, object]:
    """What has no source or no data, among all that power, speed, area and loss depend on."""
    cells = "cells." if pdk.devices is pdk.cells else "foundry_cells."
    used = _PDK_SECTIONS_USED + (() if core_only else _PACKAGING_SECTIONS)
    return assumed_cells(pdk) | {
        key: value
        for key, value in pdk.assumed_values().items()
        if key.startswith(used)
        or (key.startswith(cells) and key.endswith(("coupler.ports_um", "crossing.ports_um")))
    }
