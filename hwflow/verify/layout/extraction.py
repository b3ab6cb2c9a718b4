"""Extract a chip's circuit from its files, stage by stage, checking each on the way."""

from dataclasses import dataclass
from pathlib import Path

import klayout.db as db
import numpy as np

from hwflow.config.pdk import Layer, Pdk
from hwflow.verify.faults import Check, Fault, Findings, Rule, to_nm
from hwflow.verify.geometry.gds import Drawing, UnreadableLayoutError, read_drawing
from hwflow.verify.geometry.pairs import merge_touching
from hwflow.verify.geometry.shapes import Shapes, from_region
from hwflow.verify.layout import package, rules
from hwflow.verify.layout.device_checks import check_devices
from hwflow.verify.layout.devices import (
    DeviceType,
    find_devices,
    split_silicon,
)
from hwflow.verify.layout.drive import check_rows, check_voltages
from hwflow.verify.layout.gratings import fibre_places
from hwflow.verify.layout.heaters import (
    Heaters,
    find_heaters,
    with_test_heater,
)
from hwflow.verify.layout.nets import Wiring, check_pad_map, extract_wiring
from hwflow.verify.layout.ports import check_places, match_ports, port_points
from hwflow.verify.layout.routes import Routes, trace
from hwflow.verify.layout.tables import (
    PadMap,
    read_drive_table,
    read_pad_map,
    read_port_map,
)

UNREADABLE = Rule(Check.FILE, "unreadable layout")
COPY = Rule(Check.TABLE, "OASIS copy")
_DRAWN = ("silicon", "heater", "metal", "pad_opening", "grating_etch", "text")


@dataclass(frozen=True, eq=False)
class Extraction:
    """The optical circuit that the polygons make."""

    routes: Routes
    heaters: Heaters
    ports: dict[str, int]
    """The port of each name in the port map."""
    layers: dict[str, Shapes]
    """What is drawn, by its key under the PDK's `layers` or its name in `Pdk.via_layers`."""
    wiring: Wiring | None = None
    """None for cores alone, and where a net is shorted or open."""


def check_layout(gds: Path, pdk: Pdk, core_only: bool = False) -> list[Fault]:
    """Make the checks that need no design: design rules, nets, waveguides and the package.

    Args:
        gds: The layout, with its `heaters.csv`, `ports.csv` and `pads.csv` beside it.
        pdk: The process, in its package if it has one.
        core_only: Whether the layout was written with no wiring.

    Returns:
        The faults. Each prints as its rule, its place in µm and a message.

    Example:
        >>> from pathlib import Path
        >>> from hwflow.config.pdk import load_pdk
        >>> from hwflow.verify.layout import check_layout
        >>> print(*check_layout(Path("chip.gds"), load_pdk("generic")))  # doctest: +SKIP
    """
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
    layers = {name: drawing.shapes(layer) for name, layer in _drawn_layers(pdk).items()}
    labels, devices = drawing.labels(pdk.layers.text), find_devices(drawing, pdk)
    if port_map.names and not labels:
        message = "layer {}/{} has none of the texts that name ports and mark devices"
        raise UnreadableLayoutError(message.format(*pdk.layers.text) + ". Is this its PDK?")
    silicon = split_silicon(layers["silicon"], devices, to_nm(pdk.waveguide.width_um))
    check_devices(devices, silicon, layers["grating_etch"], pdk, found)
    points = port_points(port_map, labels, found)
    routes = trace(silicon, devices, points if core_only else points[:0], pdk, found)
    ports = match_ports(port_map, points, routes, labels, found)
    fibres = {}
    # A damaged grating says nothing of where its fibre belongs.
    if not found.has(Check.DEVICE):
        fibres = fibre_places(devices, silicon, layers["grating_etch"], pdk)
        check_places(port_map, ports, routes, fibres, found)
    films, metal = merge_touching(layers["heater"]), layers["metal"].region().merged()
    nets = from_region(metal)
    heaters = find_heaters(films, routes, with_test_heater(table, labels), pdk, found)
    check_rows(table, pdk, found)
    wiring = _check_wiring(nets, metal, layers, labels, heaters, pad_map, pdk, found)
    rules.check_rules(drawing, layers, nets, silicon, devices, pdk, found)
    if wiring:
        pads = package.pad_boxes(wiring.pads.points, pdk)
        rules.check_pads(pads, layers["pad_opening"], silicon, devices, found)
        gratings = devices.extents[devices.role == DeviceType.GRATING]
        package.check_clearance(wiring.pads.points, gratings, pdk, found)
        # Only a die that cannot grow may leave test structures off its arrays.
        for name in port_map.probed if pdk.die.fixed_size else ():
            fibres.pop(ports[name], None)
        _check_die(drawing, layers, wiring, routes, fibres, pdk, found)
    _check_copy(gds.with_suffix(".oas"), layers, pdk, found)
    # The test structure's heater is no part of any layer.
    is_own = heaters.row < len(table.names)
    is_wired = not found.has(Check.SHORT, Check.OPEN)
    own_wiring = wiring.of_heaters(is_own) if wiring and is_wired else None
    return Extraction(routes, heaters.among(is_own, table), ports, layers, own_wiring)


def _drawn_layers(pdk: Pdk) -> dict[str, Layer | None]:
    return {name: getattr(pdk.layers, name) for name in _DRAWN} | pdk.via_layers


def _check_wiring(
    nets: Shapes,
    metal: db.Region,
    layers: dict[str, Shapes],
    labels: dict[str, np.ndarray],
    heaters: Heaters,
    pad_map: PadMap | None,
    pdk: Pdk,
    found: Findings,
) -> Wiring | None:
    wiring = None
    if pad_map:
        wiring = extract_wiring(nets, metal, layers, labels, heaters, pdk, found)
        check_pad_map(pad_map, wiring, heaters.table, labels, found)
        rules.check_openings(layers["pad_opening"], nets, found)
    # After any of these, the network is not the one that the table was solved for.
    if not found.has(Check.SHORT, Check.OPEN, Check.TABLE):
        check_voltages(heaters, wiring, pdk, found)
    return wiring


def _check_die(
    drawing: Drawing,
    layers: dict[str, Shapes],
    wiring: Wiring,
    routes: Routes,
    fibres: dict[int, np.ndarray],
    pdk: Pdk,
    found: Findings,
) -> None:
    """`fibres` gives the place of the fibre at each port that an array must meet."""
    if die := rules.check_die(drawing.shapes(pdk.layers.floorplan).region(), layers, pdk, found):
        package.check_frame(drawing.top.name, die, pdk, found)
        places = np.array(list(fibres.values()), int).reshape(-1, 2)
        package.check_arrays(places, routes.position[list(fibres)], die, pdk, found)
        is_bonded = np.array([not name.startswith("TEST") for name in wiring.pad_names], bool)
        package.check_pad_places(wiring.pads.points[is_bonded], wiring.nets, die, pdk, found)


def _check_copy(oasis: Path, layers: dict[str, Shapes], pdk: Pdk, found: Findings) -> None:
    """An OASIS file beside the GDS must hold the same polygons."""
    if not oasis.exists():
        return
    try:
        copy = read_drawing(oasis)
    except UnreadableLayoutError as error:
        found.add(COPY, str(error))
        return
    for name, layer in _drawn_layers(pdk).items():
        if copy.shapes(layer).digest() != layers[name].digest():
            found.add(COPY, f"{oasis.name} differs from the GDS on layers.{name}")
