"""Train a perceptron in torch, put it on meshes, prune it to a budget, and read its GDS back.

torch needs the package onnxscript to write ONNX.
"""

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
imported = import_file("digits.onnx", run, ["data.source=digits"])
print(f"The exact meshes have {imported['heaters']:,} heaters.")
print(f"They agree with torch on {imported['agreement']:.1%} of the test images.")

run_step(run, "prune", ["prune={remove_ps: true, budget: {heaters: 500}}"])
run_step(run, "export-gds")
read_back = run_step(run, "verify")
print(
    f"The pruned chip has {read_back['heaters']} heaters, and its GDS scores "
    f"{read_back['readback_accuracy']:.1%}, against torch's {imported['model_test_accuracy']:.1%}."
)
