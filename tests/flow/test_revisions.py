"""A step that makes something else from the same inputs must take a new revision.

Each step runs on a stored run, so a change to one seldom moves another's pin. Where a test here
fails, raise that step's revision in `flow/catalogue.py`, and add the new values under the new
number. Changing the values of a released revision would leave users' old results looking current.
"""

import hashlib

import numpy as np
import pytest
from PIL import Image

from hwflow.flow import Run, import_file, run_flow, run_step
from hwflow.flow.catalogue import STEPS
from tests.stored.archive import unpack

PINS = {
    ("import", 2): [0.50758],
    ("train", 2): [0.99006, 0.043297],
    ("prune", 2): [0.69502, 0.035555],
    ("quantize", 2): [-0.6858, 0.035555],
    ("compile", 2): [0.6858, 0.32562],
    ("export-gds", 2): ["59e72306d2a6", "141398224a30", "a1a3039446b0", "f8941ade4357"],
    ("export-masks", 2): ["0721a2ac1643", "b40f25b365a5"],
    ("verify", 2): [22, 0.7688, 0.99997, 12.378],
    ("robustness", 2): [12, 0.3, 0.84],
    ("bench", 2): [1100, 1.0],
    ("probe", 2): [1100, 5.2472, 437.07],
    ("calibrate", 2): [182.93],
    ("report-power", 2): [28, 108.86, 12.381, 15.541],
    ("controls", 2): [14, 19, 0.91086, 0.76602],
    ("report", 2): [9, 12, 6],
}
QUICK = {
    "controls": ["controls.epochs=2"],
    "robustness": [
        "robustness={trials: 2, sigmas_pi: [0.05], chips: 1, samples: 50, masks: {trials: 2}}"
    ],
}


def short_digest(content):
    return hashlib.sha256(content).hexdigest()[:12]


def near(figure):
    """Processors round differently, and training magnifies that."""
    return pytest.approx(figure, rel=5e-3, abs=2e-3)


def phase_summary(design):
    """Means that barely move with rounding, and do with any change of method."""
    masks = [np.cos(design.free_space.phase_rad).mean()] if design.free_space else []
    meshes = [np.abs(np.sin(circuit.phase_rad / 2)).mean() for circuit in design.circuits]
    return [float(mean) for mean in masks + meshes]


def made_by(step, stored):
    """A few figures and digests of what the step makes."""
    run = stored / "runs" / "cascade"
    if step == "import":
        import_file(stored / "matrix.npy", run := stored / "imported")
    elif step == "train":
        run_flow(run / "flow.yaml", run, ["train.epochs=1"], train_only=True)
    elif step in ("bench", "probe"):
        import_file(stored / "matrix.npy", run := stored / "imported")
        run_step(run, "export-gds")
        metrics = run_step(run, step, ["bench.chips=1"])
        keys = ["bench_fidelity"] if step == "bench" else ["max_voltage_v", "max_power_mw"]
        return [metrics["readings"], *(metrics[key] for key in keys)]
    elif step == "calibrate":
        metrics = run_step(stored / "runs" / "table", step, offsets=stored / "offsets.csv")
        return [metrics["static_power_mw"]]
    else:
        if step == "verify":
            # It would fail the stored port map, which gives no fibre's place.
            run_step(run, "export-gds")
        metrics = run_step(run, step, QUICK.get(step, []))
    if STEPS[step].makes_design:
        return phase_summary(Run(run).design(step))
    folder = run / step
    match step:
        case "controls":
            keys = ("electronic_weights", "linear_test_accuracy", "no_optics_test_accuracy")
            return [len(metrics), *(metrics[key] for key in keys)]
        case "export-gds":
            names = ("chip.gds", "masks.gds", "ports.csv", "pads.csv")
            return [short_digest((folder / name).read_bytes()) for name in names]
        case "export-masks":
            return [
                short_digest(Image.open(path).tobytes()) for path in sorted(folder.glob("*.png"))
            ]
        case "verify":
            keys = ("readback_accuracy", "lossy_fidelity", "worst_path_loss_db")
            return [len(metrics), *(metrics[key] for key in keys)]
        case "robustness":
            curve = metrics["mean_accuracy_by_sigma_pi"]["compiled"]
            return [len(metrics), metrics["pdk_errors"]["all"]["mean_accuracy"], curve["0"]]
        case "report-power":
            figures = metrics["designs"]["compiled"]
            keys = ("static_power_mw", "worst_path_loss_db", "die_area_mm2")
            return [len(metrics), *(figures[key] for key in keys)]
        case "report":
            page = (folder / "report.html").read_text("utf-8")
            return [len(metrics["figures"]), page.count("<h2"), page.count("<dt>")]


@pytest.mark.parametrize("step", STEPS)
def test_a_step_makes_what_its_revision_made(tmp_path, step):
    made, revision = made_by(step, unpack(tmp_path)), STEPS[step].revision
    advice = f"{step} makes {made}. Pin that under a new revision, as this file's heading says."
    pins = PINS.get((step, revision), [])
    assert made == [near(pin) if isinstance(pin, float) else pin for pin in pins], advice
