"""A made chip on a bench, simulated from its GDS by `verify`'s solver and `verify`'s heat.

It shares no model with the twin that is fitted to it. Besides the template's `variation`, it has
the errors below, whose sizes are assumed. The twin has no term for those marked with a star.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hwflow.config.pdk import Pdk
from hwflow.design.circuit import TWO_PI
from hwflow.design.electronics import read_electronics
from hwflow.devices import device_models
from hwflow.errors import InputError
from hwflow.lab.exported import ports
from hwflow.lab.stored_run import EXPORT_FOLDER, pdk_of
from hwflow.verify.chip.heat import heat_shares
from hwflow.verify.chip.made import DieErrors, MadeNetwork
from hwflow.verify.faults import Findings, summarize
from hwflow.verify.layout.drive import wiring_ohms
from hwflow.verify.layout.extraction import extract
from hwflow.verify.layout.routes import Routes

_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class BenchErrors:
    """Standard deviations, but where a mean is named."""

    laser_noise: float = 0.005
    """Of the lasers' power from one reading to the next, as a share of it."""
    dark_nw: float = 50.0
    """Each detector's mean reading with no light."""
    crosstalk: float = 0.1
    """Of all the crosstalk of a die, as a share of it."""
    crosstalk_of_heater: float = 0.03
    """* Of that of each heater."""
    hot_resistance: float = 0.02
    """The mean share by which a heater's resistance has risen at 2π."""
    hot_resistance_of_heater: float = 0.002
    """* Of that share, from heater to heater."""
    wiring: float = 0.05
    """* Of the resistance of all traces and the ground, as a share of it."""
    route_loss_db: float = 0.02
    """Of each route's loss. * It also unbalances the arms of an MZI."""
    compression: float = 0.02
    """* The mean share that a detector would lose if all the laser's power fell on it."""


@dataclass(frozen=True, eq=False)
class _Drawing:
    """What all the chips of one layout have in common. Heaters are in the order of heaters.csv."""

    routes: Routes
    inputs: np.ndarray
    outputs: np.ndarray
    heated_route: np.ndarray
    crosstalk: np.ndarray
    """(routes, heaters)"""
    wiring_ohms: np.ndarray
    has_encoders: bool


class SimulatedBench:
    """A made chip of a run's layout, on a bench that takes volts and gives powers.

    Args:
        run: The folder of a run whose chip has been exported.
        chip: Which chip to make. The same number gives the same hidden errors.
        errors: The sizes of the errors that the template's `variation` does not state.

    Example:
        >>> from hwflow.lab import SimulatedBench
        >>> bench = SimulatedBench("runs/first-chip", chip=0)  # doctest: +SKIP
        >>> powers_mw = bench.measure(volts)  # doctest: +SKIP
    """

    def __init__(self, run: str | Path, chip: int = 0, errors: BenchErrors | None = None) -> None:
        self._make(Path(run) / EXPORT_FOLDER, pdk_of(Path(run)), chip, errors or BenchErrors())

    @classmethod
    def of_export(
        cls, folder: Path, pdk: Pdk, chip: int = 0, errors: BenchErrors | None = None
    ) -> "SimulatedBench":
        """From the folder that export-gds wrote, wherever it is."""
        bench = cls.__new__(cls)
        bench._make(folder, pdk, chip, errors or BenchErrors())
        return bench

    def _make(self, folder: Path, pdk: Pdk, chip: int, errors: BenchErrors) -> None:
        if not (gds := folder / "chip.gds").is_file():
            raise InputError(f"There is no {gds}. Run hwflow export-gds first.")
        drawing = self._drawing = _drawing(gds, pdk)
        rng, spread, heater = np.random.default_rng(chip), pdk.variation, pdk.heater
        self._rng, self._pdk, self._errors = rng, pdk, errors
        count, routes = len(drawing.heated_route), drawing.routes

        die = DieErrors.drawn(routes, device_models(pdk), spread, rng)
        uneven_db = rng.normal(0, errors.route_loss_db, len(die.loss_db))
        self._die = replace(die, loss_db=die.loss_db + uneven_db)
        self._networks: dict[int | None, MadeNetwork] = {}

        self._ohm = heater.resistance_ohm * rng.normal(1, spread.resistance_sigma, count)
        self._hot = rng.normal(errors.hot_resistance, errors.hot_resistance_of_heater, count)
        wiring = drawing.wiring_ohms * rng.normal(1, errors.wiring)
        self._siemens = np.linalg.inv(np.diag(self._ohm) + wiring)
        strength = rng.normal(1, errors.crosstalk) * rng.normal(
            1, errors.crosstalk_of_heater, count
        )
        self._shares = (drawing.crosstalk * strength).astype(np.float32)
        efficiency = 1 / rng.normal(1, spread.power_per_pi_sigma, count)
        self._shares[drawing.heated_route, np.arange(count)] += efficiency
        self._dark_mw = 1e-6 * errors.dark_nw * rng.uniform(0, 2, len(drawing.outputs))

        most_amperes = np.sqrt(2) * heater.amperes_at_pi
        most_ohm = heater.resistance_ohm + drawing.wiring_ohms.sum(1).max(initial=0)
        self._step_v = most_amperes * most_ohm / (2**spread.dac_bits - 1)
        self.readings = 0
        """The rows that it has measured."""

    def measure(self, volts: np.ndarray, port: int | None = None) -> np.ndarray:
        """Apply rows of volts, and read every output once the chip has settled.

        Args:
            volts: (rows, heaters), with the heaters in the order of heaters.csv.
            port: For a chip with no encoder, which of the inputs in ports.csv to light, from 0.

        Returns:
            (rows, outputs) mW, with the outputs in the order of ports.csv.
        """
        volts, count = np.asarray(volts, float), len(self._ohm)
        if volts.ndim != 2 or volts.shape[1] != count or not np.isfinite(volts).all():
            raise InputError(f"volts must be finite, as (rows, {count}), not {volts.shape}.")
        network, spread, errors = self._network(port), self._pdk.variation, self._errors
        shares, cold = self._shares[network.routes], np.zeros(len(self._shares))
        passed = np.empty((len(volts), len(self._dark_mw)))
        for start in range(0, len(volts), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            heat_rad = shares @ self._heater_rad(volts[rows]).T.astype(np.float32)
            passed[rows] = np.abs(network.fields(cold, heat_rad)) ** 2
        passed *= self._rng.normal(1, errors.laser_noise, (len(volts), 1))
        light_mw = spread.laser_power_mw * passed * (1 - errors.compression * passed)
        self.readings += len(volts)
        return self._rng.normal(light_mw + self._dark_mw, 1e-6 * spread.receiver_noise_nw)

    def true_matrix(self, volts: np.ndarray) -> np.ndarray:
        """The complex (outputs, inputs) matrix from fibre to fibre, under one row of volts.

        No detector shows this, so it serves only to judge a chip that has been brought up.
        """
        heater_rad, cold = self._heater_rad(np.atleast_2d(volts)).T, np.zeros(len(self._shares))
        networks = map(self._network, range(len(self._drawing.inputs)))
        columns = [each.fields(cold, self._shares[each.routes] @ heater_rad) for each in networks]
        return np.vstack(columns).T

    def drift(self, sigma_rad: float, port_sigma_db: float = 0.0) -> None:
        """Age the chip, by random changes that stay.

        Args:
            sigma_rad: The standard deviation of the change in each route's phase.
            port_sigma_db: That of the change in the loss of each output's fibre.
        """
        phase_rad, loss_db = self._die.phase_rad, self._die.loss_db.copy()
        leaving = self._drawing.routes.of_port[self._drawing.outputs]
        loss_db[leaving] += self._rng.normal(0, port_sigma_db, len(leaving))
        self._die = replace(
            self._die, phase_rad=self._rng.normal(phase_rad, sigma_rad), loss_db=loss_db
        )
        self._networks.clear()

    def _heater_rad(self, volts: np.ndarray) -> np.ndarray:
        amperes = self._step_v * np.round(volts / self._step_v) @ self._siemens.T
        cold_rad = 1000 * np.pi * amperes**2 * self._ohm / self._pdk.heater.power_per_pi_mw
        # At set volts, a heater that has warmed to a higher resistance takes less power.
        return cold_rad / (1 + self._hot * cold_rad / TWO_PI)

    def _network(self, port: int | None) -> MadeNetwork:
        drawing = self._drawing
        if drawing.has_encoders and port is not None:
            raise InputError("This chip's lasers feed encoders, so measure takes no port.")
        if not drawing.has_encoders and port not in range(len(drawing.inputs)):
            raise InputError(
                f"This chip has no encoder, so measure needs a port from 0 to "
                f"{len(drawing.inputs) - 1}, not {port}."
            )
        if port not in self._networks:
            lit = drawing.inputs if port is None else drawing.inputs[[port]]
            models = device_models(self._pdk)
            self._networks[port] = MadeNetwork(
                drawing.routes, lit, drawing.outputs, models, self._die
            )
        return self._networks[port]


_latest_drawing: dict[tuple[Path, int, str], _Drawing] = {}


def _drawing(gds: Path, pdk: Pdk) -> _Drawing:
    """Extracting takes seconds, so the chips of one layout share it."""
    key = gds.resolve(), gds.stat().st_mtime_ns, pdk.model_dump_json()
    if key not in _latest_drawing:
        _latest_drawing.clear()
        _latest_drawing[key] = _extracted(gds, pdk)
    return _latest_drawing[key]


def _extracted(gds: Path, pdk: Pdk) -> _Drawing:
    found = Findings()
    chip = extract(gds, pdk, False, found)
    if chip is None or chip.wiring is None or found.faults:
        raise InputError(f"{gds} fails its checks, so it cannot be made. {summarize(found.faults)}")
    bodies = np.argsort(chip.heaters.row)
    heated = chip.heaters.route[bodies]
    crosstalk = heat_shares(chip.routes, chip.heaters, device_models(pdk))[:, bodies].toarray()
    crosstalk[heated, np.arange(len(bodies))] -= 1
    inputs, outputs = (np.array([chip.ports[n] for n in names], int) for names in ports(gds.parent))
    return _Drawing(
        chip.routes,
        inputs,
        outputs,
        heated,
        crosstalk,
        wiring_ohms(chip.wiring, bodies, len(bodies), pdk),
        all(read_electronics(gds.with_name("electronics.json")).encoders),
    )
