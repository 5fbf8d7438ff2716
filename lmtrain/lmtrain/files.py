"""Reading text, and writing files so that a crash never leaves half of one."""

import gzip
import hashlib
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lmtrain.errors import LmtrainError

FORMAT_VERSION = 2
STDIN = Path("-")


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a UTF-8 file, gzipped if its name ends in `.gz`. `-` is standard input."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with (
            open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False)
            if path == STDIN
            else opener(path, "rt", encoding="utf-8-sig")
        ) as file:
            for line in file:
                if "\0" in line:
                    raise UnicodeError("it holds NUL bytes")
                yield line
    except UnicodeError as error:
        reason = error.reason if isinstance(error, UnicodeDecodeError) else error
        raise LmtrainError(f"{path} is not UTF-8 text ({reason}). Save it as UTF-8.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise LmtrainError(f"{path} is not a whole gzip file ({error}). Copy it again.") from error
    except OSError as error:
        raise LmtrainError(f"cannot read {path}: {error.strerror}. Check the path.") from error


def plain_suffix(path: Path) -> str:
    """The file's suffix in lower case, looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` once it is whole and on the disk."""
    partial = path.with_name(f".partial-{path.name}")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_format(version: object, path: Path) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise LmtrainError(
            f"{path} has format {version}, and this lmtrain reads formats up to {FORMAT_VERSION}. "
            "Use the version of lmtrain that wrote it."
        )


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def damaged(path: Path) -> LmtrainError:
    return LmtrainError(f"{path} is damaged, or lmtrain did not write it. Restore it from a copy.")
