"""A bench that is built from the written masks, with errors that only its frames give away."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hwflow.config.bench import MaskBench
from hwflow.config.instruments import Camera, Source
from hwflow.config.process import Process
from hwflow.design.bench_layout import is_read
from hwflow.design.free_space import FreeSpace
from hwflow.design.plate import face_reflectance
from hwflow.design.sensor import sensor_for
from hwflow.design.spectrum import with_bandwidth
from hwflow.errors import InputError
from hwflow.lab.optical.pictures import MountedMasks, shrunk
from hwflow.nn.camera import full_scale, read_out
from hwflow.nn.light import StackCamera

FRAME_SPAN = 1.3
"""A frame's side over that of the design's camera plane, before room is made for the turn."""
MOST_SHIFT_SHARE = 0.05
BLACK_LEVEL_SHARE, PIXEL_GAIN_SPREAD = 0.02, 0.01
SAMPLES_A_PIXEL = 3
WHITE = 65_535


class SimulatedOptics:
    """One made and mounted stack, in front of a camera that is turned, scaled and maybe mirrored.

    It also has what the twin lacks: tilt, reflections, rough heights, uneven pixels and noise.
    """

    def __init__(
        self,
        stack: FreeSpace,
        process: Process,
        settings: MaskBench,
        instruments: tuple[Camera | None, Source],
        oversample: int,
        seed: tuple[int, ...],
        typical_images: Tensor,
    ) -> None:
        rng, (camera, source) = np.random.default_rng(seed), instruments
        self._generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
        self.fault = _drawn_fault(stack, process, settings, rng)
        """Hidden from the bring-up, as is all below."""
        roughness_um = settings.roughness * stack.plate.wave_height_um
        rough = stack.with_heights(
            abs(stack.heights_um + rng.normal(0, roughness_um, stack.heights_um.shape))
        )
        self._masks = MountedMasks(with_bandwidth(rough, source.bandwidth_nm, process), oversample)
        grid = self._masks.grid
        # Small pixels are binned on the sensor. A scanned detector steps by one reading.
        pixel_um = sensor_for(camera or Camera(), stack.optics.wavelength_um).pixel_um
        largest_um = stack.reading_um if stack.detectors is None else grid.pitch_um
        pixel_um = min(pixel_um * max(1, math.ceil(grid.pitch_um / 2 / pixel_um)), largest_um)
        self.scale = grid.pitch_um / pixel_um * (1 + settings.scale * rng.uniform(-1, 1))
        self.rotation_rad = math.radians(settings.rotation_deg) * rng.uniform(-1, 1)
        self.is_mirrored = bool(rng.integers(2))
        self._places = self._sampled_places(grid.rows, grid.columns, rng)
        shape = tuple(side // SAMPLES_A_PIXEL for side in self._places.shape[1:3])
        self._gains = torch.from_numpy(rng.normal(1, PIXEL_GAIN_SPREAD, shape)).float()
        self._camera = None
        if camera:
            own = StackCamera.behind(stack, typical_images.shape[1:], camera, source)
            sensor = sensor_for(camera, stack.optics.wavelength_um, pixel_um)
            self._camera = replace(own, sensor=sensor)
        # A fully lit pixel of the input has a power of 1.
        self._area = (pixel_um / grid.pitch_um * self._masks.fineness / oversample) ** 2
        is_seen = self._on_sensor(torch.tensor(is_read(stack)[None]).float())[0] > self._area / 2
        self._peak = full_scale(self._light(typical_images, 0)[:, is_seen])

    def frames(self, images: Tensor | None, expected_images: int = 0) -> Iterator[Tensor]:
        """16-bit frames of `images`, a few at a time. With None, one with the source blocked."""
        if images is None:
            yield self._saved(torch.zeros_like(self._gains)[None])
            return
        for part in images.split(self._masks.images_at_once):
            yield self._saved(self._light(part, expected_images))

    def _light(self, images: Tensor, expected_images: int) -> Tensor:
        return self._on_sensor(self._masks.pictures(images, self.fault, expected_images))

    def _on_sensor(self, pictures: Tensor) -> Tensor:
        sampled = functional.grid_sample(pictures[None], self._places, align_corners=False)[0]
        return shrunk(sampled, SAMPLES_A_PIXEL) * self._gains * self._area

    def _saved(self, light: Tensor) -> Tensor:
        if camera := self._camera:
            photons = camera.photons_per_image * camera.power_per_source
            light = read_out(
                light, camera.sensor, self._peak, photons, self._generator, BLACK_LEVEL_SHARE
            )
            light = light * camera.sensor.overexposure
        return (light / self._peak * WHITE).round().clamp(max=WHITE)

    def _sampled_places(self, rows: int, columns: int, rng: np.random.Generator) -> Tensor:
        """Where points of the sensor fall on the picture, from −1 to 1 across it."""
        cos, sin = math.cos(self.rotation_rad), math.sin(self.rotation_rad)
        side = math.ceil(FRAME_SPAN * self.scale * max(rows, columns) * (abs(cos) + abs(sin)))
        reach = side / self.scale
        back = np.array([[cos, -sin], [sin, cos]]) * reach / [[columns], [rows]]
        back[0] *= -1 if self.is_mirrored else 1
        shift = 2 * MOST_SHIFT_SHARE * rng.uniform(-1, 1, (2, 1))
        matrix = torch.tensor(np.hstack([back, shift])).float()[None]
        points = side * SAMPLES_A_PIXEL
        return functional.affine_grid(matrix, [1, 1, points, points], align_corners=False)


@dataclass(frozen=True, eq=False)
class TakenFrames:
    """A dark frame and those of `images`, as a lab would hand them over."""

    bench: SimulatedOptics
    images: Tensor
    expected_images: int

    @property
    def names(self) -> list[str]:
        return [f"frame {number}" for number in range(1 + len(self.images))]

    def read(self, count: int | None = None) -> Iterator[tuple[int, Tensor]]:
        shown = self.images[: count - 1] if count else self.images
        parts = chain(self.bench.frames(None), self.bench.frames(shown, self.expected_images))
        return enumerate(frame for part in parts for frame in part)


def _drawn_fault(
    stack: FreeSpace, process: Process, settings: MaskBench, rng: np.random.Generator
) -> Tensor:
    """In the columns of `draw_fault`. A moved mask is the full `lateral_px` out of line."""
    optics, plate, layers = stack.optics, stack.plate, stack.optics.layers
    direction_rad = rng.uniform(0, math.tau, layers)
    numbers = np.arange(1, layers + 1)
    moved = numbers if settings.moved_masks is None else settings.moved_masks
    if max(moved, default=0) > layers:
        raise InputError(f"bench.masks.moved_masks names mask {max(moved)}, of {layers}.")
    lateral_um = settings.lateral_px * optics.pitch_um * np.isin(numbers, moved)
    tilt_mrad = 1000 * settings.tilt_px * optics.pitch_um / max(optics.gaps_um)
    columns = [
        lateral_um * np.cos(direction_rad),
        lateral_um * np.sin(direction_rad),
        settings.axial_share * min(optics.gaps_um) * rng.uniform(-1, 1, layers),
        np.full(layers, settings.depth),
        *rng.uniform(-tilt_mrad, tilt_mrad, (2, layers)),
        np.full(layers, 0 if plate.thin else face_reflectance(process, plate.index)),
        rng.uniform(0, math.tau, layers),
        np.zeros(layers),
    ]
    return torch.tensor(np.column_stack(columns)).float()
