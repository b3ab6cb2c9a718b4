"""A phase mask as a made object: a relief on a substrate, and whether a process can make it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hwflow.config.optics import Optics, Quantize
from hwflow.config.process import Modulator, Process
from hwflow.design.propagation import Slabs
from hwflow.errors import DesignCheckError, InputError


@dataclass(frozen=True)
class Plate:
    """Light enters the flat back of the substrate and leaves through the relief.

    A mask's plane lies half a wave's height above the lowest level of its relief.
    """

    wavelength_um: float
    index: float
    ambient_index: float
    substrate_index: float
    substrate_um: float
    thin: bool
    extinction: float = 0.0
    """Of the relief, which dims its tall pixels more than its low ones."""
    transmission: float = 1.0
    """The share of the power that its faces and substrate pass, which is the same everywhere."""
    fill_factor: float = 1.0
    """The share of a pixel that delays the light."""

    @classmethod
    def made_by(cls, process: Process, wavelength_um: float) -> "Plate":
        index = process.material.index(wavelength_um)
        if index <= process.ambient_index:
            raise InputError(
                f"The process's ambient_index ({process.ambient_index:g}) must be below the index "
                f"of {process.material.name} ({index:.4f})."
            )
        return cls(
            wavelength_um,
            index,
            process.ambient_index,
            (process.substrate or process.material).index(wavelength_um),
            process.substrate_um,
            process.thin,
            process.material.extinction,
            _transmission(process, wavelength_um),
            process.modulator.fill_factor if process.modulator else 1.0,
        )

    def require_process(self, process: Process) -> None:
        """Refuse to go on under a process that the heights were not worked out for."""
        made = Plate.made_by(process, self.wavelength_um)
        # Losses change no height.
        if self != replace(made, extinction=self.extinction, transmission=self.transmission):
            raise InputError(
                f"These masks were fitted to another material or substrate than '{process.name}' "
                "has. Run hwflow quantize with this process first."
            )

    @property
    def is_modulator(self) -> bool:
        """Whether it acts as a spatial light modulator does: a thin delay, with air around it."""
        return self.thin and self.substrate_um == 0 and self.ambient_index == 1

    def as_modulator(self) -> "Plate":
        """A modulator on which each height stands for the same delay as on this plate."""
        index = 1 + self.index - self.ambient_index
        return Plate(self.wavelength_um, index, 1.0, self.substrate_index, 0.0, thin=True)

    @property
    def wave_height_um(self) -> float:
        """The height of material that delays light by 2π."""
        return self.wavelength_um / (self.index - self.ambient_index)

    @property
    def plane_height_um(self) -> float:
        return 0.0 if self.thin else self.wave_height_um / 2

    def height_um(self, phase_rad: np.ndarray) -> np.ndarray:
        return phase_rad * (self.wave_height_um / (2 * np.pi))

    def phase_rad(self, height_um: np.ndarray) -> np.ndarray:
        return height_um * (2 * np.pi / self.wave_height_um)

    def levels_rad(self, quantize: Quantize, depth_um: float | None = None) -> np.ndarray:
        """The delays that a quantised pixel may take, rising from zero, to `depth_um` if given."""
        if quantize.heights_um:
            return self.phase_rad(np.array(quantize.heights_um))
        if depth_um:
            return self.phase_rad(np.linspace(0, depth_um, quantize.levels))
        return 2 * np.pi * np.arange(quantize.levels) / quantize.levels

    def gaps(self, gaps_um: tuple[float, ...]) -> list[Slabs]:
        """What fills each gap when every relief is flattened into its mask's plane."""
        solid = ((self.substrate_um, self.substrate_index), (self.plane_height_um, self.index))
        solid_um = self.substrate_um + self.plane_height_um
        before_masks: list[Slabs] = [
            ((gap_um - solid_um, self.ambient_index), *(slab for slab in solid if slab[0]))
            for gap_um in gaps_um[:-1]
        ]
        return [*before_masks, ((gaps_um[-1], self.ambient_index),)]


def relief_depth_um(optics: Optics, process: Process) -> float | None:
    """The height up to which the reliefs are trained, or None where their phases wrap.

    A whole wave at one wavelength is no whole wave at another, so with several nothing can wrap.
    """
    waves_um = [Plate.made_by(process, each).wave_height_um for each in optics.wavelengths_um]
    return optics.relief_depth_um or (max(waves_um) if len(waves_um) > 1 else None)


def face_reflectance(process: Process, index: float) -> float:
    """The share of the power that a face of this index reflects: its coating's, or Fresnel's."""
    fresnel = ((index - process.ambient_index) / (index + process.ambient_index)) ** 2
    return fresnel if process.reflectance is None else process.reflectance


def _transmission(process: Process, wavelength_um: float) -> float:
    """Through two faces at normal incidence, and the substrate between them."""
    if process.thin:
        return process.modulator.efficiency if process.modulator else 1.0
    substrate = process.substrate or process.material
    passed = math.exp(-4 * math.pi * substrate.extinction * process.substrate_um / wavelength_um)
    for material in (substrate, process.material):
        passed *= 1 - face_reflectance(process, material.index(wavelength_um))
    return passed


def _modulator_problems(optics: Optics, device: Modulator) -> list[str]:
    grouped = optics.pitch_um / device.pitch_um
    if not math.isclose(grouped, max(1, round(grouped)), rel_tol=1e-6):
        return [
            f"Set model.optics.pitch_um to a whole number of the modulator's {device.pitch_um:g} "
            f"µm pixels, such as {max(1, round(grouped)) * device.pitch_um:g}."
        ]
    rows, columns = (side * round(grouped) for side in optics.shape)
    if rows > device.rows or columns > device.columns:
        return [
            f"Lower model.optics.size or pitch_um: a mask takes {rows} rows and {columns} columns "
            f"of the modulator, which has {device.rows} and {device.columns}."
        ]
    return []


def check_makeable(optics: Optics, quantize: Quantize | None, process: Process) -> None:
    """Refuse a design that its process cannot make, naming everything that must change."""
    plate = Plate.made_by(process, optics.wavelength_um)
    depth_um = relief_depth_um(optics, process)
    relief_um = depth_um or plate.wave_height_um
    problems = _modulator_problems(optics, process.modulator) if process.modulator else []
    if quantize:
        relief_um = float(plate.height_um(plate.levels_rad(quantize, depth_um))[-1])
        if quantize.count > (process.max_levels or np.inf):
            problems.append(f"Lower quantize.levels from {quantize.count} to {process.max_levels}.")
    narrowest_um = relief_um / (process.max_aspect_ratio or np.inf)
    if optics.pitch_um < max(process.min_feature_um, narrowest_um):
        problems.append(
            f"Raise model.optics.pitch_um from {optics.pitch_um:g}: the smallest feature is "
            f"{process.min_feature_um:g} µm, and a relief {relief_um:.3g} µm deep needs pixels of "
            f"{narrowest_um:.3g} µm to keep within the aspect ratio."
        )
    side_mm = max(optics.shape) * optics.pitch_um / 1000
    if side_mm > (process.max_side_mm or np.inf):
        problems.append(
            f"Lower model.optics.size or pitch_um: a mask is {side_mm:g} mm wide, and the most is "
            f"{process.max_side_mm:g} mm."
        )
    relief_um = 0 if plate.thin else max(relief_um, plate.wave_height_um)
    needs_um = [plate.substrate_um + relief_um] * optics.layers + [relief_um]
    if optics.trained_gaps_um and optics.trained_gaps_um[0] < needs_um[0]:
        problems.append(
            f"Raise the shortest of model.optics.trained_gaps_um: a relief and its substrate take "
            f"{needs_um[0]:.4g} µm."
        )
    for number, (gap_um, need_um) in enumerate(zip(optics.gaps_um, needs_um, strict=True), 1):
        if gap_um < need_um:
            problems.append(
                f"Raise model.optics.spacing_um: gap {number} is {gap_um:g} µm, and the relief and "
                f"substrate in it take {need_um:.4g} µm."
            )
            break
    if problems:
        listed = "".join(f"\n  {problem}" for problem in problems)
        raise DesignCheckError(f"The process '{process.name}' cannot make these masks:{listed}")
