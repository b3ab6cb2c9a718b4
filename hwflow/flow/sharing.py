"""Take a step's results from another run that made them from the same things."""

import shutil
from contextlib import suppress
from pathlib import Path

from hwflow.config.records import Origin
from hwflow.flow.catalogue import STEPS
from hwflow.flow.directory import Run
from hwflow.flow.inputs import Inputs
from hwflow.flow.metrics import Metrics
from hwflow.flow.needs import Later, Shown, declared
from hwflow.flow.outcome import digest


def copy_shared(
    inputs: Inputs, step: str, origin: Origin, folder: Path
) -> tuple[Run, Metrics] | None:
    """Fill the empty `folder` from the first lender whose `step` has this origin.

    The files are copied, so that each run stays whole when the other is edited, moved or deleted.
    A lender is not locked, as many runs may borrow from it at once. The copy is checked instead.
    """
    for lender in inputs.lenders if _follows_from_origin(inputs.run, step) else ():
        record = lender.record(step)
        if record is None or record.failed or record.address != origin.address:
            continue
        if "driver" in record.metrics:
            continue  # A real chip's figures are its own run's alone.
        # The lender may be retiring these files just now.
        with suppress(FileNotFoundError, shutil.Error):
            shutil.copytree(lender.folder(step), folder, dirs_exist_ok=True)
            if digest(folder, record.metrics) == record.digest:
                return lender, record.metrics
        shutil.rmtree(folder)
        folder.mkdir()
    return None


def _follows_from_origin(run: Run, step: str) -> bool:
    """Not so for a step that shows the run's own paths, or that has a later result to look at."""
    context = STEPS[step].context
    has_later = any(run.outcome(need.kind) for need in declared(context, Later))
    return not (has_later or declared(context, Shown))
