"""The read-back's camera and source: what the masks give through them, and the light that takes."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from hwflow.data import Split
from hwflow.design.sensor import photon_energy_j
from hwflow.design.spectrum import with_bandwidth
from hwflow.flow.declarations import VerifyContext
from hwflow.flow.results.files import Light
from hwflow.nn.camera import full_scale
from hwflow.nn.light import StackCamera
from hwflow.nn.relief import ReliefNet
from hwflow.training.chips.monte_carlo import spread_evenly
from hwflow.training.plates.light import EXPOSURE_SAMPLES, TOLERATED_LOSS, Exposed
from hwflow.verify.masks import MaskReadBack

log = logging.getLogger(__name__)
SEARCH_SAMPLES, SAMPLES_AT_ONCE = 1000, 500

Score = Callable[[np.ndarray, Split], float]
"""Of the values that leave the masks' readout for the samples of a split."""


@dataclass(frozen=True, eq=False)
class LitReadBack:
    """What leaves the masks' readout for each test sample."""

    noiseless: np.ndarray
    noisy: np.ndarray
    light: Light


def in_source(masks: MaskReadBack, context: VerifyContext) -> MaskReadBack:
    """The masks, lit by all the wavelengths of the flow's source."""
    lit = with_bandwidth(masks.free_space, context.source.bandwidth_nm, context.process)
    return replace(masks, free_space=lit)


@torch.no_grad()
def through_camera(
    masks: MaskReadBack, context: VerifyContext, device: torch.device, score: Score
) -> LitReadBack | None:
    """Run the test set through the masks and the flow's camera. None where there is no camera."""
    stack, dataset, test = masks.free_space, context.dataset, context.dataset.test
    if context.camera is None or stack.window:
        return None
    relief = masks.model(context.readback_oversample, len(test)).to(device)
    assert isinstance(relief, ReliefNet)
    camera = StackCamera.behind(stack, test.samples.shape[1:], context.camera, context.source)

    def power(samples: np.ndarray) -> torch.Tensor:
        return relief.readout.read_pixels(relief.power(torch.from_numpy(samples).to(device)))

    peak = full_scale(power(spread_evenly(dataset.train, EXPOSURE_SAMPLES).samples))
    is_kept = np.arange(len(test)) % -(-len(test) // SEARCH_SAMPLES) == 0
    generator, noiseless, noisy, kept = torch.Generator(device).manual_seed(0), [], [], []
    for start in range(0, len(test), SAMPLES_AT_ONCE):
        part = slice(start, start + SAMPLES_AT_ONCE)
        light = power(test.samples[part])
        noiseless.append(relief.readout.weigh(light).numpy(force=True))
        noisy.append(relief.readout.weigh(camera(light, peak, generator)).numpy(force=True))
        kept.append(light[is_kept[part]])
    some = Split(test.samples[is_kept], test.labels[is_kept])
    exposed = Exposed(
        torch.cat(kept), peak, relief.readout, lambda values: score(values.numpy(force=True), some)
    )
    photons, values = exposed.least_photons(camera), np.concatenate(noiseless)
    figures = Light(
        sensor=camera.sensor.kind,
        noiseless_readback_accuracy=score(values, test),
        readback_photons=camera.photons_used(peak),
        photons_per_image=photons,
        energy_per_image_j=photons and photons * photon_energy_j(stack.optics.wavelength_um),
    )
    lit = LitReadBack(values, np.concatenate(noisy), figures)
    if (loss := figures.noiseless_readback_accuracy - score(lit.noisy, test)) > TOLERATED_LOSS:
        log.warning(
            "The camera's noise costs %.1f points. More light, a quieter sensor or "
            "model.optics.camera.in_training would lessen that.",
            100 * loss,
        )
    return lit
