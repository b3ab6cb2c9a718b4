"""Where everything stands on the bench: the parts along the beam, and the camera's regions."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hwflow.design.fourier import FourierLayout
from hwflow.design.free_space import FreeSpace

PartKind = Literal["input", "plate", "modulator", "lens", "camera"]


@dataclass(frozen=True)
class Grid:
    """Square pixels, centred on the beam's axis."""

    rows: int
    columns: int
    pitch_um: float

    @property
    def width_um(self) -> float:
        return self.columns * self.pitch_um

    @property
    def height_um(self) -> float:
        return self.rows * self.pitch_um


@dataclass(frozen=True)
class Part:
    """One thing that the beam meets."""

    name: str
    kind: PartKind
    air_before_um: float
    """The clear gap from the last face of the part before it."""
    thickness_um: float
    """From the back of a plate's substrate to the highest level of its relief."""
    width_um: float
    height_um: float
    """Of its aperture."""
    focal_um: float | None = None
    iris_um: float | None = None
    """The diameter of a round stop against it."""


@dataclass(frozen=True)
class Region:
    """A rectangle of the camera's grid that the electronics read."""

    meaning: str
    top: int
    left: int
    rows: int
    columns: int
    readings_across: int
    """Readings along its width: 1 where all its light is summed."""


def input_grid(stack: FreeSpace) -> Grid:
    """The pixels of the field that the display makes."""
    if lenses := stack.optics.convolution:
        side = FourierLayout(stack.optics).lit_px
        return Grid(side, side, lenses.input_pitch_um)
    return Grid(*stack.optics.shape, stack.optics.pitch_um)


def camera_grid(stack: FreeSpace) -> Grid:
    """The pixels of the camera's plane, before any are binned or summed."""
    if stack.optics.convolution:
        layout = FourierLayout(stack.optics)
        return Grid(layout.camera_side, layout.camera_side, layout.camera_pitch_um)
    return Grid(*stack.optics.shape, stack.optics.pitch_um)


def parts(stack: FreeSpace) -> list[Part]:
    """The input plane, each mask, any lenses and the camera, in the order of the beam."""
    optics, plate = stack.optics, stack.plate
    display, camera = input_grid(stack), camera_grid(stack)
    aperture = Grid(*optics.shape, optics.pitch_um)
    ahead_of_plane_um = plate.substrate_um + plate.plane_height_um
    behind_plane_um = _relief_um(stack) - plate.plane_height_um
    kind: PartKind = "modulator" if plate.is_modulator else "plate"
    found = [Part("input", "input", 0.0, 0.0, display.width_um, display.height_um)]
    for number, gap_um in enumerate(optics.gaps_um[:-1], 1):
        air_um = gap_um - ahead_of_plane_um - (behind_plane_um if number > 1 else 0)
        size_um = ahead_of_plane_um + behind_plane_um, aperture.width_um, aperture.height_um
        found.append(Part(f"{kind} {number}", kind, air_um, *size_um))
    air_um = optics.gaps_um[-1] - behind_plane_um
    found.append(Part("camera", "camera", air_um, 0.0, camera.width_um, camera.height_um))
    return _with_lenses(stack, *found) if optics.convolution else found


def _with_lenses(stack: FreeSpace, display: Part, mask: Part, camera: Part) -> list[Part]:
    """Each lens stands a focal length from the planes on both its sides."""
    lenses, plate = FourierLayout(stack.optics).settings, stack.plate
    (first_um, second_um), clear_um = lenses.focal_lengths_um, lenses.lens_diameter_um
    # To a converging beam, glass is as long as its thickness over its index.
    glass_um = plate.substrate_um / plate.substrate_index + plate.plane_height_um / plate.index
    return [
        display,
        Part("lens 1", "lens", first_um, 0.0, clear_um, clear_um, first_um),
        replace(
            mask, air_before_um=first_um - plate.ambient_index * glass_um, iris_um=lenses.iris_um
        ),
        Part(
            "lens 2", "lens", camera.air_before_um - second_um, 0.0, clear_um, clear_um, second_um
        ),
        replace(camera, air_before_um=second_um),
    ]


def regions(stack: FreeSpace, classes: tuple[str, ...]) -> list[Region]:
    """In the order of the readings. Within a region, readings go row by row from the top left."""
    grid = camera_grid(stack)
    if stack.optics.convolution:
        layout = FourierLayout(stack.optics)
        side, corners = layout.tile_side, enumerate(layout.tile_corners.tolist(), 1)
        return [Region(f"kernel {n}", top, left, side, side, side) for n, (top, left) in corners]
    if stack.window:
        rows, columns = stack.window
        top, left = (grid.rows - rows) // 2, (grid.columns - columns) // 2
        return [Region(f"the output {stack.readout}", top, left, rows, columns, columns)]
    if stack.detectors is None:
        across = grid.columns // stack.optics.binning
        return [Region("all readings", 0, 0, grid.rows, grid.columns, across)]
    signs = ["class {}"] if stack.readout == "detectors" else ["for class {}", "against class {}"]
    meanings = [sign.format(name) for name in classes or range(stack.outputs) for sign in signs]
    return [
        Region(meaning, top, left, side, side, 1)
        for meaning, (top, left, side) in zip(meanings, stack.detectors.tolist(), strict=True)
    ]


def is_read(stack: FreeSpace) -> np.ndarray:
    """True for each pixel of the camera's grid that lies in one of its regions."""
    grid = camera_grid(stack)
    read = np.zeros((grid.rows, grid.columns), bool)
    for region in regions(stack, ()):
        read[region.top :, region.left :][: region.rows, : region.columns] = True
    return read


def _relief_um(stack: FreeSpace) -> float:
    plate, levels_rad = stack.plate, stack.levels_rad
    if plate.thin:
        return 0.0
    if levels_rad is None:
        return stack.optics.relief_depth_um or plate.wave_height_um
    return float(plate.height_um(levels_rad).max())
