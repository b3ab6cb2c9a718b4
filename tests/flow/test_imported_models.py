"""A perceptron or masks from elsewhere, with data, as a whole run."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor

from hwflow.config.data import Data
from hwflow.data import load_dataset
from hwflow.errors import InputError
from hwflow.flow import Run, import_file, run_flow, run_step
from hwflow.flow.predict import predict
from hwflow.lab import SimulatedBench, bring_up, classify
from tests.importing.graphs import save_sklearn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
DIGITS = ["data.source=digits", "compile=null"]
QUICKLY = {"solver": "lbfgs", "max_iter": 40, "random_state": 0}


def flat(split):
    return split.samples.reshape(len(split), -1).astype(float)


def digits_model(folder, prepare=lambda x: x, relabel=lambda y: y):
    train = load_dataset(Data()).train
    model = MLPClassifier((12,), **QUICKLY).fit(prepare(flat(train)), relabel(train.labels))
    return save_sklearn(folder / "digits.onnx", model), model


@pytest.fixture
def table(tmp_path):
    """Three named classes of three signed features, a tanh network for them, and its settings."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=300)
    samples = rng.normal(3 * np.eye(3)[labels] - 1, 0.8)
    np.savez(tmp_path / "table.npz", x=samples, y=np.array(["ash", "elm", "oak"])[labels])
    model = MLPClassifier((2,), "tanh", alpha=1, **QUICKLY).fit(samples, labels)
    file = save_sklearn(tmp_path / "table.onnx", model, "Tanh")
    return file, model, [f"data.source={tmp_path / 'table.npz'}"]


def test_the_design_gives_the_models_own_probabilities(tmp_path):
    file, model = digits_model(tmp_path)
    metrics, test = import_file(file, tmp_path / "run", DIGITS), load_dataset(Data()).test
    assert metrics["widths"] == [64, 12, 10] and metrics["agreement"] == 1
    assert metrics["test_accuracy"] == pytest.approx(model.score(flat(test), test.labels))
    np.save(tmp_path / "new.npy", test.samples[:40])
    told = predict(Run(tmp_path / "run"), [tmp_path / "new.npy"])["predictions"]
    wanted = model.predict_proba(flat(test)[:40])
    assert [int(row["class"]) for row in told] == wanted.argmax(1).tolist()
    np.testing.assert_allclose([row["probability"] for row in told], wanted.max(1), atol=1e-3)


@pytest.mark.parametrize(
    ("trained_on", "advice"),
    [
        ({"prepare": lambda x: 16 * x}, "imported.input_scale=16.0"),
        ({"prepare": lambda x: 2 * x - 1}, "imported.input_mean=0.5"),
        ({"prepare": lambda x: (x - x.mean(0)) / (x.std(0) + (x.std(0) == 0))}, "input_std=data"),
        ({"relabel": lambda y: (y + 1) % 10}, 'imported.classes=["9", "0", "1",'),
    ],
)
def test_a_mismatch_is_refused_with_the_settings_that_mend_it(tmp_path, trained_on, advice):
    file, _ = digits_model(tmp_path, **trained_on)
    with pytest.raises(InputError, match=re.escape(advice)) as refusal:
        import_file(file, tmp_path / "run", DIGITS)
    assert not (tmp_path / "run" / "import").exists()
    words = shlex.split(re.search(r"with (--set .*?)\. [A-Z]", str(refusal.value))[1])
    assert import_file(file, tmp_path / "run", DIGITS + words[1::2])["test_accuracy"] > 0.88


def test_a_model_for_other_data_is_refused_unless_the_check_is_off(tmp_path):
    file, _ = digits_model(tmp_path, relabel=lambda y: np.random.default_rng(0).permutation(y))
    with pytest.raises(InputError, match="no better than guessing"):
        import_file(file, tmp_path / "run", DIGITS)
    with pytest.raises(InputError, match=r"takes 64 values, and a sample .* has 13"):
        import_file(file, tmp_path / "run", ["data.source=sklearn-wine"])
    with pytest.raises(InputError, match=r"Give data\.source too"):
        import_file(file, tmp_path / "run", ["imported.input_scale=16"])
    assert import_file(file, tmp_path / "run", [*DIGITS, "imported.check=false"])["agreement"] == 1


def test_an_import_goes_on_through_a_whole_flow_to_a_bench(tmp_path, table):
    (file, model, settings), run = table, tmp_path / "run"
    import_file(file, run, [*settings, "train.batch_size=256"])
    assert list(Run(run).metrics()) == ["import", "compile"]
    more = ["controls=null", "calibrate.epochs=30", "robustness={trials: 2, sigmas_pi: [0.02]}"]
    metrics = run_flow(run / "flow.yaml", run, more)
    assert "train" not in metrics and "perceptron" in (run / "report/report.html").read_text()
    assert metrics["verify"]["readback_accuracy"] == metrics["import"]["model_test_accuracy"] > 0.9
    assert metrics["verify"]["readback_agreement"] == 1
    hidden, last = json.loads((run / "export-gds/electronics.json").read_text())["mesh"]["layers"]
    assert (hidden["activation"]["formula"], last["activation"]["formula"]) == ("tanh(x)", "x")

    bench, samples = SimulatedBench(run, chip=1), 3 * np.eye(3) - 1
    bring_up(run, bench)
    assert model.predict(samples).tolist() == [0, 1, 2]
    assert classify(run, bench, samples) == ["ash", "elm", "oak"]


def test_a_flow_imports_again_when_its_file_changes_and_outlives_that_file(tmp_path, table):
    (file, model, settings), run = table, tmp_path / "run"
    import_file(file, run, [*settings, "compile=null"])
    model.coefs_[1] *= 2
    save_sklearn(file, model, "Tanh")
    run_step(run, "export-gds")
    run_flow(run / "flow.yaml", run, until="import")
    assert [path.name for path in sorted((run / "superseded").iterdir())] == [
        "export-gds-1",
        "import-1",
    ]
    file.unlink()
    moved = shutil.move(run, tmp_path / "moved")
    assert "export-gds" in run_flow(Path(moved, "flow.yaml"), moved, until="export-gds")
    assert not Path(moved, "superseded", "import-2").exists()


def test_a_regressor_gives_its_numbers_in_their_own_units(tmp_path):
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(200, 2))
    np.savez(
        tmp_path / "d.npz",
        x=samples,
        y=(wanted := 3 * np.abs(samples[:, 0]) + 2 * samples[:, 1] + 4),
    )
    model = MLPRegressor(hidden_layer_sizes=(6,), **QUICKLY).fit(samples, wanted)
    settings = [f"data.source={tmp_path / 'd.npz'}", "data.target=numbers", "compile=null"]
    import_file(save_sklearn(tmp_path / "m.onnx", model), tmp_path / "run", settings)
    np.save(tmp_path / "new.npy", samples[:9])
    told = predict(Run(tmp_path / "run"), [tmp_path / "new.npy"])["predictions"]
    numbers = [value for row in told for value in row["numbers"].values()]
    np.testing.assert_allclose(numbers, model.predict(samples[:9]), atol=1e-2)


def test_with_no_data_a_model_is_drawn_and_its_files_are_checked(tmp_path, table):
    import_file(table[0], tmp_path / "run")
    run_step(tmp_path / "run", "export-gds")
    assert run_step(tmp_path / "run", "verify")["fidelity"] > 0.999


@pytest.fixture
def bars(tmp_path):
    """Images that are bright at the top or at the bottom, and a mask too weak to move the light."""
    rng = np.random.default_rng(0)
    labels, images = rng.integers(2, size=120), rng.uniform(0, 0.3, (120, 8, 8))
    images[labels == 0, 5:] += 0.6
    images[labels == 1, :3] += 0.6
    np.savez(tmp_path / "bars.npz", x=images, y=np.array(["low", "top"])[labels])
    np.save(tmp_path / "mask.npy", rng.uniform(0, 0.5, (1, 8, 8)))
    return [f"data.source={tmp_path / 'bars.npz'}", "model.optics.spacing_um=50", "train.epochs=20"]


def test_masks_get_a_fitted_readout_and_stay_as_they_are(tmp_path, bars):
    run = tmp_path / "run"
    assert import_file(tmp_path / "mask.npy", run, bars)["test_accuracy"] == 1
    assert np.array_equal(Run(run).design().free_space.phase_rad, np.load(tmp_path / "mask.npy"))
    metrics = run_flow(run / "flow.yaml", run, ["quantize={levels: 8}"], until="verify")
    assert metrics["verify"]["readback_accuracy"] == 1
    np.save(tmp_path / "new.npy", np.repeat([[0.9] * 3 + [0.1] * 5], 8, 0).T)
    assert predict(Run(run), [tmp_path / "new.npy"])["predictions"][0]["class"] == "top"


def test_masks_are_read_where_their_maker_put_the_detectors(tmp_path, bars):
    arguments = tmp_path / "mask.npy", tmp_path / "run"
    top_first = [*bars, "imported.detectors=[[0, 3, 2], [6, 3, 2]]"]
    with pytest.raises(InputError, match=re.escape('imported.classes=["top", "low"]')):
        import_file(*arguments, top_first)
    assert (
        import_file(*arguments, [*top_first, "imported.classes=[top, low]"])["test_accuracy"] == 1
    )
    with pytest.raises(InputError, match="lie within the 8 × 8 pixels"):
        import_file(*arguments, [*bars, "imported.detectors=[[0, 3, 2], [7, 3, 2]]"])
