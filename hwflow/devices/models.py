"""One PDK's devices, each from the best source that it has."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hwflow.config.pdk import Pdk
from hwflow.devices import assumed, foundry, simulated
from hwflow.devices.guide import Bend, Guide, bend_model, guide_model
from hwflow.devices.heater import Heater, heater_model
from hwflow.devices.parts import Coupler, Crossing, Grating, Terminator

NAMES = ("guide", "bend", "coupler", "crossing", "grating", "terminator", "heater")


@dataclass(frozen=True, eq=False)
class DeviceModels:
    """A PDK's `guide`, `bend`, `coupler`, `crossing`, `grating`, `terminator` and `heater`.

    A model is loaded when it is first used, and is solved only if none is stored. Each has a
    `source`, and says in `trust` how far to believe it. Its figures are functions of `Conditions`.
    """

    pdk: Pdk

    @cached_property
    def guide(self) -> Guide:
        return guide_model(self.pdk)

    @cached_property
    def bend(self) -> Bend:
        return bend_model(self.pdk, self.guide)

    @cached_property
    def coupler(self) -> Coupler:
        return self._part("coupler")

    @cached_property
    def crossing(self) -> Crossing:
        return self._part("crossing")

    @cached_property
    def grating(self) -> Grating:
        return self._part("grating")

    @cached_property
    def terminator(self) -> Terminator:
        return self._part("terminator")

    @cached_property
    def heater(self) -> Heater:
        return heater_model(self.pdk, self.guide)

    def _part(self, role: str) -> Any:
        """`foundry`, `assumed` and `simulated` each have a function named for the role."""
        device = getattr(self.pdk.devices, role)
        if device.s_parameters:
            return getattr(foundry, role)(self.pdk, self.guide)
        return getattr(assumed if device.gds else simulated, role)(self.pdk)

    def __reduce__(self) -> tuple[type, tuple[Pdk]]:
        """Another process loads the models again, since they hold local functions."""
        return DeviceModels, (self.pdk,)


def device_models(pdk: Pdk) -> DeviceModels:
    """The models of a PDK's devices. Keep the result, which loads each model only once.

    Args:
        pdk: The process, with the built-in cells or the foundry's.

    Example:
        >>> from hwflow.config.pdk import load_pdk
        >>> from hwflow.devices import Conditions, device_models
        >>> coupler = device_models(load_pdk("generic")).coupler
        >>> print(coupler.cross_power(Conditions(wavelength_shift_nm=10)).round(1))
        0.5
    """
    return DeviceModels(pdk)
