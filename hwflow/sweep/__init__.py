"""Run a flow over values and seeds, and compare the designs that come of it."""

from hwflow.sweep.runner import run_sweep, summarise_sweep

__all__ = ["run_sweep", "summarise_sweep"]
