"""A job, and its outputs while they are being written."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from talktrack.batch.receipts import Origin, Receipt, hashes, require_replaceable
from talktrack.output.atomic import replacing


class Job(NamedTuple):
    """One input, and the files that are made from it."""

    source: Path
    outputs: tuple[Path | None, ...]
    """None is the task's to read: stdout, or an output that was not asked for."""
    in_folder: tuple[bool, ...]
    """For each output, whether the user named only its folder, and so asked to replace nothing."""
    earlier: tuple[Path, ...] = ()
    """Further files of an earlier run, which go unless the task writes them again."""
    forced: bool = False
    """Whether it is done, and replaces its outputs, whatever their receipts say."""
    model: Path | None = None
    """A file that the settings name, and whose content also decides the outputs."""

    @property
    def files(self) -> list[Path]:
        return [path for path in self.outputs if path]


class Drafts:
    """A job's unfinished outputs. They take their places only if `stack` closes with no error."""

    def __init__(self, job: Job, origin: Origin | None, stack: ExitStack) -> None:
        self._job, self._origin, self._stack = job, origin, stack
        pairs = zip(job.outputs, job.in_folder, strict=True)
        self._in_folder = [path for path, in_folder in pairs if path and in_folder]
        self._check([*self._in_folder, *job.earlier])  # before the work, which may take hours
        self._drafts: dict[Path, Path] = {}
        self._first = stack.enter_context(ExitStack())
        self.paths = [path and self._draft(path) for path in job.outputs]
        """One for each of the job's outputs."""

    def add(self, name: str) -> Path:
        """The draft of a further output, in the folder of the job's last one."""
        output = self._job.files[-1].with_name(name)
        self._in_folder.append(output)
        return self._draft(output)

    def publish_first(self) -> Path | None:
        """Put the first output in its place now. What is then written to it outlasts any end."""
        self._first.close()
        if first := self._job.outputs[0]:
            self._in_folder = [path for path in self._in_folder if path != first]
        return first

    def finish(self, warnings: Iterable[str]) -> None:
        """Receipts are written first, so that a kill leaves no output without one."""
        self._check([*self._in_folder, *self._job.earlier])
        if self._origin:
            receipt = Receipt(
                origin=self._origin,
                outputs=hashes(self._drafts.items()),
                replaced=hashes((path, path) for path in self._in_folder),
                warnings=tuple(warnings),
            )
            for path in self._in_folder:
                receipt.write(path)
        for path in set(self._job.earlier) - set(self._drafts):
            path.unlink(missing_ok=True)

    def _draft(self, output: Path) -> Path:
        stack = self._first if output == self._job.outputs[0] else self._stack
        self._drafts[output] = stack.enter_context(replacing(output))
        return self._drafts[output]

    def _check(self, outputs: Iterable[Path]) -> None:
        for output in () if self._job.forced else outputs:
            require_replaceable(output, self._origin)
