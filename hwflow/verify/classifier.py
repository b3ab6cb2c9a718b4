"""The classifier that the written files define, and how it does on a test set."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import nn

from hwflow.data import Split
from hwflow.design.electronics import Electronics
from hwflow.nn.activation import passed_on
from hwflow.nn.features import encode
from hwflow.verify.chip.transfer import Transfer

SAMPLES_AT_ONCE = 2048

Optics = Callable[[np.ndarray], np.ndarray]
"""One layer, from its (samples, inputs) values to the |field| at each of its detectors."""


@torch.no_grad()
def front_end(
    split: Split, electronics: Electronics, masks: nn.Module | None, device: torch.device
) -> np.ndarray:
    """The values that enter the first mesh or, where there is none, the class scores."""
    parts = []
    for samples in torch.from_numpy(split.samples).split(SAMPLES_AT_ONCE):
        values = encode(samples, electronics.features) if electronics.features else samples
        parts.append(masks.to(device)(values.to(device)).cpu() if masks else values)
    return torch.cat(parts).numpy()


def scores(values: np.ndarray, optics: Sequence[Optics], electronics: Electronics) -> np.ndarray:
    """Pass values through each layer and its detectors."""
    layers = zip(
        optics, electronics.gains, electronics.detectors, electronics.activations, strict=True
    )
    for moduli, gain, own, activation in layers:
        reading = torch.tensor(gain * (own.gain if own else 1) * moduli(values))
        offset = torch.tensor(own.offset) if own else None
        values = passed_on(reading.square(), offset, activation).numpy()
    return values


def evenly_lossy(layer: Transfer, makeup: np.ndarray) -> Optics:
    """The lossless matrix, dimmed by what the written gains make up for.

    That is the mean loss and, by `makeup`, the length of each output's own feed.
    """
    dimming = np.linalg.norm(layer.lossy * makeup[:, None]) / (np.linalg.norm(layer.lossless) or 1)
    matrix = layer.lossless * dimming / makeup[:, None]
    return lambda values: np.abs(values @ matrix.T)
