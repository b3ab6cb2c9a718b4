"""The devices of a PDK laid out for a terminal."""

from typing import Any

from hwflow.cli.display import plain_console

_SLOPES = {
    "per_nm_wavelength": "per nm of\nwavelength",
    "per_k": "per K",
    "per_nm_width": "per nm of\nwidth",
    "per_nm_thickness": "per nm of\nthickness",
}


def show_devices(summary: dict[str, Any]) -> None:
    """For each device: its source, how far to trust it, and its figures with their slopes."""
    from rich.box import SIMPLE_HEAD
    from rich.table import Column, Table

    console = plain_console()
    for name, device in summary["devices"].items():
        console.print(f"{name}: {device['source']}", style="bold")
        for sentence in (device["trust"], *device["notes"]):
            console.print(sentence)
        if sigma_rad := device["phase_sigma_rad"]:
            console.print(f"All on a chip share an unknown phase, of σ = {sigma_rad:.2g} rad.")
        slopes = device["sensitivities"]
        headings = ["value", *(_SLOPES.values() if slopes else ())]
        table = Table(
            Column(overflow="fold"),
            *(Column(heading, justify="right", overflow="fold") for heading in headings),
            box=SIMPLE_HEAD,
            show_edge=False,
        )
        for key, value in device["figures"].items():
            changes = [f"{slopes[key][unit]:.2g}" for unit in _SLOPES] if key in slopes else []
            table.add_row(key, f"{value:.5g}", *changes)
        console.print(table, "")
    if assumed := summary["assumed_devices"]:
        console.print(f"Assumed, with no data behind them: {', '.join(assumed)}.", style="bold")
