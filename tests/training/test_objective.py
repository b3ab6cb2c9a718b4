import numpy as np
import pytest
import torch
from scipy.special import rel_entr, softmax

from hwflow.config.training import Augment, Distill
from hwflow.data import Dataset, Split
from hwflow.errors import InputError
from hwflow.training import BetaLasso
from hwflow.training.loop.augmentation import augmented
from hwflow.training.objective import Lesson, objective_of


def test_beta_lasso_follows_equations_9_and_10():
    weight = torch.nn.Parameter(torch.tensor([1.0, -1.0, 0.25, -0.22, 0.0]))
    weight.grad = torch.tensor([2.0, 2.0, 0.5, 0.0, -3.0])
    BetaLasso([weight], lr=0.1, l1=0.1, beta=2).step()
    # 0.25 falls to 0.19, under βλ = 0.2; the zero grows back because its step passes βλ.
    np.testing.assert_allclose(weight.detach(), [0.79, -1.19, 0.0, -0.21, 0.3], atol=1e-6)


def test_beta_lasso_without_a_penalty_is_sgd():
    ours, theirs = (torch.nn.Parameter(torch.tensor([1.0, -2.0])) for _ in range(2))
    optimizers = {
        ours: BetaLasso([ours], lr=0.1, l1=0, beta=50, momentum=0.9),
        theirs: torch.optim.SGD([theirs], lr=0.1, momentum=0.9),
    }
    for weight, optimizer in [*optimizers.items()] * 4:
        optimizer.zero_grad()
        weight.pow(4).sum().mul(0.1).backward()
        optimizer.step()
    torch.testing.assert_close(ours, theirs)
    with pytest.raises(InputError, match="l1"):
        BetaLasso([ours], lr=0.1, l1=-1, beta=1)


def test_distillation_follows_equations_7_and_8():
    rng = np.random.default_rng(0)
    student, teacher, labels = rng.normal(size=(5, 3)), rng.normal(size=(5, 3)), [0, 2, 1, 1, 0]
    hard = -np.log(softmax(student, 1)[range(5), labels]).mean()
    soft = rel_entr(softmax(teacher / 3, 1), softmax(student / 3, 1)).sum(1).mean()
    lesson = Lesson(torch.tensor(teacher), Distill(temperature=3, alpha=0.2))
    split = Split(student, np.array(labels))
    objective = objective_of(Dataset(split, split, split, tuple("abc"), ""), lesson=lesson)
    loss = objective.loss(torch.tensor(student), torch.arange(5)) / 5
    assert float(loss) == pytest.approx(0.2 * hard + 0.8 * 9 * soft)


def test_augmentation_reaches_every_shift_and_mirror_image():
    torch.manual_seed(0)
    images = torch.zeros(500, 7, 9)
    images[:, 3, 2] = 1
    spots = augmented(images, Augment(shift_px=1, flip=True)).nonzero()[:, 1:]
    assert set(map(tuple, spots.tolist())) == {
        (r, c) for r in (2, 3, 4) for c in (1, 2, 3, 5, 6, 7)
    }
