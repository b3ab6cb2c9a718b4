"""A process that runs one job after another, so that a crash or a kill costs only one job.

It trades lines of JSON with the sweep. Unlike a process of `multiprocessing`, it does not import
the user's script again, and it ends when the sweep is killed.
"""

import faulthandler
import json
import logging
import os
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from hwflow.config.flow import make_flow
from hwflow.errors import HwflowError, InputError
from hwflow.flow import Run, run_flow

_STDOUT, _STDERR = 1, 2


@dataclass(frozen=True)
class Job:
    """One run, brought up to date as far as a step."""

    flow: dict[str, Any]
    run: str
    until: str
    reuse: list[str]
    log: str


class Worker:
    """The sweep's end of a worker's process, which is started afresh if it dies."""

    def __init__(self, number: int, count: int) -> None:
        """`number` and `count` are among the workers of this machine."""
        self._command = [sys.executable, "-P", "-c", f"import {__name__} as w; w.serve({number})"]
        threads = {"OMP_NUM_THREADS": str(max(usable_cores() // count, 1))}
        # It imports the same hwflow as this process, and works alone even under torchrun.
        fixed = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "WORLD_SIZE": "1"}
        self._environment = threads | dict(os.environ) | fixed
        self._process: subprocess.Popen[str] | None = None
        self._is_closed = False

    def do(self, job: Job) -> str | None:
        """Why the job failed, if it did. One that is killed goes on once from its checkpoint."""
        for _ in range(2):
            if self._is_closed:
                return "The sweep was stopped."
            if self._process is None or self._process.poll() is not None:
                self._process = self._start()
            process = self._process
            assert process.stdin and process.stdout
            with suppress(OSError):
                print(json.dumps(asdict(job)), file=process.stdin, flush=True)
                if answer := process.stdout.readline():
                    return json.loads(answer)
            _end(process)
        return (
            f"Its process was killed twice, last with code {process.returncode}. "
            "If memory ran out, give fewer --workers."
        )

    def close(self) -> None:
        self._is_closed = True
        if self._process:
            _end(self._process)

    def _start(self) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=self._environment,
            # Ctrl-C is for the sweep, which then ends its workers. A session of their own would do
            # that too, but Linux would then schedule them with no regard to the sweep's `nice`.
            process_group=0,
        )


def usable_cores() -> int:
    """Those that a scheduler or `taskset` has left to this process."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _end(process: "subprocess.Popen[str]") -> None:
    process.kill()
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()


def serve(number: int) -> None:
    """The worker's own end: do each job that comes in, with all its output in its log."""
    answers = os.fdopen(os.dup(_STDOUT), "w")
    os.dup2(_STDERR, _STDOUT)
    jobs: SimpleQueue[Job] = SimpleQueue()
    threading.Thread(target=_listen, args=(jobs,), daemon=True).start()
    faulthandler.enable()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("hwflow").setLevel(logging.DEBUG)
    _take_gpu(number)
    while True:
        job = jobs.get()
        with Path(job.log).open("a") as log:
            os.dup2(log.fileno(), _STDOUT)
            os.dup2(log.fileno(), _STDERR)
        print(json.dumps(attempt(job)), file=answers, flush=True)


def _listen(jobs: "SimpleQueue[Job]") -> None:
    for line in sys.stdin:
        jobs.put(Job(**json.loads(line)))
    # The sweep has gone. To work on would keep the run locked against the command that resumes it.
    os._exit(1)


def _take_gpu(number: int) -> None:
    import torch

    if gpus := torch.cuda.device_count():
        torch.cuda.set_device(number % gpus)


def attempt(job: Job) -> str | None:
    """Do the job in this process, and say why it failed if it did."""
    try:
        lenders = [path for path in job.reuse if path != job.run and _is_readable(Run(path))]
        run_flow(make_flow(job.flow, (), job.run), job.run, reuse=lenders, until=job.until)
    except (HwflowError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return str(error)
    except Exception as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {error}"
    return None


def _is_readable(run: Run) -> bool:
    """One run's damaged record must not stop the others that look there for a step."""
    try:
        return bool(run.metrics())
    except (InputError, OSError):
        return False
