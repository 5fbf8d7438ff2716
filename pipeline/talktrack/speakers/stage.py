"""The tracker's last stage: separate each track's sound, and give it to a speaker."""

from itertools import permutations
from typing import Protocol

from talktrack.beams.ownership import Beamformer
from talktrack.beams.separation import KEPT_FRAMES, LEAD_FRAMES, Separator
from talktrack.messages import Beams, Spectrum
from talktrack.results import Correction, Frame, Speech, Track
from talktrack.speakers.features import CONTEXT
from talktrack.speakers.follower import Follower
from talktrack.speakers.model import load_model
from talktrack.speakers.places import Sighting
from talktrack.speakers.roster import Roster
from talktrack.speakers.stretch import Stretch
from talktrack.tdoa.setup import Setup
from talktrack.types import Complexes, Floats, Records

_FIRST_BATCH_S, _LAST_BATCH_S, _BATCH_SHARE = 0.25, 0.64, 0.4
"""A track is listened to and judged after so much talk: a share of what it has had."""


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
        self._roster = Roster(self._model, self._settings)
        self.labeller: Labeller = self._roster
        self.separator = Separator(setup, filters)
        self._beamformer = Beamformer(setup, filters)
        self._followers: dict[int, Follower] = {}
        self._left_at: dict[int, int] = {}
        """The frames at which tracks just went: one may return, as from an ignored sector."""
        self._speech: list[Speech] = []
        self._unbroken_from, self._time_s = 0, 0.0
        self._first_batch = _FIRST_BATCH_S / setup.framing.hop_s
        self._last_batch = min(_LAST_BATCH_S / setup.framing.hop_s, KEPT_FRAMES - 2 * CONTEXT - 1)

    def separate(
        self,
        transform: Complexes,
        levels: Floats,
        spectrum: Spectrum,
        filters: Records,
        beams: Beams | None,
    ) -> None:
        owned = (beams or self._beamformer.steer(spectrum, filters)).owned
        self.separator.separate(transform, levels, spectrum.in_use, filters, owned)

    def label(self, frame: Frame, audio: bool) -> Frame:
        """The frame with its tracks' speakers and, with `audio`, their sound."""
        time_s, tracks, corrections = frame.time_s, frame.tracks, self.labeller.corrections
        self._time_s = time_s
        if [track.track_id for track in tracks] != list(self._followers):
            self._meet(time_s, tracks)
        elif not tracks:
            return frame
        following = list(zip(self._followers.values(), tracks, strict=True))
        for one, other in permutations([f.stretch for f, track in following if track.active], 2):
            one.overlaps_s[other] += self._framing.hop_s
        for follower, track in following:
            self._follow(time_s, follower, track)
            self._speech += follower.sound(time_s, audio and track.active, self._unbroken_from)
        labelled = [track.spoken_by(follower.stretch.speaker_id) for follower, track in following]
        news = tuple(corrections), tuple(self._speech)
        corrections.clear()
        self._speech.clear()
        return Frame(
            time_s, tuple(labelled), frame.talker_count, frame.details, frame.faults, *news
        )

    def compile(self) -> None:
        """Run the kernel that only a track needs."""
        Follower(self.separator, self._framing, Stretch(0, Sighting(0, 0, 0))).listen(0)

    def flush(self) -> list[Speech]:
        """The audio that is still held back, for when the stream ends."""
        self._unbroken_from = stop = self.separator.frame + 1
        return [piece for follower in self._followers.values() for piece in follower.flush(stop)]

    def interrupt(self) -> None:
        """Audio was lost, so each track's sound starts anew."""
        self._speech += self.flush()

    def splice(self) -> None:
        """The audio goes on from another part of the recording."""
        self.interrupt()
        self._roster.spliced_s = self._time_s

    def _meet(self, time_s: float, tracks: tuple[Track, ...]) -> None:
        """End the followers whose tracks are gone, and give each new track one."""
        frame = self.separator.frame
        self._left_at = {id_: at for id_, at in self._left_at.items() if at > frame - LEAD_FRAMES}
        for track_id in sorted(self._followers.keys() - {track.track_id for track in tracks}):
            follower = self._followers.pop(track_id)
            self._speech += follower.flush(frame)
            self._left_at[track_id] = frame
            self.labeller.close(follower.stretch)
        self._followers = {
            track.track_id: self._followers.get(track.track_id) or self._begin(time_s, track)
            for track in tracks
        }

    def _begin(self, time_s: float, track: Track) -> Follower:
        sighting = Sighting(time_s, track.azimuth_deg, track.azimuth_std_deg)
        self.labeller.open(stretch := Stretch(track.track_id, sighting))
        left_at = self._left_at.get(track.track_id, 0)
        return Follower(self.separator, self._framing, stretch, left_at)

    def _follow(self, time_s: float, follower: Follower, track: Track) -> None:
        follower.frames += track.active
        follower.unheard += track.active
        follower.stretch.active_s += track.active * self._framing.hop_s
        batch = min(max(_BATCH_SHARE * follower.frames, self._first_batch), self._last_batch)
        if follower.unheard < (batch if track.active else 1):
            return
        stretch = follower.stretch
        if track.active:
            stretch.see(time_s, track.azimuth_deg, track.azimuth_std_deg)
        if features := follower.listen(self.separator.frame + track.active):
            stretch.hear(self._model.gather(features, self._framing.hop_s))
        self.labeller.judge(stretch)
        if track.active and stretch.speech_s > self._settings.stretch_s:
            self.labeller.close(stretch)
            follower.stretch = Stretch(track.track_id, stretch.last)
            self.labeller.open(follower.stretch)
