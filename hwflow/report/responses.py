"""What a design does with test samples. The only part of the report that needs torch."""

import numpy as np
import torch

from hwflow.data import Dataset
from hwflow.design.free_space import FreeSpace
from hwflow.design.network import Design
from hwflow.nn.free_space import FreeSpaceNet
from hwflow.training.setup import TrainingSetup


@torch.no_grad()
def exhibits(design: Design, dataset: Dataset) -> dict[str, np.ndarray]:
    """The arrays that show how the design does on the test set, as `verify` saves them."""
    setup = TrainingSetup(dataset)
    return setup.objective.exhibits(
        setup.outputs(setup.network(design), dataset.test), dataset.test
    )


@torch.no_grad()
def detector_intensity(stack: FreeSpace, images: np.ndarray) -> np.ndarray:
    """The intensity on the detector plane for each image."""
    model = FreeSpaceNet(stack).eval()
    fields = [model.detector_field(image) for image in torch.from_numpy(images).split(1)]
    return torch.cat(fields).abs().square().numpy()
