"""The results of the steps that study a finished design."""

from dataclasses import dataclass

from hwflow.flow.metrics import Figures, Group, Result
from hwflow.flow.results.optical import FittedCamera, OpticalBench
from hwflow.report.power_tables import HeaterFigures, Totals


@dataclass(frozen=True, kw_only=True)
class Spread(Figures):
    """The accuracies of many trials."""

    mean_accuracy: float
    std_accuracy: float
    p05_accuracy: float
    p95_accuracy: float
    yield_: float


@dataclass(frozen=True, kw_only=True)
class _MaskError(Figures):
    error: str
    bound: float


# A dataclass takes the fields of its last base first, so a row starts with its error.
@dataclass(frozen=True, kw_only=True)
class MaskTrials(Spread, _MaskError):
    """The trials of one kind of error, at one bound."""


@dataclass(frozen=True, kw_only=True)
class SimulatedChip(Figures):
    """With the exported drives. What bring-up makes of such a chip is for `bench` to say."""

    chip: int
    uncalibrated_accuracy: float
    calibrated_accuracy: float | None = None
    calibrated_static_power_mw: float | None = None
    """Only records of format version 1 hold these two."""


@dataclass(frozen=True, kw_only=True)
class Trials(Result):
    step = "robustness"

    scored_by: str = "accuracy"
    nominal_accuracy: float | None = None
    accuracy_floor: float | None = None
    samples: int
    trials: int | None = None
    uncalibrated_accuracy: float | None = None
    calibrated_accuracy: float | None = None
    """Only records of format version 1 hold it."""
    chips: list[SimulatedChip] | None = None
    mean_accuracy_by_sigma_pi: dict[str, dict[str, float]] | None = None
    """By design, then by σ."""
    pdk_errors: dict[str, Spread] | None = None
    """By the source of error."""
    mask_trials: int | None = None
    mask_errors: list[MaskTrials] | None = None
    light_errors: list[MaskTrials] | None = None


@dataclass(frozen=True, kw_only=True)
class BenchedChip(Figures):
    chip: int
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    validation_accuracy: float | None = None
    validation_balanced_accuracy: float | None = None
    rms_error: float | None = None
    fidelity: float | None = None
    amplitude_fidelity: float | None = None
    twin_error: float
    mesh_power_mw: float
    encoder_power_mw: float
    readings: int
    dead_heaters: list[str]
    dark_ports: list[str]


@dataclass(frozen=True, kw_only=True)
class Benched(Result):
    """Chips with encoders have accuracies, and those without have fidelities."""

    step = "bench"

    driver: str | None = None
    """None for simulated chips."""
    scored_by: str | None = None
    bench_rms_error: float | None = None
    bench_accuracy: float | None = None
    worst_bench_accuracy: float | None = None
    bench_validation_accuracy: float | None = None
    """What designs are chosen by. A real chip is spared these readings."""
    bench_balanced_accuracy: float | None = None
    bench_validation_balanced_accuracy: float | None = None
    """The balanced accuracies are given where classes are uneven."""
    bench_fidelity: float | None = None
    worst_bench_fidelity: float | None = None
    unknown_port_phases: int | None = None
    """Those that powers cannot show, and that the fidelities therefore leave out."""
    bench_power_mw: float | None = None
    readings: int
    chips: list[BenchedChip] | None = None
    benches: list[OpticalBench] | None = None
    """In place of `chips`, for a model of masks alone."""
    not_included: list[str] | None = None


@dataclass(frozen=True, kw_only=True)
class Probed(Result):
    step = "probe"

    plan: str
    readings: int
    display_pitch_um: float | None = None
    """Of a plan of images. One of volts has the figures below."""
    max_voltage_v: float | None = None
    max_power_mw: float | None = None
    power_columns: list[str] | None = None
    """The headings of the table that `calibrate` takes."""


@dataclass(frozen=True, kw_only=True)
class FittedTwin(Group):
    """What a table of powers shows of a chip."""

    readings: int
    twin_error: float
    dead_heaters: list[str]
    dark_ports: list[str]


@dataclass(frozen=True, kw_only=True)
class Calibrated(Result):
    """A table of offsets gives the three accuracies, one of powers gives `twin`, and frames give
    `camera` with two accuracies."""

    step = "calibrate"

    scored_by: str = "accuracy"
    nominal_accuracy: float | None = None
    uncalibrated_accuracy: float | None = None
    calibrated_accuracy: float | None = None
    twin: FittedTwin | None = None
    camera: FittedCamera | None = None
    static_power_mw: float | None = None


@dataclass(frozen=True, kw_only=True)
class WholeSystem(Totals, Group):
    """The optics with all that stands round them, beside the same network in digital hardware."""


@dataclass(frozen=True, kw_only=True)
class Settling(Group):
    """How fast an encoder's heaters follow the samples."""

    heater_time_constant_s: float
    time_constants_to_settle: float
    substrate_time_constant_s: float


@dataclass(frozen=True, kw_only=True)
class PowerReport(HeaterFigures, Result):
    step = "report-power"

    settling: Settling | None = None
    system: WholeSystem | None = None
    not_included: list[str]
    assumed: dict[str, object] | None = None


@dataclass(frozen=True, kw_only=True)
class Reported(Result):
    step = "report"

    page: str
    figures: list[str]
