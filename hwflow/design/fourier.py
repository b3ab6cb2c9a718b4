"""Where everything lies in convolutional optics.

    input ── f₁ ── lens ── f₁ ── mask ── f₂ ── lens ── f₂ ── camera

Lengths on the input and on the camera are counted in input pixels, from the axis. The mask's
point-spread function holds the kernels on a square grid, so the camera sees a region for each:
the image filtered by that kernel, and turned through 180° by the lenses.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hwflow.config.convolution import Convolution
from hwflow.config.optics import MAX_SIDE, Optics
from hwflow.config.schema import validate
from hwflow.design.plate import Plate
from hwflow.errors import InputError

ROOM_FOR_STRAY_LIGHT = 2.0
"""A phase mask absorbs nothing, so all light that the kernels do not pass must land beside their
regions. The point-spread function's period is at least this many times the part in use."""
FOCAL_STEP_UM = 25_000.0
MAX_RELIEF_DEPHASING_RAD = 0.1
"""The mask counts as thin while its depth dephases its finest grating by less than this."""
MAX_RAY_SLOPE = 0.15
"""Beyond this, simple lenses are far from the ideal ones that are modelled."""


@dataclass(frozen=True, eq=False)
class Kernels:
    """Kernels in training, before a mask is made of them."""

    taps: np.ndarray
    """(kernel, real or imaginary part, tap), in coordinates where image patches are white."""
    whitening: np.ndarray
    """Takes a row of taps to a kernel's values, row by row."""


@dataclass(frozen=True)
class FourierLayout:
    optics: Optics

    @property
    def settings(self) -> Convolution:
        assert self.optics.convolution
        return self.optics.convolution

    @property
    def image_px(self) -> int:
        """The side of the square that holds the image: a whole number of camera pixels."""
        assert self.optics.input_size
        return self._whole_camera_pixels(self.optics.input_size)

    @property
    def lit_px(self) -> int:
        """The side of the lit input. A grey border keeps its dark edge out of the regions, and a
        last ring at half that grey keeps the edge from ringing into them."""
        return self.image_px + self.settings.kernel_size + 1

    @property
    def tile_pitch_px(self) -> int:
        return self._whole_camera_pixels(self.lit_px - 1)

    @property
    def grid(self) -> int:
        """Regions along a side. The middle one is left to the light that passes the mask
        undiffracted, as some does whenever the relief's depth is off."""
        return 2 * math.ceil((math.sqrt(self.settings.kernels + 1) - 1) / 2) + 1

    @cached_property
    def tiles(self) -> np.ndarray:
        """The (row, column) on that grid of each kernel: those nearest the axis, row by row."""
        places = np.indices((self.grid, self.grid)).reshape(2, -1).T
        nearest = np.argsort(((places - self.grid // 2) ** 2).sum(1), kind="stable")
        return places[np.sort(nearest[1 : self.settings.kernels + 1])]

    @property
    def tile_side(self) -> int:
        """Camera pixels along a region's side."""
        return self.image_px // self.optics.binning

    @property
    def tile_corners(self) -> np.ndarray:
        """The top row and left column of each kernel's region, in camera pixels."""
        return self.tiles * (self.tile_pitch_px // self.optics.binning)

    @property
    def cells(self) -> int:
        return min(self.settings.cells, self.tile_side)

    @property
    def readings(self) -> int:
        """The values that the linear layer weighs."""
        return self.settings.kernels * self.cells**2

    @property
    def window_px(self) -> int:
        """The side of what the camera sees."""
        return (self.grid - 1) * self.tile_pitch_px + self.image_px

    @property
    def camera_side(self) -> int:
        return self.window_px // self.optics.binning

    @property
    def camera_pitch_um(self) -> float:
        first_um, second_um = self.settings.focal_lengths_um
        return self.optics.binning * self.settings.input_pitch_um * second_um / first_um

    @property
    def reach_px(self) -> int:
        """The side of the part of the point-spread function that can light the camera."""
        return self.window_px + self.lit_px - 1

    def period_px(self, plate: Plate) -> float:
        """The distance between the orders of the mask's grid of pixels: λf₁ over its pitch."""
        wavelength_um = plate.wavelength_um / plate.ambient_index
        pitches_um2 = self.optics.pitch_um * self.settings.input_pitch_um
        return wavelength_um * self.settings.focal_lengths_um[0] / pitches_um2

    def _whole_camera_pixels(self, length_px: int) -> int:
        return self.optics.binning * math.ceil(length_px / self.optics.binning)


def with_lenses_fitted(optics: Optics, plate: Plate, image_shape: tuple[int, ...]) -> Optics:
    """A flow's optics, with the lenses and the mask's size that its images and kernels need.

    The mask is as wide as the spectrum of the input's pixels, so it passes all of the image.
    """
    assert optics.convolution
    if optics.binning % optics.convolution.stride:
        raise InputError(
            f"model.optics.convolution.stride ({optics.convolution.stride}) must divide "
            f"model.optics.binning ({optics.binning})."
        )
    settings = optics.convolution.model_copy(update={"focal_um": FOCAL_STEP_UM})
    side = optics.input_size or max(image_shape)
    trial = FourierLayout(optics.model_copy(update={"input_size": side, "convolution": settings}))
    pixels_per_um = trial.period_px(plate) / FOCAL_STEP_UM
    shortest_um = ROOM_FOR_STRAY_LIGHT * trial.reach_px / pixels_per_um
    focal_um = optics.convolution.focal_um or FOCAL_STEP_UM * math.ceil(shortest_um / FOCAL_STEP_UM)
    settings = settings.model_copy(update={"focal_um": focal_um})
    first_um, second_um = settings.focal_lengths_um
    if first_um < shortest_um:
        raise InputError(
            "Stray light would fall on the kernels' regions. Use fewer kernels, or raise the first "
            f"lens's model.optics.convolution.focal_um to {math.ceil(shortest_um):,}."
        )
    size = round(first_um * pixels_per_um)
    if size > MAX_SIDE:
        raise InputError(
            f"The mask would be {size:,} pixels wide, and the most is {MAX_SIDE:,}. Use fewer "
            "kernels, a lower data.image_size, a shorter first lens or a larger pitch_um."
        )
    changes = {"size": size, "layers": 1, "spacing_um": (2 * first_um, 2 * second_um)}
    changes |= {"input_size": side, "convolution": settings.model_dump()}
    fitted = validate(Optics, optics.model_dump() | changes, "model.optics")
    check_fourier_model_holds(fitted, plate)
    return fitted


def check_fourier_model_holds(optics: Optics, plate: Plate) -> None:
    """Refuse optics that would not convolve: a thick relief, steep rays or a clipped beam."""
    layout = FourierLayout(optics)
    settings, mask_um = layout.settings, optics.shape[0] * optics.pitch_um
    depth_um = 0 if plate.thin else plate.wave_height_um
    if math.pi * depth_um * plate.wavelength_um / (2 * optics.pitch_um) ** 2 > (
        MAX_RELIEF_DEPHASING_RAD
    ):
        raise InputError(
            f"A relief {depth_um:.3g} µm deep is no thin mask at a pitch of {optics.pitch_um:g} "
            "µm. Raise model.optics.pitch_um."
        )
    beam_um = min(math.sqrt(2) * mask_um, settings.iris_um or math.inf)
    fields_um = (
        math.sqrt(2) * layout.lit_px * settings.input_pitch_um,
        math.sqrt(2) * layout.camera_side * layout.camera_pitch_um,
    )
    for lens, (field_um, focal_um) in enumerate(
        zip(fields_um, settings.focal_lengths_um, strict=True), 1
    ):
        if (needed_um := beam_um + field_um) / (2 * focal_um) > MAX_RAY_SLOPE:
            raise InputError(
                f"Lens {lens} would have to work at f/{focal_um / needed_um:.1f}. Raise "
                "model.optics.pitch_um, or input_pitch_um or focal_um in model.optics.convolution."
            )
        if needed_um > settings.lens_diameter_um:
            raise InputError(
                f"Lens {lens} would clip the light. Raise model.optics.convolution."
                f"lens_diameter_um to {math.ceil(needed_um):,}."
            )
