"""What a design does with test samples. The only part of the report that needs torch."""

import numpy as np
import torch

from hwflow.data import Dataset, Split
from hwflow.design.network import Design
from hwflow.nn.free_space import FreeSpaceNet
from hwflow.report.planes import thinned
from hwflow.training.objective import objective_type
from hwflow.training.setup import TrainingSetup

_EXAMPLES = 6


@torch.no_grad()
def exhibits(design: Design, dataset: Dataset) -> dict[str, np.ndarray]:
    """The arrays that show how the design does on the test set, as `verify` saves them."""
    setup = TrainingSetup(dataset)
    return setup.objective.exhibits(
        setup.outputs(setup.network(design), dataset.test), dataset.test
    )


@torch.no_grad()
def light_of_examples(design: Design, test: Split) -> dict[str, np.ndarray]:
    """A few test images, each with its class or title and its light on the detector plane.

    There are none without masks, or where the light is itself the result and is shown as such.
    """
    if not (design.free_space and design.classes):
        return {}
    chosen = objective_type(design.target).examples(test, _EXAMPLES)
    images, model = test.samples[list(chosen)], FreeSpaceNet(design.free_space).eval()
    planes = [
        model.detector_field(image)[0].abs().square() for image in torch.from_numpy(images).split(1)
    ]
    return {
        "example_images": images,
        "example_names": np.array(list(chosen.values())),
        "example_light": np.array([thinned(plane.numpy()) for plane in planes]),
    }
