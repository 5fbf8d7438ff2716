"""The error that a user can mend."""

import importlib.util
import sys


class LmtrainError(Exception):
    """A mistake in the input or the settings. The message names the cause and the fix."""


def require(module: str) -> None:
    """Stop with the command that installs `module`, if it is missing."""
    if importlib.util.find_spec(module) is None:
        raise LmtrainError(
            f"this needs {module}, which is not installed. "
            f"Install the lm extra with\n  {_install_command()}"
        )


def _install_command() -> str:
    """It names the extra's packages: talktrack is on no index, and its source may be gone."""
    from importlib.metadata import requires  # slow to import

    listed = (line.partition(";") for line in requires("talktrack") or [])
    packages = " ".join(f'"{name}"' for name, _, marker in listed if "'lm'" in marker)
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    if importlib.util.find_spec("pip"):
        return f"{python} -m pip install {packages}"
    return f"uv pip install --python {python} {packages}"  # uv's environments have no pip
