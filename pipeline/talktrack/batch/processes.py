"""Jobs on this machine's cores.

The standard library's pools cannot say which job killed a worker: one hangs, and the other fails
every job. So each worker has a pipe of its own, and one job at a time.
"""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import cast

from talktrack.batch.drafts import Job
from talktrack.batch.jobs import Outcome, Outcomes, Status, Task, perform, prepare

_SPAWN = multiprocessing.get_context("spawn")
"""The one way to start a process that is safe on every system."""


def on_processes(task: Task, jobs: Sequence[Job], count: int) -> Outcomes:
    """Each job's outcome as it comes. Closing this ends the workers at once."""
    waiting = deque(jobs)
    with ExitStack() as stack:
        idle = [stack.enter_context(closing(_Worker(task))) for _ in range(min(count, len(jobs)))]
        # One compiles while the others start, and they then find its kernels on disk.
        idle[0].give(None)
        idle[0].take().raise_failure()
        busy: dict[Connection, tuple[_Worker, Job]] = {}
        while waiting or busy:
            while waiting and idle:
                worker, job = idle.pop(), waiting.popleft()
                worker.give(job)
                busy[worker.pipe] = worker, job
            for pipe in wait(list(busy)):
                worker, job = busy.pop(cast(Connection, pipe))
                yield job, worker.take()
                idle.append(worker)


class _Worker:
    """A process that does one job at a time."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._start()

    def _start(self) -> None:
        self.pipe, theirs = _SPAWN.Pipe()
        self._process = _SPAWN.Process(target=_serve, args=(self._task, theirs), daemon=True)
        self._process.start()
        theirs.close()

    def give(self, job: Job | None) -> None:
        """None has it prepare the task. A worker that has died is replaced."""
        if not self._process.is_alive():
            self.close()
            self._start()
        with suppress(ConnectionError):  # `take` says that it died
            self.pipe.send(job)

    def take(self) -> Outcome:
        try:
            outcome: Outcome = self.pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            cause = (
                f"its worker died with exit code {self._process.exitcode}: "
                "if memory ran out, give fewer --jobs"
            )
            return Outcome(Status.CRASHED, (cause,))
        return outcome

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def _serve(task: Task, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    parent = multiprocessing.parent_process()
    threading.Thread(target=_exit_with, args=[parent], daemon=True).start()
    import talktrack.tracker  # noqa: F401  # most of a second, which need not wait for a job

    with suppress(EOFError, ConnectionError):
        while True:
            job = pipe.recv()
            pipe.send(perform(task, job) if job else prepare(task))


def _exit_with(parent: BaseProcess) -> None:
    """A killed parent cannot end its workers."""
    parent.join()
    os._exit(1)
