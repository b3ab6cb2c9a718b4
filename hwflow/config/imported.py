"""The settings of a model that was trained elsewhere."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from hwflow.config.schema import Section

ClassName = Annotated[str, Field(coerce_numbers_to_str=True)]


class ImportedModel(Section):
    """A perceptron or phase masks made elsewhere, which take the place of `train`.

    A perceptron is given (input_scale·x − input_mean)/input_std, where x is a pixel from 0 to 1 or
    a table's value as it is stored.
    """

    file: Path
    """An ONNX model, or phase masks in radians. `hwflow import` sets it, given `data.source`."""
    input_scale: PositiveFloat = 1.0
    """What x was multiplied by for training: 255 for raw 8-bit pixels, 16 for the raw digits."""
    input_mean: float | tuple[float, ...] | Literal["data"] = 0.0
    """What was then subtracted: one value, one for each input, or `data` for each input's mean
    over the training samples."""
    input_std: PositiveFloat | tuple[PositiveFloat, ...] | Literal["data"] = 1.0
    """What that was divided by: one value, one for each input, or `data` for each input's standard
    deviation."""
    classes: tuple[ClassName, ...] | None = None
    """The class of each output or detector, in order. Unset, it is the order that the file names
    or else that of the data: numbers by value, and names alphabetically."""
    detectors: tuple[tuple[NonNegativeInt, NonNegativeInt, PositiveInt], ...] | None = None
    """For masks, the [top row, left column, side] of each detector in pixels: one for each class,
    or two with `model.optics.readout: differential`. Unset, that setting lays the readout out."""
    check: bool = True
    """Refuse a model that only guesses, or that does clearly better with its inputs scaled in
    another usual way or its classes in another order."""
    teaches: bool = True
    """Fine-tune an imported perceptron towards its own outputs, so that the chip goes on answering
    as it does. False fine-tunes on the labels. `train.distill` overrules both."""
