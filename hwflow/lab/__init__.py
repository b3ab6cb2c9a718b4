"""Bring a made chip up from detector powers alone.

    bench = SimulatedBench("runs/first-chip", chip=0)     or any object with `measure`
    bring_up("runs/first-chip", bench)
    classify("runs/first-chip", bench, samples)

`job.py` joins the stages: `plan.py`, `fitting.py`, and then `retraining.py` or, for a chip with no
encoder, `matching.py`. `guard.py` holds a bench to the chip's limits, and `notebook.py` keeps the
readings and the results. `mesh.py` sets a calibrated mesh to other matrices.
"""

from hwflow.lab.bringing_up import bring_up, classify
from hwflow.lab.mesh import CalibratedMesh
from hwflow.lab.simulated import SimulatedBench

__all__ = ["CalibratedMesh", "SimulatedBench", "bring_up", "classify"]
