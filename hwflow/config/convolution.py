"""The settings of convolutional optics: two lenses, with one mask in the plane between them."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from hwflow.config.schema import Section

FocalLength = Annotated[float, Field(gt=0, le=1e7)]
NOT_PRUNABLE = (
    "every pixel of a convolution's mask serves all its kernels, so it has nothing to prune. Use "
    "fewer kernels, or train.optimizer: beta-lasso"
)


class Convolution(Section):
    """A mask in the Fourier plane of two lenses, which convolves the input with many kernels and
    lays the results side by side on the camera. The mask's size follows from the lenses."""

    kernels: int = Field(24, ge=1, le=1024)
    """Number of complex kernels. They lie on a square of odd side with its centre left empty, so
    8, 24, 48, 80 and 120 fill it."""
    kernel_size: int = Field(7, ge=3, le=31)
    """Input pixels along a kernel's side, an odd number."""
    cells: int = Field(8, ge=1, le=256)
    """The linear layer has this many weights along each side of a kernel's region, for each
    class. Between them it is interpolated."""
    scatter: float = Field(0.002, ge=0, le=0.5)
    """Share of the light that training expects the made mask to scatter, through its levels and
    its errors. More gives brighter, smoother kernels that bear those better."""
    stride: int = Field(1, ge=1, le=256)
    """While the kernels train, estimate a camera pixel's light from points this many input pixels
    apart. It must divide `binning`. A sixth as many epochs then follow at every pixel."""
    input_pitch_um: PositiveFloat = Field(8.0, le=1e5)
    """Side of one image pixel on the input modulator."""
    focal_um: FocalLength | tuple[FocalLength, FocalLength] | None = None
    """Focal length of both lenses, or of [the first, the second]. Unset, the shortest multiple of
    25 mm that keeps the stray light off the kernels' regions."""
    lens_diameter_um: PositiveFloat = 45_000.0
    """Clear aperture of the lenses. One that would clip light on its way to the camera is
    refused."""
    iris_um: PositiveFloat | None = None
    """Diameter of a round stop at the mask. Unset, only the mask's opaque surround stops light."""

    @property
    def focal_lengths_um(self) -> tuple[float, float]:
        """Of the first and the second lens, once a design has chosen them."""
        assert self.focal_um
        return self.focal_um if isinstance(self.focal_um, tuple) else (self.focal_um,) * 2

    @model_validator(mode="after")
    def _kernels_have_a_centre(self) -> Self:
        if self.kernel_size % 2 == 0:
            raise ValueError(f"kernel_size must be odd, not {self.kernel_size}")
        return self
