"""The kinds of number in a PDK, each with its range."""

from typing import Annotated

from pydantic import AfterValidator, Field


def _on_grid(value_um: float) -> float:
    if abs(value_um * 1000 - round(value_um * 1000)) > 1e-6:
        raise ValueError("must be a whole number of nanometres, written in µm")
    return value_um


def _even(value_um: float) -> float:
    if round(value_um * 1000) % 2:
        raise ValueError("must be an even number of nanometres, so that its half is on the grid")
    return value_um


Coordinate = Annotated[float, Field(ge=-1e5, le=1e5), AfterValidator(_on_grid)]
Length = Annotated[float, Field(ge=0.01, le=1e4), AfterValidator(_on_grid)]
Width = Annotated[Length, AfterValidator(_even)]
Amount = Annotated[float, Field(ge=1e-4, le=1e5)]
Decibels = Annotated[float, Field(ge=0, le=30)]
Rows = Annotated[int, Field(ge=1, le=16)]
LayerNumber = Annotated[int, Field(ge=0, le=65535)]
Layer = tuple[LayerNumber, LayerNumber]
