"""The tracker's last stage: separate each track's sound, and give it to a speaker."""

from itertools import permutations
from typing import Protocol

from talktrack.beams.ownership import Beamformer
from talktrack.beams.separation import Separator
from talktrack.messages import Spectrum, Step
from talktrack.results import Correction, Frame, Speech, Track
from talktrack.speakers.features import HOP_S
from talktrack.speakers.follower import BATCH, Follower
from talktrack.speakers.model import load_model
from talktrack.speakers.places import Sighting
from talktrack.speakers.roster import Roster
from talktrack.speakers.stretch import Stretch
from talktrack.tdoa.setup import Setup
from talktrack.types import Complexes, Floats

_EAGER_S = 3.0
"""A stretch is judged at every batch until it has this much speech, and then at every third."""


class Labeller(Protocol):
    """Gives stretches their `speaker_id`. `Roster` does it live."""

    corrections: list[Correction]

    def open(self, stretch: Stretch) -> None: ...

    def judge(self, stretch: Stretch) -> None: ...

    def close(self, stretch: Stretch) -> None: ...


class SpeakerStage:
    def __init__(self, setup: Setup, filters: int) -> None:
        self._framing, self._settings = setup.framing, setup.settings.speakers
        self._model = load_model(self._settings.model)
        self.labeller: Labeller = Roster(self._model, self._settings)
        self.separator = Separator(setup, filters)
        self._beamformer = Beamformer(setup, filters)
        self._followers: dict[int, Follower] = {}
        self._speech: list[Speech] = []
        self._unbroken_from = 0

    def separate(self, transform: Complexes, gains: Floats, spectrum: Spectrum, step: Step) -> None:
        beams = step.beams or self._beamformer.steer(spectrum, step.filters)
        self.separator.separate(transform, gains, step.filters, beams.owned)

    def label(self, frame: Frame, audio: bool) -> Frame:
        """The frame with its tracks' speakers and, with `audio`, their sound."""
        time_s, tracks, corrections = frame.time_s, frame.tracks, self.labeller.corrections
        if not tracks and not self._followers:
            return frame
        for track_id in sorted(self._followers.keys() - {track.track_id for track in tracks}):
            follower = self._followers.pop(track_id)
            self._speech += follower.flush(self.separator.frame)
            self.labeller.close(follower.stretch)
        followers = [self._followers.get(t.track_id) or self._begin(time_s, t) for t in tracks]
        speaking = [f.stretch for f, track in zip(followers, tracks, strict=True) if track.active]
        for one, other in permutations(speaking, 2):
            one.overlaps_s[other] += self._framing.hop_s
        for follower, track in zip(followers, tracks, strict=True):
            self._follow(time_s, follower, track)
            self._speech += follower.sound(time_s, audio and track.active, self._unbroken_from)
        labelled = [
            track._replace(speaker_id=follower.stretch.speaker_id)
            for follower, track in zip(followers, tracks, strict=True)
        ]
        frame = frame._replace(
            tracks=tuple(labelled), corrections=tuple(corrections), speech=tuple(self._speech)
        )
        corrections.clear()
        self._speech.clear()
        return frame

    def flush(self) -> list[Speech]:
        """The audio that is still held back, for when the stream ends."""
        self._unbroken_from = stop = self.separator.frame + 1
        return [piece for follower in self._followers.values() for piece in follower.flush(stop)]

    def interrupt(self) -> None:
        """Audio was lost, so each track's sound starts anew."""
        self._speech += self.flush()

    def _begin(self, time_s: float, track: Track) -> Follower:
        sighting = Sighting(time_s, track.azimuth_deg, track.azimuth_std_deg)
        follower = Follower(self.separator, self._framing, Stretch(track.track_id, sighting))
        self._followers[track.track_id] = follower
        self.labeller.open(follower.stretch)
        return follower

    def _follow(self, time_s: float, follower: Follower, track: Track) -> None:
        follower.active.append(track.active)
        follower.frames += 1
        if follower.frames % BATCH or not any(follower.active):
            return
        stretch = follower.stretch
        if track.active:
            stretch.see(time_s, track.azimuth_deg, track.azimuth_std_deg)
        if features := follower.listen():
            stretch.hear(self._model.gather(features) * (self._framing.hop_s / HOP_S))
        is_full = track.active and stretch.speech_s > self._settings.stretch_s
        if is_full or stretch.speech_s < _EAGER_S or follower.frames % (3 * BATCH) == 0:
            self.labeller.judge(stretch)
        if is_full:
            self.labeller.close(stretch)
            follower.stretch = Stretch(track.track_id, stretch.last)
            self.labeller.open(follower.stretch)
