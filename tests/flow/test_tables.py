"""With `model: {kind: mesh}` and nothing else, a table is learnt as well as a linear model can."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hwflow.data import load_dataset
from hwflow.flow import Run
from hwflow.nn import Network
from hwflow.nn.features import encode, fit_features
from tests.commands import hwflow, write_flow


def learn(folder, samples, labels, command="train"):
    np.savez(folder / "table.npz", x=samples, y=labels)
    (folder / "flow.yaml").write_text("{controls: null, data: {source: table.npz}}")
    metrics, _ = hwflow(command, folder / "flow.yaml", "-o", folder / "run")
    return metrics, load_dataset(Run(folder / "run").flow().data, seed=0)


def clouds(counts, apart):
    labels = np.repeat([0, 1], counts)
    return np.random.default_rng(0).normal(size=(len(labels), 3)) + apart * labels[:, None], labels


def test_two_clouds_that_mirror_each_other_are_told_apart_by_the_written_files(tmp_path):
    metrics, _ = learn(tmp_path, *clouds([50, 50], apart=6), command="run")
    assert metrics["train"]["test_accuracy"] == metrics["verify"]["readback_accuracy"] == 1


def test_a_small_table_comes_near_logistic_regression(tmp_path):
    metrics, data = learn(tmp_path, *load_wine(return_X_y=True))
    linear = make_pipeline(StandardScaler(), LogisticRegression())
    linear.fit(data.train.samples, data.train.labels)
    assert metrics["test_accuracy"] >= linear.score(data.test.samples, data.test.labels) - 0.06


def test_a_rare_class_is_not_given_up(tmp_path):
    metrics, data = learn(tmp_path, *clouds([4000, 100], apart=1.2))
    scores = Network(Run(tmp_path / "run").design())(torch.from_numpy(data.test.samples))
    balanced = balanced_accuracy_score(data.test.labels, scores.argmax(1))
    assert metrics["test_balanced_accuracy"] == pytest.approx(balanced)
    assert balanced > 0.75
    hwflow("report", tmp_path / "run")
    assert f"{balanced:.2%}" in (tmp_path / "run/report/report.html").read_text("utf-8")


def test_columns_are_standardised_before_they_are_rounded():
    table = np.column_stack([1e9 + np.array([-1.0, 0, 1]), np.full(3, 0.1)])
    fields = encode(torch.from_numpy(table), fit_features(table, None, with_reference=False))
    np.testing.assert_allclose(fields, [[-(1.5**0.5), 0], [0, 0], [1.5**0.5, 0]], atol=1e-6)


def test_an_accuracy_budget_holds_the_balanced_accuracy_of_uneven_classes(tmp_path):
    samples, labels = clouds([900, 100], apart=1.2)
    np.savez(tmp_path / "table.npz", x=samples, y=labels)
    flow, run = write_flow(tmp_path, data={"source": "table.npz"}), tmp_path / "run"
    hwflow("train", flow, "-o", run)
    for step in ("prune", "export-gds"):
        hwflow(step, run)
    made = Run(run).metrics()["compile"]
    plain, balanced = made["validation_accuracy"], made["validation_balanced_accuracy"]
    assert plain != balanced
    budget = "--set=prune.budget={{accuracy: {}}}".format
    assert f"scores {balanced:.4f} on validation" in hwflow("verify", run, budget(1), code=3)[1]
    hwflow("verify", run, budget(balanced))


def test_test_samples_that_repeat_training_samples_are_counted_on_the_report(tmp_path):
    (x, y), (fresh, classes) = clouds([50, 50], apart=6), clouds([10, 10], apart=7)
    test = {"x_test": np.vstack([fresh + 0.5, x[:7]]), "y_test": np.r_[classes, y[:7]]}
    np.savez(tmp_path / "table.npz", x_train=x, y_train=y, **test)
    flow, run = write_flow(tmp_path, data={"source": "table.npz"}), tmp_path / "run"
    assert hwflow("train", flow, "-o", run)[0]["repeated_test_samples"] == 7
    hwflow("report", run)
    assert "Another 7 test samples" in (run / "report" / "report.html").read_text("utf-8")
