"""A recording's files of speakers' audio, and the list of them.

Their number is not known beforehand, so the list stands for them as the job's output.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from talktrack.diarization.audio import SpeakerAudio
from talktrack.diarization.result import Diarization, speaker_name

_ENDING = ".speakers.txt"
_AS_NAMED = "utf-8", "surrogateescape"
"""A file's name need not be Unicode."""


def listing_path(folder: Path, name: str) -> Path:
    return folder / f"{name}{_ENDING}"


def listed_files(folder: Path, name: str) -> tuple[Path, ...]:
    """Those on an earlier run's list."""
    with suppress(OSError):
        lines = listing_path(folder, name).read_text(*_AS_NAMED).splitlines()
        own = [line for line in lines if line.startswith(f"{name}.speaker")]
        return tuple(folder / Path(line).name for line in own)
    return ()


def write_speakers(
    audio: SpeakerAudio, found: Diarization, name: str, listing: Path, draft: Callable[[str], Path]
) -> None:
    """Write each speaker's audio to the `draft` of its file's name, and the names to `listing`."""
    names = [f"{name}.{speaker_name(speaker)}.wav" for speaker in found.speakers]
    for speaker, file_name in zip(found.speakers, names, strict=True):
        audio.write(speaker, found.duration_s, draft(file_name))
    listing.write_text("".join(f"{file_name}\n" for file_name in names), *_AS_NAMED)
