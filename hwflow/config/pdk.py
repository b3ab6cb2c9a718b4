"""The schema of a silicon photonics process."""

from pathlib import Path

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from hwflow.config.files import locate, read_yaml
from hwflow.config.schema import Section, Template, validate


class Waveguide(Section):
    wavelength_um: PositiveFloat
    n_eff: PositiveFloat
    crossing_phase_rad: float = 0.0
    """Phase that a crossing adds beyond that of a guide of its length."""


class Heater(Section):
    length_um: PositiveFloat
    power_per_pi_mw: PositiveFloat


class Losses(Section):
    guide_db_per_cm: NonNegativeFloat
    coupler_db: NonNegativeFloat
    crossing_db: NonNegativeFloat
    grating_db: NonNegativeFloat


class Variation(Section):
    """How a made and driven chip departs from its drawing."""

    coherence_length_mm: PositiveFloat
    """A guide of length L has a random phase of variance 2L over this length."""
    coupler_imbalance: NonNegativeFloat
    """Standard deviation of the share of power that a coupler sends across (nominally 0.5)."""
    thermal_crosstalk: NonNegativeFloat
    """Share of a heater's phase that appears on each neighbouring guide."""
    dac_bits: PositiveInt
    """Resolution of a heater's voltage, over the range that reaches 2π."""
    laser_power_mw: PositiveFloat
    """Mean optical power that a layer's modulators launch, all ports together."""
    receiver_noise_nw: NonNegativeFloat
    """Standard deviation of one reading of a detector, as optical power."""


class Pdk(Template):
    waveguide: Waveguide
    heater: Heater
    losses: Losses
    variation: Variation


def load_pdk(name_or_path: str | Path) -> Pdk:
    """Read a bundled template by name, or a user's file."""
    path = locate(name_or_path, "pdk_templates")
    return validate(Pdk, read_yaml(path), str(path))
