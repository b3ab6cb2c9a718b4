"""A design's outputs in NumPy, by the formulas of electronics.json.

Importing torch takes longer than a few samples do here. This has no gradients and no errors of
fabrication, and covers the usual designs alone. `nn` has the rest, and is tested against it.
"""

import math
from collections.abc import Callable

import numpy as np

from hwflow.design.activation import Activation
from hwflow.design.evaluation.masks import stack_outputs, transformed_samples
from hwflow.design.network import Design, Features, MeshLayer
from hwflow.design.response import DeviceResponse

_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda x: x,
    "softplus": lambda x: np.logaddexp(x, 0),
    "relu": lambda x: x.clip(min=0),
}
_OPERATIONS_IN_A_SECOND = 3e7


def samples_worth_evaluating(design: Design) -> int:
    """How many samples `outputs` takes less time over than torch takes to load. 0 if it cannot."""
    stack = design.free_space
    is_usual = all(each.name in ("square", *_FUNCTIONS) for each in design.activations)
    if not (is_usual and design.has_readout) or (stack and stack.optics.convolution):
        return 0
    if sum(len(each) * len(each.inputs) for each in design.circuits) > _OPERATIONS_IN_A_SECOND:
        return 0
    in_meshes = sum(len(each.inputs) + len(each.outputs) for each in design.circuits)
    in_masks = transformed_samples(stack) if stack else 0
    return int(_OPERATIONS_IN_A_SECOND / (2 * math.prod(design.input_shape) + in_masks + in_meshes))


def outputs(design: Design, samples: np.ndarray) -> np.ndarray:
    """The (samples, outputs) scores of images from 0 to 1, or of a table's rows."""
    values = samples
    if design.free_space:
        values = stack_outputs(design.free_space, samples)
    elif design.features:
        values = _input_fields(design.features, samples)
    for layer, activation in zip(design.layers, design.activations, strict=True):
        values = _through_layer(layer, activation, design.response, values)
    return values


def _input_fields(features: Features, samples: np.ndarray) -> np.ndarray:
    if features.fft_side:
        central = np.arange(features.fft_side) - features.fft_side // 2
        samples = np.fft.fft2(samples, norm="ortho")[:, central[:, None], central]
    fields = (samples.reshape(len(samples), -1) - features.offset) * features.scale
    if features.reference is None:
        return fields
    return np.column_stack([fields, np.full(len(fields), features.reference)])


def _through_layer(
    layer: MeshLayer, activation: Activation, response: DeviceResponse, values: np.ndarray
) -> np.ndarray:
    fields = layer.encoder.fields(values) if layer.encoder else values
    gain, offset = (layer.detectors.gain, layer.detectors.offset) if layer.detectors else (1, 0)
    reading = layer.gain * gain * np.abs(fields @ layer.circuit.matrix(response).T)
    if activation.name == "square":
        values = reading**2 + offset
    else:
        values = _FUNCTIONS[activation.name](reading + offset)
    if activation.reference is not None:
        values[:, -1] = activation.reference
    return values
