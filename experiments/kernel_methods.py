"""What distillation and β-Lasso add to convolutional optics, over three seeds.

    python experiments/kernel_methods.py conv-cifar10 [KEY=VALUE ...]

It trains a small version of the flow's kernels with each method, and makes no mask. One teacher
serves all seeds. Each method's own setting is chosen on the first seed's validation accuracy.
"""

import sys
from pathlib import Path

import numpy as np

from hwflow.config.flow import load_flow
from hwflow.config.process import load_process
from hwflow.data import load_dataset
from hwflow.training.loop.fit import Recipe, fit
from hwflow.training.setup import TrainingSetup, choose_device
from hwflow.training.start import initial_design
from hwflow.training.teachers.lessons import taught, teacher_of

SEEDS = (0, 1, 2)
SMALL = [
    "model.optics.convolution={kernels: 24, kernel_size: 7, stride: 2, scatter: 0.0003}",
    "model.optics.convolution.focal_um=null",
    "model.optics.binning=4",
    "train.epochs=3",
    "train.electronics_learning_rate=0.08",
]
LASSO = ["train.optimizer=beta-lasso", "train.momentum=0.9", "train.l1=1e-4", "train.beta=50"]
METHODS = {
    "Adam": [["train.distill=null"]],
    "β-Lasso": [["train.distill=null", *LASSO, f"train.learning_rate={r}"] for r in (0.3, 1.5)],
    "Distillation": [[f"train.distill.temperature={t}"] for t in (1, 4)],
}
NO_RUN = Path("no-run")

name, *overrides = sys.argv[1:]
given = [*SMALL, "train.distill={teacher_epochs: 6}", *overrides]
first = load_flow(name, given)
dataset, device = load_dataset(first.data), choose_device(first.device)
teacher = teacher_of(NO_RUN, TrainingSetup(dataset, first.train, device=device))
print(f"The teacher scores {teacher[1]['test_accuracy']:.2%} on the test set.", flush=True)


def trained(changes, seed):
    """The kernels' validation accuracy and test accuracy, and their share of taps at zero."""
    flow = load_flow(name, given + changes)
    train = flow.train
    setup = taught(TrainingSetup(dataset, train, seed, device), NO_RUN, teacher)
    model = setup.network(initial_design(flow.model, load_process(flow.process), dataset, seed))
    recipe = Recipe(train.epochs, train.learning_rate, train.l1, train.optimizer == "beta-lasso")
    validation = fit(model, setup, recipe, "train").merit
    zeros = np.mean(model.design().free_space.kernels.taps == 0)
    return validation, setup.accuracy(model, dataset.test), zeros


for method, candidates in METHODS.items():
    tried = [(trained(changes, SEEDS[0]), changes) for changes in candidates]
    best, chosen = max(tried, key=lambda pair: pair[0][0])
    found = 100 * np.array([best, *(trained(chosen, seed) for seed in SEEDS[1:])])
    validation, test, zeros = (f"{each.mean():.2f} ± {each.std(ddof=1):.2f}%" for each in found.T)
    print(f"{method}, {chosen[-1]}: validation {validation}, test {test}, zero {zeros}", flush=True)
