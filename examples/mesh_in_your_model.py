"""Train a Clements mesh inside an ordinary torch model, then read off its heaters."""

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

from hwflow.nn import ClementsMesh


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Linear(64, 16)
        self.mesh = ClementsMesh(16)

    def forward(self, pixels: Tensor) -> Tensor:
        """A class's score is the power at its output port."""
        return self.mesh(self.encoder(pixels)).abs().square()[:, :10]


digits = load_digits()
pixels, labels = torch.tensor(digits.data / 16, dtype=torch.float32), torch.tensor(digits.target)
torch.manual_seed(0)
train, test = torch.randperm(len(labels)).split(1400)
model = Classifier()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for batch in train.repeat(20).split(100):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(pixels[batch]), labels[batch]).backward()
    optimizer.step()

accuracy = (model(pixels[test]).argmax(1) == labels[test]).float().mean()
circuit = model.mesh.circuit()
print(f"test accuracy {accuracy:.3f}")
print(f"{len(circuit)} heaters draw {circuit.power_mw(power_per_pi_mw=25).sum():.0f} mW")
