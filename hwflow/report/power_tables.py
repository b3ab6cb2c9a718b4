"""The figures and the tables' rows of `report-power`. Importing this costs nothing."""

from dataclasses import dataclass
from typing import NotRequired

from typing_extensions import TypedDict  # Before Python 3.12, pydantic reads no other.


class DesignFigures(TypedDict):
    """One design's column. Cores alone have no pads or die."""

    static_power_mw: float
    encoder_power_mw: NotRequired[float]
    heaters: int
    encoder_heaters: NotRequired[int]
    driven_heaters: int
    mzis: int
    attenuators: int
    crossings: int
    ports: int
    worst_path_loss_db: float
    core_area_mm2: float
    pads: NotRequired[int]
    die_width_mm: NotRequired[float]
    die_height_mm: NotRequired[float]
    die_area_mm2: NotRequired[float]
    fits_die: NotRequired[bool]


@dataclass(frozen=True, kw_only=True)
class HeaterFigures:
    """The heaters of the latest design. A design of masks alone has no tables."""

    static_power_mw: float
    unpruned_static_power_mw: float
    uniform_phase_static_power_mw: float
    saving_against_unpruned: float | None
    saving_against_uniform_phases: float | None
    heaters: int
    encoder_heaters: int | None = None
    encoder_power_mw: float | None = None
    """The encoders' part of `heaters` and of `static_power_mw`."""
    designs: dict[str, DesignFigures] | None = None
    """This and the next two are tables for a reader, with a column for each design."""
    power_by_layer_mw: dict[str, dict[str, float]] | None = None
    power_by_kind_mw: dict[str, dict[str, float]] | None = None


class PartRow(TypedDict):
    part: str
    count: int
    power_mw: float
    energy_j: float
    basis: str
    """`assumed` if any value behind it is."""


class VariedRow(TypedDict):
    """One setting, and an inference's energy and latency with it alone at each end of its range."""

    setting: str
    value: float
    basis: str
    range: list[float]
    energy_range_j: list[float]
    latency_range_s: list[float]


@dataclass(frozen=True, kw_only=True)
class Totals:
    """The whole system's figures."""

    system_power_mw: float
    energy_per_inference_j: float
    energy_range_j: list[float]
    latency_s: float
    latency_range_s: list[float]
    sample_rate_hz: float
    electronics_macs: int
    digital_macs: int
    digital_energy_per_inference_j: float
    digital_latency_s: float
    comparison: list[str]
    parts: list[PartRow]
    stage_times_s: dict[str, float]
    varied: list[VariedRow]
    sources: dict[str, str]
