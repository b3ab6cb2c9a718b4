"""Every check that needs only the written files and the PDK."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from hwflow.config.pdk import Pdk
from hwflow.verify import rules
from hwflow.verify.device_checks import check_devices
from hwflow.verify.devices import ROUNDING_NM, Devices, Role, Silicon, find_devices, split_silicon
from hwflow.verify.drive import check_rows, check_voltages
from hwflow.verify.faults import Check, Fault, Findings, Rule, to_nm
from hwflow.verify.gds import Drawing, UnreadableLayoutError, read_drawing
from hwflow.verify.heaters import Heaters, find_heaters
from hwflow.verify.nets import check_pad_map, extract_wiring
from hwflow.verify.routes import Routes, trace
from hwflow.verify.shapes import Shapes, merge_touching
from hwflow.verify.tables import PadMap, PortMap, read_drive_table, read_pad_map, read_port_map

UNREADABLE = Rule(Check.FILE, "unreadable layout")
PORT_MAP, NO_PORT = Rule(Check.TABLE, "port map"), Rule(Check.BREAK, "missing port")
COPY = Rule(Check.TABLE, "OASIS copy")
_DRAWN = ("silicon", "heater", "metal", "pad_opening", "grating_etch", "text")


@dataclass(frozen=True, eq=False)
class Extraction:
    """The optical circuit that the polygons make."""

    routes: Routes
    heaters: Heaters
    ports: dict[str, int]
    """The port of each name in the port map."""


def check_layout(gds: Path, pdk: Pdk, core_only: bool = False) -> list[Fault]:
    """Check design rules, nets and guides, against the tables beside `gds`."""
    found = Findings()
    extract(gds, pdk, core_only, found)
    return found.faults


def extract(gds: Path, pdk: Pdk, core_only: bool, found: Findings) -> Extraction | None:
    """Read a chip and add its faults to `found`. None if the layout cannot be read at all."""
    try:
        return _extract(gds, pdk, core_only, found)
    except UnreadableLayoutError as error:
        found.add(UNREADABLE, str(error))
    except RuntimeError as error:
        # Wild coordinates overflow KLayout's scan lines, which it reports as an internal error.
        found.add(UNREADABLE, f"{gds.name} holds shapes that KLayout cannot process ({error})")
    return None


def _extract(gds: Path, pdk: Pdk, core_only: bool, found: Findings) -> Extraction:
    table = read_drive_table(gds.with_name("heaters.csv"))
    port_map = read_port_map(gds.with_name("ports.csv"))
    pad_map = None if core_only else read_pad_map(gds.with_name("pads.csv"))
    drawing = read_drawing(gds)
    layers = {name: drawing.shapes(getattr(pdk.layers, name)) for name in _DRAWN}
    labels, devices = drawing.labels(pdk.layers.text), find_devices(drawing, pdk)
    if port_map.names and not labels:
        message = "layer {}/{} has none of the texts that name ports and mark devices"
        raise UnreadableLayoutError(message.format(*pdk.layers.text) + ". Is this its PDK?")
    silicon = split_silicon(layers["silicon"], devices, to_nm(pdk.waveguide.width_um))
    check_devices(devices, silicon, layers["grating_etch"], pdk, found)
    points = _port_points(port_map, labels, found)
    routes = trace(silicon, devices, points if core_only else points[:0], pdk, found)
    ports = _ports(port_map, points, routes, found)
    heaters = find_heaters(merge_touching(layers["heater"]), routes, table, pdk, found)
    _check_wiring(layers, labels, heaters, pad_map, pdk, found)
    _check_rules(drawing, layers, silicon, devices, pdk, found)
    if not core_only:
        rules.check_die(drawing.shapes(pdk.layers.floorplan).region(), layers, pdk, found)
    _check_copy(gds.with_suffix(".oas"), layers, pdk, found)
    return Extraction(routes, heaters, ports)


def port_name(role: str, layer: int, index: int) -> str:
    return f"L{layer}{'IN' if role == 'input' else 'OUT'}{index}"


def _port_points(port_map: PortMap, labels: dict[str, np.ndarray], found: Findings) -> np.ndarray:
    """Where the layout's own texts put the listed ports."""
    points = port_map.points.copy()
    for row, name in enumerate(port_map.names):
        if name not in labels or np.abs(labels[name] - points[row]).max() > ROUNDING_NM:
            found.add(PORT_MAP, f"the layout has no {name} where ports.csv puts it", points[row])
        points[row] = labels.get(name, points[row])
    for (role, layer, index), row in port_map.place.items():
        if port_map.names[row] != port_name(role, layer, index):
            message = f"ports.csv calls {port_map.names[row]} {role} {index} of layer {layer}"
            found.add(PORT_MAP, message, points[row])
    return points


def _ports(
    port_map: PortMap, points: np.ndarray, routes: Routes, found: Findings
) -> dict[str, int]:
    outer = np.flatnonzero(np.isin(routes.role, [Role.GRATING, Role.OPEN_END]))
    nearest = KDTree(routes.position[outer]).query(points, distance_upper_bound=ROUNDING_NM)[1]
    port = np.append(outer, -1)[nearest]
    for row in np.flatnonzero(port < 0):
        found.add(NO_PORT, f"there is no grating at {port_map.names[row]}", points[row])
    unlisted = routes.position[np.setdiff1d(outer, port)]
    found.everywhere(PORT_MAP, "this grating has no row in ports.csv", unlisted)
    return dict(zip(port_map.names, port.tolist(), strict=True))


def _check_wiring(
    layers: dict[str, Shapes],
    labels: dict[str, np.ndarray],
    heaters: Heaters,
    pad_map: PadMap | None,
    pdk: Pdk,
    found: Findings,
) -> None:
    wiring = None
    if pad_map:
        metal, film = layers["metal"].region().merged(), heaters.bodies.region()
        openings = layers["pad_opening"] if pdk.layers.pad_opening else None
        wiring = extract_wiring(metal, openings, labels, heaters, pdk, found)
        check_pad_map(pad_map, wiring, heaters.table, found)
        rules.check_overlaps(metal, film & metal, layers["pad_opening"].region(), pdk, found)
    check_rows(heaters.table, pdk, found)
    # After any of these, the network is not the one that the table was solved for.
    if not {Check.SHORT, Check.OPEN, Check.TABLE} & {fault.rule.check for fault in found.faults}:
        check_voltages(heaters, wiring, pdk, found)


def _check_copy(oasis: Path, layers: dict[str, Shapes], pdk: Pdk, found: Findings) -> None:
    """An OASIS file beside the GDS must hold the same polygons."""
    if not oasis.exists():
        return
    try:
        copy = read_drawing(oasis)
    except UnreadableLayoutError as error:
        found.add(COPY, str(error))
        return
    for name, shapes in layers.items():
        if copy.shapes(getattr(pdk.layers, name)).digest() != shapes.digest():
            found.add(COPY, f"{oasis.name} differs from the GDS on layers.{name}")


def _check_rules(
    drawing: Drawing,
    layers: dict[str, Shapes],
    silicon: Silicon,
    devices: Devices,
    pdk: Pdk,
    found: Findings,
) -> None:
    # A foundry's cell follows the foundry's own rules, and has been compared with its source.
    black_boxes = [role for role in Role if role.key in dict(pdk.devices) and role.of(pdk).gds]
    is_waived = np.isin(devices.role[silicon.owner], black_boxes)
    waived = np.hstack([np.zeros(len(silicon.guides), bool), is_waived])
    for name, shapes, skipped in (
        ("silicon", silicon.guides + silicon.parts, waived),
        ("heater", layers["heater"], None),
        ("metal", layers["metal"], None),
        ("opening", layers["pad_opening"], None),
    ):
        width_um, space_um = (getattr(pdk.rules, f"{name}_{key}_um") for key in ("width", "space"))
        rules.check_width_and_space(name, shapes, (width_um, space_um), found, skipped)
    gratings = devices.boxes[devices.role == Role.GRATING]
    rules.check_apart("metal over grating", layers["metal"], gratings, "it blocks the fibre", found)
    for name in ("text", "grating_etch"):
        message = f"layers.{name} lies on it"
        rules.check_apart("etched guide", layers[name], silicon.guides, message, found)
    rules.check_grid(drawing, found)
