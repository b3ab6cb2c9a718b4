import logging
import tracemalloc

import numpy as np
import pytest
import torch

from hwflow.config.data import Data
from hwflow.data import load_dataset
from hwflow.data.unlabelled import read_samples
from hwflow.errors import InputError
from hwflow.nn.features import encode, fit_features

RNG = np.random.default_rng(0)
VALUES, LABELS = RNG.uniform(size=(40, 3)).round(4), np.arange(40) // 10


@pytest.fixture
def load(tmp_path):
    def write_and_load(header, *columns, encoding="utf-8", screened=True, **settings):
        lines = [",".join(map(str, row)) for row in zip(*columns, strict=True)]
        (tmp_path / "table.data").write_text("\n".join([header, *lines]), encoding)
        source = Data(source=str(tmp_path / "table.data"), **settings)
        return load_dataset(source, screened=screened)

    return write_and_load


def labelled(data):
    splits = data.train, data.validation, data.test
    pairs = (pair for s in splits for pair in zip(s.samples.tolist(), s.labels, strict=True))
    return sorted((sample, data.classes[label]) for sample, label in pairs)


def expected(labels=LABELS):
    return sorted(zip(VALUES.tolist(), map(str, labels), strict=True))


@pytest.mark.parametrize(
    ("header", "settings", "columns"),
    [
        ("# label,a,b,c", {}, ("a", "b", "c")),
        ("# made today\n# label a b c", {}, ("a", "b", "c")),
        ("y,400,410,420", {}, ("400", "410", "420")),
        ("y,0,1,2", {}, ("0", "1", "2")),
        ("", {"label_column": 1}, ()),
        (",a,b,c", {"label_column": 1}, ("a", "b", "c")),
    ],
)
def test_labels_that_come_first_are_found_and_logged(load, caplog, header, settings, columns):
    caplog.set_level(logging.INFO, "hwflow")
    data = load(header, LABELS, *VALUES.T, **settings)
    assert labelled(data) == expected() and data.columns == columns
    assert "the labels are in column" in caplog.text and "4 classes: 0, 1, 2, 3" in caplog.text


def test_a_class_called_target_does_not_make_its_row_a_header(load):
    labels = np.array(["clutter", "target"])[LABELS % 2]
    assert labelled(load("", *VALUES.T, labels)) == expected(labels)


def test_two_rows_a_class_are_enough_to_train_and_test_on(load, caplog):
    data = load("a,label", [1, 2, 7, 8], [0, 0, 1, 1])
    assert sorted([*data.train.samples[:, 0], *data.test.samples[:, 0]]) == [1, 2, 7, 8]
    assert "validates as well" in caplog.text


def test_windows_accents_are_read(load):
    labels = np.array(["Käse", "Müsli"])[LABELS % 2]
    assert labelled(load("größe,b,c,label", *VALUES.T, labels, encoding="cp1252")) == expected(
        labels
    )


def test_rows_with_no_label_are_all_named(load):
    labels = [*LABELS[:37], "NaN", "", "NA"]
    with pytest.raises(InputError, match="no label in column 'label' on line 39, 40, 41"):
        load("a,b,c,label", *VALUES.T, labels)


def test_a_number_is_one_class_however_it_is_written_among_names(load):
    labels = np.array(["1", "1.0", "cat", "dog"])[LABELS]
    assert load("a,b,c,label", *VALUES.T, labels).classes == ("1", "cat", "dog")


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (np.arange(40) // 2 * 10, "column 5 has 20 different values in 40 rows"),
        ([0] * 38 + [3, 16], "could be in column 1 or in column 5"),
    ],
)
def test_a_last_column_that_is_no_label_is_refused(load, last, message):
    with pytest.raises(InputError, match=message):
        load("", LABELS, *VALUES.T, last)


@pytest.mark.parametrize(
    ("heading", "numbers"),
    [
        ("n", np.arange(40) + 101),
        ("n", RNG.permutation(40)),
        ("Sample ID", np.arange(40) * 7),
        ("#", np.arange(40)),
    ],
)
def test_row_numbers_are_no_feature(load, heading, numbers):
    data = load(f"{heading},a,b,c,label", numbers, *VALUES.T, LABELS)
    assert labelled(data) == expected() and data.columns == ("a", "b", "c")


def test_remarks_are_neither_features_nor_labels(load):
    remarks = np.array(["checked", "", "again"])[LABELS % 3]
    assert labelled(load("a,b,c,kind,Remarks", *VALUES.T, LABELS, remarks)) == expected()


def test_row_numbers_stay_for_a_design_that_expects_them(load):
    table = "Id,a,b,c,label", np.arange(40), *VALUES.T, LABELS
    whole = load(*table, screened=False)
    assert whole.columns == ("Id", "a", "b", "c") and whole.fingerprint != load(*table).fingerprint


def test_a_table_keeps_digits_that_single_precision_loses(load, tmp_path):
    hertz = 193.4e12 + 1e3 * RNG.permutation(40)
    assert sorted(x for (x,), _ in labelled(load("", hertz, LABELS))) == sorted(hertz)
    found = read_samples(tmp_path / "table.data", Data(label_column=2), (1,))
    assert [sample.item() for _, sample in found] == hertz.tolist()


def test_a_table_of_digits_takes_a_few_times_its_size_in_memory(tmp_path):
    path = tmp_path / "pixels.csv"
    np.savetxt(path, RNG.integers(0, 10, (2000, 500)), "%d", ",")
    settings = Data(source=str(path), label_column=1)
    load_dataset(settings)  # Imports what it needs.
    tracemalloc.start()
    load_dataset(settings)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3.5 * path.stat().st_size


def test_labels_with_underscores_are_names(load):
    labels = np.array(["1_1", "11", "1_2", "12"])[LABELS]
    assert labelled(load("a,b,c,label", *VALUES.T, labels)) == expected(labels)


def test_the_index_of_a_filtered_frame_that_was_saved_twice_is_no_feature(load):
    data = load(",Unnamed: 0,a,b,c,label", range(40), np.arange(40) ** 2, *VALUES.T, LABELS)
    assert labelled(data) == expected()


def test_headings_beside_as_many_unheaded_columns_are_no_title(load):
    data = load(",,a,label", LABELS, np.arange(40) % 10, VALUES[:, 0], LABELS)
    assert data.columns == ("a",)


def test_two_columns_headed_as_labels_are_both_named(load, caplog):
    load("class,a,target", LABELS, VALUES[:, 0], LABELS % 2)
    assert "could be in column 'class' or in column 'target'" in caplog.text


def test_a_packed_table_is_standardised_as_its_doubles_are(load):
    whole = np.column_stack([RNG.permutation(40) * 1500 - 30_000, RNG.integers(0, 200, 40)])
    packed = load("a,b,label", *whole.T, LABELS).train.samples
    assert packed.dtype == np.int16
    fields = encode(torch.from_numpy(packed), fit_features(packed, None, with_reference=False))
    doubles = packed.astype(float)
    assert fields.numpy() == pytest.approx((doubles - doubles.mean(0)) / doubles.std(0), abs=1e-6)
