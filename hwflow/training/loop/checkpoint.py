"""The state of training between two epochs, in one safetensors file."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn

from hwflow.training.loop.adam import Adam
from hwflow.training.loop.beta_lasso import BetaLasso


@dataclass
class State:
    model: nn.Module
    optimizers: list[Adam | BetaLasso]
    best: dict[str, Tensor] = field(default_factory=dict)
    """The model's state at its best epoch so far."""
    best_merit: float = -math.inf
    history: list[dict[str, float]] = field(default_factory=list)
    l1: float = 0.0
    """The L1 weight, which a power cap moves."""

    def save(self, path: Path) -> None:
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        tensors |= {f"best/{name}": value for name, value in self.best.items()}
        for owner, weight, moments in self._weights():
            tensors |= {f"{owner}/{name}": value for name, value in moments.get(weight, {}).items()}
        header = json.dumps([self.best_merit, self.history, self.l1])
        copies = {name: value.cpu().contiguous().clone() for name, value in tensors.items()}
        unfinished = path.with_suffix(".partial")
        unfinished.write_bytes(save(copies, metadata={"progress": header}))
        unfinished.replace(path)

    def load(self, path: Path) -> None:
        owners: dict[str, dict[str, Tensor]] = defaultdict(dict)
        with safe_open(path, "pt") as file:
            self.best_merit, self.history, self.l1 = json.loads(file.metadata()["progress"])
            for key in list(file.keys()):
                owner, name = key.split("/", 1)
                # A tensor would keep the file mapped, and Windows could not then replace it.
                owners[owner][name] = file.get_tensor(key).clone()
        self.model.load_state_dict(owners.pop("model"))
        self.best = owners.pop("best", {})
        for owner, weight, moments in self._weights():
            for name, value in owners[owner].items():
                # Fused Adam needs each moment on its weight's device, and in its memory layout.
                place = torch.empty_like(weight) if value.ndim else weight.new_empty(())
                moments[weight][name] = place.copy_(value)

    def _weights(self) -> Iterator[tuple[str, Tensor, dict[Tensor, dict[str, Tensor]]]]:
        """Each optimised weight, with its name in the file and its optimiser's moments."""
        for number, optimizer in enumerate(self.optimizers):
            weights = (weight for group in optimizer.param_groups for weight in group["params"])
            for index, weight in enumerate(weights):
                yield f"{number}.{index}", weight, optimizer.state
