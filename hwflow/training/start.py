"""The untrained design that a flow describes."""

import itertools
from dataclasses import replace

import numpy as np

from hwflow.config.flow import Model
from hwflow.config.mesh import MAX_PORTS, Mesh
from hwflow.config.process import Process
from hwflow.data import Dataset
from hwflow.design.activation import SOFTPLUS, Activation
from hwflow.design.elements import Kind
from hwflow.design.encoder import Encoder
from hwflow.design.free_space import initial_free_space
from hwflow.design.network import Design, Detectors, MeshLayer
from hwflow.design.plate import check_makeable
from hwflow.design.topologies import layer_circuit
from hwflow.design.window import check_window, with_window
from hwflow.errors import InputError
from hwflow.nn.features import fit_features
from hwflow.nn.kernels import with_random_kernels
from hwflow.training.objective import objective_of

# Values lie within about ±2.5, and so start within a quarter of a turn of zero.
_INITIAL_SLOPE = 0.6


def initial_design(model: Model, process: Process, dataset: Dataset, seed: int) -> Design:
    rng = np.random.default_rng(seed)
    design = Design(dataset.classes, dataset.train.samples.shape[1:], target=dataset.target)
    readout = objective_of(dataset).readout(model)
    if model.has_masks and readout:
        if model.optics.convolution:
            raise InputError("model.optics.convolution gives classes or numbers, not light.")
        check_window(model.optics, readout, design.input_shape, dataset.target.shape)
        stack = initial_free_space(model.optics, process, design.input_shape, None, rng)
        return replace(design, free_space=with_window(stack, readout, dataset.target.shape))
    if model.has_masks:
        classes = None if model.has_mesh else len(dataset.classes)
        stack = initial_free_space(model.optics, process, design.input_shape, classes, rng)
        if stack.optics.convolution:
            check_makeable(stack.optics, None, process)  # Only now is its mask's size known.
            stack = with_random_kernels(stack, dataset.train.samples, rng)
        design, inputs = replace(design, free_space=stack), stack.outputs
    elif readout:
        # The light arrives on the ports and leaves by them, so there are no electronics.
        bare = model.mesh.model_copy(update={"encoder": "none", "trained_detectors": False})
        model, (inputs,) = model.model_copy(update={"mesh": bare}), design.input_shape
    else:
        features = fit_features(dataset.train.samples, model.mesh.fft_side, model.mesh.reference)
        design, inputs = replace(design, features=features), features.inputs
    if not model.has_mesh:
        return design
    if max(inputs, dataset.outputs) > MAX_PORTS:
        raise InputError(
            f"A mesh may have {MAX_PORTS:,} ports, and this one has {inputs:,} inputs and "
            f"{dataset.outputs:,} outputs. Lower model.mesh.fft_side or raise "
            "model.optics.binning."
        )
    widths = [inputs, *model.mesh.hidden, dataset.outputs]
    *hidden, last = (_layer(model.mesh, *ports, rng) for ports in itertools.pairwise(widths))
    if (activation := Activation.named(model.mesh.activation)) != SOFTPLUS:
        hidden = [replace(layer, activation=activation) for layer in hidden]
    return replace(design, layers=(*hidden, last))


def _layer(mesh: Mesh, inputs: int, outputs: int, rng: np.random.Generator) -> MeshLayer:
    circuit = layer_circuit(mesh.topology, inputs, outputs)
    phase_rad = circuit.driven * rng.uniform(0, mesh.initial_phase_rad, len(circuit))
    if mesh.topology == "butterfly":
        # Its one path between two ports is all but dark unless each MZI on it shares the light.
        phase_rad[circuit.kind == Kind.MZI] += np.pi / 2
    neutral = Detectors(np.ones(outputs), np.zeros(outputs))
    return MeshLayer(
        replace(circuit, phase_rad=phase_rad),
        detectors=neutral if mesh.trained_detectors else None,
        encoder=_encoder(mesh, inputs),
        topology=mesh.topology,
    )


def _encoder(mesh: Mesh, inputs: int) -> Encoder | None:
    if mesh.encoder == "phase":
        return Encoder("phase", np.full(inputs, _INITIAL_SLOPE), np.zeros(inputs))
    return Encoder("tree") if mesh.encoder == "tree" else None
