"""What a command shows: its metrics on stdout, and everything else on stderr."""

import io
import json
import logging
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import click

from hwflow.cli import display
from hwflow.errors import HwflowError, InputError

_INTERRUPTED = 130


def report_on(
    work: Callable[[], dict[str, Any]],
    as_json: bool,
    verbose: bool = False,
    show: Callable[[dict[str, Any]], None] = display.show,
) -> None:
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
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A pipe on Windows cannot take a π, nor any stream a file name that is not Unicode.
            sys.stdout.reconfigure(errors="backslashreplace")
        click.echo(json.dumps(metrics)) if as_json else show(metrics)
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
