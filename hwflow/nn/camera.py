"""A real camera: shot noise, read noise, saturation and rounding, on any (batch, pixels) power."""

import math

import torch
from torch import Tensor

from hwflow.design.sensor import Sensor

BRIGHT_SHARE = 0.01
"""The share of images whose peak may pass the top of the scale."""
COUNTING_NOISE_ELECTRONS = 2.0
"""Under this read noise single electrons show, so they are counted. Above, a Gaussian serves."""
_BLACK = 1e-30


def full_scale(power: Tensor) -> Tensor:
    """The peak of a bright one among these (batch, pixels) images. One exposure serves them all."""
    peaks = power.detach().amax(1).float()
    return peaks.topk(1 + int(BRIGHT_SHARE * len(peaks))).values[-1].clamp(min=_BLACK)


def read_out(
    power: Tensor,
    sensor: Sensor,
    peak: Tensor,
    photons_per_power: float = math.inf,
    generator: torch.Generator | None = None,
    black_share: float = 0.0,
) -> Tensor:
    """What the camera makes of `power`, in the same unit.

    The exposure is as long as brings `peak` to a full well, or as the photons allow. With fewer,
    the gain rises so that the scale still ends at `peak`. The gradient passes the rounding.

    Args:
        power: The light on each reading, as (batch, pixels), in any unit.
        sensor: What gives one reading.
        peak: The power at the top of the scale, from `full_scale`.
        photons_per_power: The most photons that one unit of `power` may stand for.
        generator: Draws the noise, on the device of `power`.
        black_share: What darkness reads as, over the top of the scale.

    Example:
        >>> noisy = read_out(power, sensor_for(Camera(), 0.532), full_scale(power))
    """
    top = peak / sensor.overexposure
    top_electrons = (top * (photons_per_power * sensor.quantum_efficiency)).clamp(
        max=sensor.full_well_electrons
    )
    signal = power.float() / top
    # Variances are in units of the whole scale.
    variance = (sensor.read_noise_electrons / top_electrons).square()
    if sensor.read_noise_electrons < COUNTING_NOISE_ELECTRONS and not signal.requires_grad:
        signal = torch.poisson(signal * top_electrons, generator) / top_electrons
    else:
        variance = variance + signal / top_electrons + _BLACK
    draws = torch.randn(signal.shape, generator=generator, device=signal.device)
    steps = (black_share + signal + variance.sqrt() * draws) * sensor.steps
    rounded = steps + (steps.round() - steps).detach()
    # Black stands for the quarter step that it holds on average, so a square root has a slope.
    return rounded.clamp(0.25, sensor.steps) * (top / sensor.steps)
