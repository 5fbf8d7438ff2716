"""The tracker's last stage: separate each track's sound, and give it to a speaker."""

from itertools import permutations
from typing import Any, Protocol

from talktrack.beams.ownership import Beamformer
from talktrack.beams.separation import KEPT_FRAMES, LEAD_FRAMES, Separator
from talktrack.frontend.setup import Setup
from talktrack.messages import AudioFrame, Step
from talktrack.results import Correction, Frame, Speech, Track, make_frame
from talktrack.speakers.features import CONTEXT
from talktrack.speakers.model import load_model
from talktrack.speakers.places import Bearing
from talktrack.speakers.roster import Roster
from talktrack.speakers.segment import Segment
from talktrack.speakers.track_audio import TrackReader
from talktrack.speakers.voices import VoiceModel
from talktrack.types import Records

_FIRST_BATCH_S, _LAST_BATCH_S, _BATCH_SHARE = 0.25, 0.64, 0.4
"""A track is described and judged after so much talk: a share of what it has had."""


class Labeller(Protocol):
    """Gives segments their `speaker_id`, and returns the corrections to what it gave before."""

    def open(self, segment: Segment) -> list[Correction]:
        """A segment begins, with no voice yet."""

    def judge(self, segment: Segment) -> list[Correction]:
        """More of its voice is known."""

    def close(self, segment: Segment) -> list[Correction]:
        """The segment has ended, and its label is final."""

    def splice(self, time_s: float) -> None:
        """After this time, the audio is from another part of the recording."""


class SpeakerStage:
    """Cuts each track's talk into segments, and has them described and labelled."""

    def __init__(
        self, setup: Setup, slots: int, voices: VoiceModel[Any] | None, labeller: Labeller | None
    ) -> None:
        """By default it has the settings' speaker model, and a `Roster`."""
        self._framing, self._settings = setup.framing, setup.settings.speakers
        self._voices: VoiceModel[Any] = voices or load_model(self._settings.model)
        self.labeller = labeller or Roster(self._voices, self._settings)
        self._corrections: list[Correction] = []
        self.separator = Separator(setup, slots)
        self._beamformer = Beamformer(setup, slots)
        self._readers: dict[int, TrackReader] = {}
        self._left_at: dict[int, int] = {}
        """The frames at which tracks just went: one may return, as from an ignored sector."""
        self._speech: list[Speech] = []
        self._unbroken_from, self._time_s = 0, 0.0
        self._first_batch = _FIRST_BATCH_S / setup.framing.hop_s
        self._last_batch = min(_LAST_BATCH_S / setup.framing.hop_s, KEPT_FRAMES - 2 * CONTEXT - 1)

    def separate(self, audio_frame: AudioFrame, filters: Records, step: Step) -> None:
        if not (beams := step.beams):
            for slot in step.born:
                self._beamformer.start(slot)
            beams = self._beamformer.steer(audio_frame.spectrum, filters)
        self.separator.separate(audio_frame, filters, beams.owned)

    def label(self, frame: Frame, audio: bool) -> Frame:
        """The frame with its tracks' speakers and, with `audio`, their sound."""
        self._time_s = time_s = frame.time_s
        tracks = frame.tracks
        if [track.track_id for track in tracks] != list(self._readers):
            self._update_readers(time_s, tracks)
        elif not tracks:
            return frame
        readers, labelled = self._readers.values(), []
        if len(tracks) > 1:
            speaking = [r.segment for r, track in zip(readers, tracks, strict=True) if track.active]
            for one, other in permutations(speaking, 2):
                one.overlaps_s[other] += self._framing.hop_s
        for track in tracks:
            self._follow(time_s, reader := self._readers[track.track_id], track)
            if audio or reader.synthesizer:
                self._speech += reader.take_audio(
                    time_s, audio and track.active, self._unbroken_from
                )
        for track in tracks:  # only now, since a later track's judgement may merge speakers
            labelled.append(track.spoken_by(self._readers[track.track_id].segment.speaker_id))
        news = tuple(self._corrections), tuple(self._speech)
        self._corrections, self._speech = [], []
        rest = frame.talker_count, frame.details, frame.faults
        return make_frame((time_s, tuple(labelled), *rest, *news))

    def compile(self) -> None:
        """Run the kernel that only a track needs."""
        TrackReader(self.separator, self._framing, Segment(0, Bearing(0, 0, 0))).take_spectra(0)

    def flush(self) -> list[Speech]:
        """The audio that is still held back, for when the stream ends."""
        self._unbroken_from = stop = self.separator.frame + 1
        return [piece for reader in self._readers.values() for piece in reader.flush(stop)]

    def interrupt(self) -> None:
        """Audio was lost, so each track's sound starts anew."""
        self._speech += self.flush()

    def splice(self) -> None:
        """The audio goes on from another part of the recording."""
        self.interrupt()
        self.labeller.splice(self._time_s)

    def _update_readers(self, time_s: float, tracks: tuple[Track, ...]) -> None:
        """Close the readers whose tracks are gone, and give each new track one."""
        frame = self.separator.frame
        self._left_at = {id_: at for id_, at in self._left_at.items() if at > frame - LEAD_FRAMES}
        for track_id in sorted(self._readers.keys() - {track.track_id for track in tracks}):
            reader = self._readers.pop(track_id)
            self._speech += reader.flush(frame)
            self._left_at[track_id] = frame
            self._corrections += self.labeller.close(reader.segment)
        self._readers = {
            track.track_id: self._readers.get(track.track_id) or self._begin(time_s, track)
            for track in tracks
        }

    def _begin(self, time_s: float, track: Track) -> TrackReader:
        bearing = Bearing(time_s, track.azimuth_deg, track.azimuth_std_deg)
        self._corrections += self.labeller.open(segment := Segment(track.track_id, bearing))
        left_at = self._left_at.get(track.track_id, 0)
        return TrackReader(self.separator, self._framing, segment, left_at)

    def _follow(self, time_s: float, reader: TrackReader, track: Track) -> None:
        segment = reader.segment
        if track.active:
            reader.frames, reader.undescribed = reader.frames + 1, reader.undescribed + 1
            segment.active_s += self._framing.hop_s
            due = self._first_batch, _BATCH_SHARE * reader.frames
            if reader.undescribed < self._last_batch and reader.undescribed < max(due):
                return
            segment.move_to(time_s, track.azimuth_deg, track.azimuth_std_deg)
        elif not reader.undescribed:
            return
        power, is_own = reader.take_spectra(self.separator.frame + track.active)
        if is_own.any():
            voice = self._voices.describe(power, is_own, self._framing.hop_s)
            segment.voice = self._voices.merge(segment.voice, voice) if segment.voice else voice
        self._corrections += self.labeller.judge(segment)
        if track.active and segment.speech_s > self._settings.stretch_s:
            self._corrections += self.labeller.close(segment)
            reader.segment = Segment(track.track_id, segment.last)
            self._corrections += self.labeller.open(reader.segment)
