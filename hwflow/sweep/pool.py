"""A sweep's workers: processes on this machine or, under `torchrun`, one for each rank."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from hwflow.errors import InputError
from hwflow.flow import cluster
from hwflow.sweep.worker import Job, Worker, usable_cores

Doer = Callable[[Job], str | None]
"""Does a job, and says why it failed if it did."""


@contextmanager
def pool(workers: int | None, most_at_once: int) -> Iterator[list[Doer]]:
    """One doer for each worker. By default there is one for each core that can be kept busy."""
    if cluster.is_cluster():
        if workers is not None:
            raise InputError("Under torchrun each rank is one worker. Give --nproc-per-node.")
        with _ranks() as doers:
            yield doers
        return
    count = min(workers or usable_cores(), most_at_once)
    with ExitStack() as stack:
        yield [stack.enter_context(closing(Worker(n, count))).do for n in range(count)]


@contextmanager
def _ranks() -> Iterator[list[Doer]]:
    followers = cluster.call_in(_serve_first_rank)
    with closing(_worker_of_this_rank()) as worker:
        yield [worker.do, *(partial(_ask, rank) for rank in followers)]
    for rank in followers:
        cluster.send(None, rank)


def _ask(rank: int, job: Job) -> str | None:
    cluster.send(job, rank)
    return cluster.receive(rank)


def _serve_first_rank() -> None:
    with closing(_worker_of_this_rank()) as worker:
        while job := cluster.receive(0):
            cluster.send(worker.do(job), 0)


def _worker_of_this_rank() -> Worker:
    return Worker(int(os.environ["LOCAL_RANK"]), int(os.environ["LOCAL_WORLD_SIZE"]))
