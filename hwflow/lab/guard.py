"""What stands between hwflow and every bench: the chip's limits, and zero volts at the end."""

import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from hwflow.errors import DesignCheckError, InputError
from hwflow.lab.exported import MOST_DRIVE_RAD, ExportedChip
from hwflow.lab.readings import Bench

log = logging.getLogger(__name__)
_ROUNDING = 1 + 1e-4
_SWING_SIGMAS = 6


@dataclass(frozen=True, eq=False)
class Limits:
    """A heater takes at most 2π, and its pad the template's current.

    The ground pads are sized for every heater at 2π, so they are safe whenever the heaters are.
    """

    chip: ExportedChip
    budget_mw: float | None = None
    """For all heaters with the encoders at their mean. One sample's encoders may draw more."""
    own_peak_mw: float | None = None
    """The lab's own limit for any one row, in place of the package's."""

    @property
    def peak_mw(self) -> float:
        """For all heaters in any one row."""
        return self.own_peak_mw or self.chip.pdk.die.max_power_mw

    @property
    def most_probing_mw(self) -> float:
        """What each row of a plan keeps to."""
        return min(self.peak_mw, self.budget_mw or np.inf)

    @property
    def most_mean_mw(self) -> float:
        """What drives keep to, with the encoders at their mean. It leaves room for any sample."""
        return min(self.peak_mw - self._swing_mw, self.budget_mw or np.inf)

    @property
    def _swing_mw(self) -> float:
        """How far a sample may lift the power. Only one layer's encoder is shown it at a time."""
        chip = self.chip
        heaters = max(int(chip.in_encoder[layer.heaters].sum()) for layer in chip.layers)
        # Each drive is about as spread as one that is uniform over its whole range.
        sigma_rad = MOST_DRIVE_RAD * np.sqrt(heaters / 12)
        return chip.mw_per_rad * float(min(_SWING_SIGMAS * sigma_rad, heaters * np.pi))

    def check(self, volts: np.ndarray) -> None:
        """Refuse (rows, heaters) volts of which any row passes a limit."""
        chip, names = self.chip, self.chip.heater_names
        if not np.isfinite(volts).all():
            raise DesignCheckError("Some volts are not finite, so none were applied.")
        drive_rad, current_ma = chip.drive_rad(volts), 1000 * np.abs(chip.amperes(volts))
        power_mw = chip.mw_per_rad * drive_rad
        meshes_mw = power_mw[:, ~chip.in_encoder].sum(1, keepdims=True)
        whole_mw = power_mw.sum(1, keepdims=True)
        peak_name = "bench.max_power_mw" if self.own_peak_mw else "die.max_power_mw"
        for whose, values, most, unit, limit in (
            (names, current_ma, chip.pdk.pads.max_current_ma, "mA", "pads.max_current_ma"),
            (names, drive_rad, MOST_DRIVE_RAD, "rad", "a heater's limit"),
            (["The meshes"], meshes_mw, self.budget_mw, "mW", "prune.budget.power_mw"),
            (["The chip"], whole_mw, self.peak_mw, "mW", peak_name),
        ):
            if most is not None and values.max(initial=0) > most * _ROUNDING:
                raise DesignCheckError(
                    f"{whose[values.max(0).argmax()]} would take {values.max():,.4g} {unit}, and "
                    f"{limit} is {most:,.4g} {unit}. These volts were not applied."
                )


@dataclass(eq=False)
class GuardedBench:
    bench: Bench
    limits: Limits
    readings: int = 0
    """The rows that it has measured."""

    def measure(self, volts: np.ndarray, *port: Any) -> np.ndarray:
        self.limits.check(volts)
        # A copy, as a driver may scale or round what it is given in place.
        powers_mw = np.array(self.bench.measure(volts.copy(), *port), float)
        shape = len(volts), len(self.limits.chip.output_names)
        if powers_mw.shape != shape:
            raise InputError(
                f"The bench gave powers shaped {powers_mw.shape}, and not {shape}. It must give a "
                "row for each row of volts, with none missing, and a column for each output."
            )
        if not (is_read := np.isfinite(powers_mw).all(0)).all():
            name = self.limits.chip.output_names[is_read.argmin()]
            raise InputError(f"A reading of {name} is missing or not finite. Check its detector.")
        self.readings += len(volts)
        return powers_mw


@contextmanager
def guarded(bench: Bench, limits: Limits) -> Iterator[GuardedBench]:
    """The bench within `limits`. However the work ends, the last row that it gets is all zeros."""
    if not callable(getattr(bench, "measure", None)):
        raise InputError(f"A bench needs a method measure(volts), and {bench!r} has none.")
    try:
        with _exiting_on_signals():
            yield GuardedBench(bench, limits)
    finally:
        port = () if limits.chip.has_encoders else (0,)
        try:
            bench.measure(np.zeros((1, len(limits.chip.heater_names))), *port)
        except Exception as error:  # It must not hide the error that ended the work.
            log.warning("The heaters may still be on: switch them off. Zeroing failed: %s", error)


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """A closed terminal or a plain `kill` would end Python at once, with the heaters on."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    known = [getattr(signal, name) for name in names if hasattr(signal, name)]
    unhandled = [number for number in known if signal.getsignal(number) is signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
