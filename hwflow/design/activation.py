"""What a layer's electronics make of its detectors' readings. `nn/activation.py` computes it."""

from dataclasses import dataclass

FORMULAS = {
    "square": "r**2 + offset",
    "identity": "x",
    "softplus": "log(1 + exp(x))",
    "relu": "max(x, 0)",
    "leaky_relu": "x if x > 0, else p[0] * x",
    "clip": "min(max(x, p[0]), p[1])",
    "elu": "p[1] * (x if x > 0, else p[0] * (exp(x / p[2]) - 1))",
    "gelu": "x * (1 + erf(x / sqrt(2))) / 2",
    "gelu_tanh": "x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2",
    "silu": "x / (1 + exp(-x))",
    "mish": "x * tanh(log(1 + exp(x)))",
    "hard_swish": "x * min(max(x / 6 + 0.5, 0), 1)",
    "tanh": "tanh(x)",
    "sigmoid": "1 / (1 + exp(-x))",
    "hard_sigmoid": "min(max(p[0] * x + p[1], 0), 1)",
    "softsign": "x / (1 + abs(x))",
}
"""Of x = r + offset, where r is a detector's reading. p are the activation's parameters."""

_USUAL_PARAMETERS = {
    "leaky_relu": (0.01,),
    "clip": (0.0, 6.0),
    "elu": (1.0, 1.0, 1.0),
    "hard_sigmoid": (1 / 6, 0.5),
}


@dataclass(frozen=True)
class Activation:
    """The function from a layer's readings to the values that it passes on.

    Attributes:
        name: A key of `FORMULAS`.
        parameters: The p of its formula.
        reference: With this, the last value is this constant. That output has no port, and the
            next layer reads signed values against the field that it becomes.

    Example:
        >>> Activation.named("leaky_relu").parameters
        (0.01,)
    """

    name: str
    parameters: tuple[float, ...] = ()
    reference: float | None = None

    def __post_init__(self) -> None:
        if self.name not in FORMULAS:
            raise ValueError(f"'{self.name}' is no activation")
        if len(self.parameters) != (count := len(_USUAL_PARAMETERS.get(self.name, ()))):
            raise ValueError(f"{self.name} takes {count} parameters")

    @classmethod
    def named(cls, name: str) -> "Activation":
        """The activation with the parameters that torch gives it by default."""
        return cls(name, _USUAL_PARAMETERS.get(name, ()))


SOFTPLUS, SQUARE = Activation("softplus"), Activation("square")


def usual_activation(is_last: bool) -> Activation:
    """That of a layer which names none: softplus between layers, and powers as class scores."""
    return SQUARE if is_last else SOFTPLUS
