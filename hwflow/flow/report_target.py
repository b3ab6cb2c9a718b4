"""The report's chapter on how well the network meets its target.

It draws whichever of an objective's exhibits there are, and so knows no kind of target.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hwflow.flow.report_sources import Sources
from hwflow.report.figures import targets, training
from hwflow.report.page import Chapter, Grid, Picture, label, shown

Exhibits = dict[str, np.ndarray]
_HEADLINE_DIGITS = {"db": ".1f", "efficiency": ".1%"}


class Part(NamedTuple):
    picture: Picture
    grids: tuple[Grid, ...] = ()
    note: str = ""


def target_headlines(sources: Sources) -> Iterator[tuple[str, str]]:
    """The figures of the files or else of the latest design. A classifier has only its accuracy."""
    verified, made = sources.context.verified.result, sources.context.designs[-1].result
    for step, accuracy in list(sources.accuracies.items())[-1:]:
        if not (made and made.accuracies and made.accuracies.scored_by):
            yield f"Test accuracy ({step})", f"{accuracy:.2%}"
            return
        latest = verified.read_back if verified and verified.read_back else made.accuracies
        for key, value in latest.metrics().items():
            prefix, _, name = key.partition("_")
            if prefix in ("test", "readback") and name != "accuracy":
                digits = _HEADLINE_DIGITS.get(name.rpartition("_")[2], ".4g")
                yield f"{label(name)}, {step}", f"{value:{digits}}"


def target_chapter(sources: Sources) -> Chapter:
    context = sources.context
    if not sources.accuracies:
        return Chapter("Accuracy")
    figure = training.accuracy_by_step(sources.accuracies)
    pictures = [sources.picture("accuracy", figure, "The design that each step left.")]
    exhibits, whose = _exhibits(sources)
    parts = [draw(sources, exhibits, whose) for name, draw in _DRAWINGS.items() if name in exhibits]
    notes = [part.note for part in parts if part.note]
    if notes and (trained := context.trained.result) and trained.repeated_test_samples:
        notes[-1] += (
            f" Another {trained.repeated_test_samples:,} test samples were left out, as they are "
            "training samples too."
        )
    if not context.design.has_readout and sources.test and context.dataset.is_specification:
        notes.append(
            "The pairs say what the optics must do, so none is held out: every figure is that of "
            "the pairs that were trained on."
        )
    pictures += [part.picture for part in parts]
    grids = [grid for part in parts for grid in part.grids]
    return Chapter(sources.worded("Accuracy"), pictures, grids, notes)


def _exhibits(sources: Sources) -> tuple[Exhibits, str]:
    """Those that `verify` saved or, without them, the design's own. Then whose they are."""
    context = sources.context
    if saved := sources.saved_by_verify:
        return saved, "the written files"
    if not sources.test:
        return {}, ""
    from hwflow.report.responses import exhibits

    return exhibits(context.design, context.dataset), "the latest design"


def _confusion(sources: Sources, exhibits: Exhibits, whose: str) -> Part:
    counts, classes = exhibits["confusion"], sources.context.design.classes
    figure = training.confusion_matrix(counts, classes)
    rows = [
        (name, f"#{n}", f"{total:,}", f"{counts[n, n] / total:.2%}" if total else "–")
        for n, (name, total) in enumerate(zip(classes, counts.sum(1), strict=True))
    ]
    return Part(
        sources.picture("confusion", figure, f"The test set, classified by {whose}."),
        (Grid("", ["Class", "Number", "Samples", "Correct"], rows),),
        f"The data is {Path(sources.context.flow.data.source).name}, with {counts.sum():,} test "
        f"samples. Always guessing the commonest class scores "
        f"{counts.sum(1).max() / counts.sum():.2%}.",
    )


def _numbers(sources: Sources, exhibits: Exhibits, whose: str) -> Part:
    design, (wanted, given) = sources.context.design, exhibits["numbers"]
    figure = targets.parity(wanted, given, design.classes)
    columns = zip(design.classes, exhibits["rms_errors"].tolist(), design.target.scale, strict=True)
    rows = [(name, shown("", error), shown("", spread)) for name, error, spread in columns]
    return Part(
        sources.picture("numbers", figure, f"The test set's numbers, as given by {whose}."),
        (Grid("", ["Number", "RMS error", "Standard deviation in training"], rows),),
        f"The data is {Path(sources.context.flow.data.source).name}. Always giving the mean has an "
        "R² of 0.",
    )


def _light(sources: Sources, exhibits: Exhibits, whose: str) -> Part:
    inputs, wanted, given = (exhibits[name] for name in ("inputs", "wanted", "given"))
    if stack := sources.context.design.free_space:
        figure = targets.planes(inputs, wanted, given, stack.optics.wavelengths_um)
    else:
        figure = targets.ports(wanted, given)
    caption = f"The light that is wanted, and that of {whose}, each up to its own peak."
    caption += " Brightness is the amplitude, and hue the phase." * np.iscomplexobj(given)
    return Part(sources.picture("light", figure, caption))


def _coupling(sources: Sources, exhibits: Exhibits, whose: str) -> Part:
    caption = f"The share of each input's power that each target's field takes, from {whose}."
    return Part(sources.picture("coupling", targets.coupling(exhibits["coupling"]), caption))


_DRAWINGS: dict[str, Callable[[Sources, Exhibits, str], Part]] = {
    "confusion": _confusion,
    "numbers": _numbers,
    "coupling": _coupling,
    "given": _light,
}
