"""The tracker: blocks of samples in, frames of tracks out."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Sequence
from functools import cached_property
from itertools import starmap
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.audio.sound import SAMPLE_RATES
from talktrack.chains.details import Inspector
from talktrack.chains.stages import Chain, make_chain
from talktrack.errors import InputError
from talktrack.frontend.setup import Setup
from talktrack.frontend.steps import CLEANERS, Cleaners, FrontEnd
from talktrack.health.watch import Watch
from talktrack.health.wording import warn_of_silence
from talktrack.messages import DEAD, FILTER, Step
from talktrack.results import Details, Fault, Frame, Speech, make_frame
from talktrack.settings import Settings
from talktrack.speakers.stage import Labeller, SpeakerStage
from talktrack.speakers.voices import VoiceModel
from talktrack.tracking.report import Reporter
from talktrack.types import Complexes, Records

_is_active = attrgetter("active")
_SETTLING_TIME_CONSTANTS = 3
"""After so many, the smoothed GCCs have forgotten the audio before a splice."""


class Tracker:
    """Follows the talkers in one stream. Use it from one thread at a time.

    It never looks ahead, and its frames do not depend on how the stream is cut into blocks.
    """

    def __init__(
        self,
        array: MicrophoneArray,
        sample_rate: int = 16000,
        settings: Settings | None = None,
        *,
        cleaners: Cleaners = CLEANERS,
        chain: Callable[[Setup], Chain] = make_chain,
        voices: VoiceModel[Any] | None = None,
        labeller: Labeller | None = None,
        first_pass_candidates: Records | None = None,
        log_faults: bool = True,
    ) -> None:
        """The first four keywords replace stages, as docs/architecture.md describes."""
        if sample_rate not in SAMPLE_RATES:
            raise InputError(
                f"the sample rate is {sample_rate} Hz: it must be a whole number "
                f"from {SAMPLE_RATES[0]} to {SAMPLE_RATES[-1]}"
            )
        self.array, self.sample_rate = array, int(sample_rate)
        self.settings = settings = settings or Settings()
        self.details = False
        """Set it, and frames also carry the candidates, the power map and the levels."""
        self.audio = False
        """Set it, and frames also carry each track's own sound, unless speakers are off."""
        self.setup = setup = Setup(array, self.sample_rate, settings, first_pass_candidates)
        self.hop_samples, self.hop_s = setup.framing.hop, setup.framing.hop_s
        self.front_end, self._watch = FrontEnd(setup, cleaners), Watch(setup, log_faults)
        self.chain = chain(setup)
        self._reporter, slots = Reporter(setup, self.chain.std_scale), len(self.chain.filters)
        # Without a tracker, an id is a rank and no person.
        has_speakers = settings.speakers.enabled and settings.tracker != "none"
        self.speakers = SpeakerStage(setup, slots, voices, labeller) if has_speakers else None
        setup.refuse_unread_settings()
        self._loss_ratio = settings.sensitivity
        self._talker_count = 0.0
        self._count_gain = setup.framing.forgetting(settings.bank.count_memory_s)
        self._latest_steps: deque[tuple[Complexes, Step]] = deque(maxlen=setup.search_frames)
        self._settling_frames, self._is_mute = 0, False

    def process(self, block: ArrayLike) -> list[Frame]:
        """The frames that `block`, (samples, channels) of floats or integers, completes."""
        return list(starmap(self._step, self.front_end.cut(np.asarray(block))))

    async def stream(
        self, blocks: AsyncIterable[ArrayLike] | Iterable[ArrayLike]
    ) -> AsyncIterator[Frame]:
        """The frames of `blocks`. Computing, and reading a plain iterable, run in a thread."""
        async for block in blocks if isinstance(blocks, AsyncIterable) else _in_thread(blocks):
            for frame in await asyncio.to_thread(self.process, block):
                yield frame

    def skip(self, samples: int) -> None:
        """Say that this many samples were lost, so that later times stay true."""
        if samples > 0:
            self.front_end.skip(samples)
            self._watch.interrupt()
            if self.speakers:
                self.speakers.interrupt()
        if samples > self.settings.lifecycle.lifetime_s * self.sample_rate:
            self.chain.filters["state"] = DEAD
        else:
            for _ in range(samples // self.hop_samples):
                self.chain.coast()

    def splice(self) -> None:
        """Say that the next block is from another part of the recording, as after a seek.

        Every track ends, and none starts while the old audio lingers, which is 0.15 s by default.
        Speakers stay known, but may now be anywhere.
        """
        fading_s = _SETTLING_TIME_CONSTANTS * self.settings.tdoa.smoothing_s
        self._settling_frames = round((self.settings.spectrum.frame_s + fading_s) / self.hop_s)
        self._talker_count = 0.0
        self._latest_steps.clear()
        if self.speakers:
            self.speakers.splice()

    def flush(self) -> tuple[Speech, ...]:
        """The tracks' audio that no frame will now complete, for when the stream stops."""
        return tuple(self.speakers.flush()) if self.speakers else ()

    def warn_if_mute(self) -> None:
        """At the end of a recording that was too short for the watch to report its silence."""
        if self._is_mute and not self.faults:
            warn_of_silence()

    def latest_details(self) -> Details | None:
        """The latest frame's, even without `details`. None before any frame, and after a splice."""
        described = [self._inspector.describe(*step) for step in self._latest_steps]
        return described[-1] if described else None

    @property
    def sensitivity(self) -> float:
        """The loss ratio, as in the settings. It may change at any frame."""
        return self._loss_ratio

    @sensitivity.setter
    def sensitivity(self, value: float) -> None:
        self._loss_ratio = Settings.parse({"sensitivity": value}, "").sensitivity

    @property
    def in_use(self) -> tuple[bool, ...]:
        """Which microphones are used: those that you chose, less any that are faulty for now."""
        return tuple(self._watch.health.in_use.tolist())

    @in_use.setter
    def in_use(self, mask: Sequence[bool]) -> None:
        chosen, count = np.array(mask, bool), len(self.array.microphones)
        if len(chosen) != count or not self.array.resolves_azimuth(chosen):
            raise InputError(
                f"in_use takes {count} flags, and at least two of them true; "
                "unless the array is a line, those must not be one"
            )
        self._watch.choose(chosen)

    @property
    def faults(self) -> tuple[Fault, ...]:
        """What is wrong with the set-up now. With `log_faults`, each change is a warning."""
        return self._watch.health.faults

    def _step(self, time_s: float, transform: Complexes) -> Frame:
        audio_frame = self.front_end.process(time_s, transform, self._watch.health.in_use)
        step = self.chain.step(audio_frame.spectrum, self._loss_ratio)
        if self._settling_frames:
            self._settling_frames -= 1
            self.chain.filters["state"] = DEAD
        filters = np.ascontiguousarray(step.filters, FILTER)  # a chain of your own may give a view
        health, self._is_mute = self._watch.observe(audio_frame), not audio_frame.has_had_sound
        tracks = self._reporter.report(time_s, filters) if health.resolves_azimuth else ()
        # A Kalman filter on a random walk (7.2.2.3), at its steady gain
        active = sum(map(_is_active, tracks))
        self._talker_count += self._count_gain * (active - self._talker_count)
        self._latest_steps.append((audio_frame.recorded, step))
        details = self._inspector.describe(audio_frame.recorded, step) if self.details else None
        count = round(100 * self._talker_count) / 100
        frame = make_frame((time_s, tracks, count, details, health.faults, (), ()))
        if not self.speakers:
            return frame
        self.speakers.separate(audio_frame, filters, step)
        return self.speakers.label(frame, self.audio)

    @cached_property
    def _inspector(self) -> Inspector:
        return Inspector(self.array, self.setup.lags)


def compile_kernels(array: MicrophoneArray, settings: Settings | None = None) -> None:
    """Compile or load every kernel now, so that no frame of a live stream waits for that."""
    tracker = Tracker(array, settings=settings)
    tracker.details = True
    noise = np.random.default_rng(0).standard_normal((4000, array.least_channels))
    tracker.process(np.concatenate([noise, 100 * noise]))  # an onset, so that every stage runs
    if tracker.speakers:
        tracker.speakers.compile()


async def _in_thread(blocks: Iterable[ArrayLike]) -> AsyncIterator[ArrayLike]:
    iterator = iter(blocks)
    while (block := await asyncio.to_thread(next, iterator, None)) is not None:
        yield block
