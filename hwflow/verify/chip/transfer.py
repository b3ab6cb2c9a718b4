"""Transfer matrices from extracted routes, by solving for the field in every guide at once.

Each device is its model. Light goes forward only, and straight on at a crossing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array, eye_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import splu

from hwflow.devices import NO_ERRORS, NOMINAL, Conditions, DeviceModels, PhaseErrors
from hwflow.verify.faults import NM_PER_UM
from hwflow.verify.geometry.curvature import RADII_NM
from hwflow.verify.layout.devices import PORTS, DeviceType
from hwflow.verify.layout.routes import ACROSS, ALONG, BESIDE, Routes

INPUTS_AT_ONCE, FIELDS_AT_ONCE = 32, 4_000_000
DARK = 0.01
"""A lossless matrix of a smaller norm passes no light, but for what rounding lets through."""


@dataclass(frozen=True, eq=False)
class Transfer:
    """One layer, from the fibres at its inputs to those at its outputs."""

    lossless: np.ndarray
    """With every phase and split, but with no loss."""
    lossy: np.ndarray
    worst_path_loss_db: float


@dataclass(frozen=True, eq=False)
class _Flow:
    """The ports that light leaves, upstream first, and the couplers that link them."""

    ports: np.ndarray
    source: np.ndarray
    target: np.ndarray
    entry: np.ndarray
    """For each link, the coupler's own ports by which light enters and leaves."""
    exit: np.ndarray


class Network:
    """The routes between two lists of ports (-1 for none), to be solved as often as needed.

    >>> network = Network(chip.routes, inputs, outputs, device_models(pdk))
    >>> network.matrix(heat_rad, Conditions(temperature_shift_k=5))
    >>> network.spectrum(heat_rad, np.linspace(-10, 10, 201))

    `heat_rad` is each route's phase from heaters, at the centre wavelength. The conditions and
    errors hold one value each.
    """

    def __init__(
        self, routes: Routes, inputs: np.ndarray, outputs: np.ndarray, models: DeviceModels
    ) -> None:
        self._routes, self._models = routes, models
        self._flow = _follow(routes, inputs[inputs >= 0])
        # Each input's and output's place in the flow, or -1 where it has no port or no light.
        place = {port: index for index, port in enumerate(self._flow.ports.tolist())}
        starts = [routes.far[port] if port >= 0 else -1 for port in outputs]
        self._first = np.array([place.get(port, -1) for port in inputs], int)
        self._last = np.array([place.get(port, -1) for port in starts], int)

    def matrix(
        self,
        heat_rad: np.ndarray,
        conditions: Conditions = NOMINAL,
        errors: PhaseErrors = NO_ERRORS,
    ) -> np.ndarray:
        """The complex (outputs, inputs) matrix, with every loss."""
        phasor = np.exp(1j * self._phase_rad(heat_rad, conditions, errors))
        step = phasor * 10 ** (-self._loss_db(conditions) / 20)
        return _solve(self._flow, step, self._shares(conditions), self._first, self._last)

    def spectrum(self, heat_rad: np.ndarray, shifts_nm: np.ndarray) -> np.ndarray:
        """`matrix` at each shift of the wavelength, as (shifts, outputs, inputs).

        It is in single precision, and takes the layout to have no loop, as a sound one has none.
        """
        fields = len(self._flow.ports) * len(self._first) * len(shifts_nm)
        parts = np.array_split(shifts_nm, min(fields // FIELDS_AT_ONCE + 1, len(shifts_nm)))
        return np.concatenate([self._spectrum(heat_rad, part) for part in parts])

    def _spectrum(self, heat_rad: np.ndarray, shifts_nm: np.ndarray) -> np.ndarray:
        by_row = Conditions(wavelength_shift_nm=shifts_nm[:, None])
        turns = self._phase_rad(heat_rad, by_row, NO_ERRORS) / (2 * np.pi)
        step = _phasors(2 * np.pi * (turns - np.rint(turns))).T
        step *= np.exp(self._loss_db(by_row).T * (-np.log(10) / 20), dtype=np.float32)
        shares = self._shares(Conditions(wavelength_shift_nm=shifts_nm)).astype(np.complex64)
        factors = shares.T * step[self._flow.target]

        arriving = np.zeros((len(step), len(self._first), len(shifts_nm)), np.complex64)
        fed = np.flatnonzero(self._first >= 0)
        arriving[self._first[fed], fed] = step[self._first[fed]]
        for links in self._links_in_turn:
            leaving = arriving[self._flow.source[links]] * factors[links, None]
            arriving[self._flow.target[links]] += leaving
        return np.where(self._last[:, None] >= 0, arriving[self._last].transpose(2, 0, 1), 0)

    @cached_property
    def _links_in_turn(self) -> list[np.ndarray]:
        """The links into each generation, in two groups, so that none reaches a port twice."""
        target, is_south = self._flow.target, (self._flow.entry & BESIDE).astype(bool)
        into = (np.isin(target, ports) for ports in self._generations)
        return [np.flatnonzero(own & side) for own in into for side in (is_south, ~is_south)]

    @property
    def routes(self) -> np.ndarray:
        """The routes that light takes, in the order of the rows of `fields`' `varying_rad`."""
        return self._routes.of_port[self._flow.ports]

    def fields(
        self, heat_rad: np.ndarray, varying_rad: np.ndarray, conditions: Conditions = NOMINAL
    ) -> np.ndarray:
        """The (samples, outputs) fields for a unit field at every input.

        `varying_rad` is further heat, as (`routes`, samples).
        """
        flow, guide = self._flow, self._models.guide
        steady = np.exp(1j * self._phase_rad(heat_rad, conditions, NO_ERRORS))
        steady *= 10 ** (-self._loss_db(conditions) / 20)
        turn_rad = varying_rad * guide.wavenumber(conditions) / guide.wavenumber()
        step = steady.astype(np.complex64)[:, None] * _phasors(turn_rad)
        count, shares = len(flow.ports), self._shares(conditions).astype(np.complex64)
        links = coo_array((shares, (flow.target, flow.source)), (count, count)).tocsr()

        arriving = np.zeros_like(step)
        fed = self._first[self._first >= 0]
        arriving[fed] = step[fed]
        for ports in self._generations:
            arriving[ports] = (links[ports] @ arriving) * step[ports]
        return np.where(self._last >= 0, arriving[self._last].T, 0)

    @cached_property
    def _generations(self) -> list[np.ndarray]:
        """The ports, grouped by the most couplers that light passes on its way to them."""
        flow, depth = self._flow, [0] * len(self._flow.ports)
        order = np.argsort(flow.source)
        for source, target in zip(
            flow.source[order].tolist(), flow.target[order].tolist(), strict=True
        ):
            depth[target] = max(depth[target], depth[source] + 1)
        return [np.flatnonzero(np.equal(depth, level)) for level in sorted(set(depth) - {0})]

    def transfer(self, heat_rad: np.ndarray, conditions: Conditions = NOMINAL) -> Transfer:
        phasor = np.exp(1j * self._phase_rad(heat_rad, conditions, NO_ERRORS))
        flow, last = self._flow, self._last
        return Transfer(
            lossless=_solve(flow, phasor, self._shares(conditions), self._first, last),
            lossy=self.matrix(heat_rad, conditions),
            worst_path_loss_db=_worst_loss_db(flow, self._loss_db(conditions), last[last >= 0]),
        )

    def _shares(self, conditions: Conditions) -> np.ndarray:
        """Each link's factor, without the coupler's mean loss. Its ports say how it is turned."""
        coupler = self._models.coupler
        makeup = np.asarray(10 ** (coupler.loss_db(conditions) / 20))
        eastward = coupler.matrix(conditions) * makeup[..., None, None]
        dark = np.zeros_like(eastward)
        scattering = np.block([[dark, eastward.swapaxes(-1, -2)], [eastward, dark]])
        return scattering[..., self._flow.exit, self._flow.entry]

    def _steps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From each port: its route, whether that ends in a coupler, and the length of both."""
        routes, ports = self._routes, self._flow.ports
        route, coupled = routes.of_port[ports], routes.far_type[ports] == DeviceType.COUPLER
        length_nm = routes.length_nm[route] + coupled * coupler_length_nm(self._models)
        return route, coupled, length_nm / NM_PER_UM

    def _phase_rad(
        self, heat_rad: np.ndarray, conditions: Conditions, errors: PhaseErrors
    ) -> np.ndarray:
        routes, models, (route, coupled, length_um) = self._routes, self._models, self._steps()
        bending_per_um = routes.bending_per_nm[route] * NM_PER_UM
        crossing_rad = models.crossing.phase_rad(conditions) + errors.crossing_rad
        return (
            models.guide.phase_rad(length_um, conditions)
            + models.bend.curve_rad(bending_per_um, conditions)
            + models.bend.error_rad(bending_per_um, errors.bend_rad)
            + routes.crossings[route] * crossing_rad
            + coupled * errors.coupler_rad
            + heat_rad[route] * models.guide.wavenumber(conditions) / models.guide.wavenumber()
        )

    @cached_property
    def _bends(self) -> tuple[np.ndarray, csr_array]:
        """The radii that light meets, and how far it turns at each on its way from each port."""
        turn_rad = self._routes.turn_rad[self.routes]
        met = np.unique(turn_rad.indices)
        return RADII_NM[met] / NM_PER_UM, turn_rad[:, met]

    def _loss_db(self, conditions: Conditions) -> np.ndarray:
        routes, models, (route, coupled, length_um) = self._routes, self._models, self._steps()
        ends = np.array([routes.role, routes.far_type])[:, self._flow.ports]
        radii_um, turn_rad = self._bends
        bends_db = (turn_rad @ models.bend.loss_db(radii_um, 1.0, conditions).T).T
        loss_db = (
            models.guide.loss_db(length_um)
            + bends_db
            + routes.crossings[route] * models.crossing.loss_db(conditions)
            + coupled * models.coupler.loss_db(conditions)
        )
        gratings = np.sum(ends == DeviceType.GRATING, axis=0)
        return loss_db + gratings * models.grating.loss_db(conditions)


def fidelity(wanted: np.ndarray, found: np.ndarray) -> float:
    """|tr(A†B)|² / (‖A‖²‖B‖²): 1 when the matrices differ by a constant factor alone."""
    norms = np.linalg.norm(wanted), np.linalg.norm(found)
    if min(norms) < DARK:
        return float(max(norms) < 2 * DARK)
    return float(abs(np.vdot(wanted, found) / np.prod(norms)) ** 2)


def coupler_length_nm(models: DeviceModels) -> int:
    (west, _), _, (east, _), _ = models.pdk.devices.coupler.ports_nm
    return east - west


def _phasors(phase_rad: np.ndarray) -> np.ndarray:
    """In single precision, where a sine and a cosine are far quicker than an exponential."""
    single = phase_rad.astype(np.float32)
    return np.cos(single) + 1j * np.sin(single)


def _follow(routes: Routes, inputs: np.ndarray) -> _Flow:
    count = len(routes.far)
    source = np.flatnonzero(routes.far_type == DeviceType.COUPLER)
    target = np.concatenate([routes.far[source] ^ ALONG, routes.far[source] ^ ACROSS])
    source = np.tile(source, 2)
    graph = coo_array((np.ones(len(source)), (source, target)), shape=(count, count)).tocsr()
    lit = np.flatnonzero(np.isfinite(dijkstra(graph, indices=inputs, min_only=True)))
    # SciPy numbers strong components downstream first, so this order makes the system triangular.
    ports = lit[np.argsort(-connected_components(graph[lit][:, lit], connection="strong")[1])]
    place = np.full(count, -1)
    place[ports] = np.arange(len(ports))
    kept = place[source] >= 0
    source, target = source[kept], target[kept]
    return _Flow(ports, place[source], place[target], routes.far[source] % PORTS, target % PORTS)


def _solve(
    flow: _Flow, step: np.ndarray, share: np.ndarray, first: np.ndarray, last: np.ndarray
) -> np.ndarray:
    matrix, count = np.zeros((len(last), len(first)), complex), len(flow.ports)
    read, fed = np.flatnonzero(last >= 0), np.flatnonzero(first >= 0)
    if not len(read):
        return matrix
    links = coo_array((share * step[flow.source], (flow.target, flow.source)), (count, count))
    system = splu((eye_array(count) - links).tocsc(), "NATURAL", diag_pivot_thresh=0)
    for start in range(0, len(fed), INPUTS_AT_ONCE):
        block = fed[start : start + INPUTS_AT_ONCE]
        launched = np.zeros((count, len(block)), complex, order="F")
        launched[first[block], np.arange(len(block))] = 1
        matrix[np.ix_(read, block)] = system.solve(launched)[last[read]] * step[last[read], None]
    return matrix


def _worst_loss_db(flow: _Flow, loss_db: np.ndarray, last: np.ndarray) -> float:
    own, total = loss_db.tolist(), loss_db.tolist()
    order = np.argsort(flow.source)
    for source, target in zip(
        flow.source[order].tolist(), flow.target[order].tolist(), strict=True
    ):
        total[target] = max(total[target], total[source] + own[target])
    return max((total[port] for port in last), default=0.0)
