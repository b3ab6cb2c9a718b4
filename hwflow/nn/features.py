"""From a sample to the fields at a mesh's inputs."""

import numpy as np
import torch
from torch import Tensor

from hwflow.design.network import Features
from hwflow.errors import InputError

_SAMPLES_FOR_SCALE = 4096


def encode(samples: Tensor, features: Features) -> Tensor:
    """Complex (batch, inputs) from real (batch, ...)."""
    offset, scale = samples.new_tensor(features.offset), samples.new_tensor(features.scale)
    return ((_unscaled(samples, features.fft_side) - offset) * scale).to(torch.complex64)


def fit_features(samples: np.ndarray, fft_side: int | None) -> Features:
    """Features of unit mean power: one scale for images, and one for each column of a table."""
    if samples.ndim == 2:
        spread = samples.std(0, dtype=float)
        return Features(None, samples.mean(0, dtype=float), 1 / np.where(spread > 0, spread, 1))
    if fft_side and fft_side > min(samples.shape[1:]):
        raise InputError(
            f"model.mesh.fft_side is {fft_side}, but the images are only "
            f"{samples.shape[1]} × {samples.shape[2]} pixels."
        )
    some = torch.from_numpy(samples[:: max(1, len(samples) // _SAMPLES_FOR_SCALE)])
    values = _unscaled(some, fft_side)
    rms = float(values.abs().square().mean().sqrt()) or 1.0
    return Features(fft_side, np.zeros(values.shape[1]), np.full(values.shape[1], 1 / rms))


def _unscaled(samples: Tensor, fft_side: int | None) -> Tensor:
    if fft_side is None:
        return samples.flatten(1)
    central = torch.arange(fft_side, device=samples.device) - fft_side // 2
    return torch.fft.fft2(samples, norm="ortho")[:, central[:, None], central].flatten(1)
