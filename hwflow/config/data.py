"""Where a flow's samples come from, and how they are split."""

import math
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from hwflow.config.schema import Section

TargetKind = Literal["classes", "numbers", "images", "fields", "modes"]

_OWN_TARGETS = {"sklearn-diabetes": "numbers", "hermite-gauss": "modes"}
NAMED_DATASETS = (
    *("digits", "sklearn-wine", "mnist", "fashion-mnist", "cifar10", "cats-vs-dogs"),
    *_OWN_TARGETS,
)
MAX_IMAGE_SIDE = 2048


class HermiteGauss(Section):
    """The modes of the source `hermite-gauss`, and the spots that they are sorted to."""

    count: int = Field(6, ge=2, le=210)
    """Number of modes, from the lowest: 3, 6, 10 and 15 are whole groups."""
    size: int = Field(64, ge=8, le=MAX_IMAGE_SIDE)
    """Pixels along a side of the fields, which are centred on the masks' own grid."""
    waist_px: PositiveFloat = 8.0
    """Radius at which the lowest mode's intensity falls to 1/e², at the input plane."""
    spot_waist_px: PositiveFloat = 4.0
    """The same for each spot, at the detector plane."""
    spot_pitch_px: PositiveFloat = 14.0
    """Distance between neighbouring spots."""

    @model_validator(mode="after")
    def _fits_the_grid(self) -> Self:
        order = math.ceil((math.sqrt(8 * self.count + 1) - 3) / 2)
        # A mode turns from waves to its tail at w·√(order + ½), and has faded a waist further out.
        modes_px = 2 * self.waist_px * (math.sqrt(order + 0.5) + 1)
        spots_px = order * self.spot_pitch_px + 4 * self.spot_waist_px
        if (width_px := max(modes_px, spots_px)) > self.size:
            raise ValueError(f"these modes and spots need a size of {math.ceil(width_px)} or more")
        if self.waist_px < math.sqrt(order + 1) or self.spot_waist_px < 1:
            raise ValueError("the waists are too narrow for whole pixels to draw these modes")
        return self


class Data(Section):
    """The samples and their targets."""

    source: str = Field("digits", min_length=1)
    """`digits`, `sklearn-wine`, `sklearn-diabetes` or `hermite-gauss` (bundled), a dataset to
    download once (`mnist`, `fashion-mnist`, `cifar10`, `cats-vs-dogs`), or a path: a folder or
    archive of images with a folder a class, a folder of IDX files, an NPZ or MAT file, a table of
    features as text or XLSX, or one image for a hologram to draw."""
    target: TargetKind = "classes"
    """What the network is to give: a class, numbers, an image, the complex fields of a linear
    transform, or those of a mode sorter, whose phases are each free."""
    validation_fraction: float = Field(0.1, gt=0, le=0.5)
    """The share of the training samples held out for making choices, unless the source has its
    own validation split."""
    test_fraction: float = Field(0.2, gt=0, le=0.5)
    """The share held out for testing where the source has no test split. It is the same samples
    whatever the seed."""
    train_limit: int | None = Field(None, ge=2)
    """Train on at most this many samples, drawn in proportion from each class."""
    image_size: int | None = Field(None, ge=2, le=MAX_IMAGE_SIDE)
    """Resize every image to a square of this side, in pixels. Unset, arrays keep their size, and
    so do image files that share one size of at most 128; other image files become 100 × 100."""
    white_level: float | None = Field(None, gt=0)
    """The pixel value that stands for white. Unset, it is 65535 for 16-bit pixels, 255 for other
    integers and 1 for floats."""
    black_level: float | None = None
    """The value that stands for black in arrays of images. Unset, it is 0, or minus the white
    level where pixels reach over halfway down to that, as they do from −1 to 1."""
    class_folders: Literal["outer", "inner"] | None = None
    """Which folders are the classes where either could be, as in `monday/cats` and
    `tuesday/cats` beside `monday/dogs` and `tuesday/dogs`."""
    label_column: PositiveInt | str | None = None
    """The heading of a table's labels, or their column's number from 1. Unset, it is `label`,
    `class` or `target`, or the one heading that is not a number, or else the last column."""
    ignore_columns: tuple[PositiveInt | str, ...] = ()
    """The headings or numbers of a table's columns that are not features, such as a sample's
    name."""
    target_columns: tuple[PositiveInt | str, ...] = ()
    """The headings or numbers of a table's columns that are the numbers to give. Unset, there is
    one, which is found as `label_column` is."""
    hermite_gauss: HermiteGauss = HermiteGauss()
    """The modes and spots of the source `hermite-gauss`."""

    @model_validator(mode="before")
    @classmethod
    def _target_follows_the_source(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        own = _OWN_TARGETS.get(str(values.get("source")))
        implied = own or ("numbers" if values.get("target_columns") else None)
        if implied and values.get("target", implied) != implied:
            cause = f"the source {values['source']}" if own else "target_columns"
            raise ValueError(f"with {cause}, target must be {implied}")
        return {"target": implied} | values if implied else values
