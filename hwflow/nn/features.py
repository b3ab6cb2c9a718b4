"""From a sample to the fields at a mesh's inputs."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.design.network import Features
from hwflow.errors import InputError

_SAMPLES_FOR_SCALE = 4096


def encode(samples: Tensor, features: Features) -> Tensor:
    """Complex (batch, inputs) from real (batch, ...).

    It computes in the samples' own precision, so a table of doubles is standardised before it is
    rounded: a column such as 1550.00001, 1550.00002 keeps its digits.
    """
    if not (samples.is_floating_point() or samples.is_complex()):
        samples = samples.double()
    offset, scale = samples.new_tensor(features.offset), samples.new_tensor(features.scale)
    fields = ((_unscaled(samples, features.fft_side) - offset) * scale).to(torch.complex64)
    if features.reference is None:
        return fields
    return nn.functional.pad(fields, (0, 1), value=features.reference)


def fit_features(samples: np.ndarray, fft_side: int | None, with_reference: bool) -> Features:
    """Features of unit mean power: one scale for images, and one for each column of a table."""
    if samples.ndim == 2:
        spread = samples.std(0, dtype=float)
        fft_side, offset = None, samples.mean(0, dtype=float)
        # The mean of equal numbers is rounded, so a constant column's spread need not be zero.
        scale = 1 / np.where(samples.max(0) > samples.min(0), spread, 1)
    else:
        scale = _image_scale(samples, fft_side)
        offset = np.zeros(len(scale))
    # As strong as all the features together, so that a detector can be nearly linear in them.
    reference = math.sqrt(len(scale)) if with_reference else None
    return Features(fft_side, offset, scale, reference)


def _image_scale(images: np.ndarray, fft_side: int | None) -> np.ndarray:
    if fft_side and fft_side > min(images.shape[1:]):
        raise InputError(
            f"model.mesh.fft_side is {fft_side}, but the images are only "
            f"{images.shape[1]} × {images.shape[2]} pixels."
        )
    some = torch.from_numpy(images[:: max(1, len(images) // _SAMPLES_FOR_SCALE)])
    values = _unscaled(some, fft_side)
    rms = float(values.abs().square().mean().sqrt()) or 1.0
    return np.full(values.shape[1], 1 / rms)


def _unscaled(samples: Tensor, fft_side: int | None) -> Tensor:
    if fft_side is None:
        return samples.flatten(1)
    central = torch.arange(fft_side, device=samples.device) - fft_side // 2
    return torch.fft.fft2(samples, norm="ortho")[:, central[:, None], central].flatten(1)
