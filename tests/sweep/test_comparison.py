"""Means, the choice and the fronts, on metrics whose answers can be read off."""

import csv

import pytest

from hwflow.config.flow import Flow
from hwflow.sweep.comparison import Comparison, Contender
from hwflow.sweep.folder import Finding
from hwflow.sweep.page import write_sweep_page
from hwflow.sweep.plan import Plan, Trial
from hwflow.sweep.summary import write_sweep_table


def run(validation, test=0.5, heaters=10, power=1.0, bench=None, name="accuracy"):
    metrics = {
        "train": {f"validation_{name}": 1 - validation, f"test_{name}": 0.0},
        "compile": {f"validation_{name}": validation, f"test_{name}": test, "heaters": heaters},
        "report-power": {"static_power_mw": power},
    }
    benched = {f"bench_validation_{name}": bench, f"bench_{name}": test}
    return metrics | ({"bench": benched} if bench else {})


def compared(*points, values=None):
    """Each point is a list of its seeds' metrics, with None for one that failed."""
    contenders = []
    for number, seeds in enumerate(points, start=1):
        point = {"description": values[number - 1] if values else number}
        findings = [
            Finding(Trial(f"r{number}", point, Flow(seed=seed)), "done", metrics)
            if metrics
            else Finding(Trial(f"r{number}", point, Flow(seed=seed)), "failed", {}, "=<i>no</i>")
            for seed, metrics in enumerate(seeds)
        ]
        contenders.append(Contender(number, findings))
    return Comparison(contenders)


def numbers(contenders):
    return [contender.number for contender in contenders]


@pytest.mark.parametrize("name", ["accuracy", "score"])
def test_the_choice_follows_the_last_designs_mean_on_validation_data(name):
    lucky = [run(0.9, test=0.99, name=name), run(0.5, test=0.99, name=name)]
    steady = [run(0.7, test=0.1, name=name), run(0.8, test=0.1, name=name)]
    comparison = compared(lucky, steady)
    assert comparison.chosen.number == 2
    spread = comparison.contenders[0].spread(comparison.score.validation)
    assert (spread.mean, spread.std) == pytest.approx((0.7, 0.08**0.5))


def test_bring_up_decides_where_every_run_has_been_through_it():
    fragile, sturdy = [run(0.9, bench=0.6)], [run(0.8, bench=0.7)]
    assert compared(fragile, sturdy).chosen.number == 2
    assert compared(fragile, sturdy, [run(0.85)]).chosen.number == 1


def test_a_point_with_a_failed_seed_is_neither_chosen_nor_on_a_front():
    comparison = compared([run(0.9), None], [run(0.6), run(0.6)])
    assert numbers([comparison.chosen, *comparison.front(comparison.costs)]) == [2, 2]


def test_fronts_of_one_cost_and_of_all():
    comparison = compared(
        [run(0.9, heaters=30, power=3)],
        [run(0.8, heaters=10, power=5)],
        [run(0.7, heaters=20, power=1)],
        [run(0.7, heaters=20, power=2)],
        [run(0.9, heaters=25, power=3)],
    )
    assert numbers(comparison.front(["compile.heaters"])) == [2, 5]
    assert numbers(comparison.front(["report-power.static_power_mw"])) == [1, 3, 5]
    assert numbers(comparison.front(comparison.costs)) == [2, 3, 5]
    assert comparison.chosen.number == 5


def test_a_users_text_stays_text_in_the_table_and_the_page(tmp_path):
    values = ["=1+1", '<script>"$x^$', -1]
    comparison = compared([run(0.9)], [run(0.8)], [None], values=values)
    plan = Plan(flow={}, vary=[{"keys": ["description"], "values": [[each] for each in values]}])
    write_sweep_table(comparison, plan.varied_keys, tmp_path)
    write_sweep_page(comparison, plan, tmp_path)
    with (tmp_path / "sweep.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["description"] for row in rows] == ["'=1+1", '<script>"$x^$', "-1"]
    assert rows[2]["error"] == "'=<i>no</i>"
    page = (tmp_path / "sweep.html").read_text("utf-8")
    assert "&lt;script&gt;" in page and '<script>"' not in page and "<i>" not in page
    assert (tmp_path / "figures" / "pareto.png").is_file()
