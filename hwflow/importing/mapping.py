"""Put a perceptron on meshes, with detectors that measure only power.

A detector gives |z|, and a neuron needs the signed sum y = w·x + b. So each layer has one more
input, which holds a constant field, and the mesh adds a share R of it to each output:

    z = y + R ≥ 0        so        y = |z| − R

R is as small as the samples allow, as light in the reference carries no signal. The electronics
subtract it, as the detector's offset, and apply the activation.
"""

from dataclasses import replace

import numpy as np

from hwflow.config.mesh import MAX_PORTS, Mesh
from hwflow.design.circuit import NO_PORT, Heater
from hwflow.design.decomposition import realize
from hwflow.design.encoder import Encoder
from hwflow.design.network import Detectors, Features, MeshLayer
from hwflow.errors import InputError
from hwflow.importing.perceptron import Dense, Perceptron
from hwflow.nn.features import fit_features

_HEADROOM = 0.2
"""How far a new sample's sum may fall below the lowest seen, as a share of the range seen."""


def on_meshes(
    perceptron: Perceptron, samples: np.ndarray | None, mesh: Mesh
) -> tuple[Features, tuple[MeshLayer, ...]]:
    """The features and layers of a design that gives the perceptron's own scores.

    Args:
        perceptron: It takes the samples as they are.
        samples: Those that set each reference. With None, the references serve all samples
            whose values lie between −1 and 1, and are far stronger than real data would need.
        mesh: Gives the encoder.

    Example:
        >>> layer = Dense(np.array([[1.0, -2.0]]), np.zeros(1))
        >>> features, layers = on_meshes(Perceptron((layer,)), np.eye(2), Mesh())
        >>> layers[0].circuit.matrix().shape
        (1, 3)
    """
    _check_fits(perceptron, mesh)
    if samples is None:
        count = perceptron.widths[0]
        offset, scale = np.zeros(count), np.ones(count)
        needs = _needs_within_bounds(perceptron)
    else:
        # Centred, the inputs spend no light on what all samples share.
        rows = samples.reshape(len(samples), -1)
        offset, scale = rows.mean(0, dtype=float), fit_features(samples, None, False).scale
        perceptron = perceptron.fed(1 / scale, offset)
        needs = _needs_of_samples(perceptron, (rows - offset) * scale)
    references = [reference for reference, _ in needs]
    layers = []
    for dense, (reference, lowest), next_reference in zip(
        perceptron.layers, needs, [*references[1:], None], strict=True
    ):
        layer = _layer(dense, reference, lowest)
        layer = replace(layer, encoder=Encoder("tree") if mesh.encoder == "tree" else None)
        layers.append(layer if next_reference is None else _passing_on(layer, next_reference))
    return Features(None, offset, scale, references[0]), tuple(layers)


def _check_fits(perceptron: Perceptron, mesh: Mesh) -> None:
    if mesh.encoder == "phase":
        raise InputError("A perceptron's values need model.mesh.encoder: tree, or none.")
    if mesh.topology != "svd":
        raise InputError(
            f"A {mesh.topology} mesh is unitary, and a perceptron's weights are not. Leave "
            "model.mesh.topology at svd, or train one with it as train.distill.teacher_model."
        )
    if (widest := max(perceptron.widths)) >= MAX_PORTS:
        raise InputError(
            f"The model is {widest:,} values wide, and a mesh has room for {MAX_PORTS - 1:,} "
            "beside its reference."
        )


def _needs_of_samples(perceptron: Perceptron, values: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """For each layer, its reference field and the lowest sum that each neuron must read.

    A reference as strong as all the other inputs together leaves the most signal at the detectors.
    """
    needs = []
    for dense in perceptron.layers:
        sums, strength = dense.sums(values), np.sqrt(np.square(values).sum(1).mean())
        needs.append((float(strength) or 1.0, sums.min(0) - _HEADROOM * np.ptp(sums, axis=0)))
        values = dense.activated(sums)
    return needs


def _needs_within_bounds(perceptron: Perceptron) -> list[tuple[float, np.ndarray]]:
    """The same for any inputs from −1 to 1, by interval arithmetic."""
    needs, middle, reach = [], np.zeros(perceptron.widths[0]), np.ones(perceptron.widths[0])
    for dense in perceptron.layers:
        centre, spread = dense.sums(middle), np.abs(dense.weight) @ reach
        needs.append((float(np.linalg.norm(np.abs(middle) + reach)) or 1.0, centre - spread))
        # Some activations dip below zero and rise again, so their ends alone would not bound them.
        values = dense.activated(centre + np.linspace(-1, 1, 1001)[:, None] * spread)
        middle, reach = (values.max(0) + values.min(0)) / 2, np.ptp(values, axis=0) / 2
    return needs


def _layer(dense: Dense, reference: float, lowest: np.ndarray) -> MeshLayer:
    lift = -lowest
    if dense.activation.name == "relu":
        # A sum below −R reads as its mirror image about −R, which ReLU zeroes too until −2R.
        lift = np.where(lift > 0, lift / 2, lift)
    matrix = np.column_stack([dense.weight, (dense.bias + lift) / reference])
    # Rows of one length share the light evenly, and each detector's gain restores its own.
    lengths = np.linalg.norm(matrix, axis=1)
    lengths[lengths == 0] = 1
    layer = realize(matrix / lengths[:, None])
    # A made chip needs the heaters that are at zero too, to undo its passive phases.
    heater = np.full(len(layer.circuit), Heater.DRIVEN, np.uint8)
    return replace(
        layer,
        circuit=replace(layer.circuit, heater=heater),
        detectors=Detectors(lengths, -lift),
        activation=dense.activation,
    )


def _passing_on(layer: MeshLayer, reference: float) -> MeshLayer:
    """The layer with one more output, which has no port and is the next layer's reference."""
    assert layer.detectors and layer.activation
    outputs = np.append(layer.circuit.outputs, np.int32(NO_PORT))
    return replace(
        layer,
        circuit=replace(layer.circuit, outputs=outputs),
        detectors=Detectors(
            np.append(layer.detectors.gain, 1), np.append(layer.detectors.offset, 0)
        ),
        activation=replace(layer.activation, reference=reference),
    )
