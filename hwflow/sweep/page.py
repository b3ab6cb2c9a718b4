"""A sweep's page, and its figures as files."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from hwflow.report.figures import comparison as figures
from hwflow.report.figures import style
from hwflow.report.figures.comparison import Mark
from hwflow.report.page import Chapter, Grid, Page, Picture, label, shown, write_page
from hwflow.sweep.comparison import LATEST_DESIGN, Comparison, Contender, Score
from hwflow.sweep.plan import Plan, as_text
from hwflow.sweep.summary import PAGE_FILE, control_columns, headline_columns

_PIXELS_PER_INCH = 130


def write_sweep_page(comparison: Comparison, plan: Plan, folder: Path) -> None:
    (folder / "figures").mkdir(exist_ok=True)
    for name in ("pareto", "scores"):
        for outdated in (folder / "figures").glob(f"{name}.*"):
            outdated.unlink()
    chapters = [_failures(comparison)]
    if score := comparison.score:
        with style.styled():
            chapters = [
                _fronts(comparison, score, folder),
                _points(comparison, score, plan, folder),
                *chapters,
            ]
    settings = yaml.safe_dump(plan.flow, sort_keys=False, allow_unicode=True)
    title, description = f"Sweep of {plan.name}", plan.flow.get("description", "")
    page = Page(
        title, description, dict(_headlines(comparison)), chapters, settings, _warning(comparison)
    )
    write_page(page, folder / PAGE_FILE)


def _headlines(comparison: Comparison) -> Iterator[tuple[str, str]]:
    contenders = comparison.contenders
    if chosen := comparison.chosen:
        yield "Chosen on validation data", f"Point {chosen.number}"
        yield from ((key, as_text(value)) for key, value in chosen.point.items())
        for column in headline_columns(comparison):
            yield _heading(column), _mean_and_spread(chosen, column)
    done = sum(len(each.finished) for each in contenders)
    yield "Runs done", f"{done} of {sum(len(each.findings) for each in contenders)}"


def _warning(comparison: Comparison) -> str:
    if not ((chosen := comparison.chosen) and (score := comparison.score)):
        return ""
    controls = [column for column in control_columns(comparison) if chosen.spread(column)]
    best = max(controls, key=chosen.mean, default=None)
    if best is None or chosen.mean(best) < chosen.mean(score.test):
        return ""
    return (
        f"A control does at least as well as the chosen point. {_heading(best)} is "
        f"{_mean_and_spread(chosen, best)}, against {_mean_and_spread(chosen, score.test)}."
    )


def _fronts(comparison: Comparison, score: Score, folder: Path) -> Chapter:
    if not (comparison.costs and comparison.chosen):
        return Chapter("Pareto fronts")
    panels = {}
    for cost in comparison.costs:
        front = comparison.front([cost])
        marks = [_mark(each, score, each in front, cost) for each in comparison.contenders]
        panels[_heading(cost)] = list(filter(None, marks))
    figure = figures.pareto_fronts(panels, *_axis(score))
    caption = (
        "Means and standard deviations over the seeds, numbered by point. No other point matches "
        "a blue one in this cost and beats it on validation data."
    )
    path = style.save(figure, folder / "figures" / "pareto")
    picture = Picture(path, caption, round(figure.get_figwidth() * _PIXELS_PER_INCH))
    return Chapter("Pareto fronts", [picture])


def _points(comparison: Comparison, score: Score, plan: Plan, folder: Path) -> Chapter:
    columns, front = headline_columns(comparison), comparison.front(comparison.costs)
    rows = [
        [
            str(each.number),
            *(as_text(each.point[key]) if key in each.point else "–" for key in plan.varied_keys),
            f"{len(each.finished)} of {len(each.findings)}",
            *(_mean_and_spread(each, column) for column in columns),
            "chosen" if each is comparison.chosen else "front" * (each in front),
        ]
        for each in comparison.contenders
    ]
    header = ["Point", *plan.varied_keys, "Seeds done", *map(_heading, columns), ""]
    marks = [_mark(each, score, each is comparison.chosen) for each in comparison.contenders]
    figure = figures.scores_by_point(list(filter(None, marks)), *_axis(score))
    picture = Picture(
        style.save(figure, folder / "figures" / "scores"),
        "Means and standard deviations over the seeds. The chosen point is blue.",
        round(figure.get_figwidth() * _PIXELS_PER_INCH),
    )
    notes = [
        f"The choice and the fronts follow the mean of {score.validation}, among the points whose "
        "seeds all finished. The test set has no part in them. A point is marked 'front' where no "
        "other is as good in that score and in all the costs at once."
    ]
    if plan.seeds < 3:
        notes.append("Differences between points may be chance. --seeds 3 or more shows how far.")
    return Chapter("Points", [picture], [Grid("", header, rows)], notes)


def _failures(comparison: Comparison) -> Chapter:
    findings = [finding for each in comparison.contenders for finding in each.findings]
    failed = [f"{each.trial.name}: {each.error}" for each in findings if each.status == "failed"]
    notes = ["Each run's log is in logs/. The same command tries them again."] * bool(failed)
    return Chapter("Failed runs", notes=notes, failure="\n\n".join(failed))


def _mark(
    contender: Contender, score: Score, stands_out: bool, cost: str | None = None
) -> Mark | None:
    validation, test = contender.spread(score.validation), contender.spread(score.test)
    if not (validation and test):
        return None
    place = contender.spread(cost) if cost else None
    return Mark(
        name=str(contender.number),
        values=", ".join(map(as_text, contender.point.values())),
        x=place.mean if place else contender.number,
        x_std=place.std if place else None,
        validation=validation.mean,
        test=test.mean,
        test_std=test.std,
        stands_out=stands_out,
    )


def _axis(score: Score) -> tuple[str, bool]:
    """The score's name for an axis, and whether it is a share."""
    return label(score.name), _is_share(score.name)


def _heading(column: str) -> str:
    step, _, name = column.partition(".")
    is_plain = step in (LATEST_DESIGN, "controls") or name.startswith(step)
    return label(name) if is_plain else f"{label(name)}, from {step}"


def _mean_and_spread(contender: Contender, column: str) -> str:
    if (spread := contender.spread(column)) is None:
        return "–"
    key = column.rpartition(".")[2]
    values = [spread.mean, spread.std] if spread.std else [spread.mean]
    if not _is_share(key):
        values = [float(f"{value:.{n}g}") for value, n in zip(values, (4, 2), strict=False)]
    return "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}".join(shown(key, value) for value in values)


def _is_share(key: str) -> bool:
    return shown(key, 1.0).endswith("%")
