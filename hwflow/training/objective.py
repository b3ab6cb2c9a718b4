"""The loss, and the random changes made to the images that it is taken on."""

import torch
from torch import Tensor
from torch.nn import functional

from hwflow.config.training import Augment, Distill


def distillation_loss(scores: Tensor, labels: Tensor, teacher: Tensor, settings: Distill) -> Tensor:
    """The OD²NN paper's Eq. 7 and 8, with Hinton's factor T² so that α means the same at any T."""
    temperature, alpha = settings.temperature, settings.alpha
    divergence = functional.kl_div(
        (scores / temperature).log_softmax(1),
        (teacher / temperature).log_softmax(1),
        reduction="batchmean",
        log_target=True,
    )
    hard = functional.cross_entropy(scores, labels)
    return alpha * hard + (1 - alpha) * temperature**2 * divergence


def augmented(images: Tensor, settings: Augment) -> Tensor:
    """Shift and mirror each of (batch, rows, columns) at random."""
    count, shift = len(images), settings.shift_px
    with torch.device(images.device):
        rows, columns = (
            (torch.arange(side) + torch.randint(-shift, shift + 1, (count, 1))).clamp(0, side - 1)
            for side in images.shape[1:]
        )
        if settings.flip:
            columns = torch.where(torch.rand(count, 1) < 0.5, columns.flip(1), columns)
        return images[torch.arange(count)[:, None, None], rows[:, :, None], columns[:, None]]
