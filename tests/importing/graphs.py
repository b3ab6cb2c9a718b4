"""ONNX files written node by node, as exporters lay them out."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def save_graph(path, nodes, shape, dtype=np.float32, opset=20, outputs=("y",), **constants):
    """Each node is (operation, inputs, output) or that with its attributes. The input is x."""
    made = []
    for operation, inputs, output, *attributes in nodes:
        domain = "ai.onnx.ml" if operation in ("Scaler", "ArrayFeatureExtractor", "ZipMap") else ""
        given = attributes[0] if attributes else {}
        made.append(helper.make_node(operation, inputs.split(), [output], domain=domain, **given))
    arrays = {name: np.asarray(value) for name, value in constants.items()}
    stored = [
        numpy_helper.from_array(array.astype(dtype) if array.dtype.kind == "f" else array, name)
        for name, array in arrays.items()
    ]
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ends = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(
        made, "model", [helper.make_tensor_value_info("x", kind, shape)], ends, stored
    )
    versions = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 3)]
    onnx.save(helper.make_model(graph, opset_imports=versions, ir_version=10), path)
    return path


def save_sklearn(path, model, activation="Relu"):
    """A fitted MLP as MatMul and Add, which is how Keras writes dense layers too."""
    nodes, constants, value = [], {}, "x"
    for n, (weight, bias) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        if n:
            nodes.append((activation, value, value := f"h{n}"))
        nodes += [("MatMul", f"{value} w{n}", f"m{n}"), ("Add", f"m{n} b{n}", value := f"s{n}")]
        constants |= {f"w{n}": weight, f"b{n}": bias}
    nodes.append(("Identity", value, "y"))
    return save_graph(path, nodes, ["n", len(model.coefs_[0])], **constants)
