"""From the frames of a plan to a calibration. Nothing else is known of the bench."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import torch
from torch import Tensor

from hwflow.design.bench_layout import camera_grid
from hwflow.design.free_space import FreeSpace
from hwflow.lab.optical.calibration import Calibration
from hwflow.lab.optical.diagnosis import Diagnosis, diagnose
from hwflow.lab.optical.frame_checks import (
    check_count,
    check_dark,
    check_view,
    saturated_share,
    without_stray_frames,
)
from hwflow.lab.optical.plan import Plan
from hwflow.lab.optical.refitting import Measured, modelled_amplitudes, refit_readout
from hwflow.nn.transducers import Readout
from hwflow.training.objective import Objective

FITTED_FRAMES, MOST_FITTED_PIXELS, FEWEST_FITTED_FRAMES = 12, 200_000, 4


class Frames(Protocol):
    """A camera's frames, in the order of a plan."""

    @property
    def names(self) -> Sequence[str]: ...

    def read(self, count: int | None = None) -> Iterator[tuple[int, Tensor]]:
        """The first `count` or all of them, in any order, each as its number and its pixels."""
        ...


@dataclass(frozen=True, eq=False)
class BroughtUp:
    calibration: Calibration
    diagnosis: Diagnosis
    frame_error: float
    """What the twin misses of all frames' readings, noise included, over their changes."""
    saturated_share: float
    """Of the light that is read, what falls on pixels at the top of the camera's scale."""
    held_out_scores: tuple[float, float]
    """On the frames of validation images, with the design's readout and with the refitted one."""


def bring_up(stack: FreeSpace, plan: Plan, frames: Frames, objective: Objective) -> BroughtUp:
    """Find the camera's pose and the masks' errors, and fit the readout to them."""
    check_count(frames.names, len(plan))
    images, grid = plan.images, camera_grid(stack)
    count = min(
        FITTED_FRAMES, max(FEWEST_FITTED_FRAMES, MOST_FITTED_PIXELS // (grid.rows * grid.columns))
    )
    first = dict(frames.read(1 + count))
    dark, lit = first[0], torch.stack([first[number + 1] for number in range(count)])
    check_dark(dark, lit, frames.names[0])
    diagnosis = diagnose(stack, images[:count], lit - dark)
    twin = diagnosis.twin
    registered = Calibration(stack, twin.pose, twin.gamma, dark)
    check_view(registered)
    saturated = saturated_share(registered, lit)

    expected = modelled_amplitudes(twin, images, len(plan.dataset.train))
    seen = torch.empty_like(expected)
    for number, frame in frames.read():
        if number:
            seen[number - 1] = registered.readings(frame[None])[0].sqrt()
    measured = without_stray_frames(Measured(seen / seen.mean(), expected), frames.names[1:])
    refitted = refit_readout(stack, twin, plan, measured, objective)
    held_out = measured.seen[len(plan.training) :].square()
    with torch.no_grad():
        before, after = (
            objective.score(Readout(each).weigh(held_out), plan.held_out)
            for each in (stack, refitted)
        )
    calibration = replace(registered, stack=refitted)
    return BroughtUp(calibration, diagnosis, measured.error, saturated, (before, after))
