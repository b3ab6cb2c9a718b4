"""Order a sweep's work, so that a step which several runs share is made only once.

Runs with the same first steps form a branch. Its first run makes those steps while the others
wait. Then the branch forks by the next step's settings, and each run copies what has been made.
"""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from hwflow.flow.catalogue import asked_for
from hwflow.flow.inputs import Inputs
from hwflow.flow.staleness import settings_of
from hwflow.sweep.folder import SweepFolder
from hwflow.sweep.plan import Trial
from hwflow.sweep.pool import Doer
from hwflow.sweep.worker import Job

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Route:
    """A trial's steps, and beside each a text that is the same in runs that set it alike."""

    trial: Trial
    steps: list[str]
    marks: list[str]


@dataclass(frozen=True)
class Branch:
    routes: list[Route]
    """The first makes the steps that all share."""

    @property
    def shared_steps(self) -> list[str]:
        first = self.routes[0]
        for count, mark in enumerate(first.marks):
            if any(route.marks[count : count + 1] != [mark] for route in self.routes):
                return first.steps[:count]
        return first.steps


def route_of(trial: Trial, folder: SweepFolder, until: str | None) -> Route:
    inputs, steps = Inputs(folder.run(trial), trial.flow), asked_for(trial.flow, until)
    # Each run writes its own report.
    settings = [trial.name if step == "report" else settings_of(inputs, step) for step in steps]
    marks = [
        json.dumps([trial.flow.data.source, *own]) for own in zip(steps, settings, strict=True)
    ]
    return Route(trial, steps, marks)


def run_routes(
    routes: list[Route],
    folder: SweepFolder,
    doers: Sequence[Doer],
    reuse: Sequence[Path],
    on_end: Callable[[Trial, str | None], None],
) -> None:
    """Take each route to its end, earlier ones first, and tell `on_end` of it and any failure."""
    order = {route.trial.name: number for number, route in enumerate(routes)}
    waiting, idle, busy = _forks(routes, 0), list(doers), 0
    answers: SimpleQueue[tuple[Doer, Branch, str | BaseException | None]] = SimpleQueue()

    def work(doer: Doer, branch: Branch, job: Job) -> None:
        try:
            answers.put((doer, branch, doer(job)))
        except BaseException as error:
            answers.put((doer, branch, error))

    while waiting or busy:
        waiting.sort(key=lambda branch: order[branch.routes[0].trial.name])
        while waiting and idle:
            branch, busy = waiting.pop(0), busy + 1
            job = _job(branch, folder, reuse)
            Thread(target=work, args=(idle.pop(0), branch, job), daemon=True).start()
        doer, branch, failure = answers.get()
        if isinstance(failure, BaseException):
            raise failure
        idle.insert(0, doer)  # Its process has started already.
        busy -= 1
        first, *others = branch.routes
        if failure or branch.shared_steps == first.steps:
            on_end(first.trial, failure)
            # The fault may be that run's own, so the others try for themselves.
            waiting += _forks(others, len(branch.shared_steps))
        else:
            waiting += _forks(branch.routes, len(branch.shared_steps))


def _forks(routes: list[Route], steps_done: int) -> list[Branch]:
    """The routes, in branches that agree on the next step. One with no next step goes alone."""
    branches: dict[str, list[Route]] = {}
    for route in routes:
        mark = route.marks[steps_done] if steps_done < len(route.marks) else route.trial.name
        branches.setdefault(mark, []).append(route)
    return [Branch(members) for members in branches.values()]


def _job(branch: Branch, folder: SweepFolder, reuse: Sequence[Path]) -> Job:
    trial, until = branch.routes[0].trial, branch.shared_steps[-1]
    shared = f" up to {until}, for {len(branch.routes)} runs" if branch.routes[1:] else ""
    log.info("%s: started%s", trial.name, shared)
    folder.log(trial).parent.mkdir(exist_ok=True)
    folder.error_file(trial).unlink(missing_ok=True)
    return Job(
        flow=trial.flow.model_dump(mode="json"),
        run=str(folder.run(trial).path.absolute()),
        until=until,
        reuse=[str(path.absolute()) for path in (*folder.every_run(), *reuse)],
        log=str(folder.log(trial).absolute()),
    )
