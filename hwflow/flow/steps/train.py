"""Train the flow's model from the start."""

import shutil
import time
from collections.abc import Callable
from dataclasses import replace

from hwflow.design.network import Design
from hwflow.flow.declarations import TrainContext
from hwflow.flow.results import Accuracies, SamplesUsed, Trained
from hwflow.flow.tables import write_table
from hwflow.nn.phases import phase_groups
from hwflow.training.chips.disturbance import phase_noise
from hwflow.training.loop.fit import Recipe, fit
from hwflow.training.plates.efficiency import detector_efficiency
from hwflow.training.plates.kernel_fit import finish_kernels
from hwflow.training.plates.mask_fit import with_mask_made
from hwflow.training.plates.relief_fit import History, ReliefFit, in_sequence
from hwflow.training.pruning.census import census
from hwflow.training.setup import TrainingSetup
from hwflow.training.signed_outputs import better_start, with_lifted_outputs
from hwflow.training.start import initial_design


def run(context: TrainContext) -> Trained:
    dataset, settings = context.dataset, context.settings
    design = initial_design(context.model, context.process, dataset, context.seed)
    setup = context.setup
    is_lasso = settings.optimizer == "beta-lasso"
    recipe = Recipe(setup.epochs(settings), settings.learning_rate, settings.l1, is_lasso)

    def train(start: Design, recipe: Recipe) -> tuple[Design, History]:
        model = setup.network(start)
        outcome = fit(model, setup, recipe, "train", phase_noise(model, settings.phase_sigma_pi))
        return model.design(), outcome.history

    started = time.monotonic()
    design, history = train(with_lifted_outputs(_with_fewest_cliffs(design), setup), recipe)
    if recipe.epochs and (start := better_start(design, setup)):
        design, more = train(start, recipe)
        history = in_sequence(history + more)
    if design.free_space and design.free_space.kernels:
        design, more = finish_kernels(design, setup, recipe)
        history = in_sequence(history + more)
    phases = [group() for group in phase_groups(setup.network(design))]
    thin_accuracy = relief_epochs = None
    if design.free_space:
        modelled = _with_fewest_cliffs(design)
        if design.free_space.kernels:
            stack = with_mask_made(design.free_space, setup.seed, setup.device)
            design = replace(design, free_space=stack.as_made())
        else:
            design, more = _fit_to_reliefs(modelled, setup, recipe, train)
            history, relief_epochs = in_sequence(history + more), len(more)
            phases = [group() for group in phase_groups(setup.network(design))]
        thin_accuracy = setup.accuracy(setup.network(modelled), dataset.test)
    seconds = time.monotonic() - started
    context.save(design)
    write_table(context.folder / "history.csv", history)
    if context.teacher:
        shutil.copy(context.teacher[0], context.folder)
    return Trained(
        accuracies=Accuracies(**setup.accuracies(design)),
        epochs=recipe.epochs,
        train_time_s=seconds,
        device=str(setup.device),
        phase_shifters_total=census(design).shifters_total,
        zero_phase_share=sum(int((p == 0).sum()) for p in phases) / sum(p.numel() for p in phases),
        **vars(SamplesUsed.of(dataset)),
        columns=list(dataset.columns),
        thin_model_test_accuracy=thin_accuracy,
        relief_epochs=relief_epochs,
        trained_gaps_um=_trained_gaps_um(design),
        cliff_share=design.free_space.cliff_share if design.free_space else None,
        detector_efficiency=detector_efficiency(design, setup),
        teacher_test_accuracy=_teachers_accuracy(context),
    )


def _trained_gaps_um(design: Design) -> list[float] | None:
    stack = design.free_space
    return list(stack.optics.gaps_um) if stack and stack.optics.trained_gaps_um else None


def _teachers_accuracy(context: TrainContext) -> float | None:
    """None without a teacher, or with one that gave only the logits of the training samples."""
    taught = context.teacher[1] if context.teacher else {}
    return taught["test_accuracy"].item() if "test_accuracy" in taught else None


def _with_fewest_cliffs(design: Design) -> Design:
    stack = design.free_space
    return replace(design, free_space=stack.with_fewest_cliffs()) if stack else design


def _fit_to_reliefs(
    modelled: Design,
    setup: TrainingSetup,
    recipe: Recipe,
    train: Callable[[Design, Recipe], tuple[Design, History]],
) -> tuple[Design, History]:
    """The design as it would be made, trained on by the same recipe if that costs accuracy."""
    assert modelled.free_space
    design = replace(modelled, free_space=modelled.free_space.as_made())
    if not recipe.epochs:
        return design, []

    def tune(start: Design, epochs: int) -> tuple[Design, History]:
        return train(start, replace(recipe, epochs=min(epochs, recipe.epochs)))

    return ReliefFit(setup, tune).close_gap(design, modelled)
