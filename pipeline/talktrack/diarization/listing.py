"""A recording's files of speakers' audio, and the list of them.

Their number is not known beforehand, so the list stands for them as the job's output.
"""

from contextlib import ExitStack, suppress
from pathlib import Path

from talktrack.diarization.audio import SpeakerAudio
from talktrack.diarization.result import Diarization, speaker_name
from talktrack.output.atomic import replacing

_AS_NAMED = "utf-8", "surrogateescape"
"""A file's name need not be Unicode."""


def checked_listing(folder: Path, name: str) -> Path:
    """The list's path. Files that are gone are struck from it, so that a rerun makes them anew."""
    listed = _listed(folder, name)
    if len(present := [path for path in listed if path.exists()]) < len(listed):
        with replacing(_path(folder, name)) as draft:
            _write(present, draft)
    return _path(folder, name)


def write_listed(audio: SpeakerAudio, found: Diarization, name: str, draft: Path) -> None:
    """Write the files beside the `draft` of their list, and remove an earlier run's other ones."""
    paths = [draft.parent / f"{name}.{speaker_name(speaker)}.wav" for speaker in found.speakers]
    with ExitStack() as stack:
        for speaker, path in zip(found.speakers, paths, strict=True):
            audio.write(speaker, found.duration_s, stack.enter_context(replacing(path)))
    for stale in set(_listed(draft.parent, name)) - set(paths):
        stale.unlink(missing_ok=True)
    _write(paths, draft)


def _path(folder: Path, name: str) -> Path:
    return folder / f"{name}.speakers.txt"


def _listed(folder: Path, name: str) -> list[Path]:
    with suppress(OSError):
        lines = _path(folder, name).read_text(*_AS_NAMED).splitlines()
        return [folder / Path(line).name for line in lines if line.startswith(f"{name}.speaker")]
    return []


def _write(paths: list[Path], draft: Path) -> None:
    draft.write_text("".join(f"{path.name}\n" for path in paths), *_AS_NAMED)
