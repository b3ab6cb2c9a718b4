"""Progress bars, on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Show a bar on a terminal while the block runs. Call what it yields after each item."""
    if not (console := Console(stderr=True)).is_terminal:
        # Older releases of rich end even a disabled bar with a blank line.
        yield lambda: None
        return
    columns = (TextColumn(label, markup=False), BarColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)
