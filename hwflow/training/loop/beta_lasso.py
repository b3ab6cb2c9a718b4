"""SGD-β-Lasso (Neyshabur 2020), as the OD²NN paper's Eq. 9 and 10 apply it to phases."""

from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import ParamsT

from hwflow.errors import InputError


class BetaLasso(torch.optim.Optimizer):
    """A torch optimiser that drives weights to exactly zero.

    A step is w ← w − η(∇ + λ·sign w), after which every |w| < βλ becomes zero.

    Args:
        params: The parameters, as for any optimiser.
        lr: η, the learning rate.
        l1: λ, the weight of the L1 penalty.
        beta: β. The threshold βλ is in the parameters' own unit, and is not scaled by η.
        momentum: Above zero, ∇ is SGD's running sum of gradients.

    Example:
        >>> import torch
        >>> from hwflow.training import BetaLasso
        >>> phase_rad = torch.tensor([0.001, 1.0], requires_grad=True)
        >>> phase_rad.square().sum().backward()
        >>> BetaLasso([phase_rad], lr=0.1, l1=1e-4, beta=50).step()
        >>> phase_rad.count_nonzero().item()
        1
    """

    def __init__(
        self, params: ParamsT, lr: float, l1: float, beta: float, momentum: float = 0.0
    ) -> None:
        settings = {"lr": lr, "l1": l1, "beta": beta, "momentum": momentum}
        if negative := [name for name, value in settings.items() if not value >= 0]:
            raise InputError(f"BetaLasso's {' and '.join(negative)} must be zero or more.")
        super().__init__(params, settings)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for weight in group["params"]:
                if (gradient := weight.grad) is None:
                    continue
                if group["momentum"]:
                    if not self.state[weight]:
                        self.state[weight]["velocity"] = torch.zeros_like(weight)
                    gradient = self.state[weight]["velocity"].mul_(group["momentum"]).add_(gradient)
                weight.sub_(group["lr"] * gradient.add(weight.sign(), alpha=group["l1"]))
                weight.mul_(weight.abs() >= group["beta"] * group["l1"])
        return loss
