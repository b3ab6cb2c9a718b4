"""The settings of a network of MZI meshes."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat

from hwflow.config.schema import Section

MAX_PORTS = 2048

Topology = Literal["svd", "clements", "reck", "butterfly"]


class Mesh(Section):
    """Layers of MZI meshes, with detectors and electronics between them."""

    topology: Topology = "svd"
    """What a layer is. `svd` is any matrix, as U·Σ·V† on two Clements meshes. `clements` and `reck`
    are one unitary, as a rectangle or a triangle. `butterfly` is one unitary of log₂N stages."""
    hidden: tuple[Annotated[int, Field(ge=1, le=MAX_PORTS)], ...] = Field((), max_length=32)
    """Widths of the layers between the inputs and the classes."""
    activation: Literal[
        "softplus", "relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "sigmoid", "identity"
    ] = "softplus"
    """What the electronics between two layers apply to each detector's modulus plus its offset."""
    fft_side: int | None = Field(8, ge=1, le=45)
    """Images enter as the central square of their shifted FFT, of this side; null sends the pixels
    themselves. Tables, and a cascade's camera values, always enter as they are."""
    reference: bool = True
    """Light one more input with a constant field. Detectors read a modulus, so without it a sample
    and its negative score alike. A cascade's camera values have a trained bias instead."""
    trained_detectors: bool = True
    """Give each detector a trained gain and offset. Otherwise a layer has one gain."""
    encoder: Literal["tree", "phase", "none"] = "tree"
    """How a layer's input fields are made from its one laser. A `tree` of MZIs makes any fields,
    with 2N − 1 heaters for N inputs. `phase` makes e^{i(a·x + b)} from each value x, with N
    heaters. `none` gives each input a port, and needs a source that holds their phases."""
    initial_phase_rad: NonNegativeFloat = 0.1
    """Phases start evenly spread from zero to this. Pruning needs them near zero. A butterfly's
    MZIs start this far above an even split."""
