"""electronics.json: all that a classifier needs besides its optics."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hwflow.design.free_space import FreeSpace
from hwflow.design.network import Design, Features
from hwflow.errors import InputError

FORMAT_VERSION = 1
_FEATURES = (
    "f = the sample's values or, with an fft_side, the central square of fftshift(fft2(sample, "
    "norm='ortho')), row by row; mesh input fields = (f - offset) * scale"
)
_LAYERS = (
    "r = gain * |output field|, and 0 for an output with no port; the next layer's input fields "
    "= softplus(r), all in phase; the last layer's r**2 are the class scores"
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

    def fits(self, design: Design) -> bool:
        """Whether it was written for this hardware. Its gains and weights may be any."""
        shapes = tuple((len(circuit.outputs), len(circuit.inputs)) for circuit in design.circuits)
        wanted = design.classes, design.input_shape, shapes
        is_same = (self.classes, self.input_shape, self.shapes) == wanted
        return is_same and _front_end(self) == _front_end(design)


def _front_end(held: Electronics | Design) -> tuple[Any, ...]:
    features, stack = held.features, held.free_space
    return (
        features and (features.fft_side, features.offset.shape, features.scale.shape),
        stack and (stack.optics, stack.plate, stack.readout, stack.weight.shape, stack.bias.shape),
        stack and np.asarray(stack.detectors).tolist(),
    )


def write_electronics(design: Design, gains: Sequence[float], path: Path) -> None:
    """Write the design's electronics, with the `gains` that its layout's losses call for."""
    features = design.features and {
        "formula": _FEATURES,
        "fft_side": design.features.fft_side,
        "offset": design.features.offset.tolist(),
        "scale": design.features.scale.tolist(),
    }
    layers = [
        {"inputs": len(circuit.inputs), "outputs": len(circuit.outputs), "gain": float(gain)}
        for circuit, gain in zip(design.circuits, gains, strict=True)
    ]
    values = {
        "format_version": FORMAT_VERSION,
        "classes": design.classes,
        "input_shape": design.input_shape,
        "features": features,
        "free_space": design.free_space and design.free_space.electronics(),
        "mesh": {"formula": _LAYERS, "layers": layers} if layers else None,
    }
    path.write_text(json.dumps(values, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def read_electronics(path: Path) -> Electronics:
    """Read what `write_electronics` wrote."""
    try:
        values = json.loads(path.read_bytes())
        if values["format_version"] <= FORMAT_VERSION:
            return _parse(values)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Export it again.") from None
    raise InputError(f"{path} was written by a newer hwflow. Upgrade to open it.")


def _parse(values: dict[str, Any]) -> Electronics:
    given, stack, features = values["features"], values["free_space"], None
    if given is not None:
        offset, scale = (np.array(given[key], float) for key in ("offset", "scale"))
        features = Features(given["fft_side"], offset, scale)
    layers = values["mesh"]["layers"] if values["mesh"] else []
    return Electronics(
        tuple(values["classes"]),
        tuple(values["input_shape"]),
        features,
        None if stack is None else FreeSpace.from_files(stack, np.zeros(0)),
        tuple(float(layer["gain"]) for layer in layers),
        tuple((layer["outputs"], layer["inputs"]) for layer in layers),
    )
