"""The files behind an input: above all, folders of one file per microphone, as AV16.3 comes."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from talktrack.errors import InputError, reading

STDIN = Path("-")
_NUMBERED = re.compile(r"(?P<stem>[^.].*?|)(?P<number>\d+)\.(wav|flac|w64|rf64)", re.IGNORECASE)


def is_stream(source: Path) -> bool:
    """Whether it can be read only once, as stdin or a named pipe."""
    with suppress(OSError):  # whoever opens it names the cause
        return source == STDIN or source.is_fifo() or source.is_char_device()
    return False


def audio_files(source: Path) -> list[Path]:
    """Every file that an input may stand for, whatever the array."""
    with reading(source):
        if not source.is_dir():
            return [source]
    return [path for files in _series(source).values() for path in files.values()]


def microphone_files(folder: Path, count: int, containing: str = "") -> list[Path]:
    """At least `count` files whose names differ only in a closing number, in numerical order."""
    series = _series(folder)
    series = {stem: files for stem, files in series.items() if containing in stem} or {
        stem: files for stem, files in series.items() if not re.search(r"array\d", stem)
    }
    if len(series) > 1:  # a lapel microphone or two may lie beside the array's files
        series = {stem: files for stem, files in series.items() if 2 * len(files) > count} or series
    if not series:
        pattern = f"NAME_{containing}_mic1.wav" if containing else "mic1.wav"
        raise InputError(
            f"{folder} has no numbered file per microphone, such as {pattern}. "
            "Give several recordings as FOLDER/*.wav"
        )
    if len(series) > 1:
        raise InputError(
            f"{folder} has several sets of files ({', '.join(f'{stem}*' for stem in series)}): "
            f'choose one with a preset such as av163, or with "files" in an array file'
        )
    [(stem, files)] = series.items()
    first = min(*files, 1)
    numbers = range(first, max(max(files) + 1, first + count))
    missing = next((number for number in numbers if number not in files), None)
    if missing is not None:
        raise InputError(
            f"{folder} lacks the microphone file {stem}{missing}{files[min(files)].suffix}: "
            f"the array needs {count} files, numbered without a gap"
        )
    return [files[number] for number in numbers]


def _series(folder: Path) -> dict[str, dict[int, Path]]:
    with reading(folder):
        return _numbered_series(folder) or _numbered_series(folder / "16kHz")


def _numbered_series(folder: Path) -> dict[str, dict[int, Path]]:
    series: dict[str, dict[int, Path]] = defaultdict(dict)
    for path in sorted(folder.iterdir() if folder.is_dir() else ()):
        if match := _NUMBERED.fullmatch(path.name):
            other = series[match["stem"]].setdefault(int(match["number"]), path)
            if other != path:
                raise InputError(f"{other} and {path.name} are the same microphone: remove one")
    return series
