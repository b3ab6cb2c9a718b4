"""The ways in which masks are mounted wrongly: mirrored, turned or in each other's place."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

_TURNS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mirrored left to right": np.fliplr,
    "mirrored top to bottom": np.flipud,
    "turned through 180°": partial(np.rot90, k=2),
    "turned 90° anticlockwise": np.rot90,
    "turned 90° clockwise": partial(np.rot90, k=-1),
    "mirrored about its falling diagonal": np.transpose,
    "mirrored about its rising diagonal": lambda plane: np.rot90(plane, 2).T,
}


class Mounting(NamedTuple):
    finding: str
    """The sentence that tells a lab of it."""
    heights_um: np.ndarray
    """As the beam meets them."""


def wrong_mountings(heights_um: np.ndarray) -> Iterator[Mounting]:
    """Each single mistake with these (mask, row, column) heights, as seen from the camera."""
    numbers = range(len(heights_um))
    for words, turn in _TURNS.items():
        turned = np.array([turn(plane) for plane in heights_um])
        if turned.shape != heights_um.shape:
            continue
        # The display sets the axes, so a display that is mirrored shows as masks that all are.
        yield Mounting(f"Every mask seems {words}, against the display's image.", turned)
        for number in numbers if len(numbers) > 1 else ():
            only_one = heights_um.copy()
            only_one[number] = turned[number]
            yield Mounting(f"Mask {number + 1} seems {words}.", only_one)
    for first, second in pairwise(numbers):
        swapped = heights_um.copy()
        swapped[[first, second]] = heights_um[[second, first]]
        yield Mounting(f"Masks {first + 1} and {second + 1} seem to have changed places.", swapped)
