"""Start a sweep or go on with one, and write what it has found."""

import logging
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from pathlib import Path

from hwflow.config.flow import Flow, load_flow, make_flow
from hwflow.config.schema import did_you_mean, validate
from hwflow.errors import HwflowError, InputError
from hwflow.flow.catalogue import STEPS
from hwflow.flow.inputs import Inputs
from hwflow.flow.metrics import Metrics
from hwflow.flow.runner import lenders_of
from hwflow.sweep.comparison import Comparison, Contender
from hwflow.sweep.folder import Finding, SweepFolder
from hwflow.sweep.plan import PLAN_FILE, Plan, Point, Trial, Vary, axes_of, keys_set_in, read_plan
from hwflow.sweep.pool import pool
from hwflow.sweep.schedule import route_of, run_routes
from hwflow.sweep.summary import metrics_of, write_sweep_table

log = logging.getLogger(__name__)


def run_sweep(
    flow: str | Path | Flow,
    vary: Vary = (),
    seeds: int | None = None,
    folder: str | Path | None = None,
    overrides: Iterable[str] = (),
    *,
    until: str | None = None,
    workers: int | None = None,
    in_turn: bool = False,
    against: Sequence[str] = (),
    reuse: Iterable[str | Path] = (),
) -> Metrics:
    """Run a flow for every combination of values and every seed, and compare the results.

    Args:
        flow: A flow, its file or its bundled name. A sweep's folder goes on with that sweep.
        vary: The values of each dotted key. A tuple of keys varies them together, and takes a
            tuple for each value. Texts as `--vary` takes them will do too.
        seeds: The runs of each point, whose seeds count up from the flow's. By default, one.
        folder: Where the runs, the table and the page go. By default, `sweeps/<flow name>`.
        overrides: Settings for every run, as `--set` takes them.
        until: The last step to run. A later call without it does the rest.
        workers: How many runs go on at once. By default, one for each core.
        in_turn: Try one entry of `vary` after another, and keep the best value of each.
        against: Metrics, as `step.name`, to count as costs beside heaters, power and area.
        reuse: Runs outside the sweep whose steps may be copied.

    Returns:
        What `hwflow sweep --json` prints, with the `chosen` point, every one of the `points`,
        and the runs that `failed`. It raises only if no run finishes.

    Example:
        >>> from hwflow.sweep import run_sweep
        >>> vary = {"prune.budget.heaters": [30, 45]}
        >>> run_sweep("first-chip", vary, seeds=3)["chosen"]["values"]  # doctest: +SKIP
    """
    if workers is not None and workers < 1:
        raise InputError(f"A sweep needs at least one worker, not {workers}.")
    overrides, asked = list(overrides), {"vary": axes_of(vary, in_turn), "in_turn": in_turn}
    if isinstance(flow, Flow) or not Path(flow, PLAN_FILE).is_file():
        values = asked | {"flow": _flow_values(flow, overrides), "seeds": 1}
        values |= {} if seeds is None else {"seeds": seeds}
    elif any(asked.values()) or folder is not None:
        raise InputError(f"{flow} is a sweep, which goes on in place with its own values.")
    else:
        folder, stored = flow, read_plan(Path(flow))
        changed = make_flow(deepcopy(stored.flow), overrides, str(flow))
        values = dict(stored) | {"flow": keys_set_in(changed)}
        values |= {} if seeds is None else {"seeds": seeds}
    values |= {"until": until} | ({"against": against} if against else {})
    plan = validate(Plan, values, "The sweep")
    sweep = SweepFolder(Path(folder or Path("sweeps", plan.name)))
    lenders = [lender.path for lender in lenders_of(reuse)]
    _check(plan, overrides, sweep)
    with sweep.claimed(plan):
        comparison = _Sweeper(plan, sweep, lenders).run(workers)
        metrics = _write(comparison, plan, sweep.path)
    if not metrics["done"]:
        name, error = next(iter(metrics["failed"].items()))
        raise HwflowError(f"No run of the sweep finished. The first was {name}: {error}")
    return metrics


def summarise_sweep(folder: str | Path, against: Sequence[str] = ()) -> Metrics:
    """Write a sweep's table and page from the runs that it holds, and run nothing.

    Args:
        folder: The sweep, which may be unfinished, or running.
        against: Metrics, as `step.name`, to count as costs in place of the sweep's own.

    Example:
        >>> from hwflow.sweep import summarise_sweep
        >>> summarise_sweep("sweeps/first-chip", ["compile.crossings"])["pareto"]  # doctest: +SKIP
    """
    sweep, plan = SweepFolder(Path(folder)), read_plan(Path(folder))
    plan = plan.model_copy(update={"against": tuple(against) or plan.against})
    _check_costs(plan)
    comparison = _Sweeper(plan, sweep, []).explore(lambda trials: None)
    return _write(comparison, plan, sweep.path)


class _Sweeper:
    """Goes through a plan's points, and keeps what their runs hold."""

    def __init__(self, plan: Plan, folder: SweepFolder, lenders: list[Path]) -> None:
        self.plan, self.folder, self.lenders = plan, folder, lenders
        self.points: list[list[Trial]] = []
        self.findings: dict[str, Finding] = {}

    def run(self, workers: int | None) -> Comparison:
        most_points = max(len(points) for points in _first_points(self.plan))
        with pool(workers, most_points * self.plan.seeds) as doers:

            def run_trials(trials: list[Trial]) -> None:
                routes = [route_of(trial, self.folder, self.plan.until) for trial in trials]
                run_routes(routes, self.folder, doers, self.lenders, self._record)

            return self.explore(run_trials)

    def explore(self, run_trials: Callable[[list[Trial]], None]) -> Comparison:
        """Take the whole grid at once, or else each axis from the best point of the one before."""
        best: Point = {}
        for changes in _first_points(self.plan):
            points = [_changed(best, change) for change in changes]
            known = [trials[0].point for trials in self.points]
            new = [self.plan.trials(point) for point in points if point not in known]
            self.points += new
            # Each point has its first seed before any has its second.
            trials = [trial for seed in zip(*new, strict=True) for trial in seed]
            for trial in trials:
                self.findings[trial.name] = self.folder.finding(trial, self.plan.until)
            run_trials(trials)
            so_far = self._comparison()
            winner = so_far.best_of(each for each in so_far.contenders if each.point in points)
            best = winner.point if winner else best
        return self._comparison()

    def _record(self, trial: Trial, failure: str | None) -> None:
        if failure:
            self.folder.error_file(trial).write_text(failure, "utf-8", errors="replace")
            log.warning("%s failed: %s", trial.name, failure)
        else:
            log.info("%s: done", trial.name)
        self.findings[trial.name] = self.folder.finding(trial, self.plan.until)
        write_sweep_table(self._comparison(), self.plan.varied_keys, self.folder.path)

    def _comparison(self) -> Comparison:
        contenders = [
            Contender(number, [self.findings[trial.name] for trial in trials])
            for number, trials in enumerate(self.points, start=1)
        ]
        return Comparison(contenders, self.plan.against)


def _first_points(plan: Plan) -> list[list[Point]]:
    """The points of each round, before they take on the best values of the rounds before."""
    return [axis.points for axis in plan.vary] if plan.in_turn and plan.vary else [plan.grid()]


def _changed(point: Point, change: Point) -> Point:
    """The changed keys come last, so that one of them overrides a section that holds it."""
    return {key: value for key, value in point.items() if key not in change} | change


def _flow_values(flow: str | Path | Flow, overrides: list[str]) -> dict[str, object]:
    if isinstance(flow, Flow):
        flow = make_flow(keys_set_in(flow), overrides, flow.name)
    else:
        flow = load_flow(flow, overrides)
    return keys_set_in(flow) | {"name": flow.name}


def _check(plan: Plan, overrides: list[str], folder: SweepFolder) -> None:
    """Find what is wrong with any point, or with data that all share, before work starts."""
    _check_costs(plan)
    for override in overrides:
        if (key := override.partition("=")[0].strip()) in plan.varied_keys and not plan.in_turn:
            raise InputError(f"{key} is varied, so --set cannot fix it.")
    trials = [plan.trials(point)[0] for points in _first_points(plan) for point in points]
    for trial in trials:
        route_of(trial, folder, plan.until)
    if len({trial.flow.data for trial in trials}) == 1:
        # This also downloads and decodes it once, where the workers would each do so.
        dataset = Inputs(folder.run(trials[0]), trials[0].flow).dataset
        log.info("data: %s training samples", f"{len(dataset.train):,}")


def _check_costs(plan: Plan) -> None:
    for column in plan.against:
        if (step := column.partition(".")[0]) not in STEPS:
            raise InputError(
                f"--against takes STEP.METRIC, as in compile.crossings, and '{step}' is no step. "
                + did_you_mean(step, list(STEPS))
            )


def _write(comparison: Comparison, plan: Plan, folder: Path) -> Metrics:
    from hwflow.sweep.page import write_sweep_page

    write_sweep_table(comparison, plan.varied_keys, folder)
    write_sweep_page(comparison, plan, folder)
    for column in plan.against:
        if comparison.score and not comparison.all_have(column):
            log.warning("--against %s is left out, as not every run has that metric.", column)
    return metrics_of(comparison, folder)
