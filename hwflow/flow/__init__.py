"""The steps, the run directory that they fill, and the rules for what must run again."""

from hwflow.flow.directory import Run
from hwflow.flow.runner import import_file, run_flow, run_step

__all__ = ["Run", "import_file", "run_flow", "run_step"]
