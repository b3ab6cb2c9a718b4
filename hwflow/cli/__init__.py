"""The `hwflow` command. Anything slow to import is imported inside the command that needs it."""

from hwflow.cli.commands import main

__all__ = ["main"]
