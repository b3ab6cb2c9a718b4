"""Send new samples through the latest design in a run."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from hwflow.data.targets import PLANE_WAVE
from hwflow.design import evaluation
from hwflow.design.network import Design
from hwflow.errors import InputError, first_few
from hwflow.flow.directory import Run
from hwflow.flow.metrics import Metrics
from hwflow.flow.samples import new_samples

Named = tuple[str, np.ndarray]


def predict(
    run: Run, inputs: Iterable[Path], overrides: Iterable[str] = (), output: Path | None = None
) -> Metrics:
    """What the design gives for each image, row of features or field in files, folders or archives.

    Images and fields go to `output`, a new NPY file, in the order of the predictions.
    """
    flow, step = run.flow(tuple(overrides)), run.design_step()
    design = run.design(step)
    samples = new_samples(run, flow, design, inputs)
    _check_output(design, output)
    skipped: list[str] = []

    def readable() -> Iterator[Named]:
        for name, sample in samples:
            if sample is None:
                skipped.append(name)
            else:
                yield name, sample

    predictions = [
        {"input": name} | answer
        for names, outputs in _outputs(design, readable(), flow.device)
        for name, answer in zip(names, design.target.answers(outputs, design.classes), strict=True)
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


def _outputs(
    design: Design, found: Iterator[Named], device_name: str
) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    """The samples' names and outputs, in batches. A few samples are not worth loading torch for."""
    few = evaluation.samples_worth_evaluating(design)
    first = list(islice(found, few + 1))
    if not first:
        return
    if len(first) <= few:
        names, samples = zip(*first, strict=True)
        yield names, evaluation.outputs(design, np.stack(samples))
        return
    import torch

    from hwflow.nn.network import Network
    from hwflow.training.setup import choose_device

    device, found = choose_device(device_name), chain(first, found)
    model = Network(design).to(device).eval().requires_grad_(False)
    while batch := list(islice(found, model.samples_at_once)):
        names, samples = zip(*batch, strict=True)
        yield names, model(torch.from_numpy(np.stack(samples)).to(device)).numpy(force=True)


def _check_output(design: Design, output: Path | None) -> None:
    if design.input_shape == PLANE_WAVE:
        raise InputError("A hologram is lit by a plane wave, so it takes no samples.")
    if not (design.has_readout or output):
        raise InputError("This design gives light, not a line of text. Add -o FILE.npy.")
    if output and design.has_readout:
        raise InputError("-o is for images and fields. To keep these predictions, use --json.")
    if output and output.exists():
        raise InputError(f"{output} exists. Give another name, or remove it.")
