"""What a network's outputs stand for."""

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
    def is_optical(self) -> bool:
        """Whether the light itself is the result, with no electronics behind it."""
        return bool(self.shape)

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
