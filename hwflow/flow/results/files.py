"""The results of the steps that write fabrication files, and of the step that checks them."""

from dataclasses import dataclass, replace

from hwflow.flow.metrics import Figures, Group, Result
from hwflow.flow.results.targets import ReadBackTargetFigures


@dataclass(frozen=True, kw_only=True)
class ChipSize(Group):
    heaters: int
    pads: int
    ground_pads: int
    ports: int
    lasers: int | None = None
    encoder_heaters: int | None = None
    crossings: int | None = None
    core_area_mm2: float
    die_width_mm: float
    die_height_mm: float
    die_area_mm2: float
    worst_path_loss_db: float
    core_only: bool


@dataclass(frozen=True, kw_only=True)
class MaskSet(Group):
    mask_scheme: str
    masks: int
    die_side_mm: float | None = None
    opaque_layer: str | None = None
    dicing_layer: str | None = None


@dataclass(frozen=True, kw_only=True)
class ExportedGds(Result):
    step = "export-gds"

    chip: ChipSize | None = None
    mask_set: MaskSet | None = None


@dataclass(frozen=True, kw_only=True)
class ExportedMasks(Result):
    step = "export-masks"

    files: list[str]
    bench_files: list[str] | None = None
    levels: int | None
    side_mm: float


@dataclass(frozen=True, kw_only=True)
class Light(Group):
    """Photons are those that light the display for one image."""

    sensor: str
    noiseless_readback_accuracy: float
    readback_photons: float
    photons_per_image: float | None = None
    """The fewest that lose under a point. None where the camera cannot do that at all."""
    energy_per_image_j: float | None = None


@dataclass(frozen=True, kw_only=True)
class ReadBack(ReadBackTargetFigures):
    readback_accuracy: float
    readback_balanced_accuracy: float | None = None
    lossless_readback_accuracy: float | None = None
    design_accuracy: float
    readback_agreement: float | None = None
    """With an imported perceptron, as the import's own `agreement` is."""
    bandwidth_nm: float | None = None
    temperature_range_k: float | None = None


@dataclass(frozen=True, kw_only=True)
class FaultCounts(Group):
    shorts: int = 0
    opens: int = 0
    guide_breaks: int = 0
    device_faults: int = 0
    drc_violations: int = 0
    path_faults: int = 0
    file_faults: int = 0
    table_faults: int = 0

    @property
    def is_layout_sound(self) -> bool:
        """Whether the layout itself is fit to make, whatever is wrong with the files beside it."""
        return replace(self, table_faults=0) == FaultCounts()


@dataclass(frozen=True, kw_only=True)
class LayerReading(Figures):
    fidelity: float
    lossy_fidelity: float
    worst_path_loss_db: float
    worst_path_mismatch_nm: float


@dataclass(frozen=True, kw_only=True)
class ChipReading(Group):
    """The worst of the layers' figures, and the totals."""

    fidelity: float
    lossy_fidelity: float
    worst_path_loss_db: float
    worst_path_mismatch_nm: float
    heaters: int
    static_power_mw: float
    layers: dict[str, LayerReading] | None = None
    """Given where there are several."""


@dataclass(frozen=True, kw_only=True)
class MaskReading(Group):
    mask_formats: list[str]
    readback_format: str | None = None
    mask_height_error_um: float


@dataclass(frozen=True, kw_only=True)
class Verified(Result):
    step = "verify"

    read_back: ReadBack | None = None
    light: Light | None = None
    faults: FaultCounts
    chip: ChipReading | None = None
    masks: MaskReading | None = None
