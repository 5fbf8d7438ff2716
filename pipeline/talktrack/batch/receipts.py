"""What each output in a folder was made from, so that a rerun knows what to skip and to replace.

Files are known by their content. Sizes and dates would miss one take copied over another.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from talktrack.audio.folders import audio_files
from talktrack.errors import InputError, reading
from talktrack.formats.documents import Document
from talktrack.output.atomic import replacing
from talktrack.version import digest, source_digest

FOLDER = ".talktrack"
"""Beside the outputs."""


class Origin(Document):
    """The input of a job, and all else that decides its outputs."""

    path: str
    audio: str
    """A hash of the input's files."""
    recipe: str
    """A hash of the settings, the user's model and talktrack's own code."""

    @classmethod
    def of(cls, source: Path, settings: str, model: Path | None) -> Self:
        # A microphone file's name says which microphone it is, so names are hashed too.
        audio = digest(audio_files(source))
        recipe = ascii([source_digest(), settings, digest(filter(None, [model]))])
        path = _printable(source.resolve())
        return cls(path=path, audio=audio, recipe=hashlib.sha256(recipe.encode()).hexdigest())


class Receipt(Document):
    """Lies beside an output, and tells of the job that wrote it."""

    origin: Origin
    outputs: dict[str, str]
    """A hash of each of the job's outputs, by name."""
    replaced: dict[str, str]
    """The same for the earlier outputs. They are still there if the job was killed at its end."""
    warnings: tuple[str, ...]

    @classmethod
    def read(cls, output: Path) -> Self | None:
        try:
            return cls.load(_path(output), json.loads)
        except InputError:
            return None

    def write(self, output: Path) -> None:
        with replacing(_path(output)) as draft:
            draft.write_text(json.dumps(self.model_dump()))

    def is_current(self, origin: Origin, outputs: Sequence[Path]) -> bool:
        """Whether doing the job again would give the outputs that are there."""
        is_same_job = (self.origin.audio, self.origin.recipe) == (origin.audio, origin.recipe)
        are_there = is_same_job and all(path.is_file() for path in outputs)
        return are_there and self.outputs == hashes((path, path) for path in outputs)


def hashes(contents: Iterable[tuple[Path, Path]]) -> dict[str, str]:
    """By the name of each output, a hash of the file that holds its content, if there is one."""
    found = {}
    for output, content in contents:
        if content.is_file():
            with reading(content), content.open("rb") as file:
                found[_printable(output.name)] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def require_replaceable(output: Path, origin: Origin | None) -> None:
    """Raises InputError unless the file is absent, or as talktrack wrote it from this input.

    A stream has no origin, since it never comes again.
    """
    for name, content in hashes([(output, output)]).items():
        if not (receipt := Receipt.read(output)):
            cause = "exists, and talktrack has no record of writing it"
        elif content not in (receipt.outputs.get(name), receipt.replaced.get(name)):
            cause = "was changed after talktrack wrote it"
        elif not origin or (
            origin.path != receipt.origin.path and origin.audio != receipt.origin.audio
        ):
            cause = f"was written from {receipt.origin.path}"
        else:
            return
        raise InputError(f"{output} {cause}: choose another folder, or add --force to replace it")


def _path(output: Path) -> Path:
    return output.parent / FOLDER / f"{output.name}.json"


def _printable(name: str | Path) -> str:
    """A file's name need not be Unicode."""
    return os.fsencode(name).decode(errors="backslashreplace")
