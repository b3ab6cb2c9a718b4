"""Print pip constraints that hold every direct dependency at its lower bound.

PyTorch is left to constraints.txt: the oldest release comes with several gigabytes of CUDA.
"""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
for requirement in project["project"]["dependencies"]:
    name, lowest = requirement.split(">=")
    if name != "torch":
        print(f"{name}=={lowest}")
