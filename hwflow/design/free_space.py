"""A stack of phase masks in free space, with its input encoding and readout.

Every plane is indexed (row, column) as seen from the detector, looking back at the reliefs.
"""

import math
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hwflow.config.optics import MAX_SIDE, Optics
from hwflow.config.process import Process
from hwflow.config.schema import validate
from hwflow.design.cliffs import (
    best_offset_rad,
    cliff_share,
    levels_above_and_below,
    neighbouring_levels,
)
from hwflow.design.fourier import FourierLayout, Kernels, with_lenses_fitted
from hwflow.design.plate import Plate, relief_depth_um
from hwflow.errors import InputError

MAX_READOUT_WEIGHTS = 200_000_000
RELIEF_OVERSAMPLE = 4
DETECTOR_SPAN = 0.7
"""The share of the aperture's side over which class detectors are spread."""
DARK = 1e-12
"""Added to each reading, so that a black image divides by no zero."""
FORMULAS = {
    "hybrid": "r = response(mean intensity of each camera pixel), row by row; "
    "scores = weight @ (r / mean(r) - 1) + bias",
    "pooled": "r = response(mean intensity of each camera pixel), row by row; "
    "mesh input fields = weight * r / mean(r) + bias",
    "detectors": "p = power on each detector; scores = weight * p / mean(p)",
    "differential": "p, q = power on the even and odd detectors; "
    "scores = weight * (p - q) / (p + q)",
    "image": "the input's intensity is its grey value; output = the share of its light on each "
    "pixel of the central window, at each wavelength",
    "field": "output = the complex field on the central window's pixels, at each wavelength",
}
CONVOLUTION_FORMULA = (
    "r = for each kernel's region in turn, P @ response(its pixels) @ P.T, row by row, where row c "
    "of P is max(0, 1 - |(pixel + 0.5) * cells / side - 0.5 - c|) over its sum; "
    "scores = weight @ (r / mean(r) - 1) + bias"
)


@dataclass(frozen=True, eq=False)
class FreeSpace:
    optics: Optics
    plate: Plate
    phase_rad: np.ndarray
    """Delays as (layer, row, column)."""
    readout: str
    """A key of FORMULAS, which says how `weight` and `bias` are used."""
    weight: np.ndarray
    bias: np.ndarray
    detectors: np.ndarray | None = None
    """The top row, left column and side of each class detector, in pixels."""
    kept: np.ndarray | None = None
    """False where pruning flattened a pixel to zero phase, or to the level of its offset."""
    levels_rad: np.ndarray | None = None
    """The values that `phase_rad` takes, once quantised."""
    offset_rad: np.ndarray | None = None
    """A delay that each plate adds to all its phases before they wrap. Rounding takes it in."""
    relief_oversample: int | None = None
    """Samples along a pixel's side when the stack is scored through its reliefs. With None, it is
    scored by the model that trains it."""
    trains_in_slices: bool = False
    """Whether that model gives the reliefs their thickness."""
    kernels: Kernels | None = None
    """Of convolutional optics, until a mask is made of them. Till then `phase_rad` is blank."""
    other_plates: tuple[Plate, ...] = ()
    """The same plates at each of `optics.other_wavelengths_um`."""
    window: tuple[int, int] | None = None
    """The rows and columns of the image or field that is the stack's result, if one is."""

    @property
    def outputs(self) -> int:
        if self.detectors is None:
            return len(self.bias)
        return len(self.detectors) // (2 if self.readout == "differential" else 1)

    @property
    def reading_um(self) -> float:
        """The side of the square whose light makes one reading."""
        if self.optics.convolution:
            return FourierLayout(self.optics).camera_pitch_um
        side = self.optics.binning if self.detectors is None else int(self.detectors[0, 2])
        return side * self.optics.pitch_um

    @property
    def plate_offsets_rad(self) -> np.ndarray:
        """`offset_rad`, shaped to be added to `phase_rad`."""
        return np.zeros((1, 1, 1)) if self.offset_rad is None else self.offset_rad[:, None, None]

    @property
    def depth_rad(self) -> float | None:
        """The greatest delay of a stack that is trained on heights. None where phases wrap."""
        depth_um = self.optics.relief_depth_um
        return depth_um and float(self.plate.phase_rad(np.array(depth_um)))

    @property
    def heights_rad(self) -> np.ndarray:
        """The delay of the material above each relief's lowest level."""
        if self.levels_rad is None and not self.depth_rad:
            return (self.phase_rad + self.plate_offsets_rad) % math.tau
        return self.phase_rad

    @property
    def heights_um(self) -> np.ndarray:
        """The material above each relief's lowest level."""
        return self.plate.height_um(self.heights_rad)

    @property
    def cliff_share(self) -> float:
        """The share of neighbouring pixels whose heights differ by over half a wave."""
        return float(np.mean([cliff_share(plate) for plate in self.heights_rad]))

    def with_fewest_cliffs(self, levels_rad: np.ndarray | None = None) -> "FreeSpace":
        """The same continuous phases with each plate's best offset, for these levels if any."""
        if self.depth_rad:
            return self
        offsets_rad = [
            best_offset_rad(phase_rad, levels_rad, self.kept is not None and not self.kept[n].all())
            for n, phase_rad in enumerate(self.phase_rad)
        ]
        return replace(self, offset_rad=np.array(offsets_rad))

    def as_made(self) -> "FreeSpace":
        """The same stack, scored through flat pixels and reliefs of real thickness."""
        optics = self.optics
        if optics.convolution:
            # Its model has flat pixels at any sampling. The mask passes no more than the input's
            # band, so one sample holds the field, and only the camera's sums gain from more.
            return replace(self, relief_oversample=optics.oversample)
        # Two samples of a pixel that small already hold every wave that can travel.
        needed = 2 if optics.pitch_um <= optics.wavelength_um / 2 else RELIEF_OVERSAMPLE
        finest = MAX_SIDE // max(optics.shape)
        return replace(self, relief_oversample=min(max(needed, optics.oversample), finest))

    def rounded(self, levels_rad: np.ndarray) -> "FreeSpace":
        """The same stack with each pixel at the nearest of `levels_rad`."""
        phase_rad = self.levels_around(self.phase_rad + self.plate_offsets_rad, levels_rad)[0]
        return replace(self, phase_rad=phase_rad, levels_rad=levels_rad, offset_rad=None)

    def levels_around(
        self, phase_rad: np.ndarray, levels_rad: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nearer and the further level of each phase, and the signed step between them."""
        find = levels_above_and_below if self.depth_rad else neighbouring_levels
        return find(phase_rad, levels_rad)

    def made_by(self, process: Process) -> "FreeSpace":
        """The same delays at the first wavelength, on the plates of `process`."""
        plate, *others = (Plate.made_by(process, each) for each in self.optics.wavelengths_um)
        optics, ratio = self.optics, plate.wave_height_um / self.plate.wave_height_um
        if optics.relief_depth_um:
            optics = optics.model_copy(update={"relief_depth_um": ratio * optics.relief_depth_um})
        return replace(self, optics=optics, plate=plate, other_plates=tuple(others))

    @property
    def by_wavelength(self) -> list["FreeSpace"]:
        """The stack itself, then its reliefs as each of the other wavelengths sees them."""
        return [self, *map(self._lit_as, self.other_plates)]

    def _lit_as(self, plate: Plate) -> "FreeSpace":
        changes: dict[str, Any] = {"wavelength_um": plate.wavelength_um, "other_wavelengths_um": ()}
        if not self.optics.convolution:
            # A mask's plane lies half a wave up its relief, which itself must not move.
            rise_um = plate.plane_height_um - self.plate.plane_height_um
            first_um, *between_um, last_um = self.optics.gaps_um
            changes["spacing_um"] = (first_um + rise_um, *between_um, last_um - rise_um)
        optics = self.optics.model_copy(update=changes)
        lit = replace(self, optics=optics, plate=plate, other_plates=(), kept=None)
        return lit.with_heights(self.heights_um)

    def with_heights(self, heights_um: np.ndarray) -> "FreeSpace":
        """The same stack with masks of exactly these heights, none of them wrapped."""
        phase_rad = self.plate.phase_rad(heights_um)
        return replace(self, phase_rad=phase_rad, levels_rad=np.unique(phase_rad), offset_rad=None)

    def electronics(self) -> dict[str, Any]:
        """All that defines the stack's function but the masks' heights, as JSON."""
        return {
            "optics": self.optics.model_dump(mode="json"),
            "plate": asdict(self.plate),
            "readout": self.readout,
            "formula": CONVOLUTION_FORMULA if self.optics.convolution else FORMULAS[self.readout],
            "detectors": None if self.detectors is None else self.detectors.tolist(),
            "weight": self.weight.tolist(),
            "bias": self.bias.tolist(),
            **({"other_plates": list(map(asdict, self.other_plates))} if self.other_plates else {}),
            **({"window": self.window} if self.window else {}),
        }

    @classmethod
    def from_files(cls, electronics: dict[str, Any], heights_um: np.ndarray) -> "FreeSpace":
        """The stack that `electronics()` and the heights of its masks describe."""
        detectors = electronics["detectors"]
        return cls(
            validate(Optics, electronics["optics"], "The optics in electronics.json"),
            Plate(**electronics["plate"]),
            np.zeros(0),
            electronics["readout"],
            np.array(electronics["weight"], float),
            np.array(electronics["bias"], float),
            None if detectors is None else np.array(detectors, int),
            other_plates=tuple(Plate(**each) for each in electronics.get("other_plates", ())),
            window=(window[0], window[1]) if (window := electronics.get("window")) else None,
        ).with_heights(heights_um)


def input_zoom(optics: Optics, image_shape: tuple[int, ...]) -> float:
    """The mask pixels that one pixel of an image spans."""
    if optics.input_size:
        return optics.input_size / max(image_shape)
    tile = [side // optics.input_tiles for side in optics.shape]
    return min(room / side for room, side in zip(tile, image_shape, strict=True))


def initial_free_space(
    optics: Optics,
    process: Process,
    input_shape: tuple[int, ...],
    classes: int | None,
    rng: np.random.Generator,
) -> FreeSpace:
    """An untrained stack. With no `classes`, its camera's values go on to a mesh."""
    if len(input_shape) != 2:
        raise InputError("Phase masks need images, and this data is a table. Use model.kind: mesh.")
    plate = Plate.made_by(process, optics.wavelength_um)
    if optics.convolution:
        optics = with_lenses_fitted(optics, plate, input_shape)
    phase_rad = rng.normal(0, optics.initial_phase_rad, (optics.layers, *optics.shape))
    if optics.initial_lenslets:
        phase_rad[0] += _lenslets(optics, plate, optics.initial_lenslets)
    if depth_um := relief_depth_um(optics, process):
        optics = optics.model_copy(update={"relief_depth_um": depth_um})
        # Halfway up, a height can go either way.
        depth_rad = plate.phase_rad(np.array(depth_um))
        phase_rad = (depth_rad / 2 + (phase_rad + math.pi) % math.tau - math.pi).clip(0, depth_rad)
    others = tuple(Plate.made_by(process, each) for each in optics.other_wavelengths_um)
    stack = partial(FreeSpace, optics, plate, phase_rad, other_plates=others)
    pixels = math.prod(optics.shape) // optics.binning**2
    if optics.convolution:
        pixels = FourierLayout(optics).readings
    if classes is None:
        if optics.readout != "hybrid":
            raise InputError("A cascade reads a camera: remove model.optics.readout.")
        return stack("pooled", np.ones(pixels), np.zeros(pixels))
    if optics.readout == "hybrid":
        if classes * pixels > MAX_READOUT_WEIGHTS:
            raise InputError(
                f"The readout would have over {MAX_READOUT_WEIGHTS:,} weights. "
                "Raise model.optics.binning."
            )
        weight = rng.normal(0, 0.1 / math.sqrt(pixels), (classes, pixels))
        return stack("hybrid", weight, np.zeros(classes))
    per_class, gain = (2, 10.0) if optics.readout == "differential" else (1, 2.0)
    detectors = _place_detectors(optics, per_class * classes)
    return stack(optics.readout, np.array([gain]), np.zeros(0), detectors)


def imported_free_space(phase_rad: np.ndarray, optics: Optics, process: Process) -> FreeSpace:
    """Masks made elsewhere, in front of a camera. Their shape replaces the size in `optics`."""
    if phase_rad.ndim not in (2, 3) or phase_rad.dtype.kind not in "fiu":
        raise InputError(
            "Phase masks are real radians of shape (layer, row, column) or (row, column), "
            f"not {phase_rad.dtype} of shape {phase_rad.shape}."
        )
    if not np.isfinite(phase_rad).all():
        raise InputError("The phase masks hold NaN or infinite values.")
    phase_rad = np.array(phase_rad, float, ndmin=3)
    changes = {"layers": len(phase_rad), "size": phase_rad.shape[1:], "readout": "hybrid"}
    optics = validate(Optics, optics.model_dump() | changes, "model.optics with these masks")
    blank = initial_free_space(optics, process, optics.shape, None, np.random.default_rng(0))
    as_given = replace(blank, phase_rad=phase_rad)
    if blank.depth_rad and not 0 <= phase_rad.min() <= phase_rad.max() <= blank.depth_rad:
        raise InputError(
            f"Reliefs of model.optics.relief_depth_um delay by 0 to {blank.depth_rad:.4g} rad, and "
            f"these masks by {phase_rad.min():.4g} to {phase_rad.max():.4g}."
        )
    # Their maker may have chosen where they wrap, so only a clear gain overrules that.
    shifted = as_given.with_fewest_cliffs()
    return shifted if shifted.cliff_share < as_given.cliff_share / 2 else as_given


def _lenslets(optics: Optics, plate: Plate, width: int) -> np.ndarray:
    """The delay of paraxial lenses. The offsets make the patches of different tiles overlap."""
    behind = plate.gaps(optics.gaps_um)[1:]
    focus_um = sum(thickness_um / index for gap in behind for thickness_um, index in gap)
    tiles, squares = optics.input_tiles, []
    for side in optics.shape:
        tile, place = np.divmod(np.arange(side), side // tiles)
        squares.append(
            (((place + width * tile // tiles) % width - width // 2) * optics.pitch_um) ** 2
        )
    return -np.pi * np.add.outer(*squares) / (optics.wavelength_um * focus_um)


def _place_detectors(optics: Optics, count: int) -> np.ndarray:
    """Square detectors in centred rows."""
    rows = np.array_split(np.arange(count), round(math.sqrt(count)))
    step = int(DETECTOR_SPAN * min(optics.shape)) // max(len(rows), len(rows[0]))
    side = optics.detector_size or max(step // 2, 1)
    if side > step:
        raise InputError(
            f"{count} detectors of {side} pixels do not fit on the aperture. "
            "Raise model.optics.size or lower model.optics.detector_size."
        )
    top = (optics.shape[0] - side - step * (len(rows) - 1)) // 2
    lefts = [(optics.shape[1] - side - step * (len(row) - 1)) // 2 for row in rows]
    return np.array(
        [
            (top + step * number, left + step * place, side)
            for number, (row, left) in enumerate(zip(rows, lefts, strict=True))
            for place in range(len(row))
        ]
    )
