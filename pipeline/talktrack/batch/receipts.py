"""What each job's outputs were made from, so that a rerun can skip it.

Files are known by their content. Sizes and dates would miss one take copied over another.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import talktrack
from talktrack.audio.folders import audio_files
from talktrack.documents import Document
from talktrack.errors import InputError, reading
from talktrack.output.atomic import replacing

FOLDER = ".talktrack"
"""Beside the outputs."""


class Receipt(Document):
    recipe: str
    outputs: str
    warnings: tuple[str, ...]


@cache
def version() -> str:
    """Of the code and its models, which in a checkout change more often than the version number."""
    package = Path(talktrack.__file__).parent
    files = sorted([*package.rglob("*.py"), *package.rglob("*.npz")], key=Path.as_posix)
    return _digest(files)


def fingerprint(settings: str, source: Path, model: Path | None = None) -> str:
    """Changes with the settings, the input, the user's model and the version."""
    parts = [version(), settings, _digest([*audio_files(source), *filter(None, [model])])]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def read_receipt(recipe: str, outputs: Sequence[Path]) -> Receipt | None:
    """None unless every output is still just as `recipe` made it."""
    try:
        receipt = Receipt.load(_path(outputs), json.loads)
        return receipt if (receipt.recipe, receipt.outputs) == (recipe, _digest(outputs)) else None
    except InputError:
        return None


def write_receipt(recipe: str, outputs: Sequence[Path], warnings: Iterable[str]) -> None:
    receipt = Receipt(recipe=recipe, outputs=_digest(outputs), warnings=tuple(warnings))
    with replacing(_path(outputs)) as draft:
        draft.write_text(json.dumps(receipt.model_dump()))


def _path(outputs: Sequence[Path]) -> Path:
    return outputs[0].parent / FOLDER / f"{outputs[0].name}.json"


def _digest(paths: Iterable[Path]) -> str:
    """Of the files' names and contents. A microphone file's name says which microphone it is."""
    digest = hashlib.sha256()
    for path in paths:
        with reading(path), path.open("rb") as file:
            digest.update(ascii(path.name).encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
