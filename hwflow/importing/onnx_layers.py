"""Read an ONNX graph as a perceptron. All that is linear between two activations is one layer."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from onnx import NodeProto

from hwflow.errors import InputError, first_few
from hwflow.importing.onnx_activations import (
    ELEMENTWISE,
    SINGLE_OPERATIONS,
    single_activation,
    spelled_out_activation,
)
from hwflow.importing.onnx_graph import Graph, attribute, open_graph, values_read
from hwflow.importing.perceptron import IDENTITY, Dense, Perceptron

_KEEP_VALUES = {"Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Cast", "CastLike"}
_SCALE_AND_SHIFT = {"Add", "Sub", "Mul", "Div", "Neg", "BatchNormalization", "Scaler"}
_MIX = {"Gemm", "MatMul", "Transpose"}
_LINEAR = _KEEP_VALUES | _SCALE_AND_SHIFT | _MIX
_WHAT_MAPS = (
    "cannot be put on meshes. hwflow maps a chain of dense layers, with their biases, batch norms "
    "and activations, exported after model.eval(). A softmax over the classes may come last."
)
_CHECKED_BATCHES = 4
# Wide enough for a model that computes in half precision, and far below any misreading.
_TOLERANCE = 0.03


def read_perceptron(file: Path) -> Perceptron:
    """The perceptron in an ONNX file, without a last softmax.

    Args:
        file: As torch, tf2onnx or skl2onnx write it. Weights in a second file lie beside it.

    Raises:
        InputError: It names the first operation that is no part of a perceptron.

    Example:
        >>> read_perceptron(Path("digits.onnx")).widths  # doctest: +SKIP
        [64, 32, 10]
    """
    graph = open_graph(file)
    for node in graph.steps:
        if node.op_type not in _LINEAR | ELEMENTWISE:
            raise graph.refusal(node, _WHAT_MAPS)
    if len(graph.outputs) > 1:
        names = first_few(graph.outputs)
        raise InputError(f"A perceptron has one output, and those of {file} are: {names}.")
    if not any(node.op_type in ("Gemm", "MatMul") for node in graph.steps):
        raise InputError(f"{file} has no dense layer: no Gemm or MatMul acts on its input.")
    perceptron = Perceptron(_layers(graph), graph.classes)
    for number, layer in enumerate(perceptron.layers, 1):
        if not (np.isfinite(layer.weight).all() and np.isfinite(layer.bias).all()):
            raise InputError(f"Layer {number} of {file} holds a NaN or an infinity.")
    _check_against_file(perceptron, graph)
    return perceptron


def _layers(graph: Graph) -> tuple[Dense, ...]:
    layers: list[Dense] = []
    # What has been done to the sample since the last activation.
    pending = _unchanged(_width(graph, graph.input.name))
    for block in graph.blocks():
        node = block[0]
        if len(block) == 1 and node.op_type in _LINEAR:
            pending = _followed_by(pending, graph, node)
            continue
        if len(block) == 1 and node.op_type in SINGLE_OPERATIONS:
            activation, multiple = single_activation(graph, node), 1.0
        elif all(each.op_type in ELEMENTWISE for each in block):
            activation, multiple = spelled_out_activation(graph, block)
        else:
            reason = "joins two branches, as a skip connection does. A perceptron is one chain."
            raise graph.refusal(block[-1], reason)
        if activation != IDENTITY:
            layers.append(replace(pending, activation=activation))
            pending = _unchanged(len(pending.bias))
        pending = Dense(multiple * pending.weight, multiple * pending.bias)
    does_nothing = np.array_equal(pending.weight, np.eye(len(pending.bias)))
    return tuple(
        layers if layers and does_nothing and not pending.bias.any() else [*layers, pending]
    )


def _unchanged(width: int) -> Dense:
    return Dense(np.eye(width), np.zeros(width))


def _width(graph: Graph, name: str) -> int:
    """How many values of one sample a tensor holds."""
    return graph.tensors[name].size // graph.batch


def _followed_by(pending: Dense, graph: Graph, node: NodeProto) -> Dense:
    """One linear map for `pending` and then `node`. A sample's values count row by row."""
    if sum(name in graph.varying for name in values_read(node)) > 1:
        raise graph.refusal(node, f"combines the sample with itself, and {_WHAT_MAPS}")
    if node.op_type in _KEEP_VALUES:
        if graph.tensors[node.output[0]].dtype.kind in "iub":
            raise graph.refusal(node, "makes whole numbers. Export the model with float values.")
        return pending
    if node.op_type in _MIX:
        matrix, shift = _mixing(graph, node)
        return Dense(matrix @ pending.weight, matrix @ pending.bias + shift)
    if _width(graph, node.output[0]) != len(pending.bias):
        raise graph.refusal(node, f"repeats the sample's values, and {_WHAT_MAPS}")
    factor, shift = (_for_each_value(graph, node, x) for x in _factor_and_shift(graph, node))
    return Dense(factor[:, None] * pending.weight, factor * pending.bias + shift)


def _for_each_value(graph: Graph, node: NodeProto, constant: np.ndarray | float) -> np.ndarray:
    """A constant, broadcast as ONNX does, for one sample's values in the node's result."""
    spread = np.broadcast_to(constant, graph.tensors[node.output[0]].shape)
    return spread.reshape(graph.batch, -1)[0]


def _mixing(graph: Graph, node: NodeProto) -> tuple[np.ndarray, np.ndarray | float]:
    shape, width = graph.tensors[node.input[0]].shape, _width(graph, node.input[0])
    if node.op_type == "Transpose":
        order = attribute(node, "perm", range(len(shape))[::-1])
        if order[0] != 0:
            raise graph.refusal(node, f"moves the axis of the samples, and {_WHAT_MAPS}")
        places = np.arange(width).reshape(1, *shape[1:]).transpose(order)
        return np.eye(width)[places.ravel()], 0.0
    is_sample_first = node.input[0] in graph.varying and not attribute(node, "transA")
    if not is_sample_first or shape[-1] != width or graph.tensors[node.input[1]].ndim > 2:
        reason = "is not a whole sample times a matrix. Flatten each sample to a row ahead of it."
        raise graph.refusal(node, reason)
    stored = graph.constant(node.input[1])
    matrix = stored if attribute(node, "transB") else stored.reshape(width, -1).T
    bias = graph.constant(node.input[2]) if len(values_read(node)) > 2 else 0.0
    shift = attribute(node, "beta", 1.0) * _for_each_value(graph, node, bias)
    return attribute(node, "alpha", 1.0) * matrix, shift


def _factor_and_shift(
    graph: Graph, node: NodeProto
) -> tuple[np.ndarray | float, np.ndarray | float]:
    if node.op_type == "Neg":
        return -1.0, 0.0
    if node.op_type == "Scaler":
        scale = np.array(attribute(node, "scale", 1.0))
        return scale, -np.array(attribute(node, "offset", 0.0)) * scale
    if node.op_type == "BatchNormalization":
        return _batch_norm(graph, node)
    is_sample_first = node.input[0] in graph.varying
    other = graph.constant(node.input[int(is_sample_first)])
    match node.op_type:
        case "Add":
            return 1.0, other
        case "Sub":
            return (1.0, -other) if is_sample_first else (-1.0, other)
        case "Mul":
            return other, 0.0
    if not (is_sample_first and other.all()):
        raise graph.refusal(node, f"divides by the sample or by zero, and {_WHAT_MAPS}")
    return 1 / other, 0.0


def _batch_norm(graph: Graph, node: NodeProto) -> tuple[np.ndarray, np.ndarray]:
    if attribute(node, "training_mode") or len(node.output) > 1:
        raise graph.refusal(node, "is still training. Call model.eval() before exporting.")
    # Its constants have a value for each channel, which is the second axis.
    by_channel = (-1, *[1] * (graph.tensors[node.input[0]].ndim - 2))
    gain, bias, mean, variance = (graph.constant(x).reshape(by_channel) for x in node.input[1:])
    factor = gain / np.sqrt(variance + attribute(node, "epsilon", 1e-5))
    return factor, bias - mean * factor


def _check_against_file(perceptron: Perceptron, graph: Graph) -> None:
    """Run the file itself, so that no graph that was misread can become a chip."""
    size = (_CHECKED_BATCHES, graph.batch, perceptron.widths[0])
    batches = np.random.default_rng(0).integers(-32, 33, size) / 32
    stated = np.array([graph.evaluate(batch)[graph.outputs[0]] for batch in batches]).astype(float)
    read = np.array([perceptron.scores(batch) for batch in batches])
    if stated.size != read.size or not (
        np.abs(stated.ravel() - read.ravel()).max() <= _TOLERANCE * np.abs(read).max() + 1e-6
    ):
        spelling = ", ".join(dict.fromkeys(node.op_type for node in graph.steps))
        raise InputError(
            f"{graph.file} does not compute what its operations ({spelling}) do in a perceptron. "
            "Each sample must pass through it alone, as one row."
        )
