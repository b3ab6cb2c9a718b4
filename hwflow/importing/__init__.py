"""Classifiers that were trained elsewhere.

`onnx_graph` opens a file, and `onnx_layers` reads it as a `Perceptron`, with `onnx_activations`.
`matching` fits that to the user's data, and `mapping` puts it on meshes. `masks` gives imported
phase masks a readout. Both order their outputs by `classes`.
"""
