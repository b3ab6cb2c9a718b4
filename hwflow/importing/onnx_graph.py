"""An ONNX file as a chain of operations on one sample, from its input to its scores."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper
from onnx.reference import ReferenceEvaluator

from hwflow.config.mesh import MAX_PORTS
from hwflow.data.limits import MAX_FILE_BYTES, check_limit
from hwflow.errors import InputError, first_few

_READS_ONLY_SHAPE = {"Shape", "Size"}
_ENDINGS = {"Softmax", "LogSoftmax", "ArgMax"}
_AFTER_ENDING = {"ArgMax", "ArrayFeatureExtractor", "Cast", "Identity", "Log", "Reshape", "ZipMap"}
"""What turns probabilities into labels or logarithms, and so changes no prediction."""


@dataclass(frozen=True, eq=False)
class Graph:
    """The operations that lead to a model's scores. A last softmax and what follows are cut off."""

    file: Path
    model: onnx.ModelProto
    input: onnx.ValueInfoProto
    outputs: list[str]
    """The names of the last tensors. Only the steps towards the first are kept."""
    steps: list[NodeProto]
    """The operations on the sample, in order. The others only prepare constants."""
    classes: tuple[str, ...] = ()

    @cached_property
    def varying(self) -> set[str]:
        """The tensors that depend on the sample."""
        return {self.input.name, *(name for node in self.steps for name in node.output)}

    @cached_property
    def input_shape(self) -> tuple[int, ...]:
        """With a first axis for the batch, if the file has one. A batch of any size holds one."""
        sizes = [axis.dim_value for axis in self.input.type.tensor_type.shape.dim]
        if not sizes or not all(sizes[1:] or sizes):
            raise InputError(
                f"{self.file} leaves the size of a sample open. Export it with fixed sizes on "
                "every axis but the first."
            )
        return (sizes[0] or 1, *sizes[1:])

    @property
    def batch(self) -> int:
        return self.input_shape[0] if len(self.input_shape) > 1 else 1

    @cached_property
    def tensors(self) -> dict[str, Any]:
        """Every tensor's value for a blank sample: so all the constants, and all the shapes."""
        count = math.prod(self.input_shape) // self.batch
        check_limit(count, MAX_PORTS - 1, f"{self.file} takes {{}} inputs", "Train it on fewer.")
        return self.evaluate(np.zeros(self.input_shape))

    def evaluate(self, batch: np.ndarray) -> dict[str, Any]:
        """Every tensor's value for one batch, by ONNX's own reference implementation."""
        dtype = helper.tensor_dtype_to_np_dtype(self.input.type.tensor_type.elem_type)
        feed = {self.input.name: batch.reshape(self.input_shape).astype(dtype)}
        try:
            with warnings.catch_warnings(action="ignore"):
                found = ReferenceEvaluator(self.model).run(None, feed, intermediate=True)
        except Exception as error:  # Each operation raises whatever NumPy does.
            raise InputError(f"{self.file} is damaged, as it cannot be run: {error}") from None
        assert isinstance(found, dict)
        return found

    def constant(self, name: str) -> np.ndarray:
        return np.asarray(self.tensors[name]).astype(float)

    def blocks(self) -> list[list[NodeProto]]:
        """The steps, cut wherever one tensor holds all that later steps read.

        Most blocks are one operation. A longer one branches and joins again, as x·sigmoid(x) does.
        """
        blocks: list[list[NodeProto]] = [[]]
        last_read = {name: at for at, node in enumerate(self.steps) for name in values_read(node)}
        awaited = last_read.get(self.input.name, 0)
        for at, node in enumerate(self.steps):
            blocks[-1].append(node)
            if awaited <= at:
                blocks.append([])
            awaited = max(awaited, *(last_read.get(name, 0) for name in node.output if name))
        return [block for block in blocks if block]

    def refusal(self, node: NodeProto, reason: str) -> InputError:
        named = f" (node '{node.name}')" if node.name else ""
        return InputError(f"{self.file} has a {node.op_type}{named} that {reason}")


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    found = (helper.get_attribute_value(each) for each in node.attribute if each.name == name)
    return next(found, default)


def values_read(node: NodeProto) -> list[str]:
    """The inputs whose values matter to an operation, and not only their shape or type."""
    if node.op_type in _READS_ONLY_SHAPE:
        return []
    return list(node.input[:1] if node.op_type == "CastLike" else filter(None, node.input))


def open_graph(file: Path) -> Graph:
    """Read an ONNX file, with any weights that lie beside it. No code in it is run."""
    model = _load(file)
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = [each for each in model.graph.input if each.name not in stored]
    if len(inputs) != 1:
        names = first_few([each.name for each in inputs]) or "none"
        raise InputError(f"A perceptron has one input, and those of {file} are: {names}.")
    nodes = list(model.graph.node)
    steps = _downstream(nodes, inputs[0].name)
    outputs = _ahead_of_ending(steps) or [each.name for each in model.graph.output]
    classes = _named_classes(model)
    needed = _upstream(nodes, outputs[0])
    for node in needed:
        if node.op_type == "Dropout":
            # It does nothing to a trained network, even if that was exported while training.
            node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output[:1], node.name))
    del model.graph.node[:], model.graph.output[:]
    model.graph.node.extend(needed)
    model.graph.output.append(helper.make_empty_tensor_value_info(outputs[0]))
    return Graph(file, model, inputs[0], outputs, _downstream(needed, inputs[0].name), classes)


def _load(file: Path) -> onnx.ModelProto:
    from onnx.inliner import inline_local_functions

    check_limit(file.stat().st_size, MAX_FILE_BYTES, f"{file} is {{}} bytes long", "Shrink it.")
    try:
        model = onnx.load(file, format="protobuf", load_external_data=False)
    except Exception as error:  # Protobuf's errors have no base that ONNX exports.
        raise InputError(f"{file} is damaged, or is not an ONNX file: {error}") from None
    if not (model.graph.node and model.graph.output):
        raise InputError(f"{file} holds no ONNX model.")
    try:
        onnx.load_external_data_for_model(model, str(file.parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise InputError(
            f"{file} keeps its weights in a second file, which must lie beside it, whole and under "
            f"the name that it was exported with. {error}"
        ) from None
    return inline_local_functions(model) if model.functions else model


def _downstream(nodes: list[NodeProto], name: str) -> list[NodeProto]:
    """The operations whose results depend on a tensor's values. ONNX lists them in order."""
    reached, found = {name}, []
    for node in nodes:
        if reached.intersection(values_read(node)):
            reached.update(node.output)
            found.append(node)
    return found


def _upstream(nodes: list[NodeProto], name: str) -> list[NodeProto]:
    """Copies of the operations that a tensor is made from."""
    wanted, found = {name}, []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted.update(filter(None, node.input))
            found.append(NodeProto.FromString(node.SerializeToString()))
    return found[::-1]


def _ahead_of_ending(steps: list[NodeProto]) -> list[str]:
    """The tensor that a last softmax or the like reads, if there is one."""
    for node in steps:
        later = {each.op_type for each in _downstream(steps, node.output[0])}
        is_across_samples = attribute(node, "axis", int(node.op_type != "ArgMax")) == 0
        if node.op_type in _ENDINGS and later <= _AFTER_ENDING and not is_across_samples:
            return [node.input[0]]
        # scikit-learn's two classes have the probabilities 1 − p and p.
        if node.op_type == "Sigmoid" and later - _AFTER_ENDING == {"Sub", "Concat"}:
            return [node.output[0]]
    return []


def _named_classes(model: onnx.ModelProto) -> tuple[str, ...]:
    """scikit-learn's graphs look the best output's number up in a list of labels."""
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "ArrayFeatureExtractor" and node.input[0] in stored:
            return tuple(map(str, onnx.numpy_helper.to_array(stored[node.input[0]]).tolist()))
    return ()
