"""The results of the steps that make a design."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hwflow.flow.metrics import Group, Result
from hwflow.flow.results.targets import DesignTargetFigures

if TYPE_CHECKING:
    from hwflow.data import Dataset


@dataclass(frozen=True, kw_only=True)
class Accuracies(DesignTargetFigures):
    """With a target other than classes, its score stands for each accuracy."""

    validation_accuracy: float
    validation_balanced_accuracy: float | None = None
    test_accuracy: float
    test_balanced_accuracy: float | None = None
    """The balanced accuracies are given where classes are uneven."""

    @property
    def validation_merit(self) -> float:
        """The figure that choices are made on, and that a budget holds to."""
        balanced = self.validation_balanced_accuracy
        return self.validation_accuracy if balanced is None else balanced


@dataclass(frozen=True, kw_only=True)
class DesignResult(Result):
    """The result of a step that leaves a design in its folder."""

    accuracies: Accuracies | None = None
    """None in a run without data."""


@dataclass(frozen=True, kw_only=True)
class ImportedMatrix(Group):
    inputs: int
    outputs: int
    gain: float
    heaters: int
    matrix_error: float


@dataclass(frozen=True, kw_only=True)
class ImportedMasks(Group):
    layers: int
    rows: int
    columns: int


@dataclass(frozen=True, kw_only=True)
class ImportedPerceptron(Group):
    widths: list[int]
    activations: list[str]
    heaters: int
    model_test_accuracy: float | None = None
    """The model's own, in double precision."""
    agreement: float | None = None
    """The share of the test samples to which the design and the model give the same class. For
    numbers, 1 less their mean squared difference, in standard deviations of the training data."""


@dataclass(frozen=True, kw_only=True)
class SamplesUsed(Group):
    """What a run's first step found in its data. New samples are prepared by it."""

    training_samples: int
    repeated_test_samples: int | None = None
    black_level: float | None = None
    skipped_files: list[str]

    @staticmethod
    def of(dataset: "Dataset") -> "SamplesUsed":
        return SamplesUsed(
            training_samples=len(dataset.train),
            repeated_test_samples=dataset.repeated_test_samples,
            black_level=dataset.black_level,
            skipped_files=list(dataset.skipped),
        )


@dataclass(frozen=True, kw_only=True)
class Imported(DesignResult):
    step = "import"

    kind: str
    matrix: ImportedMatrix | None = None
    masks: ImportedMasks | None = None
    perceptron: ImportedPerceptron | None = None
    samples: SamplesUsed | None = None
    headings: list[str] | None = None
    """Those of a table's features. Here `columns` is taken, by the masks' size."""
    thin_model_test_accuracy: float | None = None


@dataclass(frozen=True, kw_only=True)
class Trained(SamplesUsed, DesignResult):
    step = "train"

    columns: list[str]
    epochs: int
    train_time_s: float
    device: str
    phase_shifters_total: int
    zero_phase_share: float
    thin_model_test_accuracy: float | None = None
    relief_epochs: int | None = None
    trained_gaps_um: list[float] | None = None
    cliff_share: float | None = None
    detector_efficiency: float | None = None
    teacher_test_accuracy: float | None = None


@dataclass(frozen=True, kw_only=True)
class Sparsity(Group):
    sparsity: float
    phase_shifters_active: int
    attenuators_active: int
    inputs_active: int
    pixels_active: int
    static_power_mw: float


@dataclass(frozen=True, kw_only=True)
class Pruned(DesignResult):
    step = "prune"

    left: Sparsity
    method: str
    removed: bool
    """Whether the pruned heaters are left off the chip."""
    phase_shifters_total: int
    pixels_total: int
    unpruned_test_accuracy: float


@dataclass(frozen=True, kw_only=True)
class Quantized(DesignResult):
    step = "quantize"

    continuous_test_accuracy: float | None = None
    rounded_test_accuracy: float | None = None
    detector_efficiency: float | None = None
    levels: int
    relief_depth_um: float
    cliff_share: float | None = None
    process: str


@dataclass(frozen=True, kw_only=True)
class Compiled(DesignResult):
    step = "compile"

    untuned_test_accuracy: float | None = None
    folded: bool
    passes_time_s: float
    heaters: int
    mzis: int
    crossings: int
    delays: int
    wires: list[int]
    columns: list[int]
