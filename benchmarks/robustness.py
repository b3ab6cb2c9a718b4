"""Time `robustness` on a network of `sparse-mnist`'s shape, beside the release.

The release trains and prunes it, briefly and on random images, and both trees then try that one
run. A trial costs the same whatever the network has learnt.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from _release import Command, Goal, Python, Row, compare, released_tree, run

TRIALS = 100
"""At each of the flow's four values of σ, for each of four designs. The default is 1,000."""
WRITE_IMAGES = """
import numpy
rng = numpy.random.default_rng(0)
labels = numpy.arange(3000) % 10
images = rng.random((10, 28, 28))[labels] + rng.random((3000, 28, 28))
images = (127 * images).astype("uint8")
numpy.savez("images.npz", x_train=images[:2000], y_train=labels[:2000],
            x_test=images[2000:], y_test=labels[2000:])
"""
BRIEFLY = ("train.epochs=1", "prune.rounds=10", "prune.final_epochs=1", "compile.epochs=1")
OPEN_RUN = """
import importlib
from hwflow.flow import run_step
step = importlib.import_module("hwflow.flow.steps.robustness")
run_step("run", "robustness", ["robustness.trials=2", "robustness.chips=0"])
"""
"""It loads the kernels, and leaves the run with no simulated chips, which the trees treat apart."""
TRY = 'run_step("run", "robustness", ["robustness.trials={}"])'
HOLD_CURVES = f"""
curves, held = step._phase_curves, []
step._phase_curves = lambda *arguments: held.extend(arguments) or {{}}
step._pdk_errors = step.write_table = lambda *arguments: {{}}
{TRY.format(TRIALS)}
"""
"""Runs the rest of the step, and keeps back what it hands to the curves."""


def make_run(folder: Path) -> None:
    settings = " ".join(f"--set {each}" for each in ("data.source=images.npz", *BRIEFLY))
    steps = Command(f"train sparse-mnist -o run {settings}"), Command("prune run --remove-ps")
    with released_tree() as released:
        for step in Python(WRITE_IMAGES), *steps:
            run(step, folder, released)


if __name__ == "__main__":
    with TemporaryDirectory() as shared:
        make_run(Path(shared))
        copy = Python(f"import shutil; shutil.copytree({str(Path(shared, 'run'))!r}, 'run')")
        curves = Python("curves(*held)", before=OPEN_RUN + HOLD_CURVES)
        whole = Python(TRY.format(TRIALS), before=OPEN_RUN)
        compare(
            [
                Row(f"curves, {TRIALS} trials", curves, Goal(must=4, aim=10), setup=[copy]),
                Row(f"whole step, {TRIALS} trials", whole),
            ]
        )
