"""A task done for one input, wherever that runs."""

import logging
import threading
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple, Protocol

from talktrack.audio.folders import is_stream
from talktrack.batch.drafts import Drafts, Job
from talktrack.batch.receipts import Origin, Receipt
from talktrack.errors import InputError


class Task(Protocol):
    """What a command does to each input.

    Make it a frozen dataclass of all that decides the outputs. It is pickled for the workers, and
    its `repr` tells a rerun whether the settings are the same.
    """

    def prepare(self) -> None:
        """Compile the kernels, and raise `InputError` for what would fail with any input."""

    def run(self, source: Path, drafts: Drafts, watched: bool) -> None:
        """Write each output to its draft. `watched` allows a progress bar."""


class Status(Enum):
    """How a job ended."""

    DONE = auto()
    SKIPPED = auto()
    REFUSED = auto()
    """For a cause that the user can mend."""
    CRASHED = auto()


class Outcome(NamedTuple):
    """A job's status, and what the user is told."""

    status: Status
    messages: tuple[str, ...] = ()
    """Warnings, and then the cause of a failure."""

    def raise_failure(self) -> None:
        if self.status != Status.DONE:
            raise InputError("\n".join(self.messages))


Outcomes = Generator[tuple[Job, Outcome], None, None]


def prepare(task: Task) -> Outcome:
    try:
        task.prepare()
    except InputError as error:
        return Outcome(Status.REFUSED, (str(error),))
    return Outcome(Status.DONE)


def perform(task: Task, job: Job, say: Callable[[str], None] | None = None) -> Outcome:
    """Do the job, unless it is done. `say` gets each warning at once, in the outcome's place."""
    warnings: list[str] = []

    def outcome(status: Status, *cause: str) -> Outcome:
        return Outcome(status, (*(() if say else warnings), *cause))

    def warn(message: str) -> None:
        warnings.append(message)
        if say:
            say(message)

    try:
        origin = None
        if any(job.in_folder) and not is_stream(job.source):
            # Taken first, so that an input that changes during the job is done again.
            origin = Origin.of(job.source, repr(task), job.model)
            receipt = job.in_folder[0] and not job.forced and Receipt.read(job.files[0])
            if receipt and receipt.is_current(origin, [*job.files, *job.earlier]):
                return Outcome(Status.SKIPPED, receipt.warnings)
        with _catching_warnings(warn), ExitStack() as stack:
            drafts = Drafts(job, origin, stack)
            task.run(job.source, drafts, watched=say is not None)
            drafts.finish(warnings)
    except InputError as error:
        return outcome(Status.REFUSED, str(error))
    except BrokenPipeError:  # whoever reads stdout has had enough
        raise
    except Exception:
        return outcome(Status.CRASHED, f"talktrack failed:\n{traceback.format_exc().rstrip()}")
    return outcome(Status.DONE)


class _WarningHandler(logging.Handler):
    """Takes only its own thread's warnings, since a cluster's worker may run several jobs."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._warn, self._thread = warn, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.module == "jit" and logging.lastResort:  # about the machine, not the input
            logging.lastResort.handle(record)
        elif record.thread == self._thread:
            self._warn(record.getMessage())


@contextmanager
def _catching_warnings(warn: Callable[[str], None]) -> Iterator[None]:
    logger, handler = logging.getLogger("talktrack"), _WarningHandler(warn)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
