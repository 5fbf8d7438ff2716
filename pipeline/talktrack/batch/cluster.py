"""Jobs on a Dask cluster. Only paths travel, so its workers must share this machine's files."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from talktrack.batch.drafts import Job
from talktrack.batch.jobs import Outcome, Outcomes, Status, Task, perform, prepare
from talktrack.errors import InputError, import_extra, writing
from talktrack.version import source_digest


def on_cluster(task: Task, jobs: Sequence[Job], address: str) -> Outcomes:
    """Each job's outcome as it comes. Closing this withdraws the jobs that have not begun."""
    distributed = import_extra("distributed", "cluster")
    try:
        distributed.comm.get_address_host_port(address)  # a client would hang at exit on a typo
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {address} ({error}): "
            "give the address that  dask scheduler  prints, as in tcp://HOST:8786"
        ) from error
    with client, _marker(jobs[0].files[0].absolute().parent) as marker:
        if not client.nthreads():
            logging.getLogger("talktrack").warning("Waiting for a worker to join %s.", address)
            client.wait_for_workers(1)
        # One worker of each machine compiles, and the others then find its kernels on disk.
        hosts = {worker.rpartition(":")[0]: worker for worker in client.nthreads()}
        for future in [
            client.submit(prepare, task, workers=worker, allow_other_workers=True, pure=False)
            for worker in hosts.values()
        ]:
            _outcome(future).raise_failure()

        def submit(job: Job, priority: int = 0) -> Any:
            arguments = task, _absolute(job), source_digest(), Path(marker.name)
            return client.submit(_perform, *arguments, pure=False, priority=priority)

        futures = {submit(job, -rank): job for rank, job in enumerate(jobs)}
        suspects = {}
        for future in distributed.as_completed(futures, loop=client.loop):
            if future.status == "error":
                suspects[future] = futures.pop(future)
            else:
                yield futures.pop(future), _outcome(future)
        # Dask blames a worker's death on every job that it held, so each of those runs again alone.
        for future, job in suspects.items():
            yield job, _outcome(submit(job) if len(suspects) > 1 else future)


def _marker(folder: Path) -> Any:
    """A file by which workers can tell that their `folder` is this one."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        return tempfile.NamedTemporaryFile(dir=folder, prefix=".cluster.")


def _absolute(job: Job) -> Job:
    outputs = tuple(path and path.absolute() for path in job.outputs)
    earlier = tuple(path.absolute() for path in job.earlier)
    return job._replace(source=job.source.absolute(), outputs=outputs, earlier=earlier)


def _perform(task: Task, job: Job, wanted_version: str, marker: Path) -> Outcome:
    if source_digest() != wanted_version:
        cause = "its worker has another version of talktrack: install this one, and restart it"
    elif not marker.exists():
        cause = f"its worker does not see {marker.parent}: put --out on a shared file system"
    else:
        return perform(task, job)
    return Outcome(Status.REFUSED, (cause,))


def _outcome(future: Any) -> Outcome:
    try:
        outcome: Outcome = future.result()
    except Exception as error:  # Dask's own: a dead worker, a lost scheduler, a failed import
        cause = (
            f"the cluster failed ({type(error).__name__}: {' '.join(str(error).split())}): "
            "check that its scheduler and workers are up, and have this version of talktrack"
        )
        return Outcome(Status.CRASHED, (cause,))
    return outcome
