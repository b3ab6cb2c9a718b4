"""What a design's outputs tell a user of each sample."""

from typing import Any

import numpy as np

from hwflow.design.network import Design


def answers(design: Design, outputs: np.ndarray) -> list[dict[str, Any]]:
    """A class with its probability, numbers in their own units, or an image or field."""
    if design.target.is_optical:
        has_one_wavelength = outputs.ndim == 4 and outputs.shape[1] == 1
        return [{"light": light} for light in (outputs[:, 0] if has_one_wavelength else outputs)]
    if design.target.kind == "numbers":
        rows = design.target.numbers(outputs).tolist()
        return [{"numbers": dict(zip(design.classes, row, strict=True))} for row in rows]
    shares = 1 / np.exp(outputs - outputs.max(1, keepdims=True)).sum(1)
    return [
        {"class": design.classes[label], "probability": share}
        for label, share in zip(outputs.argmax(1).tolist(), shares.tolist(), strict=True)
    ]
