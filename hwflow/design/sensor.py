"""A camera's figures, and the light that the plates let through to it."""

import math
from dataclasses import dataclass

from hwflow.config.instruments import Camera

PLANCK_TIMES_C_J_UM = 1.98644586e-19

_SENSORS: dict[str, dict[str, float]] = {
    # Sony's IMX174, as measured to EMVA 1288 at 525 nm.
    "cmos": {
        "pixel_um": 5.86,
        "full_well_electrons": 32_700,
        "read_noise_electrons": 6.8,
        "quantum_efficiency": 0.77,
        "bits": 12,
    },
    # Assumed.
    "ingaas": {
        "pixel_um": 15,
        "full_well_electrons": 40_000,
        "read_noise_electrons": 50,
        "quantum_efficiency": 0.7,
        "bits": 14,
    },
    # Assumed: one detector a reading, whose noise is 1% of its range. It counts absorbed photons,
    # and 1e11 of them at 0.4 THz are what 1 nW/√Hz comes to in a millisecond.
    "thermal": {
        "pixel_um": math.inf,
        "full_well_electrons": 1e13,
        "read_noise_electrons": 1e11,
        "quantum_efficiency": 1,
        "bits": 12,
    },
}


@dataclass(frozen=True)
class Sensor:
    """What gives one reading: a pixel of a camera, or several that are summed."""

    kind: str
    pixel_um: float
    """The side of one of its pixels."""
    full_well_electrons: float
    read_noise_electrons: float
    quantum_efficiency: float
    steps: int
    """From black to the top of its scale."""
    overexposure: float = 1.0


def sensor_for(camera: Camera, wavelength_um: float, reading_um: float = 0.0) -> Sensor:
    """The sensor that the settings describe.

    Args:
        camera: The settings. What they leave unset comes from the kind of sensor.
        wavelength_um: The light's, which picks that kind under `sensor: auto`.
        reading_um: The side of the square that one reading sums. With 0, it is one pixel.

    Example:
        >>> sensor_for(Camera(), 0.532, reading_um=12).full_well_electrons  # 2 × 2 pixels
        130800
    """
    kind: str = camera.sensor
    if kind == "auto":
        kind = "cmos" if wavelength_um <= 1 else "ingaas" if wavelength_um <= 1.7 else "thermal"
    own = _SENSORS[kind] | camera.model_dump(include=set(_SENSORS[kind]), exclude_none=True)
    pixels = max(1, math.floor(reading_um / own["pixel_um"] + 1e-9)) ** 2
    return Sensor(
        kind,
        own["pixel_um"],
        own["full_well_electrons"] * pixels,
        own["read_noise_electrons"] * math.sqrt(pixels),
        own["quantum_efficiency"],
        # The rounding errors of the summed pixels add in quadrature.
        round((2 ** own["bits"] - 1) * math.sqrt(pixels)),
        camera.overexposure,
    )


def photon_energy_j(wavelength_um: float) -> float:
    """hc/λ."""
    return PLANCK_TIMES_C_J_UM / wavelength_um
