"""Train a perceptron in torch, put it on meshes, read its GDS back, and prune it to a budget."""

from pathlib import Path

import torch
from torch import nn

from hwflow.config.data import Data
from hwflow.data import load_dataset
from hwflow.flow import import_file, run_step

# hwflow's own split, so that the model never sees the test samples. Pixels run from 0 to 1.
train = load_dataset(Data(source="digits")).train
images, labels = torch.from_numpy(train.samples), torch.from_numpy(train.labels)
torch.manual_seed(0)
model = nn.Sequential(nn.Flatten(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(300):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
torch.onnx.export(model.eval(), (images[:1],), "digits.onnx", verbose=False)

run = Path("runs/digits")
print(import_file("digits.onnx", run, ["data.source=digits"]))
run_step(run, "prune", ["prune={remove_ps: true, budget: {heaters: 500}}"])
run_step(run, "export-gds")
print(run_step(run, "verify"))
