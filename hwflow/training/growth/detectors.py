"""Set gains so that a detector's gradient says what it could be worth."""

from dataclasses import replace

import numpy as np

from hwflow.training.growth.model import Model, detect
from hwflow.training.growth.tuning import Batch

_SAMPLES = 512
# A constant reading has no spread, so this share of its mean stands in.
_SHARE_OF_MEAN = 0.05
_LEAST_READING = 0.7


def with_spare_detectors_levelled(model: Model, batch: Batch, all_are_spare: bool = False) -> Model:
    """Give each hidden output that is not read a reading of mean 0 and spread 1."""
    for layer, read in enumerate(model.read[:-1]):
        braid, modulus = model.braids[layer], _moduli(model, batch, layer)
        gain = 1 / (modulus.std(1) + _SHARE_OF_MEAN * modulus.mean(1) + 1e-6)
        log_gain, offset = np.log(gain), -gain * modulus.mean(1)
        if not all_are_spare:
            log_gain[read], offset[read] = braid.log_gain[read], braid.offset[read]
        model = model.with_braid(layer, replace(braid, log_gain=log_gain, offset=offset))
    return model


def with_outputs_awake(model: Model, batch: Batch) -> Model:
    """Raise the gain of any output that has faded, as its class could never be learnt again."""
    last = len(model.braids) - 1
    braid, size = model.braids[last], np.sqrt(np.square(_moduli(model, batch, last)).mean(1))
    log_gain = np.maximum(braid.log_gain, np.log(_LEAST_READING / (size + 1e-3 * size.mean())))
    return model.with_braid(last, replace(braid, log_gain=log_gain))


def _moduli(model: Model, batch: Batch, layer: int) -> np.ndarray:
    """(outputs, samples): the size of the field at each of a layer's detectors."""
    some = batch.fields[:, :, :: max(1, len(batch.numbers) // _SAMPLES)].copy()
    fields = detect(model, some, batch.noise, every_output=True)[layer].fields
    return np.hypot(*fields[:, model.braids[layer].line_of]).astype(float)
