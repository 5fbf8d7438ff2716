"""Who spoke when, judged on a whole recording."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.presets import load_array
from talktrack.audio.files import Recording
from talktrack.audio.pcm import RawFormat
from talktrack.diarization.audio import SpeakerAudio
from talktrack.diarization.channel import diarize_channel, read_channel
from talktrack.diarization.listener import Listener
from talktrack.diarization.microphones import Levels, by_microphone
from talktrack.diarization.networks import load_networks
from talktrack.diarization.neural import diarize_neural
from talktrack.diarization.result import Diarization
from talktrack.diarization.tracks import diarize_tracks
from talktrack.errors import InputError, reading
from talktrack.settings import Settings
from talktrack.settings.speakers import SpeakerSettings
from talktrack.speakers.model import load_model
from talktrack.speakers.voices import VoiceModel

MOST_SPEAKERS = 100


def diarize(
    path: str | Path,
    array: MicrophoneArray | str | None = None,
    settings: Settings | None = None,
    speakers: int | None = None,
    *,
    raw: RawFormat | None = None,
    audio: SpeakerAudio | None = None,
    voices: VoiceModel[Any] | None = None,
    advance: Callable[[float], None] = lambda _: None,
) -> Diarization:
    """Without an array, the channels are mixed to one. If people have one each, levels count.

    `speakers` is the number of people, if known. `raw` describes headerless PCM. With an array,
    `audio` is given each speaker's sound, `voices` replaces the speaker model, and `advance` is
    given each share of the work.
    """
    if speakers is not None and not 1 <= speakers <= MOST_SPEAKERS:
        raise InputError(f"the number of speakers must be from 1 to {MOST_SPEAKERS}")
    settings = settings or Settings()
    if array:
        array = array if isinstance(array, MicrophoneArray) else load_array(array)
        voices = voices or load_model(settings.speakers.model)
        recording = Recording(path, array, raw)
        return diarize_tracks(recording, array, settings, speakers, audio, advance, voices)
    if voices:
        raise InputError("voices needs an array: one channel takes its models from the settings")
    with reading(path):
        is_folder = Path(path).is_dir()
    if is_folder:
        raise InputError(f"{path} is a folder: give its files, or --array if they are microphones")
    return _diarize_mix(Path(path), raw, settings.speakers, speakers)


def _diarize_mix(
    path: Path, raw: RawFormat | None, settings: SpeakerSettings, speakers: int | None
) -> Diarization:
    segmenter, embedded, _ = load_networks(settings)
    levels = Levels()
    if segmenter:
        listener = Listener(segmenter, keeps_bands=bool(embedded))
        channel = read_channel(path, raw, listener.listen, levels.add)
        found = diarize_neural(channel, listener, embedded, settings, speakers)
    else:
        found = diarize_channel(read_channel(path, raw, watch=levels.add), settings, speakers)
    if not settings.channel_levels:
        return found
    return by_microphone(found, levels.power(), bool(embedded), speakers)
