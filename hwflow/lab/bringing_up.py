"""Bring up a chip of a run, and classify with it."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hwflow.config.records import for_new_samples, stored_flow
from hwflow.data.samples import as_samples, resized
from hwflow.errors import InputError
from hwflow.lab.guard import guarded
from hwflow.lab.job import BroughtUp
from hwflow.lab.notebook import Notebook
from hwflow.lab.readings import Bench
from hwflow.lab.stored_run import job_of

log = logging.getLogger(__name__)


def bring_up(run: str | Path, bench: Bench, after_drift: bool = False) -> BroughtUp:
    """Probe the chip on `bench`, fit its twin, retrain and refine it, and store all that in `run`.

    A bring-up that was stopped goes on from its saved readings. No row of volts passes the chip's
    limits, and the bench is left at zero volts however the work ends.

    Args:
        run: The folder of a run whose chip has been exported.
        bench: Any object whose `measure(volts)` takes (rows, heaters) volts in the order of
            heaters.csv, and gives (rows, outputs) mW in that of ports.csv. For a chip with no
            encoder it is also given the number of the input to light.
        after_drift: Start from this chip's stored twin, which takes a quarter of the readings.

    Returns:
        The chip's twin, drives, power and faults. They are also kept in a new folder of `run/lab`.

    Example:
        >>> from hwflow.lab import SimulatedBench, bring_up
        >>> bench = SimulatedBench("runs/first-chip", chip=0)  # doctest: +SKIP
        >>> found = bring_up("runs/first-chip", bench)  # doctest: +SKIP
        >>> found.twin.held_out_error, found.power_mw, found.dead_heaters  # doctest: +SKIP
    """
    job = job_of(Path(run))
    with guarded(bench, job.limits) as safe:
        return Notebook(Path(run)).bring_up(job, safe, after_drift)


def classify(run: str | Path, bench: Bench, samples: ArrayLike) -> list[Any]:
    """The name of each sample's class, as the chip on `bench` reads it.

    Args:
        run: The folder of a run in which this chip has been brought up.
        bench: The chip's bench, as `bring_up` takes it. It is left at zero volts.
        samples: (samples, features) in the units of the training table, or images.

    Returns:
        A class name for each sample, from one reading of each layer. A chip that was trained to
        numbers gives each sample's numbers instead, by name.

    Example:
        >>> from hwflow.lab import SimulatedBench, classify
        >>> bench = SimulatedBench("runs/first-chip", chip=0)  # doctest: +SKIP
        >>> classify("runs/first-chip", bench, samples)  # doctest: +SKIP
    """
    job = job_of(Path(run))
    job.chip.check_has_encoders()
    design = job.chip.design
    prepared = _prepared(Path(run), np.asarray(samples), design.input_shape)
    with guarded(bench, job.limits) as safe:
        found, is_unchanged = Notebook(Path(run)).closest(job, safe)
        if not is_unchanged:
            log.warning(
                "This chip reads unlike any that was brought up, so its classes may be wrong. "
                "Bring it up, with after_drift=True if it has only drifted."
            )
        answers = design.target.answers(found.outputs(safe, prepared), design.classes)
    return [next(iter(answer.values())) for answer in answers]


def _prepared(run: Path, given: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """As the training data was."""
    settings = for_new_samples(run, stored_flow(run).data)
    samples = as_samples(given[None] if given.shape == shape else given, settings, "samples")
    if samples.ndim == 3 and len(shape) == 2:
        return np.stack([resized(image, shape) for image in samples])
    if samples.shape[1:] != shape:
        raise InputError(f"Each sample must be shaped {shape}, and not {samples.shape[1:]}.")
    return samples.astype(np.float64)
