"""electronics.json: all that a classifier needs besides its optics."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hwflow.design.activation import FORMULAS, Activation, usual_activation
from hwflow.design.encoder.record import DrivenEncoder
from hwflow.design.free_space import FreeSpace
from hwflow.design.network import Design, Detectors, Features, MeshLayer
from hwflow.design.target import Target
from hwflow.errors import InputError

FORMAT_VERSION = 2
_FEATURES = (
    "f = the sample's values or, with an fft_side, the central square of fftshift(fft2(sample, "
    "norm='ortho')), row by row; mesh input fields = (f - offset) * scale"
)
_REFERENCE = ", and then the reference on one more input"
_LAYERS = (
    "r = gain * |output field|, and 0 for an output with no port; the next layer's input fields "
    "= softplus(r), all in phase; the last layer's r**2 are the class scores"
)
_LAYERS_WITH_DETECTORS = (
    "r = gain * detector_gain * |output field|, and 0 for an output with no port; the next layer's "
    "input fields = softplus(r + detector_offset), all in phase; the last layer's r**2 + "
    "detector_offset are the class scores"
)
_LAYERS_WITH_ACTIVATIONS = (
    "r = gain * detector_gain * |output field|, and 0 for an output with no port; offset = "
    "detector_offset; x = r + offset; without those keys, detector_gain = 1 and offset = 0; each "
    "layer's values follow its activation's formula, with p its parameters, and its reference, if "
    "it has one, takes the place of the last; they are the next layer's input fields, where a "
    "negative one has a phase of pi, and the last layer's are the class scores"
)


@dataclass(frozen=True, eq=False)
class Electronics:
    classes: tuple[str, ...]
    input_shape: tuple[int, ...]
    features: Features | None
    free_space: FreeSpace | None
    """With no masks yet: `with_heights` puts them in."""
    gains: tuple[float, ...]
    shapes: tuple[tuple[int, int], ...]
    """The (outputs, inputs) of each mesh layer, counting those with no port."""
    detectors: tuple[Detectors | None, ...]
    encoders: tuple[DrivenEncoder | None, ...]
    activations: tuple[Activation, ...]
    target: Target

    def fits(self, design: Design) -> bool:
        """Whether it was written for this hardware. Its gains and weights may be any."""
        shapes = tuple((len(circuit.outputs), len(circuit.inputs)) for circuit in design.circuits)
        wanted = design.classes, design.target, design.input_shape, shapes
        is_same = (self.classes, self.target, self.input_shape, self.shapes) == wanted
        return is_same and _front_end(self) == _front_end(design)


def _front_end(held: Electronics | Design) -> tuple[Any, ...]:
    features, stack = held.features, held.free_space
    return (
        features and (features.fft_side, features.offset.shape, features.inputs),
        stack and (stack.optics, stack.plate, stack.readout, stack.weight.shape, stack.bias.shape),
        stack and (np.asarray(stack.detectors).tolist(), stack.other_plates, stack.window),
    )


def write_electronics(
    design: Design,
    gains: Sequence[float],
    path: Path,
    encoders: Sequence[DrivenEncoder | None] = (),
) -> None:
    """Write the design's electronics, with the `gains` and `encoders` that its layout calls for."""
    layers = [_layer_entry(*pair) for pair in zip(design.layers, gains, strict=True)]
    for entry, driven in zip(layers, encoders, strict=False):
        entry |= {"encoder": driven.entry()} if driven else {}
    has_detectors = any(layer.detectors for layer in design.layers)
    formula = _LAYERS_WITH_DETECTORS if has_detectors else _LAYERS
    if any(layer.activation for layer in design.layers):
        formula = _LAYERS_WITH_ACTIVATIONS
        for entry, activation in zip(layers, design.activations, strict=True):
            entry["activation"] = asdict(activation) | {"formula": FORMULAS[activation.name]}
    values = {
        "format_version": FORMAT_VERSION,
        "classes": design.classes,
        **design.target.entry(),
        "input_shape": design.input_shape,
        "features": design.features and _features_entry(design.features),
        "free_space": design.free_space and design.free_space.electronics(),
        "mesh": {"formula": formula, "layers": layers} if layers else None,
    }
    path.write_text(json.dumps(values, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def _features_entry(features: Features) -> dict[str, Any]:
    entry = {
        "formula": _FEATURES,
        "fft_side": features.fft_side,
        "offset": features.offset.tolist(),
        "scale": features.scale.tolist(),
    }
    if features.reference is not None:
        entry |= {"formula": _FEATURES + _REFERENCE, "reference": features.reference}
    return entry


def _layer_entry(layer: MeshLayer, gain: float) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "inputs": len(layer.circuit.inputs),
        "outputs": len(layer.circuit.outputs),
        "gain": float(gain),
    }
    if layer.detectors:
        entry["detector_gain"] = layer.detectors.gain.tolist()
        entry["detector_offset"] = layer.detectors.offset.tolist()
    return entry


def read_electronics(path: Path) -> Electronics:
    """Read an `electronics.json`: all that turns samples into volts, and powers into answers.

    Args:
        path: The file, from `export-gds` or, for one made chip, from its bring-up.

    Example:
        >>> from pathlib import Path
        >>> from hwflow.design.electronics import read_electronics
        >>> path = Path("runs/wine/export-gds/electronics.json")
        >>> volts, norm = read_electronics(path).encoders[0].drive(values)  # doctest: +SKIP
    """
    try:
        values = json.loads(path.read_bytes())
        if values["format_version"] <= FORMAT_VERSION:
            return _parse(values)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Export it again.") from None
    raise InputError(f"{path} was written by a newer hwflow. Upgrade to open it.")


def _parse(values: dict[str, Any]) -> Electronics:
    given, stack, features = values["features"], values["free_space"], None
    if given is not None:
        offset, scale = (np.array(given[key], float) for key in ("offset", "scale"))
        reference = float(given["reference"]) if "reference" in given else None
        features = Features(given["fft_side"], offset, scale, reference)
    layers = values["mesh"]["layers"] if values["mesh"] else []
    return Electronics(
        tuple(values["classes"]),
        tuple(values["input_shape"]),
        features,
        None if stack is None else FreeSpace.from_files(stack, np.zeros(0)),
        tuple(float(layer["gain"]) for layer in layers),
        tuple((layer["outputs"], layer["inputs"]) for layer in layers),
        tuple(map(_parse_detectors, layers)),
        tuple(map(_parse_encoder, layers)),
        tuple(_parse_activation(layer, is_last=layer is layers[-1]) for layer in layers),
        Target.from_entry(values),
    )


def _parse_activation(layer: dict[str, Any], is_last: bool) -> Activation:
    if "activation" not in layer:
        return usual_activation(is_last)
    given = layer["activation"]
    reference = None if given["reference"] is None else float(given["reference"])
    return Activation(given["name"], tuple(map(float, given["parameters"])), reference)


def _parse_encoder(layer: dict[str, Any]) -> DrivenEncoder | None:
    if "encoder" not in layer:
        return None
    driven = DrivenEncoder.from_entry(layer["encoder"])
    driven.drive(np.ones((1, layer["inputs"])))  # Arrays of the wrong sizes fail here.
    return driven


def _parse_detectors(layer: dict[str, Any]) -> Detectors | None:
    if "detector_gain" not in layer:
        return None
    gain, offset = (
        np.array(layer[key], float).reshape(layer["outputs"])
        for key in ("detector_gain", "detector_offset")
    )
    return Detectors(gain, offset)
