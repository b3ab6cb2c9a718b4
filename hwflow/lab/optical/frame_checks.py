"""What goes wrong when frames are taken: each check names the mistake, and how to mend it."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from hwflow.design.bench_layout import is_read
from hwflow.errors import InputError, first_few
from hwflow.lab.optical.calibration import Calibration
from hwflow.lab.optical.pictures import shrunk
from hwflow.lab.optical.refitting import Measured

log = logging.getLogger(__name__)
COARSE_CELLS, MOST_UNDER_DARK = 24, 0.2
"""On so many cells a side, how far frames may fall below the dark one, over how far they rise."""
MOST_UNSEEN_SHARE, MOST_SATURATED_SHARE = 0.02, 0.05
LEAST_MATCH = 0.4
"""The correlation with the twin under which a frame is not that of its image."""
MOST_STRAY_SHARE = 0.02


def check_count(names: Sequence[str], planned: int) -> None:
    if len(names) == planned:
        return
    numbers = {int(last) for name in names for last in re.findall(r"\d+", Path(name).stem)[-1:]}
    # Names that hold times or dates skip numbers too, but never so few.
    is_counted = len(numbers) > 1 and max(numbers) - min(numbers) < planned
    skipped = sorted(set(range(min(numbers), max(numbers))) - numbers) if is_counted else []
    raise InputError(
        f"There are {len(names):,} frames, and the plan has {planned:,}: a dark one, then "
        f"{planned - 1:,} images. Give one frame for each, and no other picture."
        + (f" Their numbers skip {first_few(list(map(str, skipped)))}." if skipped else "")
    )


def check_dark(dark: Tensor, lit: Tensor, dark_name: str) -> None:
    """No frame of `lit` may be clearly darker anywhere than `dark` is."""
    above = shrunk(lit - dark, max(1, min(dark.shape) // COARSE_CELLS))
    if above.amin(0).clamp(max=0).norm() >= MOST_UNDER_DARK * above.amax(0).norm():
        raise InputError(
            f"{dark_name} comes first, and is no darker than the frames after it. Take it with "
            "the source blocked, and the others with it on. A frame with 'dark' in its name is "
            "put first."
        )


def check_view(found: Calibration) -> None:
    """Warn where the frames miss a part of the regions that are read."""
    read = is_read(found.stack)
    in_view = found.pose.rectified(torch.ones_like(found.dark)[None], read.shape)[0, read]
    if (unseen := 1 - float(in_view.mean())) > MOST_UNSEEN_SHARE:
        log.warning(
            "The frames miss %.0f%% of the regions in camera.csv. Save a larger part of the "
            "sensor, or move it.",
            100 * unseen,
        )


def saturated_share(found: Calibration, lit: Tensor) -> float:
    """Of the light that is read, what lies on pixels at the frames' top value."""
    read, light = is_read(found.stack), (lit - found.dark).clamp(min=0)
    clipped, whole = (
        found.pose.rectified(each, read.shape)[:, read].sum()
        for each in (light * (lit == lit.max()), light)
    )
    if (share := float(clipped / whole)) > MOST_SATURATED_SHARE:
        log.warning(
            "%.0f%% of the light falls on saturated pixels. Shorten the exposure, and take the "
            "frames again.",
            100 * share,
        )
    return share


def without_stray_frames(measured: Measured, names: Sequence[str]) -> Measured:
    """A few frames that do not show their images give way to the twin's. Many are an error."""
    seen, expected = measured.seen, measured.gains * measured.expected
    matches = functional.cosine_similarity(seen - seen.mean(0), expected - expected.mean(0))
    # A frame that was dropped or taken twice puts all that follow out of step.
    is_stray = ~(matches >= LEAST_MATCH)
    stray = [Path(names[number]).name for number in is_stray.nonzero()[:, 0].tolist()]
    if len(stray) > MOST_STRAY_SHARE * len(names):
        raise InputError(
            f"{len(stray):,} of {len(names):,} frames do not look like the light of their images: "
            f"{first_few(stray)}. If those before them do, a frame was dropped or repeated there. "
            "If none do, check their order and exposure, that the plates are this run's and in "
            "line, and the gaps in assembly.csv."
        )
    if stray:
        log.warning(
            "Left out %d frames that do not match their images: %s", len(stray), first_few(stray)
        )
    return Measured(torch.where(is_stray[:, None], expected, seen), measured.expected)
