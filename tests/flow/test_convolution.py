import pytest

from tests.commands import hwflow, write_flow

OPTICS = {
    "convolution": {"kernels": 8, "kernel_size": 3, "stride": 2},
    "binning": 2,
    "response": "sqrt",
}
FLOW = {
    "process": "etched-silica",
    "model": {"kind": "diffractive", "optics": OPTICS},
    "train": {"epochs": 4, "learning_rate": 0.02, "augment": {"flip": True}},
    "quantize": {"levels": 16},
    "masks": {"readback_oversample": 2},
    "prune": None,
    "compile": None,
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("convolution")
    metrics, _ = hwflow("run", write_flow(folder, **FLOW), "-o", folder / "run")
    return folder / "run", metrics


def test_the_files_read_back_with_a_refitted_linear_layer(run):
    metrics = run[1]
    # Four epochs leave the linear layer far from its best, which the refit must then reach.
    assert 0.3 < metrics["train"]["thin_model_test_accuracy"] < 0.85
    assert metrics["verify"]["readback_accuracy"] > 0.9
    assert metrics["verify"]["photons_per_image"] > 0


def test_a_convolutions_mask_is_not_pruned(run):
    assert "nothing to prune" in hwflow("prune", run[0], code=2)[1]


def test_a_mask_too_wide_for_its_process_is_refused_before_training(tmp_path):
    lenses = OPTICS["convolution"] | {"focal_um": 3e6, "lens_diameter_um": 1e6}
    optics = OPTICS | {"convolution": lenses, "pitch_um": 100}
    flow = write_flow(tmp_path, **FLOW | {"model": {"kind": "diffractive", "optics": optics}})
    assert "mm wide" in hwflow("train", flow, "-o", tmp_path / "run", code=3)[1]
