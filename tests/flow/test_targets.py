"""Numbers, images and fields, each from training to its files, report and predictions."""

import json

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.stats import unitary_group

from hwflow.config.flow import load_flow
from hwflow.data import load_dataset
from hwflow.data.beams import hermite_gauss
from hwflow.lab import SimulatedBench, bring_up, classify
from hwflow.verify.mask_files import read_mask_file
from tests.commands import hwflow

SWEEPS = ("axial_share", "depth", "tilt_px", "reflectance", "bandwidth_share", "photon_share")
ONLY_SHIFTS = {"trials": 2, "lateral_px": [1]} | {key: [] for key in (*SWEEPS, "absorption")}
ROBUSTNESS = {"trials": 2, "chips": 0, "sigmas_pi": [0.1], "masks": ONLY_SHIFTS}
MASKS = {"size": 12, "layers": 2, "spacing_um": 500}


def run_flow(folder, code=0, **sections):
    flow = {"controls": None, "robustness": ROBUSTNESS} | sections
    (folder / "flow.yml").write_text(yaml.safe_dump(flow))
    return hwflow("run", folder / "flow.yml", "-o", folder / "run", code=code)[0]


def run_masks(folder, target, x, y, epochs, optics=MASKS, **sections):
    np.savez(folder / "pairs.npz", x=x, y=y)
    own = {
        "data": {"source": "pairs.npz", "target": target},
        "model": {"kind": "diffractive", "optics": optics},
        "train": {"epochs": epochs, "learning_rate": 0.3, "electronics_learning_rate": 0.1},
        "quantize": {"levels": 32, "epochs": 0},
    }
    return run_flow(folder, **own | sections)


def predicted(folder, samples, *options):
    np.save(folder / "new.npy", samples)
    return hwflow("predict", folder / "run", folder / "new.npy", *options)[0]["predictions"]


def predicted_light(folder, samples):
    predicted(folder, samples, "-o", folder / "light.npy")
    return np.load(folder / "light.npy")


def likeness(a, b):
    return abs(np.vdot(a, b)) ** 2 / np.vdot(a, a).real / np.vdot(b, b).real


def spots(count):
    """Blurred dots on 6 × 6 pixels, and the row and column of each."""
    centres = np.random.default_rng(0).uniform(1.5, 3.5, (count, 2))
    down, across = (np.exp(-((np.arange(6) - each[:, None]) ** 2) / 2) for each in centres.T)
    return down[:, :, None] * across[:, None], centres


def test_a_mesh_learns_a_tables_numbers_and_gives_them_on_a_bench(tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    table = np.column_stack([1000 + 300 * x[:, 0] - 200 * x[:, 1], x])
    np.savetxt(tmp_path / "t.csv", table, delimiter=",", header="load,a,b", comments="")
    metrics = run_flow(
        tmp_path,
        data={"source": "t.csv", "target_columns": ["load"]},
        train={"epochs": 30},
        compile={"epochs": 2},
        calibrate={"epochs": 10},
    )
    read_back = metrics["verify"]
    assert read_back["readback_r2"] > 0.9 and "readback_accuracy" not in read_back
    assert read_back["readback_rms_error"] < 60
    by_sigma = metrics["robustness"]["mean_score_by_sigma_pi"]["compiled"]
    assert by_sigma["0.1"] < by_sigma["0"] - 0.03
    assert "numbers" in metrics["report"]["figures"]
    assert predicted(tmp_path, [[0.5, -0.25]])[0]["numbers"] == {"load": pytest.approx(1200, 0.05)}
    bring_up(tmp_path / "run", bench := SimulatedBench(tmp_path / "run"))
    assert classify(tmp_path / "run", bench, [0.5, -0.25]) == [{"load": pytest.approx(1200, 0.05)}]


def test_masks_and_a_camera_find_where_a_dot_is(tmp_path):
    images, centres = spots(120)
    metrics = run_masks(tmp_path, "numbers", images, centres, 60, MASKS | {"binning": 4})
    assert metrics["verify"]["readback_r2"] > 0.9
    found = [list(row["numbers"].values()) for row in predicted(tmp_path, images[:5])]
    np.testing.assert_allclose(found, centres[:5], atol=0.3)


def test_masks_turn_images_over_and_have_nothing_to_bring_up(tmp_path):
    images = np.zeros((2, 6, 6))
    images[0, :2, 2:4] = images[1, 4:, 2:4] = 1
    metrics = run_masks(tmp_path, "images", images, images[::-1], 3, MASKS | {"spacing_um": 2000})
    run = tmp_path / "run"
    light = predicted_light(tmp_path, images)
    fidelity = np.mean([likeness(*pair) for pair in zip(light, images[::-1], strict=True)])
    assert metrics["verify"]["readback_fidelity"] == pytest.approx(fidelity, abs=0.01)
    assert fidelity > 0.8 and metrics["verify"]["readback_psnr_db"] > 15
    exact, shifted = metrics["robustness"]["mask_errors"]
    assert shifted["mean_score"] < exact["mean_score"] - 0.05
    assert "PSNR" in (run / "report/report.html").read_text("utf-8")
    assert "no readout" in hwflow("bench", run, code=2)[1]
    assert "-o FILE.npy" in hwflow("predict", run, tmp_path / "new.npy", code=2)[1]


def test_a_mesh_learns_a_unitary_from_pairs_of_fields(tmp_path):
    unitary, inputs = (unitary_group.rvs(3, random_state=seed) for seed in (0, 1))
    np.savez(tmp_path / "pairs.npz", x=inputs, y=inputs @ unitary.T)
    metrics = run_flow(
        tmp_path,
        data={"source": "pairs.npz", "target": "fields"},
        train={"epochs": 10, "learning_rate": 0.15},
        compile={"epochs": 1},
    )
    assert metrics["verify"]["readback_fidelity"] > 0.99
    assert likeness(predicted_light(tmp_path, np.eye(3)).T, unitary) > 0.99
    by_sigma = metrics["robustness"]["mean_score_by_sigma_pi"]["compiled"]
    assert by_sigma["0.1"] < 0.95 < by_sigma["0"]


def test_a_sorters_read_back_is_what_plain_fourier_optics_make_of_its_files(tmp_path):
    modes = [hermite_gauss(16, 3, (0, order)) for order in (0, 1)]
    ports = [hermite_gauss(16, 1.5, centre_px=(0, across)) for across in (-3, 3)]
    optics = {"size": 16, "layers": 2, "spacing_um": 1500, "trained_gaps_um": [500, 4000]}
    metrics = run_masks(tmp_path, "modes", modes, ports, 4, optics, robustness=None)
    gaps_um = metrics["train"]["trained_gaps_um"]
    assert min(abs(gap_um - 1500) for gap_um in gaps_um) > 1

    def fine(planes):
        return np.pad(np.kron(planes, np.ones((4, 4))), [(0, 0), (96, 96), (96, 96)])

    frequency = np.fft.fftfreq(256, 2.0)
    axial = np.sqrt(0.532**-2 - frequency**2 - frequency[:, None] ** 2)
    folder, light = tmp_path / "run/export-masks", fine(np.array(modes))
    index = json.loads((folder / "electronics.json").read_text())["free_space"]["plate"]["index"]
    for number, gap_um in enumerate(gaps_um, 1):
        light = np.fft.ifft2(np.fft.fft2(light) * np.exp(2j * np.pi * axial * gap_um))
        if number < len(gaps_um):
            heights_um = read_mask_file(folder / f"plate-{number}.png")[0].heights_um
            light *= fine(np.exp(2j * np.pi * (index - 1) * heights_um[None] / 0.532))
    shares = abs(np.tensordot(light, fine(np.array(ports)), [(1, 2)] * 2) / 16) ** 2
    crosstalk_db = 10 * np.log10((shares.sum(1) / shares.diagonal() - 1).max())
    assert metrics["verify"]["readback_efficiency"] == pytest.approx(shares.trace() / 2, abs=0.01)
    assert metrics["verify"]["readback_crosstalk_db"] == pytest.approx(crosstalk_db, abs=1)
    assert crosstalk_db < -15 and {"coupling", "light"} <= set(metrics["report"]["figures"])


def test_the_bundled_sorter_has_six_modes_on_its_own_grid():
    flow = load_flow("mode-sorter")
    assert load_dataset(flow.data).train.samples.shape == (6, *flow.model.optics.shape)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"model": {"kind": "mesh"}}, "Set model.kind to diffractive"),
        ({"train": {"augment": {"flip": True}}}, "would move the inputs and not their targets"),
        ({"train": {"distill": {}}}, "learns from a teacher's classes"),
        ({"model": {"kind": "diffractive", "optics": {"binning": 2}}}, "Remove model.optics.binn"),
    ],
)
def test_what_has_no_meaning_for_a_hologram_is_refused(tmp_path, sections, message):
    Image.fromarray(255 * np.eye(8, dtype=np.uint8)).save(tmp_path / "line.png")
    flow = {"data": {"source": "line.png", "target": "images"}, "model": {"kind": "diffractive"}}
    assert message in run_flow(tmp_path, code=2, **flow | sections)["error"]
