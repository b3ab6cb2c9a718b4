import numpy as np

from hwflow.flow.results import Probed


def test_metrics_hold_pythons_own_numbers():
    """NumPy's cannot be written as JSON, and compare with a list item by item."""
    metrics = Probed(plan="plan.csv", readings=np.int64(3), max_voltage_v=np.float64(2)).metrics()
    assert [type(value) for value in metrics.values()] == [str, int, float]
