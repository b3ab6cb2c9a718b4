"""The report's comparison of the design with its controls."""

from collections.abc import Iterator

from hwflow.flow.report_sources import Sources
from hwflow.report.page import Chapter, Grid, label, shown

_TITLE = "Controls"


def controls_warning(sources: Sources) -> str:
    controlled = sources.context.controlled.result
    return controlled.warning(sources.context.benched.result) if controlled else ""


def controls_headlines(sources: Sources) -> Iterator[tuple[str, str]]:
    if not (controlled := sources.context.controlled.result):
        return
    if controlled.sampling_error:
        yield "Sampling error", f"±{controlled.shown(controlled.sampling_error)}"
    with_no_optics = (controlled.linear_test_accuracy, controlled.no_optics_test_accuracy)
    if scores := [score for score in with_no_optics if score is not None]:
        yield "With no optics", controlled.shown(max(scores))
    if (untrained := controlled.untrained_optics_test_accuracy) is not None:
        yield "With untrained optics", controlled.shown(untrained)
    yield "Electronic weights", f"{controlled.electronic_weights:,}"


def controls_chapter(sources: Sources) -> Chapter:
    context = sources.context
    if not (controlled := context.controlled.result):
        missing = (
            "Nothing here shows that the optics help. hwflow controls scores electronics with no "
            "optics, and with untrained optics."
        )
        return Chapter(_TITLE, notes=[missing] * context.has_data)
    made = context.designs[-1].result
    validation = made.accuracies.validation_merit if made and made.accuracies else None
    entries = [
        ("This design", validation, controlled.design_accuracy, controlled.electronic_weights),
        *((c.description, c.validation, c.test, c.weights) for c in controlled.controls),
    ]
    rows = [
        (name, *("–" if s is None else controlled.shown(s) for s in scores), shown("", weights))
        for name, *scores, weights in entries
    ]
    header = [label(controlled.scored_by), "Validation", "Test", "Electronic weights"]
    note = "Each control was trained on the same samples and tuned on validation data."
    if controlled.sampling_error:
        note += (
            f" On {controlled.test_samples:,} test samples, the design's score has a standard "
            f"error of ±{controlled.shown(controlled.sampling_error)}."
        )
    return Chapter(_TITLE, (), [Grid("", header, rows)], [note])
