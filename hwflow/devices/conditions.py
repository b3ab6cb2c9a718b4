"""How a chip departs from nominal, and how a simulated figure follows that."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

Values = float | np.ndarray


@dataclass(frozen=True, eq=False)
class Conditions:
    """Shifts from a PDK's own values, at which to evaluate a device. `NOMINAL` has none.

    Each may be an array, and they broadcast together.

    Args:
        wavelength_shift_nm: Of the laser.
        temperature_shift_k: Of the whole die.
        width_shift_nm: Of every waveguide. A wider one keeps its centre line, so gaps and grooves
            narrow by as much.
        thickness_shift_nm: Of the silicon.

    Example:
        >>> import numpy as np
        >>> from hwflow.devices import Conditions
        >>> sweep = Conditions(wavelength_shift_nm=np.linspace(-20, 20, 41), temperature_shift_k=5)
    """

    wavelength_shift_nm: Values = 0.0
    temperature_shift_k: Values = 0.0
    width_shift_nm: Values = 0.0
    thickness_shift_nm: Values = 0.0

    def stacked(self) -> np.ndarray:
        """The four shifts, in the order above, along a last axis."""
        shifts = (getattr(self, field.name) for field in fields(self))
        return np.stack(np.broadcast_arrays(*shifts), axis=-1).astype(float)

    @cached_property
    def _terms(self) -> np.ndarray:
        """Those of a `Response`'s quadratic, along a last axis. Every device asks for the same."""
        shifts = np.moveaxis(self.stacked() / _STEPS, -1, 0)
        squares = [shifts[axis] ** 2 for axis in _CURVED]
        products = [shifts[first] * shifts[second] for first, second in _PAIRS]
        return np.stack([*shifts, *squares, *products], axis=-1)


@dataclass(frozen=True, eq=False)
class PhaseErrors:
    """Errors in phase that all the devices of one kind on a chip share. `NO_ERRORS` has none.

    Each may be an array. A model's `phase_sigma_rad` is the standard deviation of its own.

    Example:
        >>> from hwflow.devices import PhaseErrors
        >>> errors = PhaseErrors(crossing_rad=0.25)
    """

    coupler_rad: Values = 0.0
    crossing_rad: Values = 0.0
    bend_rad: Values = 0.0
    """In 90° at the template's radius."""


NOMINAL, NO_ERRORS = Conditions(), PhaseErrors()
_STEPS = np.array([15.0, 30.0, 10.0, 5.0])
_CURVED = (0, 2, 3)
"""Wavelength, width and thickness. Indices are linear in temperature."""
_PAIRS = list(combinations(_CURVED, 2))
_AXES = np.diag(_STEPS)
SAMPLES = [
    NOMINAL,
    *(Conditions(*step) for step in _AXES.tolist()),
    *(Conditions(*(-_AXES[axis]).tolist()) for axis in _CURVED),
    *(Conditions(*(_AXES[first] + _AXES[second]).tolist()) for first, second in _PAIRS),
]
"""The conditions at which every optical device is solved: as many as a `Response` has terms."""
_TERMS_AT_SAMPLES = np.array([sample._terms for sample in SAMPLES[1:]])


@dataclass(frozen=True, eq=False)
class Response:
    """A figure as the quadratic in the conditions that passes through its value at `SAMPLES`."""

    nominal: float
    coefficients: np.ndarray

    @classmethod
    def through(cls, values: Sequence[float] | np.ndarray) -> Self:
        changes = np.subtract(values[1:], values[0])
        return cls(float(values[0]), np.linalg.solve(_TERMS_AT_SAMPLES, changes))

    @classmethod
    def constant(cls, value: float) -> Self:
        return cls(value, np.zeros(len(SAMPLES) - 1))

    def __call__(self, conditions: Conditions = NOMINAL) -> np.ndarray:
        return self.nominal + conditions._terms @ self.coefficients

    def pinned(self, nominal: float) -> Self:
        """The same changes, about another nominal value."""
        return type(self)(nominal, self.coefficients)
