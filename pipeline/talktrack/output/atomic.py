"""Files that appear whole or not at all."""

import errno
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from talktrack.errors import writing

_DRAFT = re.compile(r"\.(?P<stem>.*)\.[0-9a-f]{8}\.draft(?P<suffix>(\.[^.]*)?)", re.DOTALL)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft beside `path`, which takes its place only if the block succeeds."""
    with writing(path):
        if path.exists() and not path.is_file():  # a pipe or a device must stay what it is
            yield path
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".{target.stem}.{uuid.uuid4().hex[:8]}.draft{path.suffix}")
        if not target.parent.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        try:
            yield draft
            with draft.open("r+b") as file:  # or a power cut could leave the name with no content
                os.fsync(file.fileno())
            if target.exists():  # a private file stays private
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def discard_drafts(paths: Iterable[Path]) -> None:
    """Remove what killed processes left of these files."""
    targets = {Path(os.path.realpath(path)) for path in paths}
    for folder in {target.parent for target in targets}:
        with suppress(OSError):
            for path in folder.iterdir():
                match = _DRAFT.fullmatch(path.name)
                if match and folder / (match["stem"] + match["suffix"]) in targets:
                    path.unlink()


@contextmanager
def text_output(draft: Path | None) -> Iterator[TextIO]:
    """A draft of `replacing` as UTF-8 text, or stdout for None."""
    if draft:
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    with writing("to stdout"):
        try:
            yield sys.stdout
            sys.stdout.flush()
        except OSError as error:
            # What is left in its buffer would fail again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            # A closed pipe gives EINVAL on Windows (bpo-19612), and typer knows only EPIPE.
            if error.errno == errno.EINVAL and sys.platform == "win32":
                raise BrokenPipeError(errno.EPIPE, error.strerror) from error
            raise
