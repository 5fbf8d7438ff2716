"""The `talktrack` command. Commands import what they need when they run, so `--help` is quick."""

import atexit
import gc
import io
import os
import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from talktrack.cli.arrays import arrays
from talktrack.cli.check import check
from talktrack.cli.command import Command
from talktrack.cli.devices import devices
from talktrack.cli.diarize import diarize
from talktrack.cli.evaluate import evaluate
from talktrack.cli.settings import settings
from talktrack.cli.simulate import simulate
from talktrack.cli.track import track
from talktrack.cli.train_speakers import train_speakers
from talktrack.errors import InputError

_OBJECTS_PER_COLLECTION = 50_000

app = typer.Typer(
    help="Where each talker around a microphone array is.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_served = [plugin.load() for plugin in entry_points(group="talktrack.commands")]  # serve and demo
_others = diarize, check, devices, arrays, simulate, evaluate, train_speakers, settings
for command in (track, *_served, *_others):
    # With no short_help, the list of commands would cut the text off.
    app.command(cls=Command, short_help=command.__doc__)(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"talktrack {version('talktrack')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # No matrix here is large enough for threads, and idle ones spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected on Windows, it would have a code page that lacks σ, and its own line ends.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors, newline="\n")
    # numba makes very many lasting objects, which the collector would walk often, and at exit.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    try:
        app()
    except InputError as error:
        print(f"talktrack: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:  # even asking whether a path exists can fail
        if not error.filename:
            raise
        print(f"talktrack: cannot use {error.filename}: {error.strerror}", file=sys.stderr)
        sys.exit(2)
