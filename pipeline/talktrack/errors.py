"""The one exception that stands for a user's mistake."""

import importlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""


def reading(name: object) -> AbstractContextManager[None]:
    """Blames the system's errors in the block on the file `name`."""
    return _blaming(f"cannot read {name}")


def writing(name: object) -> AbstractContextManager[None]:
    """Blames the system's errors in the block on the file `name`."""
    return _blaming(f"cannot write {name}")


@contextmanager
def _blaming(failure: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader of stdout has had enough, which is no fault
        raise
    except OSError as error:
        raise InputError(f"{failure}: {error.strerror or error}") from error


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which command installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {error.name}, which is not installed: "
            f'run  pip install ".[{extra}]"  in the talktrack folder'
        ) from error
