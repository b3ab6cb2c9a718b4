"""What a chip's devices do to light, at one wavelength and one temperature."""

import math
from dataclasses import dataclass
from typing import Any

from hwflow.config.pdk import Pdk
from hwflow.devices import device_models

Matrix = tuple[tuple[complex, complex], tuple[complex, complex]]
"""From two guides to two guides, as [output][input], the upper guide first."""
Entries = tuple[tuple[Any, ...], ...]
"""Like Matrix, but an entry may be a NumPy array or a tensor, with a value for each element."""

EVEN_WITHIN = 0.001
"""A coupler this near to even is taken to be so, which is far within what its model can tell."""
_ROUNDING = 1e-9
# Figures are rounded to this, so that an ideal device has exactly no loss and an even split.
_DIGITS = 12


def lossy_coupler(loss_db: float = 0.0, cross_share: float = 0.5) -> Matrix:
    """[[t, ir], [ir, t]], which sends `cross_share` of what it passes to the other guide."""
    amplitude = 10 ** (-loss_db / 20)
    through = complex(amplitude * math.sqrt(1 - cross_share))
    across = 1j * amplitude * math.sqrt(cross_share)
    return (through, across), (across, through)


def lossy_crossing(loss_db: float = 0.0) -> Matrix:
    across = complex(10 ** (-loss_db / 20))
    return (0j, across), (across, 0j)


_IDEAL_COUPLER, _IDEAL_CROSSING = lossy_coupler(), lossy_crossing()


@dataclass(frozen=True)
class DeviceResponse:
    """The devices that elements are made of, each relative to a plain guide of its own length."""

    coupler: Matrix = _IDEAL_COUPLER
    crossing: Matrix = _IDEAL_CROSSING
    """Without the phase that both routes gain, which is a crossing element's own."""

    @classmethod
    def lossy(
        cls, coupler_db: float, crossing_db: float, cross_share: float = 0.5
    ) -> "DeviceResponse":
        return cls(lossy_coupler(coupler_db, cross_share), lossy_crossing(crossing_db))

    @property
    def coupler_db(self) -> float:
        return _mean_loss_db(self.coupler)

    @property
    def crossing_db(self) -> float:
        return _mean_loss_db(self.crossing)

    @property
    def cross_share(self) -> float:
        """The share of the power leaving a coupler that has changed guide."""
        (a, b), (c, d) = ([abs(entry) ** 2 for entry in row] for row in self.coupler)
        return round((b + c) / (a + b + c + d), _DIGITS)

    @property
    def is_regular(self) -> bool:
        """Whether two losses and a split say all of it, as the fast kernels need."""
        regular = DeviceResponse.lossy(self.coupler_db, self.crossing_db, self.cross_share)
        rows = zip(self.coupler + self.crossing, regular.coupler + regular.crossing, strict=True)
        return all(abs(a - b) < _ROUNDING for pair in rows for a, b in zip(*pair, strict=True))

    def coupler_with(self, split: Any) -> Entries:
        """The coupler when `split` more of the power crosses. `split` is an array or a tensor."""
        usual = self.cross_share
        share = (usual + split).clip(0, 1)
        through, across = ((1 - share) / (1 - usual)) ** 0.5, (share / usual) ** 0.5
        (a, b), (c, d) = self.coupler
        return (a * through, b * across), (c * across, d * through)


IDEAL = DeviceResponse()


def response_of(pdk: Pdk) -> DeviceResponse:
    """The losses and the split that a PDK's couplers and crossings have in the layout.

    The waveguides round each device cancel its phases at the centre wavelength, so these are all
    that is left. `compile` fits a design to them.

    Args:
        pdk: The process.

    Example:
        >>> from hwflow.config.pdk import load_pdk
        >>> from hwflow.design.response import response_of
        >>> response_of(load_pdk("generic")).cross_share
        0.5
    """
    models = device_models(pdk)
    share = float(models.coupler.cross_power())
    return DeviceResponse.lossy(
        round(float(models.coupler.loss_db()), _DIGITS),
        round(float(models.crossing.loss_db()), _DIGITS),
        0.5 if abs(share - 0.5) <= EVEN_WITHIN else share,
    )


def _mean_loss_db(matrix: Matrix) -> float:
    passed = sum(abs(entry) ** 2 for row in matrix for entry in row) / 2
    return round(-10 * math.log10(passed), _DIGITS)
