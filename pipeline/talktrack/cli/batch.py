"""What the commands that take many inputs share: options, names of outputs, and the run."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from talktrack.audio.folders import STDIN, audio_files, is_stream
from talktrack.cli.interrupts import ending_pipes_at_interrupt
from talktrack.cli.progress import progress_bar
from talktrack.errors import InputError, import_extra, reading
from talktrack.output.atomic import discard_drafts
from talktrack.output.pictures import PLOT_ENDINGS

if TYPE_CHECKING:
    from talktrack.batch.drafts import Job
    from talktrack.batch.jobs import Outcomes, Task

JobsOption = Annotated[
    int,
    typer.Option("--jobs", metavar="N", min=0, help="Inputs to do at once; 0 for one per core."),
]
ClusterOption = Annotated[
    str | None,
    typer.Option("--cluster", metavar="ADDRESS", help="Send the inputs to this Dask scheduler."),
]
ForceOption = Annotated[
    bool,
    typer.Option(
        "--force", help="In a folder, redo what is done, and replace any file in the way."
    ),
]
_MOST_NAMED = 10


class Outputs(NamedTuple):
    """One kind of output, for all the inputs."""

    ending: str
    paths: list[Path | None]
    """One for each input: None for stdout, or where none is asked for."""
    in_folder: bool = False


def input_name(path: Path) -> str:
    with reading(path):
        return "stdin" if path == STDIN else path.resolve().name if path.is_dir() else path.stem


def name_outputs(
    inputs: Sequence[Path],
    out: Path | None,
    endings: Sequence[str],
    asked: str | None = None,
    option: str = "--out",
) -> Outputs:
    """What `--out` means: stdout, a file with one of `endings`, or a folder of NAME.ENDING.

    The ending is the file's, or the one `asked` for by `--format`, or the first.
    """
    ending = out.suffix.lower().removeprefix(".") if out and not out.is_dir() else ""
    if out is None or out == STDIN or ending in endings:
        if len(inputs) > 1:
            raise InputError(f"several inputs need a folder: give {option} DIR")
        if ending and asked and asked != ending:
            raise InputError(f"--format {asked} contradicts {option} {out}: drop one")
        return Outputs(ending or asked or endings[0], [out if ending else None])
    if any(map(str.isalpha, ending)) or out.is_file():
        known = " or ".join(f".{ending}" for ending in endings)
        raise InputError(f"{option} {out} must end in {known}, or be a folder that exists")
    names = [input_name(path) for path in inputs]
    # On macOS and Windows, names that differ only in case are one file.
    [(commonest, count)] = Counter(name.casefold() for name in names).most_common(1)
    if count > 1:
        raise InputError(f"several inputs are named {commonest}: give each its own {option}")
    ending = asked or endings[0]
    return Outputs(ending, [out / f"{name}.{ending}" for name in names], in_folder=True)


def name_plots(inputs: Sequence[Path], plot: Path | None) -> Outputs:
    """What `--plot` means: a picture, or a folder of NAME.png."""
    if not plot:
        return Outputs("", [None] * len(inputs))
    if plot == STDIN:
        raise InputError("--plot takes a file or a folder, and not stdout")
    import_extra("matplotlib", "plot")  # before the work, which may take hours
    return name_outputs(inputs, plot, PLOT_ENDINGS, option="--plot")


def run_batch(
    task: "Task",
    inputs: Sequence[Path],
    *outputs: Outputs,
    earlier: Callable[[Path], tuple[Path, ...]] = lambda _: (),
    workers: int = 1,
    cluster: str | None = None,
    force: bool = False,
    keep: Iterable[Path | None] = (),
    model: str = "",
) -> None:
    """Do `task` for each input, report on stderr, and end with a status if any failed.

    `earlier` gives the further files that an earlier run made from an input. `keep` has the files
    that are read besides the inputs, which no output may replace; `model` is one more.
    """
    from talktrack.batch.drafts import Job
    from talktrack.batch.jobs import Status

    model_path, in_folder = Path(model) if model else None, tuple(o.in_folder for o in outputs)
    jobs = [
        Job(source, tuple(paths), in_folder, earlier(source), force, model_path)
        for source, *paths in zip(inputs, *(each.paths for each in outputs), strict=True)
    ]
    files = [path for job in jobs for path in (*job.files, *job.earlier)]
    refuse_overwriting(files, [*inputs, *filter(None, [*keep, model_path])])
    workers = min(workers or usable_cores(), len(jobs))
    ended: dict[Status, list[Path]] = {status: [] for status in Status}
    try:
        with closing(_outcomes(task, jobs, workers, cluster)) as outcomes:
            shown = sys.stderr.isatty() and bool(workers > 1 or cluster)
            with progress_bar(f"{len(jobs)} inputs", len(jobs), shown) as advance:
                for job, outcome in outcomes:
                    ended[outcome.status].append(job.source)
                    for message in outcome.messages:
                        _say(job.source, message)
                    advance(1)
    finally:
        discard_drafts(files)
    if skipped := len(ended[Status.SKIPPED]):
        print(f"Skipped {skipped} of {len(jobs)}, already done: --force redoes.", file=sys.stderr)
    if failed := [*ended[Status.CRASHED], *ended[Status.REFUSED]]:
        if len(jobs) > 1:
            named = [*map(str, failed[:_MOST_NAMED]), *["..."] * (len(failed) > _MOST_NAMED)]
            print(f"{len(failed)} of {len(jobs)} failed: {', '.join(named)}", file=sys.stderr)
        raise typer.Exit(1 if ended[Status.CRASHED] else 2)


def usable_cores() -> int:
    """Fewer than the machine has, under taskset or a cluster's scheduler."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _outcomes(task: "Task", jobs: Sequence["Job"], workers: int, cluster: str | None) -> "Outcomes":
    from talktrack.batch.cluster import on_cluster
    from talktrack.batch.processes import on_processes

    if workers == 1 and not cluster:
        return _in_this_process(task, jobs)
    if any(is_stream(job.source) or not job.outputs[0] for job in jobs):
        raise InputError("workers cannot reach stdin, stdout or a pipe: give files, and --out")
    # The largest first, so that no worker is left alone with it at the end.
    jobs = sorted(jobs, key=lambda job: -sum(s.st_size for s in _stats(job.source)))
    return on_cluster(task, jobs, cluster) if cluster else on_processes(task, jobs, workers)


def _in_this_process(task: "Task", jobs: Sequence["Job"]) -> "Outcomes":
    from talktrack.batch.jobs import perform

    if len(jobs) > 1:
        task.prepare()
    for job in jobs:
        with ending_pipes_at_interrupt() if is_stream(job.source) else nullcontext() as signals:
            outcome = perform(task, job, partial(_say, job.source))
        yield job, outcome
        if signals and job is not jobs[-1]:
            raise KeyboardInterrupt


def _say(source: Path, message: str) -> None:
    name = "stdin" if source == STDIN else str(source)
    message = message.replace(str(source.absolute()), name)  # as a cluster's workers know it
    named = message.startswith(name) or f" {name}:" in message
    print(f"talktrack: {message}" if named else f"talktrack: {name}: {message}", file=sys.stderr)


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """By identity on disk, which sees through links, a name in another case, and < FILE."""
    read = {(stat.st_dev, stat.st_ino) for path in inputs for stat in _stats(path)}
    for path in outputs:
        if any((stat.st_dev, stat.st_ino) in read for stat in _stats(path)):
            raise InputError(f"the output {path} is also an input: choose another name for it")


def _stats(source: Path) -> list[os.stat_result]:
    """The status of an input's files. One that cannot be read is reported by its job."""
    with suppress(OSError, InputError):
        if source == STDIN:
            return [os.fstat(sys.stdin.fileno())] if sys.stdin else []
        return [path.stat() for path in audio_files(source)]
    return []
