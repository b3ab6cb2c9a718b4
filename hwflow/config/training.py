"""The settings of the steps that train: train, prune, compile, robustness and calibrate."""

import math
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from hwflow.config.optics import MaskSweep
from hwflow.config.schema import Section

Epochs = Annotated[int, Field(ge=0, le=10_000)]
Share = Annotated[float, Field(ge=0, le=1)]

ErrorSource = Literal["passive", "dimensions", "couplers", "heaters", "ports", "drive", "receiver"]

YIELD_MARGIN = 0.05
LAYOUT_LIMITS = ("crossings", "path_loss_db", "die_area_mm2")
"""The limits of a budget that only a layout can show."""


class Augment(Section):
    """Random changes to each training image."""

    shift_px: NonNegativeInt = 0
    """Largest shift along each axis. The edge pixels fill the gap."""
    flip: bool = False
    """Mirror half of the images left to right."""


class Distill(Section):
    """Distillation: α·cross-entropy + (1 − α)·T²·KL(teacher ‖ student) at temperature T."""

    temperature: PositiveFloat = 4.0
    """T, which softens both networks' class probabilities."""
    alpha: Share = 0.5
    """α, the weight of the true labels."""
    teacher_width: int = Field(32, ge=1, le=512)
    """Channels in the all-convolutional teacher's first block. Later blocks have twice as many."""
    teacher_epochs: int = Field(10, ge=1, le=10_000)
    """Epochs for the teacher, which is trained once for each dataset and reused."""
    teacher_augment: Augment | None = None
    """The teacher's own augmentation. Unset, it is `train.augment`."""
    teacher_model: Path | None = None
    """Your own teacher as an ONNX file, in place of the built-in one: samples in, with grey values
    from 0 to 1, and a score for each class out."""
    teacher_logits: Path | None = None
    """NPY, NPZ or safetensors with your own teacher's logits, in place of the built-in teacher: a
    row for each sample of `load_dataset(flow.data).train`, and a column a class."""

    @model_validator(mode="after")
    def _has_one_teacher(self) -> Self:
        if self.teacher_model and self.teacher_logits:
            raise ValueError("give teacher_model or teacher_logits, not both")
        return self


class Stretch(Section):
    """One stretch of training, of a length that suits the data unless it is stated."""

    usual_epochs: ClassVar[int] = 10
    fewest_updates: ClassVar[int] = 1000

    epochs: Epochs | None = None
    """Passes over the training data. Unset, 10, or as many as make 1,000 updates."""

    def epochs_of(self, batches: int) -> int:
        """The number of epochs, where each is `batches` updates."""
        if self.epochs is not None:
            return self.epochs
        return max(self.usual_epochs, math.ceil(self.fewest_updates / batches))


class Tuning(Stretch):
    """A stretch of training, and what it does to the phases."""

    learning_rate: PositiveFloat = 0.01
    """Peak learning rate of the phases. It falls to zero along a cosine."""
    l1: NonNegativeFloat = 0.0
    """λ, the weight of Σ|phase| in the loss. For heaters that sum is the static power."""
    phase_sigma_pi: NonNegativeFloat = 0.0
    """Train with Gaussian error of this many π on every driven heater, drawn for each batch."""


class Train(Tuning):
    """Training from the start. Its batch size, teacher and augmentation serve later steps too."""

    batch_size: int = Field(128, ge=1, le=1_000_000)
    """Samples in each update."""
    optimizer: Literal["adam", "beta-lasso"] = "adam"
    """What updates the phases. Electronic weights, and all fine-tuning, use Adam."""
    beta: NonNegativeFloat = 50.0
    """β-Lasso zeroes every phase smaller than β·λ after each update."""
    momentum: float = Field(0.0, ge=0, lt=1)
    """Momentum of β-Lasso's gradient. The published rule has none."""
    electronics_learning_rate: PositiveFloat = 0.01
    """Peak learning rate of gains and readout weights."""
    distill: Distill | None = None
    """Learn from a teacher as well as from the labels."""
    augment: Augment = Augment()
    """Random changes to each training image."""
    half_precision: bool = True
    """On a GPU, take updates in half precision. Every accuracy is computed in single."""


class Budget(Section):
    """What the pruned network may use, or must keep."""

    shifters: NonNegativeInt | None = None
    """Heaters in the V† and U meshes."""
    attenuators: NonNegativeInt | None = None
    """Heaters in Σ. Unset, they compete with the shifters, and most are pruned."""
    heaters: NonNegativeInt | None = None
    """All heaters, those of Σ and the encoders included."""
    power_mw: PositiveFloat | None = None
    """Static power of all heaters, the encoders' at their mean."""
    inputs: PositiveInt | None = None
    """Inputs over all mesh layers. Each takes a guide, the encoder's heaters and most often a
    detector in the layer before. Unset, the encoders keep to 45% of `heaters` and 60% of
    `power_mw`."""
    depth: PositiveInt | None = None
    """MZIs in a layer's longest chain. With `inputs`, it bounds the chip's crossings and area.
    Growth has this many columns of MZIs, or 12 if it is unset."""
    crossings: NonNegativeInt | None = None
    """Waveguide crossings on the chip, the encoders' included."""
    path_loss_db: PositiveFloat | None = None
    """Loss from laser to detector along the worst path, without the light that is split off on
    purpose."""
    die_area_mm2: PositiveFloat | None = None
    """Area of the die, with its pads and gratings."""
    pixels: NonNegativeInt | None = None
    """Mask pixels that are not flat."""
    accuracy: Share | None = None
    """Validation accuracy to keep with as few phases as possible, balanced where classes are
    uneven. It stands alone."""

    @model_validator(mode="after")
    def _is_stated(self) -> Self:
        stated = self.model_dump(exclude_none=True)
        if not stated:
            raise ValueError(f"give one or more of {', '.join(type(self).model_fields)}")
        if "accuracy" in stated and len(stated) > 1:
            others = ", ".join(name for name in stated if name != "accuracy")
            raise ValueError(f"accuracy stands alone: set it or {others} to null")
        return self


class Champ(Section):
    """CHAMP cuts every phase below α times the standard deviation of its array's non-zero ones."""

    one_shot_alphas: tuple[PositiveFloat, ...] = Field((0.5, 1.0, 1.5), max_length=100)
    """The α of each one-shot run."""
    alpha_step: PositiveFloat = 0.2
    """Δα, added at each iterative step."""
    max_cut: float = Field(1.0, gt=0, le=1)
    """Lower an iterative step's α where it would cut more than this share of the phases left."""
    max_steps: NonNegativeInt = 100
    """Most iterative steps."""
    max_accuracy_loss: Share = 0.05
    """The accuracy floor lies this far below the unpruned network's validation accuracy."""


class Growth(Section):
    """Grow sparse meshes within the budget, in place of the trained ones."""

    rounds: int = Field(60, ge=1, le=10_000)
    """Rounds of adding MZIs and cutting others."""
    turnover: Share = 0.25
    """About this share of the MZIs is exchanged in an early round, and less later."""
    overshoot: float = Field(0.4, ge=0, le=3)
    """On the way, the chip passes its budget by this share."""
    samples: int = Field(4000, ge=100)
    """Training samples drawn for each round, the hard ones most surely."""
    phase_sigma_pi: NonNegativeFloat = 0.03
    """Each sample meets Gaussian errors of this many π in each MZI's θ and between its inputs.
    Without them, the network leans on cancellations that no chip holds."""
    trimmed_share: Share = 1.0
    """The share of the meshes' loops that get a φ heater. With all, a made chip can be tuned to the
    function that was drawn. Fewer leave more of the budget for MZIs, and draw less power."""


class Prune(Tuning):
    """Pruning, by CHAMP or, where a budget is stated, gradually to that budget or by growth."""

    usual_epochs = 2
    fewest_updates = 50

    epochs: Epochs | None = None
    """Epochs of fine-tuning after each cut. Unset, 2, or as many as make 50 updates."""
    final_epochs: Epochs = 0
    """Epochs of fine-tuning after the last cut."""
    phase_sigma_pi: NonNegativeFloat = 0.0
    """In the final epochs, draw Gaussian error of this many π on every driven heater."""
    remove_ps: bool = False
    """Leave the pruned heaters off the chip. `hwflow prune --remove-ps` and `--keep-ps` set it."""
    champ: Champ = Champ()
    """CHAMP's thresholds and floor."""
    budget: Budget | None = None
    """Prune to this budget by |phase|·√(mean squared gradient), across all layers at once."""
    growth: Growth | None = None
    """Meet the budget by growth. It leaves no idle heater, and uses none of the settings of
    cuts and fine-tuning."""
    rounds: int = Field(20, ge=1, le=1000)
    """Cuts on the way to the budget."""
    last_learning_rate: PositiveFloat | None = None
    """The learning rate moves from `learning_rate` to this on the way to the budget. Few phases
    take far larger steps than many."""
    regrowth: Share = 0.0
    """Near the budget, drive this share more heaters before each cut, chosen by their gradients."""
    weight_baseline: tuple[Share, ...] = ()
    """Also prune the weight matrices to each of these sparsities and map them by SVD, as CHAMP's
    baseline does. The result is reported and not kept."""

    @property
    def layout_limits(self) -> dict[str, float]:
        """Those of `LAYOUT_LIMITS` that the budget states."""
        budget = self.budget
        return budget.model_dump(include=set(LAYOUT_LIMITS), exclude_none=True) if budget else {}

    @model_validator(mode="after")
    def _can_meet_its_budget(self) -> Self:
        stated = self.budget.model_dump(exclude_none=True) if self.budget else {}
        if self.growth and not stated.keys() & {"shifters", "heaters", "power_mw"}:
            raise ValueError(
                "growth needs budget.shifters, budget.heaters or budget.power_mw: give one, or set "
                "growth to null"
            )
        if self.growth and "pixels" in stated:
            raise ValueError("growth leaves masks as they are: set it or budget.pixels to null")
        if not (self.growth or self.remove_ps) and (named := list(self.layout_limits)):
            raise ValueError(
                f"budget.{named[0]} needs remove_ps, as heaters that stay take the same room"
            )
        return self


class Compile(Tuning):
    """Fitting a mesh design to its PDK."""

    usual_epochs = 5
    fewest_updates = 200

    epochs: Epochs | None = None
    """Epochs of fine-tuning with the PDK's losses. Unset, 5, or as many as make 200 updates."""
    fold: bool = True
    """Fold removed shifters into the wiring. False keeps the plain Clements grid."""
    trim_heaters: NonNegativeInt = 0
    """Unpowered φ heaters to add, for `calibrate`, ahead of the MZIs that need them most."""
    pdk_errors: tuple[ErrorSource, ...] = ()
    """The PDK's errors to draw for each batch: passive phases, width and thickness, coupler
    imbalance, heaters' efficiency, ports' loss, DAC steps, receiver noise."""


class Calibrate(Stretch):
    """Retraining a made chip's heaters against its measured errors."""

    usual_epochs = 20
    fewest_updates = 300

    epochs: Epochs | None = None
    """Passes over the training data. Unset, 20, or as many as make 300 updates; through a twin,
    40, or as many as make 1,000, with up to six starts on small data."""
    learning_rate: PositiveFloat = 0.05
    """Peak learning rate of the phases."""


class Robustness(Section):
    """Monte Carlo trials of the design under errors."""

    sigmas_pi: tuple[NonNegativeFloat, ...] = (0.01, 0.025, 0.05, 0.075, 0.1)
    """Standard deviations of the Gaussian phase error, in units of π."""
    trials: int = Field(1000, ge=2, le=1_000_000)
    """Trials at each point."""
    samples: PositiveInt = 1000
    """Test samples that each trial classifies, spread evenly over the test set."""
    accuracy_floor: Share | None = None
    """Yield is the share of trials at or above this accuracy. Unset, it lies 5 points below the
    design's own."""
    chips: int = Field(3, ge=0, le=1000)
    """Simulated chips with every error, each tested on the whole test set before any bring-up."""
    passive_phases: Literal["pdk", "random"] = "pdk"
    """Those chips' passive phases: from the PDK's coherence length, or wholly random."""
    masks: MaskSweep = MaskSweep()
    """The errors of the phase masks to sweep."""
