"""Send new samples through the latest design in a run."""

import logging
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from hwflow.data.targets import PLANE_WAVE
from hwflow.design.network import Design
from hwflow.errors import InputError, first_few
from hwflow.flow.directory import Run
from hwflow.flow.metrics import Metrics
from hwflow.flow.results import Imported, Trained
from hwflow.nn.network import Network
from hwflow.training.objective import objective_type
from hwflow.training.setup import choose_device


@torch.no_grad()
def predict(
    run: Run, inputs: Iterable[Path], overrides: Iterable[str] = (), output: Path | None = None
) -> Metrics:
    """What the design gives for each image, row of features or field in files, folders or archives.

    Images and fields go to `output`, a new NPY file, in the order of the predictions.
    """
    flow, step = run.flow(tuple(overrides)), run.design_step()
    design, device = run.design(step), choose_device(flow.device)
    imported = run.result(Imported)
    if (trained := imported.samples if imported else run.result(Trained)) is None:
        raise InputError(
            f"{run.path} holds an imported design, which classifies nothing. A model or masks do, "
            "if they are imported with --set data.source=..."
        )
    _check_output(design, output)
    objective = objective_type(design.target)
    model, headings, settings = Network(design).to(device).eval(), trained.columns, flow.data
    if settings.black_level is None:
        # A few bright images cannot show that black is −1.
        settings = settings.model_copy(update={"black_level": trained.black_level})
    found = (
        pair
        for path in inputs
        for pair in objective.read_inputs(path, settings, design.input_shape, headings)
    )
    predictions: list[Metrics] = []
    skipped = []
    while batch := list(islice(found, model.samples_at_once)):
        skipped += [name for name, sample in batch if sample is None]
        if readable := [(name, sample) for name, sample in batch if sample is not None]:
            names, samples = zip(*readable, strict=True)
            answers = objective.predictions(
                design, model(torch.from_numpy(np.stack(samples)).to(device))
            )
            predictions += [
                {"input": name} | each for name, each in zip(names, answers, strict=True)
            ]
    if not predictions:
        unreadable = f" Unreadable: {first_few(skipped)}." if skipped else ""
        raise InputError(f"Found no image to classify.{unreadable}")
    if skipped:
        logging.getLogger(__name__).warning(
            f"Left out {len(skipped):,} unreadable images: {first_few(skipped)}"
        )
    if output:
        with output.open("xb") as file:
            np.save(file, np.array([row["light"] for row in predictions]))
        for number, row in enumerate(predictions):
            row["light"] = f"{output}[{number}]"
    return {"design": step, "predictions": predictions, "skipped_files": skipped}


def _check_output(design: Design, output: Path | None) -> None:
    if design.input_shape == PLANE_WAVE:
        raise InputError("A hologram is lit by a plane wave, so it takes no samples.")
    if design.target.is_optical and not output:
        raise InputError("This design gives light, not a line of text. Add -o FILE.npy.")
    if output and not design.target.is_optical:
        raise InputError("-o is for images and fields. To keep these predictions, use --json.")
    if output and output.exists():
        raise InputError(f"{output} exists. Give another name, or remove it.")
