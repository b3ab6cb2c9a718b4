"""A simulated optical bench that works from files, so that a lab's own steps can be rehearsed."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from hwflow.errors import InputError
from hwflow.flow.declarations import BenchContext
from hwflow.flow.directory import Run
from hwflow.flow.inputs import Inputs
from hwflow.flow.optical_bench import simulated_optics
from hwflow.lab.optical.patterns import Patterns


def simulate_frames(
    run: str | Path,
    patterns: str | Path,
    folder: str | Path,
    bench: int = 0,
    overrides: Iterable[str] = (),
) -> int:
    """Stand in for a lab: show each pattern on a simulated bench, and save its camera's frame.

    The bench is one of those of `hwflow bench`, built from the run's mask files with hidden errors.

    Args:
        run: A run whose masks have been exported.
        patterns: A folder that `hwflow probe` or `hwflow patterns` filled. The source is blocked
            for a pattern with `dark` in its name.
        folder: A new folder, which gets a 16-bit PNG for each pattern, under the same name.
        bench: The number of the bench.
        overrides: Settings as `--set` takes them, such as `bench.masks.moved_masks=[2]`.

    Returns:
        The number of frames.

    Example:
        >>> from hwflow.flow.rehearsal import simulate_frames
        >>> simulate_frames("runs/plates", "runs/plates/probe/patterns", "frames")  # doctest: +SKIP
        2000
    """
    stored, frames = Run(run), Path(folder)
    flow = stored.flow(tuple(overrides))
    if not (paths := sorted(Path(patterns).glob(f"*.{flow.display.format}"))):
        raise InputError(f"{patterns} holds no .{flow.display.format} pattern.")
    if frames.is_file() or any(frames.glob("*")):
        raise InputError(f"{frames} is not an empty folder. Pick another for the frames.")
    context = BenchContext(Inputs(stored, flow), "bench", frames, frames)
    (optics,), design = simulated_optics(context, [bench]), context.design
    assert design.free_space
    display = Patterns(design.free_space, flow.display)
    frames.mkdir(parents=True, exist_ok=True)
    for path in paths:
        field = None if "dark" in path.name else display.field_of(path, design.input_shape)[None]
        (frame,) = next(optics.frames(field)).numpy().astype(np.uint16)
        Image.fromarray(frame).save(frames / f"{path.stem}.png", compress_level=1)
    return len(paths)
