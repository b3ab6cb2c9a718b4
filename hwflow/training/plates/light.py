"""What a stack scores with less light, a worse camera or a broader source."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hwflow.config.instruments import Camera, Source
from hwflow.config.optics import MaskSweep
from hwflow.config.process import Process
from hwflow.data import Split
from hwflow.design.network import Design
from hwflow.design.spectrum import with_bandwidth
from hwflow.errors import InputError
from hwflow.nn.camera import full_scale
from hwflow.nn.light import StackCamera
from hwflow.nn.transducers import Readout
from hwflow.training.chips.monte_carlo import spread_evenly
from hwflow.training.setup import TrainingSetup

log = logging.getLogger(__name__)
EXPOSURE_SAMPLES = 200
TOLERATED_LOSS = 0.01
MOST_NOISE_TRIALS = 5
"""Each sample has its own noise, so trials differ little."""
SCORINGS = 2000
"""Samples times draws of the noise, at each step of the search for the least light."""
SEARCHED_DECADES, SEARCH_STEPS = 9, 8


@dataclass(frozen=True, eq=False)
class Exposed:
    """The light that some samples put on the camera, ready to be read again and again."""

    power: Tensor
    """On the pixels that are read, as (sample, pixel)."""
    peak: Tensor
    """What the exposure is set for, from training images."""
    readout: Readout
    score: Callable[[Tensor], float]
    """Of the readout's values for these samples."""

    @torch.no_grad()
    def scores(self, camera: StackCamera | None, draws: int = 1) -> np.ndarray:
        """One for each draw of the noise. Every camera is given the same draws."""
        generator = torch.Generator(self.power.device).manual_seed(0)
        readings = (
            camera(self.power, self.peak, generator) if camera else self.power for _ in range(draws)
        )
        return np.array([self.score(self.readout.weigh(each)) for each in readings])

    def least_photons(self, camera: StackCamera) -> float | None:
        """The fewest at the source that lose under a point. None if a full well loses more."""
        floor = self.scores(None)[0] - TOLERATED_LOSS
        draws = min(math.ceil(SCORINGS / len(self.power)), MOST_NOISE_TRIALS)

        def suffices(photons: float) -> bool:
            return self.scores(replace(camera, photons_per_image=photons), draws).mean() >= floor

        enough = replace(camera, photons_per_image=math.inf).photons_used(self.peak)
        if not suffices(enough):
            return None
        too_few = enough / 10**SEARCHED_DECADES
        for _ in range(SEARCH_STEPS):
            between = math.sqrt(enough * too_few)
            enough, too_few = (between, too_few) if suffices(between) else (enough, between)
        return enough


@torch.no_grad()
def sweep_light(
    design: Design,
    setup: TrainingSetup,
    split: Split,
    settings: MaskSweep,
    instruments: tuple[Camera | None, Source],
    process: Process,
) -> Iterator[tuple[str, float, np.ndarray]]:
    """Yield what is varied, its value, and the merit on `split` in every trial.

    Each changes one thing in the flow's camera, or in the usual one where it has none.
    """
    stack, (own_camera, source) = design.free_space, instruments
    if stack is None or stack.window:
        return
    exposed = _exposed(design, setup, split)
    draws, own_camera = min(settings.trials, MOST_NOISE_TRIALS), own_camera or Camera()
    camera = StackCamera.behind(stack, design.input_shape, own_camera, source)
    sensor, used = camera.sensor, camera.photons_used(exposed.peak)
    cameras = [
        ("photons_per_image", share * used, replace(camera, photons_per_image=share * used))
        for share in (1, *settings.photon_share)
    ]

    def add(kind: str, value: float, **changes: Any) -> None:
        cameras.append((kind, value, replace(camera, sensor=replace(sensor, **changes))))

    for share in settings.noise_share:
        add("noise_share", share, read_noise_electrons=share * sensor.full_well_electrons)
    for bits in settings.bits:
        add("bits", bits, steps=2**bits - 1)
    for times in settings.overexposure:
        add("overexposure", times, overexposure=times)
    for kind, value, changed in cameras:
        yield kind, value, exposed.scores(changed, draws)
    single_line = replace(stack, optics=stack.optics.model_copy(update={"source": Source()}))
    for share in settings.bandwidth_share:
        bandwidth_nm = 1000 * share * stack.optics.wavelength_um
        try:
            broad = with_bandwidth(single_line, bandwidth_nm, process)
        except InputError as error:
            log.warning("A bandwidth of %g nm is left out. %s", bandwidth_nm, error)
            continue
        lit = _exposed(replace(design, free_space=broad), setup, split, exposed.peak)
        yield "bandwidth_nm", bandwidth_nm, lit.scores(camera, draws)


def _exposed(
    design: Design, setup: TrainingSetup, split: Split, peak: Tensor | None = None
) -> Exposed:
    whole = setup.network(design).eval()
    masks = whole.free_space
    assert masks

    def power(of: Split) -> Tensor:
        parts = torch.from_numpy(of.samples).to(setup.device).split(whole.samples_at_once)
        return torch.cat([masks.readout.read_pixels(masks.power(part)) for part in parts])

    behind = setup.network(replace(design, free_space=None)).eval()

    def merit(values: Tensor) -> float:
        figures = setup.objective.figures(behind.respond(values).cpu(), split)
        return figures[setup.objective.merit_name]

    if peak is None:
        peak = full_scale(power(spread_evenly(setup.dataset.train, EXPOSURE_SAMPLES)))
    return Exposed(power(split), peak, masks.readout, merit)
