"""A sweep's points laid out for a terminal."""

import json
from typing import Any

import click

from hwflow.cli.display import show


def show_sweep(metrics: dict[str, Any]) -> None:
    """A line for each point with its means and spreads, then where the rest is."""
    chosen = metrics["chosen"] or {}
    for point in metrics["points"]:
        number, runs = point["point"], len(point["runs"])
        marks = ["chosen"] * (number == chosen.get("point"))
        marks += ["front"] * (number in metrics["pareto"] and bool(metrics["costs"]))
        marks += [f"{point['done']} of {runs} done"] * (point["done"] < runs)
        values = " ".join(
            f"{key}={json.dumps(value, ensure_ascii=False)}"
            for key, value in point["values"].items()
        )
        click.echo(f"{number:>3}  {values}" + f"  ({', '.join(marks)})" * bool(marks))
        for column, spread in point["figures"].items():
            deviation = f" ± {spread['std']:.2g}" if spread["std"] else ""
            click.echo(f"       {column:<44} {spread['mean']:,.5g}{deviation}")
    counts = f"{metrics['done']} of {metrics['runs']} done, {len(metrics['failed'])} failed"
    show({"runs": counts} | {key: metrics[key] for key in ("chosen_by", "table", "page")})
