"""Where a flow's samples come from, and how they are split."""

from pydantic import Field

from hwflow.config.schema import Section

NAMED_DATASETS = ("digits", "mnist", "fashion-mnist", "cifar10", "cats-vs-dogs")
MAX_IMAGE_SIDE = 2048


class Data(Section):
    """The labelled samples."""

    source: str = Field("digits", min_length=1)
    """`digits` (bundled), a dataset to download once (`mnist`, `fashion-mnist`, `cifar10`,
    `cats-vs-dogs`), or a path: a folder or archive of images with a folder a class, a folder of
    IDX files, an NPZ file, or a CSV table of features."""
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
    label_column: str | None = None
    """The heading of a CSV table's labels. Unset, it is `label`, `class` or `target` if the
    table has one of them, and otherwise the last column."""
    ignore_columns: tuple[str, ...] = ()
    """The headings of a CSV table's columns that are not features, such as a sample's name."""
