"""What a command shows: its metrics on stdout, and everything else on stderr."""

import json
import logging
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import click

from hwflow.errors import HwflowError, InputError

_MOST_ITEMS_SHOWN = 12
_INTERRUPTED = 130


def report_on(work: Callable[[], dict[str, Any]], as_json: bool, verbose: bool) -> None:
    """Do `work`, then print its metrics, or its failure in words with the right exit code."""
    logger, handler = logging.getLogger("hwflow"), _Echo()
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    logger.addHandler(handler)
    try:
        with redirect_stdout(sys.stderr):
            metrics = work()
    except HwflowError as error:
        _fail(str(error), error.exit_code, as_json, getattr(error, "metrics", {}))
    except OSError as error:
        is_usage = isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError)
        _fail(str(error), (InputError if is_usage else HwflowError).exit_code, as_json)
    except (MemoryError, RuntimeError) as error:
        # Torch reports a failed allocation as a RuntimeError, on the CPU and on a GPU.
        if isinstance(error, RuntimeError) and not re.search(
            "out of memory|allocate memory", str(error)
        ):
            raise
        _fail("Out of memory. Use a smaller model or batch.", HwflowError.exit_code, as_json)
    except KeyboardInterrupt:
        _fail("Interrupted. The same command resumes.", _INTERRUPTED, as_json)
    else:
        click.echo(json.dumps(metrics)) if as_json else _show(metrics)
    finally:
        logger.removeHandler(handler)


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up at each call, as a progress bar replaces the stream while it shows.
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def _fail(message: str, code: int, as_json: bool, metrics: dict[str, Any] | None = None) -> None:
    click.echo(f"Error: {message}", err=True)
    if as_json:
        click.echo(json.dumps((metrics or {}) | {"error": message}))
    sys.exit(code)


def _show(metrics: dict[str, Any], title: str = "") -> None:
    """Plain values as a list, like mappings side by side, and all else in sections."""
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, highlight=False, emoji=False)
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
        tables.append(Table(*rows[0], box=SIMPLE_HEAD))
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
        _show(section, f"{title} {key}".strip())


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
