"""Metrics laid out for a terminal."""

from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from rich.console import Console

_MOST_ITEMS_SHOWN = 12
_TARGET_FIGURES = (
    *("r2", "rms_error", "fidelity", "psnr_db", "efficiency"),
    *("insertion_loss_db", "crosstalk_db"),
)
_CONTROLS = ("linear", "no_optics", "untrained_optics")
_HEADLINES = (
    *("bench_accuracy", "worst_bench_accuracy", "bench_balanced_accuracy", "bench_fidelity"),
    *("bench_power_mw", "readings"),
    *("test_accuracy", "test_balanced_accuracy", "readback_accuracy", "uncalibrated_accuracy"),
    *("calibrated_accuracy", "photons_per_image", "energy_per_image_j"),
    *("bench_score", "bench_rms_error", "uncalibrated_score", "readback_agreement"),
    *(f"{whose}_{figure}" for whose in ("test", "readback") for figure in _TARGET_FIGURES),
    *(f"{control}_test_{kind}" for control in _CONTROLS for kind in ("accuracy", "score")),
    *("sampling_error", "electronic_weights"),
    *("phase_shifters_active", "levels", "heaters", "die_width_mm", "die_height_mm"),
    *("static_power_mw", "energy_per_inference_j", "latency_s", "files", "page"),
)


def plain_console() -> "Console":
    """One that prints names as they are, whatever brackets or colons they hold."""
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False)


def show_headlines(metrics: dict[str, dict[str, Any]]) -> None:
    """A line or two for each step of a whole run, the bench first. The report has the rest.

    Only a control that does as well as the design comes before it.
    """
    from hwflow.flow.results import Benched, Controlled

    if "controls" in metrics:
        benched = Benched.from_metrics(metrics["bench"]) if "bench" in metrics else None
        if warning := Controlled.from_metrics(metrics["controls"]).warning(benched):
            click.secho(warning, bold=True)
    lines = {
        step: "  ".join(f"{key}={_text(figures[key])}" for key in _HEADLINES if figures.get(key))
        for step, figures in sorted(metrics.items(), key=lambda item: item[0] != "bench")
    }
    show({step: line or "done" for step, line in lines.items()})


def show_predictions(metrics: dict[str, Any]) -> None:
    """A line a sample, with its name whole. Rich takes a second for each thousand rows."""
    rows = metrics["predictions"]
    answers = [[_answer(value) for key, value in row.items() if key != "input"] for row in rows]
    width = max(len(first) for first, *_ in answers)
    lines = (
        "  ".join([f"{first:{width}}", *others, row["input"]])
        for (first, *others), row in zip(answers, rows, strict=True)
    )
    click.echo("\n".join(lines))


def _answer(value: Any) -> str:
    if isinstance(value, dict):
        return "  ".join(f"{name}={number:.6g}" for name, number in value.items())
    return f"{value:.4f}" if isinstance(value, float) else value


def show(metrics: dict[str, Any], title: str = "") -> None:
    """Plain values as a list, like mappings side by side, and all else in sections."""
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    console = plain_console()
    sections = {key: value for key, value in metrics.items() if value and isinstance(value, dict)}
    records = {key: value for key, value in metrics.items() if _is_records(value)}
    tables = []
    if len(sections) == len(metrics) > 1 and len({tuple(s) for s in sections.values()}) == 1:
        tables.append(Table("", *sections, box=SIMPLE_HEAD))
        for key in next(iter(sections.values())):
            tables[-1].add_row(key, *(_text(section[key]) for section in sections.values()))
        sections = {}
    else:
        tables.append(Table(box=None, show_header=False))
        for key, value in metrics.items():
            if key not in sections | records and value not in ([], {}, None):
                tables[-1].add_row(key, _text(value))
    for rows in records.values():
        # With spaces, a long heading breaks between its words.
        tables.append(Table(*(key.replace("_", " ") for key in rows[0]), box=SIMPLE_HEAD))
        for row in rows:
            tables[-1].add_row(*map(_text, row.values()))
    if title:
        console.print(f"\n{title}", style="bold")
    for table in tables:
        for column in table.columns:
            column.overflow = "fold"
        if table.rows:
            console.print(table)
    for key, section in sections.items():
        show(section, f"{title} {key}".strip())


def _is_records(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and isinstance(value[0], dict)


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_text(item)}" for key, item in value.items())
    if isinstance(value, list):
        more = ["…"] * (len(value) > _MOST_ITEMS_SHOWN)
        apart = "\n" if any(" " in str(item) for item in value) else ", "
        return apart.join([*map(_text, value[:_MOST_ITEMS_SHOWN]), *more])
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    return "–" if value is None else f"{value:,}" if type(value) is int else str(value)
