"""Which code is installed. In a checkout that changes more often than the version number does."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from talktrack.errors import reading


@cache
def source_digest() -> str:
    """A hash of the package's sources and models."""
    package = Path(__file__).parent
    return digest(sorted([*package.rglob("[!.]*.py"), *package.rglob("*.npz")], key=Path.as_posix))


def digest(paths: Iterable[Path]) -> str:
    """A hash of the files' names and contents."""
    total = hashlib.sha256()
    for path in paths:
        with reading(path), path.open("rb") as file:
            total.update(ascii(path.name).encode() + hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()
