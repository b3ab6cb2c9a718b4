"""The power report laid out for a terminal."""

from typing import Any

from hwflow.cli import display

_BELOW = "stage_times_s", "sources", "designs", "power_by_layer_mw", "power_by_kind_mw", "assumed"
_IN_WORDS = {"comparison": "Against digital hardware", "not_included": "Not included"}


def show_power(metrics: dict[str, Any]) -> None:
    """The single figures, the verdict, the system's two tables, and then the rest."""
    from rich.box import SIMPLE_HEAD
    from rich.table import Column, Table

    from hwflow.report.system.grids import parts_grid, varied_grid

    console = display.plain_console()
    apart = {*_BELOW, *_IN_WORDS, "parts", "varied"}
    display.show({key: value for key, value in metrics.items() if key not in apart})
    for key, title in _IN_WORDS.items():
        console.print(f"\n{title}", style="bold")
        for sentence in metrics[key]:
            console.print(sentence)
    for grid in parts_grid(metrics["parts"]), varied_grid(metrics["varied"]):
        name, *others = grid.header
        columns = Column(name, no_wrap=True), *(Column(each, overflow="fold") for each in others)
        table = Table(*columns, box=SIMPLE_HEAD, show_edge=False, collapse_padding=True)
        for row in grid.rows:
            table.add_row(*row)
        console.print(f"\n{grid.title}", style="bold")
        console.print(table)
    for key in _BELOW:
        if metrics.get(key):
            display.show(metrics[key], key)
