"""The one exception that stands for a user's mistake."""

import importlib.util
import sys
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
            f"this needs {error.name}, which is not installed. "
            f"Install the {extra} extra with\n  {install_command(extra)}"
        ) from error


def install_command(extra: str) -> str:
    """It names the extra's packages: talktrack is on no index, and its source may be gone."""
    from importlib.metadata import requires  # slow to import

    listed = (line.partition(";") for line in requires("talktrack") or [])
    packages = " ".join(f'"{name}"' for name, _, marker in listed if extra in marker)
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    if importlib.util.find_spec("pip"):
        return f"{python} -m pip install {packages}"
    return f"uv pip install --python {python} {packages}"  # uv's environments have no pip
