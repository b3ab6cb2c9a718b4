"""Using a built stack: images into a display's patterns, and its camera's frames into answers."""

from collections.abc import Iterable
from pathlib import Path

import torch

from hwflow.errors import InputError
from hwflow.flow.directory import Run
from hwflow.flow.metrics import Metrics
from hwflow.flow.samples import new_samples
from hwflow.flow.tables import write_table
from hwflow.lab.optical.calibration import Calibration
from hwflow.lab.optical.frame_files import FrameFiles
from hwflow.lab.optical.patterns import Patterns

LIST_FILE = "patterns.csv"


def write_patterns(
    run: Run, inputs: Iterable[Path], folder: Path, overrides: Iterable[str] = ()
) -> Metrics:
    """Write the display's pattern for each image in `inputs` to a new `folder`, with a list.

    Args:
        run: A run of masks in front of a camera.
        inputs: Images, arrays or folders of them, as `hwflow predict` takes them.
        folder: Where the patterns go, with `patterns.csv`, which names each one's image.
        overrides: Settings as `--set` takes them, such as `display.kind=dmd`.

    Example:
        >>> write_patterns(Run("runs/plates"), [Path("digits")], Path("shown"))  # doctest: +SKIP
    """
    flow, design = run.flow(tuple(overrides)), run.design()
    if design.free_space is None or design.free_space.window:
        raise InputError("Patterns are for a display in front of masks and a camera.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Pick another with -o.")
    patterns = Patterns(design.free_space, flow.display)
    found = list(new_samples(run, flow, design, inputs))
    readable = [(name, sample) for name, sample in found if sample is not None]
    if not readable:
        raise InputError("Found no image to show.")
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, (name, sample) in enumerate(readable, 1):
        file = f"{number:0{len(str(len(readable)))}}.{flow.display.format}"
        patterns.write(sample, folder / file)
        rows.append({"pattern": file, "input": name})
    write_table(folder / LIST_FILE, rows)
    skipped = [name for name, sample in found if sample is None]
    return {"patterns": len(rows), "list": str(folder / LIST_FILE), "skipped_files": skipped}


def predict_frames(run: Run, inputs: Iterable[Path]) -> Metrics:
    """The answer for each frame in `inputs`, from the camera that `calibrate` was given.

    Args:
        run: A run that `hwflow calibrate` has been given frames for.
        inputs: Frames as `calibrate` takes them, with no dark one.

    Example:
        >>> predict_frames(Run("runs/plates"), [Path("frames")])["predictions"]  # doctest: +SKIP
    """
    if (design := run.design()).layers:
        raise InputError("--frames is for a design of masks and a camera, and this one has a chip.")
    calibration, predictions = Calibration.load(run.folder("calibrate")), []
    for path in inputs:
        frames = FrameFiles(path, shape=tuple(calibration.dark.shape))
        found = {number: calibration.outputs(frame[None]) for number, frame in frames.read()}
        outputs = torch.cat([found[number] for number in sorted(found)])
        answers = design.target.answers(outputs.numpy(force=True), design.classes)
        predictions += [
            {"input": name} | each for name, each in zip(frames.names, answers, strict=True)
        ]
    return {"design": "calibrate", "predictions": predictions, "skipped_files": []}
