"""Work a layer as a lab would: light in and volts on, then read the detectors."""

from dataclasses import dataclass

import numpy as np

from hwflow.design.encoder.record import DrivenEncoder
from hwflow.devices import NOMINAL, Conditions
from hwflow.verify.chip.transfer import Network

SAMPLES_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class PortedLayer:
    """A layer with a port for each input, whose heaters keep the drive table's powers."""

    network: Network
    heat_rad: np.ndarray

    def moduli(self, values: np.ndarray, conditions: Conditions = NOMINAL) -> np.ndarray:
        """The (samples, outputs) |field| for (samples, inputs) fields."""
        return np.abs(self.fields(values, conditions))

    def fields(self, values: np.ndarray, conditions: Conditions = NOMINAL) -> np.ndarray:
        """The same with their phases."""
        return values @ self.network.matrix(self.heat_rad, conditions).T


@dataclass(frozen=True, eq=False)
class LaserLayer:
    """A layer that is lit by one laser, and takes new volts for each sample.

    The other layers' heaters warm it as the drive table has them, since the substrate that carries
    their heat is far slower than the samples.
    """

    network: Network
    others_rad: np.ndarray
    """What the other layers' heaters give to each route."""
    shares: np.ndarray
    """(the network's routes, heaters): what each of its own gives."""
    siemens: np.ndarray
    """(heaters, heaters): from the volts on the pads to the currents."""
    rad_per_square_ampere: float
    driver: DrivenEncoder

    def detected(self, volts: np.ndarray, conditions: Conditions = NOMINAL) -> np.ndarray:
        """The (samples, outputs) powers, as shares of the laser's, for (samples, heaters) volts."""
        own_rad = self.rad_per_square_ampere * (volts @ self.siemens.T) ** 2
        fields = self.network.fields(self.others_rad, self.shares @ own_rad.T, conditions)
        return np.abs(fields) ** 2

    def moduli(self, values: np.ndarray, conditions: Conditions = NOMINAL) -> np.ndarray:
        """The |field| that the electronics infer, for the layer's (samples, inputs) values."""
        parts = []
        for start in range(0, len(values), SAMPLES_AT_ONCE):
            volts, norm = self.driver.drive(values[start : start + SAMPLES_AT_ONCE])
            parts.append(norm[:, None] * np.sqrt(self.detected(volts, conditions)))
        return np.concatenate(parts)


WorkingLayer = PortedLayer | LaserLayer
