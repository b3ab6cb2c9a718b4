"""Bring up a chip of a run, and classify with it."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hwflow.data.samples import as_samples, resized
from hwflow.errors import InputError
from hwflow.lab.guard import guarded
from hwflow.lab.job import BroughtUp
from hwflow.lab.notebook import Notebook
from hwflow.lab.readings import Bench
from hwflow.lab.stored_run import first_record, flow_of, job_of

log = logging.getLogger(__name__)


def bring_up(run: str | Path, bench: Bench, after_drift: bool = False) -> BroughtUp:
    """Probe the chip on `bench`, fit its twin, retrain and refine it, and store all that in `run`.

    A bring-up that was stopped goes on from its saved readings. With `after_drift`, a short one
    starts from the chip's stored twin. The bench is left at zero volts.
    """
    job = job_of(Path(run))
    with guarded(bench, job.limits) as safe:
        return Notebook(Path(run)).bring_up(job, safe, after_drift)


def classify(run: str | Path, bench: Bench, samples: ArrayLike) -> list[Any]:
    """The name of each sample's class, as the chip on `bench` reads it.

    `samples` are (samples, features) in the units of the training table, or images. A chip that
    was trained to numbers gives each sample's numbers instead, by name.
    """
    job = job_of(Path(run))
    design = job.chip.design
    if not job.chip.has_encoders:
        raise InputError("This chip has no encoder, so volts alone cannot show it a sample.")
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
    settings = flow_of(run).data
    if settings.black_level is None:
        trained = first_record(run)["metrics"]
        settings = settings.model_copy(update={"black_level": trained.get("black_level", 0.0)})
    samples = as_samples(given[None] if given.shape == shape else given, settings, "samples")
    if samples.ndim == 3 and len(shape) == 2:
        return np.stack([resized(image, shape) for image in samples])
    if samples.shape[1:] != shape:
        raise InputError(f"Each sample must be shaped {shape}, and not {samples.shape[1:]}.")
    return samples.astype(np.float64)
