"""The failures that hwflow explains to its user, each with the exit code it ends in."""

from typing import Any


class HwflowError(Exception):
    """A step could not finish."""

    exit_code = 1


class InputError(HwflowError, ValueError):
    """A setting or a file that the user gave cannot be used."""

    exit_code = 2


class DesignCheckError(HwflowError):
    """The design cannot be made, or the written files fail a check."""

    exit_code = 3

    def __init__(self, message: str, metrics: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.metrics = metrics or {}
        """What the step measured before it failed."""
