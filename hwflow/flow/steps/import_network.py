"""The part of `import` that makes a whole network: a perceptron, or masks with their data."""

import logging
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from hwflow.design.free_space import FreeSpace
from hwflow.design.network import Design
from hwflow.errors import InputError
from hwflow.flow.declarations import ImportContext
from hwflow.flow.results import (
    Accuracies,
    Imported,
    ImportedMasks,
    ImportedPerceptron,
    SamplesUsed,
)
from hwflow.flow.tables import write_table
from hwflow.importing.mapping import on_meshes
from hwflow.importing.masks import thin, with_readout
from hwflow.importing.matching import matched
from hwflow.importing.onnx_layers import read_perceptron
from hwflow.importing.perceptron import Perceptron
from hwflow.training.teachers.lessons import IMPORTED_SCORES_FILE, IMPORTED_TEST_FILE

log = logging.getLogger(__name__)
_LEAST_AGREEMENT = 0.99


def import_perceptron(context: ImportContext, file: Path) -> Imported:
    if context.model.has_masks:
        raise InputError(f"A perceptron becomes meshes, and model.kind is {context.model.kind}.")
    perceptron = read_perceptron(file)
    if context.settings is None:
        return _without_data(context, perceptron)
    dataset, setup = context.dataset, context.setup
    perceptron = matched(perceptron, context.settings, dataset)
    seen = np.concatenate([dataset.train.samples, dataset.validation.samples])
    features, layers = on_meshes(perceptron, seen, context.model.mesh)
    design = Design(
        dataset.classes, seen.shape[1:], features=features, layers=layers, target=dataset.target
    )
    context.save(design)
    own_scores = perceptron.scores(dataset.test.samples)
    np.save(context.folder / IMPORTED_TEST_FILE, own_scores)
    designed = setup.outputs(setup.network(design), dataset.test)
    if (agreement := setup.objective.agreement(designed, own_scores)) < _LEAST_AGREEMENT:
        log.warning(
            f"On the test samples, the design agrees with the model to only {agreement:.1%}, as "
            "some lie too far outside the training data for its references."
        )
    if context.settings.teaches:
        logits = torch.from_numpy(perceptron.scores(dataset.train.samples)).float()
        save_file({"logits": logits}, context.folder / IMPORTED_SCORES_FILE)
    return Imported(
        kind="perceptron",
        accuracies=Accuracies(**setup.accuracies(design)),
        perceptron=_figures(
            perceptron, design, setup.objective.score(own_scores, dataset.test), agreement
        ),
        samples=SamplesUsed.of(dataset),
        headings=list(dataset.columns) or None,
    )


def _without_data(context: ImportContext, perceptron: Perceptron) -> Imported:
    log.warning(
        "With no data.source, the design takes inputs from −1 to 1, and can be drawn but not "
        "scored. With data, its references are weaker and leave more light for the signal."
    )
    inputs, *_, outputs = perceptron.widths
    features, layers = on_meshes(perceptron, None, context.model.mesh)
    named = perceptron.classes if len(perceptron.classes) == outputs else map(str, range(outputs))
    design = Design(tuple(named), (inputs,), features=features, layers=layers)
    context.save(design)
    return Imported(kind="perceptron", perceptron=_figures(perceptron, design))


def _figures(
    perceptron: Perceptron,
    design: Design,
    own_score: float | None = None,
    agreement: float | None = None,
) -> ImportedPerceptron:
    return ImportedPerceptron(
        widths=perceptron.widths,
        activations=[layer.activation.name for layer in perceptron.layers],
        heaters=sum(int(circuit.has_heater.sum()) for circuit in design.fed_circuits),
        model_test_accuracy=own_score,
        agreement=agreement,
    )


def import_masks(context: ImportContext, stack: FreeSpace, size: ImportedMasks) -> Imported:
    assert context.settings
    if context.model.kind != "diffractive":
        raise InputError("Imported phase masks need model.kind: diffractive.")
    setup = context.setup
    design, history = with_readout(stack, context.model, context.process, context.settings, setup)
    context.save(design)
    write_table(context.folder / "history.csv", history)
    thin_accuracy = None
    # A linear layer is fitted to the reliefs' own light, and would misread that of thin screens.
    if design.free_space and design.free_space.readout != "hybrid":
        thin_accuracy = setup.accuracy(setup.network(thin(design)), setup.dataset.test)
    return Imported(
        kind="masks",
        accuracies=Accuracies(**setup.accuracies(design)),
        masks=size,
        samples=SamplesUsed.of(setup.dataset),
        thin_model_test_accuracy=thin_accuracy,
    )
