"""Gather whatever steps the run holds into one page, and save each figure for a paper."""

from collections.abc import Iterator
from dataclasses import fields

from hwflow.flow.declarations import ReportContext
from hwflow.flow.directory import as_yaml
from hwflow.flow.report_bench import bench_chapter, bench_headlines
from hwflow.flow.report_controls import controls_chapter, controls_headlines, controls_warning
from hwflow.flow.report_optics import (
    error_pictures,
    faults_of_chips,
    layout_chapter,
    masks_chapter,
    optics_headlines,
)
from hwflow.flow.report_sources import Sources, grids_of, table_of
from hwflow.flow.report_system import devices_chapter, system_chapter, system_headlines
from hwflow.flow.report_target import target_chapter, target_headlines
from hwflow.flow.results import Reported
from hwflow.flow.results.studies import Settling, WholeSystem
from hwflow.report.chip_picture import write_chip_svg
from hwflow.report.device_table import assumed_cells
from hwflow.report.figures import pruning, robustness, style, training
from hwflow.report.page import Chapter, Grid, Page, Picture, shown, write_page

PAGE_FILE = "report.html"


def run(context: ReportContext) -> Reported:
    sources, flow = Sources(context), context.flow
    (context.folder / "figures").mkdir()
    writers = (
        layout_chapter,
        bench_chapter,
        controls_chapter,
        target_chapter,
        _imported,
        _training,
        masks_chapter,
        _pruning,
        _chip,
        devices_chapter,
        _power,
        system_chapter,
        _robustness,
        _checks,
        _assumed,
    )
    with style.styled():
        chapters = [write(sources) for write in writers]
    settings = as_yaml(flow)
    headlines = {sources.worded(name): value for name, value in _headlines(sources)}
    page = Page(
        flow.name, flow.description, headlines, chapters, settings, controls_warning(sources)
    )
    write_page(page, context.folder / PAGE_FILE)
    figures = sorted({path.stem for path in (context.folder / "figures").iterdir()})
    return Reported(page=f"report/{PAGE_FILE}", figures=figures)


def _headlines(sources: Sources) -> Iterator[tuple[str, str]]:
    context = sources.context
    yield from bench_headlines(sources)
    yield from target_headlines(sources)
    made = context.designs[-1].result
    if made and made.accuracies and made.accuracies.test_balanced_accuracy is not None:
        yield "Balanced accuracy (design)", f"{made.accuracies.test_balanced_accuracy:.2%}"
    yield from controls_headlines(sources)
    if (trials := context.trials.result) and trials.chips and not context.benched.result:
        yield "Simulated chips, before bring-up", f"{trials.uncalibrated_accuracy:.2%}"
    chip = exported.chip if (exported := context.exported_gds.result) else None
    if chip:
        yield "Heaters", f"{chip.heaters:,}"
    if power := context.power.result:
        yield "Static power", f"{power.static_power_mw / 1000:,.3g} W"
    yield from system_headlines(sources)
    if chip and chip.die_width_mm and not chip.core_only:
        yield "Die", f"{chip.die_width_mm:.1f} × {chip.die_height_mm:.1f} mm"
    yield from optics_headlines(sources)
    verdict = "passed" if context.verified else "not run"
    verdict = "out of date" if sources.are_checks_outdated else verdict
    yield "Checks", "failed" if _failures(sources) else verdict


def _imported(sources: Sources) -> Chapter:
    return Chapter("Imported design", grids=grids_of(sources.context.imported))


def _training(sources: Sources) -> Chapter:
    tables = {made.kind.step: table_of(made, "history.csv") for made in sources.context.designs}
    histories = {step: table for step, table in tables.items() if table}
    pictures = []
    if histories:
        figure = training.learning_curves(histories)
        pictures.append(
            sources.picture("learning", figure, "Training, and the fine-tuning after it.")
        )
    return Chapter("Training", pictures, grids_of(sources.context.trained))


def _pruning(sources: Sources) -> Chapter:
    pictures = []
    if curve := table_of(sources.context.pruned, "curve.csv"):
        figure = pruning.pruning_curve(curve, table_of(sources.context.pruned, "baseline.csv"))
        caption = "Every step that was tried. The choice was made on validation data."
        pictures.append(sources.picture("pruning", figure, caption))
        if circuits := sources.context.pruned.design().circuits:
            caption = "The surviving heaters in the Clements grids: V†, then Σ, then U."
            figure = pruning.surviving_shifters(circuits)
            pictures.append(sources.picture("shifters", figure, caption))
    return Chapter("Pruning", pictures, grids_of(sources.context.pruned))


def _chip(sources: Sources) -> Chapter:
    context, pictures = sources.context, []
    folder, svg = context.exported_gds.folder, context.folder / "figures" / "chip.svg"
    gds = folder / "chip.gds"
    # gdstk can crash on a damaged file, so it reads only what export-gds left.
    is_as_written = context.exported_gds and gds.is_file() and not context.exported_gds.is_altered
    if is_as_written and write_chip_svg(gds, context.pdk, svg):
        caption = "The polygons of chip.gds: guides blue, heaters red, metal yellow."
        pictures.append(Picture(svg, caption))
    elif (folder / "chip.png").is_file():
        pictures.append(Picture(folder / "chip.png", "The preview that export-gds drew."))
    title = "Chip" if context.design.layers else "Mask set"
    return Chapter(
        title, pictures, grids_of(sources.context.compiled, sources.context.exported_gds)
    )


def _power(sources: Sources) -> Chapter:
    power, in_next_chapter = sources.context.power, []
    if power.result and power.result.system:
        in_next_chapter = [
            "not_included",
            *(f.name for f in fields(WholeSystem) + fields(Settling)),
        ]
    return Chapter("Power and area", grids=grids_of(power, without=in_next_chapter))


def _robustness(sources: Sources) -> Chapter:
    pictures, band = [], "Lines are means, and bands run from the 5th to the 95th percentile."
    if curves := table_of(sources.context.trials, "curves.csv"):
        caption = f"Gaussian errors in the heaters' phases. {band}"
        pictures.append(sources.picture("robustness", robustness.phase_errors(curves), caption))
    pictures += error_pictures(sources, band)
    context = sources.context
    # A calibration from frames is told of under Bring-up.
    calibrated = [context.calibrated] if context.design.layers else []
    return Chapter("Robustness", pictures, grids_of(context.trials, *calibrated))


def _checks(sources: Sources) -> Chapter:
    notes = ["hwflow verify has not read the files back."] * (not sources.context.verified)
    failure = "\n".join(_failures(sources) + list(sources.outdated.values()))
    tables = grids_of(sources.context.verified, without=faults_of_chips(sources))
    return Chapter("Checks", (), tables, notes, failure)


def _failures(sources: Sources) -> list[str]:
    return [
        f"{each.kind.step}: {each.failure}" for each in sources.context.outcomes if each.failure
    ]


def _assumed(sources: Sources) -> Chapter:
    context, design = sources.context, sources.context.design
    templates = [context.pdk] * bool(design.layers) + [context.process] * bool(design.free_space)
    groups = [(template.name, template.assumed_values()) for template in templates]
    if design.layers:
        groups.append(("Cells with no data", assumed_cells(context.pdk)))
    if power := context.power.result:
        stated = (power.assumed or {}).items()
        groups.append(
            ("System", {key: value for key, value in stated if key.startswith("system.")})
        )
    tables = [
        Grid(title, (), [(key, shown("", value)) for key, value in values.items()])
        for title, values in groups
        if values
    ]
    notes = [f"{template.name}: {template.description}" for template in templates]
    notes += ["The results rest on these values, for which no source is named."] * bool(tables)
    return Chapter("Assumed values", (), tables, notes)
