"""The figures of targets other than classes. Each kind of target gives only its own."""

from dataclasses import dataclass

from hwflow.flow.metrics import Group


@dataclass(frozen=True, kw_only=True)
class DesignTargetFigures(Group):
    scored_by: str | None = None
    """What stands in the place of each accuracy: `r2`, `fidelity` or `efficiency`."""
    test_r2: float | None = None
    test_rms_error: float | None = None
    test_fidelity: float | None = None
    test_psnr_db: float | None = None
    test_efficiency: float | None = None
    test_insertion_loss_db: float | None = None
    test_crosstalk_db: float | None = None
    test_mode_dependent_loss_db: float | None = None


@dataclass(frozen=True, kw_only=True)
class ReadBackTargetFigures(Group):
    scored_by: str | None = None
    readback_r2: float | None = None
    readback_rms_error: float | None = None
    readback_fidelity: float | None = None
    readback_psnr_db: float | None = None
    readback_efficiency: float | None = None
    readback_insertion_loss_db: float | None = None
    readback_crosstalk_db: float | None = None
    readback_mode_dependent_loss_db: float | None = None
