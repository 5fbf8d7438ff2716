"""Recordings with truth: scenes, and sequences of AV16.3."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.presets import load_array
from talktrack.audio.files import FLAC_CHANNELS
from talktrack.audio.folders import audio_files
from talktrack.errors import InputError, reading
from talktrack.evaluation import av163
from talktrack.evaluation.segments import detect_speech, read_segments
from talktrack.evaluation.truth import Truth, read_truth_csv

_TRUTH, _ARRAY = ".truth.csv", ".array.json"


@dataclass(frozen=True)
class Item:
    """One recording of a corpus, with its truth."""

    name: str
    truth_path: Path
    """A truth CSV, or a sequence's folder."""
    given_array: MicrophoneArray | None = None
    segments: Path | None = None
    given_audio: Path | None = None

    @property
    def array(self) -> MicrophoneArray:
        if self.given_array:
            return self.given_array
        return load_array("av163" if self.truth_path.is_dir() else self._beside(_ARRAY))

    @property
    def audio(self) -> Path:
        if self.given_audio or self.truth_path.is_dir():
            return self.given_audio or self.truth_path
        # As `simulate` writes: a WAV of the same name may be the speech, or an earlier scene.
        wide = self.array.least_channels > FLAC_CHANNELS
        paths = [self._beside(end) for end in ((".wav", ".flac") if wide else (".flac", ".wav"))]
        return next(filter(Path.exists, paths), paths[0])

    @property
    def has_audio(self) -> bool:
        return _holds_audio(self.audio)

    def read_truth(self) -> Truth:
        folder = self.truth_path
        if not folder.is_dir():
            return read_truth_csv(self.truth_path)
        if not (files := av163.mouth_files(folder)):
            return av163.read_static(min(folder.glob("*_gt.mat")), self.array)
        mouths = av163.read_mouths(files, self.array)
        named = (folder / f"{self.name}{end}" for end in (".rttm", ".segments.csv"))
        if segments := self.segments or next(filter(Path.exists, named), None):
            return av163.with_speech(mouths, read_segments(segments, mouths), "")
        if not self.has_audio:
            raise InputError(
                f"{folder} has no audio, and mouth positions say nothing of silence: "
                "add its WAV files, or give --segments"
            )
        speech = detect_speech(folder, self.array)
        note = "speech was detected by energy, and every talker in view counts as speaking then"
        return av163.with_speech(mouths, speech, note)

    def with_microphones(self, microphones: Sequence[int]) -> "Item":
        """The same, heard by only these microphones of the array, counted from 0."""
        array = self.array
        if not all(0 <= index < len(array.microphones) for index in microphones):
            raise InputError(f"{self.name} has microphones 0 to {len(array.microphones) - 1}")
        channels = array.microphone_channels
        values = array.model_dump() | {
            "microphones": [array.microphones[index] for index in microphones],
            "channels": [channels[index] for index in microphones],
        }
        part = MicrophoneArray.parse(values, "--microphones")
        return replace(self, given_array=part, given_audio=self.audio)

    def _beside(self, ending: str) -> Path:
        return self.truth_path.with_name(self.name + ending)


def find_items(
    path: Path, array: MicrophoneArray | None = None, segments: Path | None = None
) -> list[Item]:
    """A truth CSV, a sequence's folder, or every one of either in a folder."""
    with reading(path):
        if not path.is_dir():
            found = [path]
        elif av163.is_sequence(path):
            found = [path.resolve()]
        else:
            children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
            found = [c for c in children if c.name.endswith(_TRUTH) or av163.is_sequence(c)]
    if not found:
        raise InputError(f"{path} has no truth: no NAME{_TRUTH}, .3dmouthgt or _gt.mat file")
    if segments and (len(found) > 1 or not av163.mouth_files(found[0])):
        raise InputError("--segments is for one sequence of mouth positions")
    return [
        Item(p.name.removesuffix(_TRUTH).removesuffix(".csv"), p, array, segments) for p in found
    ]


def without_truth(path: Path) -> list[str]:
    """The scenes and sequences in a folder that `find_items` passes over."""
    if not path.is_dir() or av163.is_sequence(path):
        return []
    scenes = {file.name.removesuffix(_ARRAY) for file in path.glob(f"[!.]*{_ARRAY}")}
    sequences = {c.name for c in path.glob("[!.]*") if c.is_dir() and _holds_audio(c)}
    return sorted((scenes | sequences) - {item.name for item in find_items(path)})


def _holds_audio(path: Path) -> bool:
    try:
        return any(file.exists() for file in audio_files(path))
    except InputError:  # whoever reads it is told the cause
        return True
