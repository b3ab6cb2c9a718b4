"""What a network's outputs stand for. `training.objective` has all that needs torch or data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hwflow.config.data import TargetKind

_NUMBERS = "numbers = the last layer's scores * scale + offset, in the order of `classes`"


@dataclass(frozen=True)
class Target:
    """The kind of a network's outputs, and what it takes to read them.

    Example:
        >>> Target("numbers", offset=(20.0,), scale=(5.0,)).numbers(np.array([[-1.0]]))
        array([[15.]])
    """

    kind: TargetKind = "classes"
    shape: tuple[int, ...] = ()
    """The rows and columns of a wanted image or field, or the ports of a mesh's fields."""
    wavelengths: int = 1
    """How many images or fields each input has. With one, it is wanted at every wavelength."""
    offset: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    """Each number's mean and standard deviation in the training data, in its own unit."""

    @property
    def takes_fields(self) -> bool:
        """Whether a sample is a complex field, and not an image or a table's row."""
        return self.kind in ("fields", "modes")

    def answers(self, outputs: np.ndarray, names: Sequence[str]) -> list[dict[str, Any]]:
        """For each sample, its class and probability, its numbers, or its image or field.

        Args:
            outputs: The network's, with a row for each sample.
            names: Those of the classes or the numbers.
        """
        if self.kind == "classes":
            shares = 1 / np.exp(outputs - outputs.max(1, keepdims=True)).sum(1)
            return [
                {"class": names[label], "probability": share}
                for label, share in zip(outputs.argmax(1).tolist(), shares.tolist(), strict=True)
            ]
        if self.kind == "numbers":
            rows = self.numbers(outputs).tolist()
            return [{"numbers": dict(zip(names, row, strict=True))} for row in rows]
        has_one_wavelength = outputs.ndim == 4 and outputs.shape[1] == 1
        return [{"light": light} for light in (outputs[:, 0] if has_one_wavelength else outputs)]

    def numbers(self, outputs: np.ndarray) -> np.ndarray:
        """A network's (samples, numbers) outputs, in the units of the training data."""
        return outputs * np.array(self.scale) + np.array(self.offset)

    def entry(self) -> dict[str, Any]:
        """Its part of electronics.json, which a classifier goes without."""
        if self == CLASSES:
            return {}
        return {"target": vars(self) | ({"formula": _NUMBERS} if self.scale else {})}

    @classmethod
    def from_entry(cls, electronics: dict[str, Any]) -> "Target":
        """The reverse of `entry`."""
        if (given := electronics.get("target")) is None:
            return cls()
        offset, scale = (tuple(map(float, given[key])) for key in ("offset", "scale"))
        return cls(given["kind"], tuple(given["shape"]), given["wavelengths"], offset, scale)


CLASSES = Target()
