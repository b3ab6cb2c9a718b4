"""Sources whose targets are numbers, images or fields."""

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from hwflow.config.data import Data
from hwflow.data import load_dataset
from hwflow.errors import InputError

RNG = np.random.default_rng(0)
FIELDS = RNG.normal(size=(3, 4, 5)) + 1j * RNG.normal(size=(3, 4, 5))


def load(path, **settings):
    return load_dataset(Data(source=str(path), **settings))


def in_proportion(found, given):
    return np.allclose(found * np.linalg.norm(given), given * np.linalg.norm(found), atol=1e-4)


def test_a_tables_numbers_stay_with_their_rows_and_are_no_features(tmp_path):
    rows = [f"{n / 4};{10 - n / 2};{n % 3};{n * 1.5}".replace(".", ",") for n in range(40)]
    (tmp_path / "t.csv").write_text("\n".join(["x;Load (kN);z;heat", *rows]))
    data = load(tmp_path / "t.csv", target_columns=["heat", 2])
    assert (data.columns, data.classes) == (("x", "z"), ("heat", "Load (kN)"))
    assert len(data.train) + len(data.validation) + len(data.test) == 40
    for split in data.train, data.validation, data.test:
        x = split.samples[:, 0]
        np.testing.assert_allclose(split.labels, np.column_stack([6 * x, 10 - 2 * x]))
    assert data.target.offset == pytest.approx(data.train.labels.mean(0))


def test_folders_are_named_by_their_images_number(tmp_path):
    for number in np.arange(20):
        (folder := tmp_path / f"{number % 4 - 1.5}").mkdir(exist_ok=True)
        pixels = np.array([[50 * (number % 4), number]] * 2, np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    train = load(tmp_path, target="numbers").train
    np.testing.assert_allclose(train.labels[:, 0], train.samples[:, 0, 0] * 5.1 - 1.5, atol=1e-3)


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_fields_in_any_unit_are_all_trained_on(tmp_path, unit):
    np.savez(tmp_path / "f.npz", x=unit * FIELDS, y=FIELDS[::-1] / unit)
    data = load(tmp_path / "f.npz", target="fields")
    assert data.test is data.train and data.target.shape == (4, 5)
    assert in_proportion(data.train.samples, FIELDS)
    assert in_proportion(data.train.labels[:, 0], FIELDS[::-1])


@pytest.mark.parametrize(
    ("x", "y", "target", "message"),
    [
        (FIELDS, FIELDS[:2], "fields", "one target a sample"),
        (FIELDS, FIELDS[:, 0], "fields", r"shaped \(samples, rows, columns\)"),
        (FIELDS, FIELDS * [[[1]], [[0]], [[1]]], "modes", "target 1 .* is dark"),
        (FIELDS * [[[1]], [[1]], [[np.nan]]], FIELDS, "modes", "finite, and number 2"),
        (FIELDS, FIELDS, "images", "must be real numbers"),
        (FIELDS, FIELDS, "classes", "data.target"),
        (FIELDS[0].real, np.arange(4.0), "numbers", "too few"),
        (RNG.normal(size=(30, 2)), np.ones(30), "numbers", "the same for all"),
        (RNG.normal(size=(30, 2)), RNG.normal(size=30), "classes", "data.target"),
    ],
)
def test_unfit_arrays_are_explained(tmp_path, x, y, target, message):
    np.savez(tmp_path / "f.npz", x=x, y=y)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "f.npz", target=target)


def test_matlab_counts_square_fields_along_the_last_axis(tmp_path):
    inputs = FIELDS[:, :, :4]
    by_wavelength = np.stack([inputs[::-1], 2 * inputs], 1)
    stored = {"x": inputs.transpose(1, 2, 0), "y": by_wavelength.transpose(2, 3, 1, 0)}
    savemat(tmp_path / "f.mat", stored)
    train = load(tmp_path / "f.mat", target="fields").train
    assert in_proportion(train.samples, inputs) and in_proportion(train.labels, by_wavelength)


def test_the_bundled_modes_and_their_spots_are_each_orthonormal():
    train = load("hermite-gauss").train
    for fields in train.samples.reshape(6, -1), train.labels.reshape(6, -1):
        np.testing.assert_allclose(fields @ fields.conj().T, np.eye(6), atol=3e-3)
