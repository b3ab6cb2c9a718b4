"""Which teacher, if any, a run's fine-tuning learns from."""

from dataclasses import replace
from pathlib import Path

from safetensors.torch import load
from torch import Tensor

from hwflow.config.cache import cache_folder
from hwflow.config.training import Distill
from hwflow.training.objective import Lesson
from hwflow.training.setup import TrainingSetup
from hwflow.training.teachers.built_in import teach

IMPORTED_SCORES_FILE, IMPORTED_TEST_FILE = "scores.safetensors", "test-outputs.npy"
"""An imported perceptron's own outputs, for the training samples and for the test samples."""
_FOLLOWING = Distill(alpha=0, temperature=2)
"""An imported model is followed in full, with no weight on the labels."""

Teacher = tuple[Path, dict[str, Tensor]]
"""The file of a teacher's logits and accuracies, and its contents."""


def teacher_of(run: Path, setup: TrainingSetup) -> Teacher | None:
    """That of `train.distill`, from the run or the cache, or else trained now."""
    distill = setup.settings.distill
    return teach(setup, distill, [run / "train", cache_folder()]) if distill else None


def taught(setup: TrainingSetup, run: Path, teacher: Teacher | None) -> TrainingSetup:
    """The setup with the lesson of `teacher_of` or, without one, of the run's imported model."""
    if teacher and setup.settings.distill:
        logits, settings = teacher[1]["logits"], setup.settings.distill
    elif (path := run / "import" / IMPORTED_SCORES_FILE).is_file():
        logits, settings = load(path.read_bytes())["logits"], _FOLLOWING
    else:
        return setup
    return replace(setup, lesson=Lesson(logits.to(setup.device), settings))
