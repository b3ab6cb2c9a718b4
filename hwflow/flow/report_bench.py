"""The report's figures of the chips or masks that were brought up, which head the page."""

from collections.abc import Iterator

from hwflow.flow.report_sources import Sources, grids_of
from hwflow.report.page import Chapter


def bench_headlines(sources: Sources) -> Iterator[tuple[str, str]]:
    if not (benched := sources.context.benched.result):
        return
    where = "on the bench" if benched.driver else "on a simulated bench"
    if benched.bench_accuracy is not None:
        yield f"Accuracy {where}", f"{benched.bench_accuracy:.2%}"
        if (count := len(benched.chips or benched.benches or ())) > 1:
            yield (
                f"Worst of {count} {'chips' if benched.chips else 'benches'}",
                f"{benched.worst_bench_accuracy:.2%}",
            )
    if benched.bench_balanced_accuracy is not None:
        yield f"Balanced accuracy {where}", f"{benched.bench_balanced_accuracy:.2%}"
    if benched.bench_fidelity is not None:
        yield f"Fidelity {where}", f"{benched.bench_fidelity:.4f}"
    if benched.bench_power_mw is not None:
        yield f"Heaters' power {where}", f"{benched.bench_power_mw / 1000:,.3g} W"


def bench_chapter(sources: Sources) -> Chapter:
    context, notes = sources.context, []
    if (benched := context.benched.result) and benched.benches:
        notes.append(
            "Each simulated bench was built from the written files, with hidden errors. It was "
            f"brought up from {benched.readings:,} frames alone, then tested through its camera."
        )
    elif benched:
        whose = "The chip" if benched.driver else "Each simulated chip"
        notes.append(
            f"{whose} was brought up from its detectors' powers alone, in at most "
            f"{benched.readings:,} readings, and then tested through those detectors."
        )
        if benched.unknown_port_phases:
            notes.append(
                "Powers cannot show the phase of an input or an output. The fidelity is that of "
                f"the complex matrix with those {benched.unknown_port_phases} phases at their "
                "best, and a lab that needs them must trim them with an interferometer."
            )
    tables = grids_of(context.benched)
    if (calibrated := context.calibrated.result) and calibrated.camera:
        notes.append(
            f"hwflow calibrate was given {calibrated.camera.frames:,} frames of one bench. Its "
            "scores are those of the frames of validation images, before and after the refit."
        )
        notes += calibrated.camera.out_of_line
        tables += grids_of(context.calibrated, without=["out_of_line"])
    return Chapter("Bring-up", (), tables, notes)
