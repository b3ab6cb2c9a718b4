"""The teacher, of which only the logits are kept. Ours is all-convolutional (Springenberg 2015)."""

import hashlib
import json
import logging
import os
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from hwflow.config.training import Augment, Distill, Train
from hwflow.data.dataset import unpacked
from hwflow.errors import InputError
from hwflow.nn.trainable import AS_DESIGNED, HardwareErrors, Trainable
from hwflow.training.loop.fit import Recipe, fit
from hwflow.training.loop.ranks import Ranks
from hwflow.training.setup import TrainingSetup
from hwflow.training.teachers.own import read_logits, run_model

log = logging.getLogger(__name__)
_BATCH_SIZE = 64
_LEARNING_RATE = 0.003


class AllConvNet(Trainable):
    """Convolutions with batch norm and ReLU. Strides stand in for pooling, down to 8×8 or so."""

    def __init__(self, side: int, width: int, classes: int) -> None:
        super().__init__()
        plan = [(1, width, 5, 2 if side > 64 else 1)]
        side //= plan[0][3]
        while side > 10 or len(plan) == 1:
            plan += [(plan[-1][1], 2 * width, 3, 2), (2 * width, 2 * width, 3, 1)]
            side //= 2
        plan.append((2 * width, 2 * width, 3, 1))
        layers: list[nn.Module] = [nn.Unflatten(1, (1, -1))]
        for inputs, outputs, kernel, stride in plan:
            convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
            layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
        head = [nn.AdaptiveAvgPool2d(1), nn.Conv2d(2 * width, classes, 1), nn.Flatten()]
        self.layers = nn.Sequential(*layers, *head)

    def respond(self, encoded: Tensor, errors: HardwareErrors = AS_DESIGNED) -> Tensor:
        return self.layers(encoded)


def teach(
    setup: TrainingSetup, distill: Distill, folders: list[Path]
) -> tuple[Path, dict[str, Tensor]]:
    """The teacher's `logits` and accuracies, and the file that holds them.

    It is looked for in each of `folders`, and otherwise trained and left in the last.
    """
    if given := distill.teacher_logits:
        copies = (folder / given.name for folder in folders[:-1])
        path = next((path for path in (given, *copies) if path.exists()), given)
        return path, read_logits(path, setup.dataset)
    if distill.teacher_model:
        return _own_model(distill.teacher_model, setup, folders)
    augment = distill.teacher_augment or setup.settings.augment
    recipe = [distill.teacher_width, distill.teacher_epochs, augment.model_dump(), setup.seed]
    paths = _paths(recipe, setup, folders)
    if found := next((path for path in paths if path.exists()), None):
        log.debug("teacher: reusing %s", found)
        return found, load(found.read_bytes())
    # cuDNN's defaults would differ from run to run, and measure accuracy below single precision.
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        return _keep(_train_teacher(setup, distill, augment), paths[-1])


def _own_model(
    model: Path, setup: TrainingSetup, folders: list[Path]
) -> tuple[Path, dict[str, Tensor]]:
    """A run that has moved away from its model goes on with the logits that it kept."""
    if model.exists():
        teacher = run_model(model, setup.dataset)
        # The folder stands for the logits, as another model of the same name may be in use.
        folder = folders[-1] / hashlib.sha256(save(teacher)).hexdigest()[:16]
        return _keep(teacher, _paths([model.name], setup, [folder])[0])
    for path in _paths([model.name], setup, folders[:-1]):
        if path.exists():
            return path, load(path.read_bytes())
    raise InputError(f"train.distill.teacher_model names {model}, which does not exist.")


def _paths(recipe: list[object], setup: TrainingSetup, folders: list[Path]) -> list[Path]:
    digest = hashlib.sha256(json.dumps(recipe).encode())
    for split in (setup.dataset.train, setup.dataset.validation, setup.dataset.test):
        digest.update(unpacked(split.samples).tobytes() + split.labels.tobytes())
    return [folder / f"teacher-{digest.hexdigest()[:16]}.safetensors" for folder in folders]


def _keep(teacher: dict[str, Tensor], path: Path) -> tuple[Path, dict[str, Tensor]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}")
    unfinished.write_bytes(save(teacher))
    return unfinished.replace(path), teacher


def _train_teacher(setup: TrainingSetup, distill: Distill, augment: Augment) -> dict[str, Tensor]:
    dataset = setup.dataset
    if dataset.train.samples.ndim != 3:
        raise InputError(
            "The built-in teacher needs images, and this data is a table. "
            "Set train.distill to null, or give train.distill.teacher_model."
        )
    settings = Train(
        batch_size=_BATCH_SIZE,
        electronics_learning_rate=_LEARNING_RATE,
        augment=augment,
        half_precision=setup.settings.half_precision,
    )
    # Batch norm makes a split batch a different one, so each rank trains the whole teacher.
    checkpoints = setup.checkpoints and setup.checkpoints / f"teacher-{setup.ranks.rank}"
    if checkpoints:
        checkpoints.mkdir(exist_ok=True)
    own = replace(setup, settings=settings, checkpoints=checkpoints, fits=iter([0]), ranks=Ranks())
    torch.manual_seed(setup.seed)
    side = min(dataset.train.samples.shape[1:])
    model = AllConvNet(side, distill.teacher_width, len(dataset.classes))
    model.to(setup.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    fit(model, own, Recipe(distill.teacher_epochs, 0.0), "teacher")
    model.eval()
    with torch.no_grad():
        chunks = own.encoded(model, dataset.train).split(4 * _BATCH_SIZE)
        logits = torch.cat([model(chunk) for chunk in chunks]).cpu()
    accuracies = {
        "validation_accuracy": own.accuracy(model, dataset.validation),
        "test_accuracy": own.accuracy(model, dataset.test),
    }
    return {"logits": logits} | {
        name: torch.tensor(value, dtype=torch.float64) for name, value in accuracies.items()
    }
