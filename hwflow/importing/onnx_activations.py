"""Recognise an activation, whether ONNX has it as one operation or an exporter spelled it out."""

import warnings

import numpy as np
import torch
from onnx import NodeProto, helper
from onnx.reference import ReferenceEvaluator

from hwflow.design.activation import Activation
from hwflow.importing.onnx_graph import Graph, attribute
from hwflow.nn.activation import activate

_PLAIN = {
    "Relu": "relu",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "Softplus": "softplus",
    "Softsign": "softsign",
    "Mish": "mish",
    "HardSwish": "hard_swish",
}
SINGLE_OPERATIONS = {
    *_PLAIN,
    *("Gelu", "LeakyRelu", "PRelu", "Elu", "Selu", "Celu", "HardSigmoid", "Clip", "Swish"),
}
ELEMENTWISE = SINGLE_OPERATIONS | {
    *("Add", "Sub", "Mul", "Div", "Neg", "Pow", "Erf", "Exp", "Log", "Abs", "Max", "Min"),
    *("Greater", "Less", "Where", "Identity", "Cast"),
}
"""What an activation may be spelled out in."""
_SPELLED_OUT = (
    *("gelu", "gelu_tanh", "silu", "mish", "hard_swish", "softplus", "softsign"),
    *("relu", "identity"),
)
_SELU = (1.67326319217681884765625, 1.05070102214813232421875)
_PROBES = np.linspace(-8, 8, 81)
# Constants such as √2 may have been rounded to half precision.
_TOLERANCE = 4e-3


def single_activation(graph: Graph, node: NodeProto) -> Activation:
    """The activation that one of `SINGLE_OPERATIONS` is, with ONNX's defaults."""
    match node.op_type:
        case "Gelu":
            return Activation("gelu_tanh" if attribute(node, "approximate") == b"tanh" else "gelu")
        case "LeakyRelu":
            return Activation("leaky_relu", (attribute(node, "alpha", 0.01),))
        case "PRelu":
            if np.ptp(slopes := graph.constant(node.input[1])):
                raise graph.refusal(node, "has a slope for each neuron. Give a layer one slope.")
            return Activation("leaky_relu", (float(slopes.flat[0]),))
        case "Elu":
            return Activation("elu", (attribute(node, "alpha", 1.0), 1.0, 1.0))
        case "Selu":
            depth, scale = attribute(node, "alpha", _SELU[0]), attribute(node, "gamma", _SELU[1])
            return Activation("elu", (depth, scale, 1.0))
        case "Celu":
            depth = attribute(node, "alpha", 1.0)
            return Activation("elu", (depth, 1.0, depth))
        case "HardSigmoid":
            slope, middle = attribute(node, "alpha", 0.2), attribute(node, "beta", 0.5)
            return Activation("hard_sigmoid", (slope, middle))
        case "Clip":
            return Activation("clip", _bounds(graph, node))
        case "Swish":
            if attribute(node, "alpha", 1.0) != 1:
                raise graph.refusal(node, "has an alpha other than 1, and so is no SiLU.")
            return Activation("silu")
    return Activation(_PLAIN[node.op_type])


def _bounds(graph: Graph, clip: NodeProto) -> tuple[float, float]:
    """Early versions of ONNX give them as attributes, and later ones as optional inputs."""
    widest = float(np.finfo(np.float32).max)
    bounds = [attribute(clip, "min", -widest), attribute(clip, "max", widest)]
    for side, name in enumerate(clip.input[1:]):
        if name:
            bounds[side] = float(np.clip(graph.constant(name).item(), -widest, widest))
    return bounds[0], bounds[1]


def spelled_out_activation(graph: Graph, block: list[NodeProto]) -> tuple[Activation, float]:
    """The activation that a block of elementwise operations is a multiple of, and that multiple.

    Exporters write GELU, say, in many ways, so the block is known by its curve.
    """
    curve = _curve(graph, block)
    fits = []
    for activation in map(Activation, _SPELLED_OUT):
        known = activate(torch.from_numpy(_PROBES), activation).numpy()
        multiple = float(curve[:, 0] @ known / (known @ known))
        error = np.abs(curve - multiple * known[:, None]).max()
        fits.append((error / (abs(multiple) or 1), activation, multiple))
    error, activation, multiple = min(fits, key=lambda fit: fit[0])
    if not error < _TOLERANCE:
        spelling = ", ".join(node.op_type for node in block)
        raise graph.refusal(block[-1], f"ends an activation that hwflow does not know: {spelling}.")
    return activation, multiple


def _curve(graph: Graph, block: list[NodeProto]) -> np.ndarray:
    """What the block makes of each probe, as (probe, neuron)."""
    read = [name for node in block for name in node.input if name]
    start = next(name for name in read if name in graph.varying)
    feed = {name: np.asarray(graph.tensors[name]) for name in read if name not in graph.varying}
    feed[start] = np.multiply.outer(_PROBES, np.ones(graph.tensors[start].shape))
    feed = {name: x.astype(float) if x.dtype.kind in "fV" else x for name, x in feed.items()}
    end = block[-1].output[0]
    inputs, outputs = (map(helper.make_empty_tensor_value_info, names) for names in (feed, [end]))
    # In double precision throughout, there is nothing to cast.
    nodes = [
        helper.make_node("Identity", node.input, node.output) if node.op_type == "Cast" else node
        for node in block
    ]
    part = helper.make_graph(nodes, "activation", list(inputs), list(outputs))
    model = helper.make_model(part, opset_imports=graph.model.opset_import)
    with warnings.catch_warnings(action="ignore"):
        (curve,) = ReferenceEvaluator(model).run(None, feed)
    return np.reshape(curve, (len(_PROBES), -1))
