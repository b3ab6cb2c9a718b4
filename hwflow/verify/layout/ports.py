"""Match the rows of ports.csv to the layout's texts, and to the ends of its routes."""

import numpy as np
from scipy.spatial import KDTree

from hwflow.verify.faults import Check, Findings, Rule
from hwflow.verify.layout.devices import ROUNDING_NM, Role
from hwflow.verify.layout.routes import Routes
from hwflow.verify.layout.tables import PortMap

PORT_MAP, NO_PORT = Rule(Check.TABLE, "port map"), Rule(Check.BREAK, "missing port")


def port_name(role: str, layer: int, index: int) -> str:
    return f"L{layer}{'IN' if role == 'input' else 'OUT'}{index}"


def port_points(port_map: PortMap, labels: dict[str, np.ndarray], found: Findings) -> np.ndarray:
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


def match_ports(
    port_map: PortMap, points: np.ndarray, routes: Routes, found: Findings
) -> dict[str, int]:
    """The port of each listed name, or -1."""
    outer = np.flatnonzero(np.isin(routes.role, [Role.GRATING, Role.OPEN_END]))
    nearest = KDTree(routes.position[outer]).query(points, distance_upper_bound=ROUNDING_NM)[1]
    port = np.append(outer, -1)[nearest]
    for row in np.flatnonzero(port < 0):
        found.add(NO_PORT, f"there is no grating at {port_map.names[row]}", points[row])
    unlisted = routes.position[np.setdiff1d(outer, port)]
    found.everywhere(PORT_MAP, "this grating has no row in ports.csv", unlisted)
    return dict(zip(port_map.names, port.tolist(), strict=True))
