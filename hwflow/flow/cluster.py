"""Under `torchrun`, the first rank leads. It calls the others in to train, or for a sweep."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from hwflow.flow.catalogue import STEPS
from hwflow.flow.inputs import Inputs


def is_cluster() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_follower() -> bool:
    return is_cluster() and os.environ.get("RANK", "0") != "0"


@contextmanager
def leading() -> Iterator[None]:
    """Release the other ranks when the command is done. If it fails, `torchrun` stops them."""
    yield
    if is_cluster():
        from hwflow.training.loop.ranks import Ranks

        ranks = Ranks.join()
        ranks.gather(None)
        ranks.leave()


def call_in(work: Callable[[], None]) -> range:
    """Have each of the other ranks start on `work`, and return their numbers."""
    from hwflow.training.loop.ranks import Ranks

    ranks = Ranks.join()
    ranks.gather(work)
    return range(1, ranks.count)


def call_followers(inputs: Inputs, step: str, checkpoints: Path, files: dict[str, Path]) -> None:
    if is_cluster() and STEPS[step].trains:
        call_in(partial(_take_part, Inputs(inputs.run, inputs.flow), step, checkpoints, files))


def follow() -> None:
    """Do each piece of work that the first rank calls for, until it is done."""
    from hwflow.training.loop.ranks import Ranks

    ranks = Ranks.join()
    while work := ranks.gather(None)[0]:
        work()
    ranks.leave()


def send(value: object, rank: int) -> None:
    """Wait until that rank has received `value`."""
    from torch import distributed

    distributed.send_object_list([value], rank)


def receive(rank: int) -> Any:
    from torch import distributed

    values = [None]
    distributed.recv_object_list(values, rank)
    return values[0]


def _take_part(inputs: Inputs, step: str, checkpoints: Path, files: dict[str, Path]) -> None:
    """The files that a follower writes are discarded."""
    with tempfile.TemporaryDirectory() as scratch:
        STEPS[step].run(inputs, Path(scratch), checkpoints, **files)
