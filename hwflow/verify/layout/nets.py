"""Extract the metal nets: each heater must run from a signal pad of its own to a ground pad."""

import re
from dataclasses import dataclass, replace

import klayout.db as db
import numpy as np
import shapely

from hwflow.config.pdk import Pdk
from hwflow.verify.faults import Check, Findings, Rule, to_nm
from hwflow.verify.geometry.grouping import Groups
from hwflow.verify.geometry.pairs import locate
from hwflow.verify.geometry.shapes import Shapes, from_region
from hwflow.verify.geometry.sheet import fork
from hwflow.verify.layout.devices import ROUNDING_NM
from hwflow.verify.layout.heaters import TEST_HEATER, Heaters
from hwflow.verify.layout.rules import centres, check_overlaps
from hwflow.verify.layout.tables import DriveTable, PadMap
from hwflow.verify.layout.vias import contact_resistances_ohm

SHORT, OPEN = Rule(Check.SHORT, "short"), Rule(Check.OPEN, "open")
FILM, PAD = Rule(Check.DEVICE, "heater size"), Rule(Check.TABLE, "pad")
_PAD_NAME = re.compile(r"(L\d+|TEST)[PG]\d+")
UNUSED = "NC"


@dataclass(frozen=True, eq=False)
class Terminals:
    """Points on the metal, and the net under each (-1 for none)."""

    points: np.ndarray
    net: np.ndarray


@dataclass(frozen=True, eq=False)
class Wiring:
    nets: Shapes
    pad_names: list[str]
    pads: Terminals
    is_ground: np.ndarray
    """For each pad."""
    feeds: Terminals
    """The west contact of each heater."""
    returns: Terminals
    """The east one."""
    via_ohm: np.ndarray
    """Of each heater's two contacts together."""

    def of_heaters(self, chosen: np.ndarray) -> "Wiring":
        feeds, returns = (
            Terminals(e.points[chosen], e.net[chosen]) for e in (self.feeds, self.returns)
        )
        return replace(self, feeds=feeds, returns=returns, via_ohm=self.via_ohm[chosen])


def extract_wiring(
    nets: Shapes,
    metal: db.Region,
    layers: dict[str, Shapes],
    labels: dict[str, np.ndarray],
    heaters: Heaters,
    pdk: Pdk,
    found: Findings,
) -> Wiring:
    """Find the pads and contacts, and every short and open among them.

    `nets` are the connected bodies of the `metal`.
    """
    film = heaters.bodies.region()
    names = [name for name in labels if _PAD_NAME.fullmatch(name)]
    points = np.array([labels[name] for name in names], int).reshape(-1, 2)
    pads = Terminals(points, locate(nets, points))
    is_covered = locate(layers["pad_opening"], points) < 0 if pdk.layers.pad_opening else False
    for pad in found.first(OPEN, np.flatnonzero((pads.net < 0) | is_covered)):
        found.add(OPEN, f"pad {names[pad]} lacks its metal or its opening", points[pad])
    covered = film & (metal & db.Region(film.bbox()))  # Cutting to a box is quick.
    contacts = from_region(covered)
    feeds, returns = _contacts(contacts, nets, heaters, found)
    body = locate(heaters.bodies, contacts.centres().astype(int))
    via_ohm = contact_resistances_ohm(contacts, layers, pdk, found)
    via_ohm = np.bincount(body[body >= 0], via_ohm[body >= 0], len(heaters.bodies))
    wiring = Wiring(
        nets, names, pads, np.array(["G" in n for n in names], bool), feeds, returns, via_ohm
    )
    _check_film(film - covered, heaters, pdk, found)
    check_overlaps(covered, pdk, found)
    _check_shorts(wiring, heaters, found)
    _check_opens(wiring, heaters, found)
    return wiring


def check_pad_map(
    pad_map: PadMap,
    wiring: Wiring,
    table: DriveTable,
    labels: dict[str, np.ndarray],
    found: Findings,
) -> None:
    """The bonder's list must give every pad the place and the net that it has."""
    listed = {name: row for row, name in enumerate(pad_map.names)}
    net_of = dict(zip(table.pads, table.names, strict=True))
    for name, point, is_ground in zip(
        wiring.pad_names, wiring.pads.points, wiring.is_ground, strict=True
    ):
        row, net = listed.pop(name, None), "GND" if is_ground else net_of.get(name)
        net = TEST_HEATER if name.startswith("TEST") else net
        if row is None or pad_map.nets[row] != net:
            found.add(PAD, f"pads.csv and heaters.csv disagree on what {name} is for", point)
        elif np.abs(pad_map.points[row] - point).max() > ROUNDING_NM:
            found.add(PAD, f"the layout has no {name} where pads.csv puts it", pad_map.points[row])
    under = locate(wiring.nets, pad_map.points)
    for name, row in listed.items():
        point = pad_map.points[row]
        is_there = name in labels and np.abs(labels[name] - point).max() <= ROUNDING_NM
        if pad_map.nets[row] != UNUSED or not is_there:
            found.add(PAD, f"pads.csv lists {name}, which the layout lacks", point)
        elif under[row] >= 0 and under[row] in wiring.pads.net:
            found.add(SHORT, f"the unused pad {name} is joined to another", point)


def _contacts(
    contacts: Shapes, nets: Shapes, heaters: Heaters, found: Findings
) -> tuple[Terminals, Terminals]:
    """The outermost contacts of each heater, with net -1 at an end that has none."""
    points, middles = contacts.centres().astype(int), heaters.bodies.centres()
    net, (left, _, right, _) = locate(nets, points), contacts.bounds.T
    body = locate(heaters.bodies, points)
    eastward = np.flatnonzero(body >= 0)
    eastward = eastward[np.argsort(points[eastward, 0], kind="stable")]
    middle_x, is_end, ends = middles[body[eastward], 0], np.zeros(len(points), bool), []
    for side, outermost_first in (
        ("west", eastward[left[eastward] < middle_x]),
        ("east", eastward[right[eastward] > middle_x][::-1]),
    ):
        met, first = np.unique(body[outermost_first], return_index=True)
        chosen, end = outermost_first[first], Terminals(middles.copy(), np.full(len(middles), -1))
        end.points[met], end.net[met], is_end[chosen] = points[chosen], net[chosen], True
        ends.append(end)
        for bare in np.setdiff1d(np.arange(len(middles)), met):
            found.add(OPEN, f"no metal meets the {side} end of {heaters.name(bare)}", middles[bare])
    for extra in eastward[~is_end[eastward]]:
        found.add(SHORT, f"metal crosses {heaters.name(body[extra])}", points[extra])
    return ends[0], ends[1]


def _check_film(bare: db.Region, heaters: Heaters, pdk: Pdk, found: Findings) -> None:
    """The film between the contacts sets the resistance that the drive table assumes."""
    length_um, width_um = pdk.heater.length_um, pdk.heater.width_um
    right = bare.rectangles().with_bbox_width(to_nm(length_um), False)
    body = locate(heaters.bodies, centres(right.with_bbox_height(to_nm(width_um), False)))
    for wrong in found.first(FILM, np.setdiff1d(np.arange(len(heaters.bodies)), body)):
        message = (
            f"{heaters.name(wrong)} is not {length_um:g} × {width_um:g} µm between its contacts"
        )
        found.add(FILM, message, heaters.bodies.centres()[wrong])


def _check_shorts(wiring: Wiring, heaters: Heaters, found: Findings) -> None:
    """A net that feeds a heater holds one pad at most, and nothing else."""
    pads, feeds, returns = wiring.pads, wiring.feeds, wiring.returns
    names = [f"pad {name}" for name in wiring.pad_names]
    names += [heaters.name(body) for body in range(len(heaters.bodies))]
    points = np.vstack([pads.points, feeds.points, returns.points])
    net = np.hstack([pads.net, feeds.net, returns.net])
    is_ground = np.hstack([wiring.is_ground, np.repeat([False, True], len(feeds.net))])
    signal_pads, fed, grounded = (
        np.bincount(held[held >= 0], minlength=len(wiring.nets))
        for held in (pads.net[~wiring.is_ground], feeds.net, net[is_ground])
    )
    is_shorted = (signal_pads > 1) | (fed > 1) | ((signal_pads + fed > 0) & (grounded > 0))
    members = Groups(net)
    for shorted in found.first(SHORT, np.flatnonzero(is_shorted)):
        on = members[shorted]
        signals = on[~is_ground[on]]
        start, goal = _own_pair(signals, wiring, heaters)
        strays = np.setdiff1d(on, [start, goal])
        at = fork(wiring.nets[shorted[None]], points[start], points[goal], points[strays])
        joined = [names[each] for each in signals[:6]] + ["ground"] * bool(grounded[shorted])
        found.add(SHORT, f"one net joins {', '.join(joined)}", at)


def _own_pair(signals: np.ndarray, wiring: Wiring, heaters: Heaters) -> tuple[int, int]:
    """Of a shorted net's terminals (pads, then feeds), a heater and the pad that it should have."""
    count = len(wiring.pad_names)
    pads = {wiring.pad_names[each]: each for each in signals[signals < count]}
    for feed in signals[signals >= count]:
        row = heaters.row[feed - count]
        if row >= 0 and heaters.table.pads[row] in pads:
            return feed, pads[heaters.table.pads[row]]
    return signals[0], signals[0]


def _check_opens(wiring: Wiring, heaters: Heaters, found: Findings) -> None:
    pads, feeds, returns = wiring.pads, wiring.feeds, wiring.returns
    net_of = dict(zip(wiring.pad_names, pads.net, strict=True))
    pad_on = {net: name for name, net in net_of.items()}
    grounds = np.unique(pads.net[wiring.is_ground])
    for body in np.flatnonzero(feeds.net >= 0).tolist():
        net, name = feeds.net[body], heaters.name(body)
        listed = heaters.table.pads[heaters.row[body]] if heaters.row[body] >= 0 else None
        if net not in pad_on:
            at = _gap(wiring, net, np.array([net_of.get(listed or "", -1)]), feeds.points[body])
            found.add(OPEN, f"{name} is cut off from its pad", at)
        elif listed is not None and net_of.get(listed) != net:
            message = f"{name} is wired to pad {pad_on[net]}, and heaters.csv says '{listed}'"
            found.add(PAD, message, heaters.table.points[heaters.row[body]])
    for net in found.first(OPEN, np.setdiff1d(returns.net, [-1, *grounds])):
        bodies = np.flatnonzero(returns.net == net)
        others = f" and {len(bodies) - 1} more" if len(bodies) > 1 else ""
        at = _gap(wiring, net, grounds, returns.points[bodies[0]])
        found.add(
            OPEN, f"the return of {heaters.name(bodies[0])}{others} reaches no ground pad", at
        )
    for pad in np.flatnonzero(wiring.is_ground & (pads.net >= 0) & ~np.isin(pads.net, returns.net)):
        at = _gap(wiring, pads.net[pad], np.unique(returns.net), pads.points[pad])
        found.add(OPEN, f"ground pad {wiring.pad_names[pad]} reaches no heater", at)


def _gap(wiring: Wiring, net: int, others: np.ndarray, default: np.ndarray) -> np.ndarray:
    """The middle of the shortest jump from a net to those that it should be part of."""
    others = others[others >= 0]
    if not len(others):
        return default
    own, theirs = (wiring.nets[chosen].geometries() for chosen in (np.array([net]), others))
    jump = min(shapely.shortest_line(own, theirs), key=shapely.length)
    return np.mean(jump.coords, axis=0)
