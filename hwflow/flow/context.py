"""What a step is given. Each part is loaded when first used, so no step pays for another's.

A step's own class in `declarations.py` builds on one of these, and adds the settings and results
that it needs. The flow itself is out of its reach.
"""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hwflow.config.training import Augment, Distill, Train
from hwflow.design.imported import imported_matrix
from hwflow.design.network import Design
from hwflow.design.storage import save_design
from hwflow.errors import InputError
from hwflow.flow.needs import Inherited, Setting
from hwflow.flow.outcome import DESIGN_FILE, Outcome
from hwflow.flow.results import DesignResult

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from hwflow.data import Dataset
    from hwflow.flow.inputs import Inputs
    from hwflow.training.setup import TrainingSetup


class Context:
    """A place to write, and nothing to read."""

    def __init__(self, inputs: "Inputs", step: str, folder: Path, checkpoints: Path) -> None:
        self._inputs, self._checkpoints = inputs, checkpoints
        self.step = step
        self.folder = folder
        """The only place where the step writes."""
        self.final_folder = inputs.run.folder(step)
        """What `folder` becomes when the step ends, for messages that name its files."""

    def save(self, design: Design) -> None:
        save_design(design, self.folder / DESIGN_FILE)


class DesignContext(Context):
    """Adds the designs ahead of the step, which it then depends on."""

    @cached_property
    def designs(self) -> list[Outcome[DesignResult]]:
        """The earlier steps that have made a design, from the first to the latest."""
        return self._inputs.run.designs(self.step)

    @cached_property
    def design(self) -> Design:
        """The latest design ahead of this step."""
        return self.designs[-1].design()

    @property
    def has_data(self) -> bool:
        """Whether the run was trained on a dataset, or imported with one."""
        return self._inputs.trained_on is not None

    @cached_property
    def matrix(self) -> "np.ndarray | None":
        """The (outputs, inputs) matrix that was imported, where that is the run's target."""
        return None if self.has_data else imported_matrix(self.designs[0].design())


class DataContext(DesignContext):
    """Adds the samples, which the step depends on by their contents."""

    @property
    def device(self) -> str:
        """Where to compute. No result goes out of date when this changes."""
        return self._inputs.flow.device

    @cached_property
    def dataset(self) -> "Dataset":
        if self.matrix is not None:
            from hwflow.data.pairs import matrix_pairs

            return matrix_pairs(self.matrix)
        if not self.has_data:
            raise InputError(f"{self.step} needs data. Import the design with data.source set.")
        return self._inputs.trained_dataset()


class TuningContext(DataContext):
    """Adds what training needs. Under `torchrun`, every rank takes part in such a step."""

    seed = Setting[int]("seed")
    batch_size = Setting[int]("train.batch_size")
    half_precision = Setting[bool]("train.half_precision")
    electronics_learning_rate = Setting[float]("train.electronics_learning_rate")
    distill = Setting[Distill | None]("train.distill")
    augment = Setting[Augment]("train.augment")
    follows_import = Inherited[bool | None]("imported.teaches")
    """Decides whether the import left a lesson, which its design does not show."""

    @cached_property
    def teacher(self) -> tuple[Path, dict[str, "Tensor"]] | None:
        """The file of the teacher's logits and accuracies, and its contents."""
        from hwflow.training.teachers.lessons import teacher_of

        return teacher_of(self._inputs.run.path, self._untaught_setup())

    @cached_property
    def setup(self) -> "TrainingSetup":
        from hwflow.training.teachers.lessons import taught

        return taught(self._untaught_setup(), self._inputs.run.path, self.teacher)

    def save(self, design: Design) -> None:
        has_encoder = any(layer.encoder for layer in design.layers)
        super().save(self.setup.with_typical_values(design) if has_encoder else design)

    def _train_settings(self) -> Train:
        """Those of `train` that serve later steps too. The others keep their defaults."""
        return Train(
            batch_size=self.batch_size,
            half_precision=self.half_precision,
            electronics_learning_rate=self.electronics_learning_rate,
            distill=self.distill,
            augment=self.augment,
        )

    def _untaught_setup(self) -> "TrainingSetup":
        from hwflow.training.loop.ranks import Ranks
        from hwflow.training.setup import TrainingSetup, choose_device

        ranks, settings = Ranks.join(), self._train_settings()
        device = choose_device(self.device, ranks.count)
        return TrainingSetup(
            self.dataset, settings, self.seed, device, checkpoints=self._checkpoints, ranks=ranks
        )
