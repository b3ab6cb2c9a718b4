"""New samples for a run's design, prepared as its training data was."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from hwflow.config.flow import Flow
from hwflow.config.records import for_new_samples
from hwflow.data.targets import read_fields
from hwflow.data.unlabelled import read_samples
from hwflow.design.network import Design
from hwflow.errors import InputError
from hwflow.flow.directory import Run
from hwflow.flow.results import Imported, Trained


def new_samples(
    run: Run, flow: Flow, design: Design, inputs: Iterable[Path]
) -> Iterator[tuple[str, np.ndarray | None]]:
    """The name and values of each sample in files, folders or archives. None is unreadable."""
    imported, trained = run.result(Imported), run.result(Trained)
    if (imported.samples if imported else trained) is None:
        raise InputError(
            f"{run.path} holds an imported design, which classifies nothing. A model or masks do, "
            "if they are imported with --set data.source=..."
        )
    read = read_fields if design.target.takes_fields else read_samples
    settings = for_new_samples(run.path, flow.data)
    headings = trained.columns if trained else (imported and imported.headings) or ()
    return (pair for path in inputs for pair in read(path, settings, design.input_shape, headings))
