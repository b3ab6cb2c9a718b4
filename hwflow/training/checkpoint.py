"""The state of training between two epochs, in one safetensors file."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer


@dataclass
class State:
    model: nn.Module
    optimizers: list[Optimizer]
    best: dict[str, Tensor] = field(default_factory=dict)
    """The model's state at its best epoch so far."""
    best_accuracy: float = -1.0
    history: list[dict[str, float]] = field(default_factory=list)
    l1: float = 0.0
    """The L1 weight, which a power cap moves."""

    def save(self, path: Path) -> None:
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        tensors |= {f"best/{name}": value for name, value in self.best.items()}
        for number, optimizer in enumerate(self.optimizers):
            for index, moments in optimizer.state_dict()["state"].items():
                tensors |= {f"{number}.{index}/{name}": value for name, value in moments.items()}
        header = json.dumps([self.best_accuracy, self.history, self.l1])
        copies = {name: value.cpu().contiguous().clone() for name, value in tensors.items()}
        unfinished = path.with_suffix(".partial")
        unfinished.write_bytes(save(copies, metadata={"progress": header}))
        unfinished.replace(path)

    def load(self, path: Path) -> None:
        owners: dict[str, dict[str, Tensor]] = defaultdict(dict)
        with safe_open(path, "pt") as file:
            self.best_accuracy, self.history, self.l1 = json.loads(file.metadata()["progress"])
            for key in list(file.keys()):
                owner, name = key.split("/", 1)
                owners[owner][name] = file.get_tensor(key)
        self.model.load_state_dict(owners.pop("model"))
        self.best = owners.pop("best", {})
        for number, optimizer in enumerate(self.optimizers):
            places = {tuple(map(int, owner.split("."))): kept for owner, kept in owners.items()}
            moments = {index: kept for (whose, index), kept in places.items() if whose == number}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
