"""From the frames of a plan to a calibration. Nothing else is known of the bench."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from hwflow.design.bench_layout import camera_grid
from hwflow.design.free_space import FreeSpace
from hwflow.errors import InputError, first_few
from hwflow.lab.optical.calibration import Calibration
from hwflow.lab.optical.plan import Plan
from hwflow.lab.optical.refitting import Measured, modelled_amplitudes, refit_readout
from hwflow.lab.optical.twin import Twin, fit_twin
from hwflow.nn.transducers import Readout
from hwflow.training.objective import Objective

log = logging.getLogger(__name__)
FITTED_FRAMES, MOST_FITTED_PIXELS, FEWEST_FITTED_FRAMES = 12, 200_000, 4
LEAST_MATCH = 0.4
"""The correlation with the twin under which a frame is not that of its image."""
MOST_STRAY_SHARE = 0.02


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
    twin: Twin
    twin_error: float
    held_out_scores: tuple[float, float]
    """On the frames of validation images, with the design's readout and with the refitted one."""


def bring_up(stack: FreeSpace, plan: Plan, frames: Frames, objective: Objective) -> BroughtUp:
    """Find the camera's pose and the masks' errors, and fit the readout to them."""
    if len(frames.names) != len(plan):
        raise InputError(
            f"There are {len(frames.names):,} frames, and the plan has {len(plan):,}: a dark one, "
            f"then {len(plan) - 1:,} images. Give one frame for each, and no other picture."
        )
    images, grid = plan.images, camera_grid(stack)
    count = min(
        FITTED_FRAMES, max(FEWEST_FITTED_FRAMES, MOST_FITTED_PIXELS // (grid.rows * grid.columns))
    )
    dark, *lit = (frame for _, frame in sorted(frames.read(1 + count), key=lambda pair: pair[0]))
    _check_exposure(dark, torch.stack(lit), frames.names[0])
    twin = fit_twin(stack, images[:count], torch.stack(lit) - dark)
    registered = Calibration(stack, twin.pose, twin.gamma, dark)

    expected = modelled_amplitudes(twin, images, len(plan.dataset.train))
    seen = torch.empty_like(expected)
    for number, frame in frames.read():
        if number:
            seen[number - 1] = registered.readings(frame[None])[0].sqrt()
    measured = _without_stray_frames(Measured(seen / seen.mean(), expected), frames.names[1:])
    refitted = refit_readout(stack, twin, plan, measured, objective)
    held_out = measured.seen[len(plan.training) :].square()
    with torch.no_grad():
        before, after = (
            objective.score(Readout(each).weigh(held_out), plan.held_out)
            for each in (stack, refitted)
        )
    return BroughtUp(replace(registered, stack=refitted), twin, measured.error, (before, after))


def _check_exposure(dark: Tensor, lit: Tensor, dark_name: str) -> None:
    if dark.mean() >= lit.mean((1, 2)).median():
        raise InputError(
            f"{dark_name} comes first, and is no darker than the frames after it. The first frame "
            "must be taken with the source blocked, or have 'dark' in its name."
        )


def _without_stray_frames(measured: Measured, names: Sequence[str]) -> Measured:
    """A few frames that do not show their images give way to the twin's. Many are an error."""
    seen, expected = measured.seen, measured.gains * measured.expected
    matches = functional.cosine_similarity(seen - seen.mean(0), expected - expected.mean(0))
    is_stray = matches < LEAST_MATCH
    # A frame that was dropped or taken twice puts all that follow out of step.
    stray = [names[number] for number in is_stray.nonzero()[:, 0].tolist()]
    if len(stray) > MOST_STRAY_SHARE * len(names):
        raise InputError(
            f"{len(stray):,} of {len(names):,} frames do not look like the light of their images: "
            f"{first_few(stray)}. If those before them do, a frame was dropped or repeated there. "
            "If none do, check their order, that each plate is the right one and the right way "
            "round, and the gaps in assembly.csv."
        )
    if stray:
        log.warning(
            "Left out %d frames that do not match their images: %s", len(stray), first_few(stray)
        )
    return Measured(torch.where(is_stray[:, None], expected, seen), measured.expected)
