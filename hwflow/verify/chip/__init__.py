"""The matrices of an extracted chip, and where it departs from its design."""

from hwflow.verify.chip.read_back import MIN_FIDELITY, ChipReadBack, read_back_chip

__all__ = ["MIN_FIDELITY", "ChipReadBack", "read_back_chip"]
