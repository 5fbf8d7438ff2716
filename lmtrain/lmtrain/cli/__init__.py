"""The `lmtrain` command. Its modules import the library late, so that help comes at once."""

import io
import signal
import sys
import warnings

import typer

from lmtrain.cli import comparing, inspecting, making, using
from lmtrain.cli.shared import Command
from lmtrain.errors import LmtrainError

app = typer.Typer(
    help="Train language models on your own text, and get each word's surprisal.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=Command)(making.train)
app.command("eval", cls=Command)(using.evaluate)
app.command(cls=Command)(using.score)
app.command(cls=Command)(using.generate)
app.command(cls=Command)(comparing.compare)
app.command(cls=Command)(making.ngram)
app.command(cls=Command)(making.recipes)
app.add_typer(inspecting.app, name="inspect")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Redirected on Windows, it would not be UTF-8.
        sys.stdout.reconfigure(encoding="utf-8")
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    # A scheduler's SIGTERM unwinds as Ctrl-C does, so that no half-made file or folder stays.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="lmtrain")
    except LmtrainError as error:
        _fail(str(error))
    except OSError as error:
        _fail(
            f"cannot use {error.filename or 'a file'}: {error.strerror}. Check the path and disk."
        )
    except (MemoryError, RuntimeError) as error:
        # torch reports a failed allocation on the CPU as a plain RuntimeError.
        if isinstance(error, RuntimeError) and "allocate" not in str(error):
            raise
        _fail("out of memory. Use a smaller model, batch, vocabulary or n-gram order.")
    finally:
        signal.signal(signal.SIGTERM, before)


def _fail(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)
