"""Check that each row of the drive table agrees with itself, the PDK and the metal as drawn."""

import numpy as np

from hwflow.config.pdk import Pdk
from hwflow.verify.faults import NM_PER_UM, Check, Findings, Rule
from hwflow.verify.geometry.sheet import Contacts, drops_v
from hwflow.verify.layout.heaters import Heaters
from hwflow.verify.layout.nets import Wiring
from hwflow.verify.layout.tables import DriveTable

DRIVE, PAD_CURRENT = Rule(Check.TABLE, "drive table"), Rule(Check.RULE, "pad current")
PHASE_TOLERANCE_RAD = 1e-3
WIRING_TOLERANCE = 0.1
"""How far the table's drop in the wiring may be from the one solved here, as a share of it."""
_PROBE_OHM = 1e-6


def check_rows(table: DriveTable, pdk: Pdk, found: Findings) -> None:
    """Resistance follows from the PDK; power and current from the phase."""
    resistance_ohm, mw_per_rad = pdk.heater.resistance_ohm, pdk.heater.power_per_pi_mw / np.pi
    power_mw, slack_mw = table.phase_rad * mw_per_rad, PHASE_TOLERANCE_RAD * mw_per_rad
    heat_mw = table.current_ma * np.abs(table.current_ma) * resistance_ohm / 1000
    is_off = np.abs(table.resistance_ohm / resistance_ohm - 1) > 1e-4
    _report(table, "resistance_ohm", is_off, np.full(len(is_off), resistance_ohm), found)
    _report(table, "power_mw", np.abs(table.power_mw - power_mw) > slack_mw, power_mw, found)
    current_ma = np.sqrt(np.abs(power_mw) * 1000 / resistance_ohm)
    _report(table, "current_ma", np.abs(heat_mw - power_mw) > slack_mw, current_ma, found)


def check_voltages(heaters: Heaters, wiring: Wiring | None, pdk: Pdk, found: Findings) -> None:
    """Solve for the drop in every trace and return. The nets must be free of shorts and opens."""
    table = heaters.table
    own_v, wiring_v = (
        table.current_ma / 1000 * pdk.heater.resistance_ohm,
        np.zeros(len(table.names)),
    )
    if wiring:
        current_a = np.clip(table.current_ma[heaters.row], 0, None) / 1000
        wiring_v[heaters.row] = wiring_drops_v(wiring, current_a, pdk, found)
    slack_v = 1e-4 + 1e-3 * own_v + WIRING_TOLERANCE * wiring_v
    is_off = np.abs(table.voltage_v - own_v - wiring_v) > slack_v
    _report(table, "voltage_v", is_off, own_v + wiring_v, found)


def wiring_ohms(wiring: Wiring, bodies: np.ndarray, count: int, pdk: Pdk) -> np.ndarray:
    """The drop at the pad of each of `bodies`, out of `count`, for an ampere through each."""
    return wiring_drops_v(wiring, np.eye(count)[:, bodies], pdk)[bodies]


def wiring_drops_v(
    wiring: Wiring, current_a: np.ndarray, pdk: Pdk, found: Findings | None = None
) -> np.ndarray:
    """What each heater's pad needs beyond the heater's own drop, with all of them driven."""
    total_v = (current_a.T * wiring.via_ohm).T
    half_square = np.array([-1, -1, 1, 1]) * NM_PER_UM / 2
    contact_box = half_square * pdk.rules.overlap_um
    pad_box = half_square * min(pdk.pads.width_um, pdk.pads.height_um)
    # A return reaches a pad at the edge by a strap that is as wide as the pad.
    strap_bend_nm = 0 if pdk.pads.inside_die else pad_box[-1] / 3
    pads = Contacts(np.tile(wiring.pads.points, 2) + pad_box, wiring.pads.net)
    for ends, bond_ohm, bend_nm in (
        (wiring.feeds, _PROBE_OHM, 0),
        (wiring.returns, pdk.pads.bond_ohm, strap_bend_nm),
    ):
        fed = Contacts(np.tile(ends.points, 2) + contact_box, ends.net)
        at_contacts_v, at_pads_v = drops_v(
            wiring.nets, fed, current_a, pads, pdk.metal.sheet_ohm, bond_ohm, bend_nm
        )
        total_v += at_contacts_v
        if found is not None:
            _check_pads(wiring, 1000 * at_pads_v / bond_ohm, pdk, found)
    return total_v


def _check_pads(wiring: Wiring, current_ma: np.ndarray, pdk: Pdk, found: Findings) -> None:
    limit_ma = pdk.pads.max_current_ma
    for pad in np.flatnonzero(current_ma > limit_ma * (1 + WIRING_TOLERANCE)):
        message = f"{wiring.pad_names[pad]} carries {current_ma[pad]:.0f} mA, over {limit_ma:g}"
        found.add(PAD_CURRENT, message, wiring.pads.points[pad])


def _report(
    table: DriveTable, column: str, is_off: np.ndarray, expected: np.ndarray, found: Findings
) -> None:
    for row in found.first(DRIVE, np.flatnonzero(is_off)):
        given = getattr(table, column)[row]
        message = f"{table.names[row]} has {column} {given:.6g}, where {expected[row]:.6g} follows"
        found.add(DRIVE, f"{message} from the rest of its row and the layout", table.points[row])
