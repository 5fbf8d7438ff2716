"""Each active track's own sound: an MVDR beam, and a mask for what the beam lets through.

The beam cancels the bins that were not the track's, as `ownership` shared them out. That takes the
other talkers' direct sound, but little of their reverberation: the mask takes that.
"""

import math
from typing import NamedTuple

import numpy as np

from talktrack.arrays.diffuse import diffuse_coherence
from talktrack.beams import mvdr, vectors
from talktrack.beams.mvdr import LEAST_POWER
from talktrack.directions import axes, wrap
from talktrack.jit import Direct, aligned, kernel, zeros
from talktrack.messages import ACTIVE
from talktrack.tdoa.setup import Setup
from talktrack.types import Complexes, Flags, Floats, Records

HIGH_HZ = 8000
KEPT_FRAMES = 64
LEAD_FRAMES = 12
"""A track becomes active after its talker starts, so its beam is also formed for earlier frames."""
_LEARNING_FRAMES, _SOLVING_FRAMES = 3, 12
"""The covariances are updated, and a still talker's beam is solved, once in so many frames."""
_TURN = math.radians(2)
"""A beam is also solved when its track has turned this far."""
_MASK_MEMORY_S = 0.02
_RIVALRY = np.float32(2)
"""Above 1, a bin that is as strong in another beam goes to neither."""

_BEAM = np.dtype([("track_id", "i8"), ("formed", "i8"), ("solved", "i8"), ("azimuth", "f8")])
"""A beam's track, the frames at which it was last formed and solved, and where it points."""


class Separated(NamedTuple):
    """Each is (filters, KEPT_FRAMES, bins), with frame n at n % KEPT_FRAMES."""

    beam: Complexes
    share: Floats
    """From 0 to 1: the beam's power against the other active tracks' beams."""
    mask: Floats
    """The gain that makes the track's audio of the beam."""


class _State(NamedTuple):
    inputs: Floats
    """The microphones' spectra of the latest frames, as vectors."""
    covariances: Floats
    """Of what is not each filter's; then of everything; and then room to solve in."""
    weights: Floats
    recent: Floats
    """(filters, 2, bins): the beam's power, and the ownership."""
    beams: Records


class _Design(NamedTuple):
    slopes: Floats
    floor: Floats
    """The noise that every beam allows for."""
    first_bin: int
    band_bins: int
    memory: float
    mask_memory: float
    least_gain: float


class Separator:
    def __init__(self, setup: Setup, filters: int) -> None:
        framing, settings = setup.framing, setup.settings.speakers
        bins = min(round(HIGH_HZ / framing.spacing_hz), framing.fft_size // 2)
        positions_m = setup.array.positions_m
        count = len(positions_m)
        diffuse = diffuse_coherence(positions_m, framing.spacing_hz * np.arange(bins))
        floor = settings.diffuse_loading * np.tril(diffuse) + settings.loading * np.eye(count)
        self._design = _Design(
            vectors.phase_slopes(positions_m, framing),
            aligned(floor.transpose(1, 2, 0)),
            framing.first_bin,
            framing.band_bins,
            framing.forgetting(settings.beam_memory_s / _LEARNING_FRAMES),
            framing.forgetting(_MASK_MEMORY_S),
            10 ** (-settings.suppression_db / 20),
        )
        self.state = _State(
            zeros(LEAD_FRAMES + 1, 2, count, bins),
            zeros(filters + 2, count, count, bins),
            zeros(filters, 2, count, bins),
            zeros(filters, 2, bins),
            np.zeros(filters, _BEAM),
        )
        shape = filters, KEPT_FRAMES, bins
        self.separated = Separated(np.zeros(shape, np.complex64), *zeros(2, *shape))
        self.frame = -1
        """The number of the latest frame."""
        self._separate = Direct(_separate)

    def separate(
        self, transform: Complexes, levels: Floats, in_use: Flags, filters: Records, owned: Floats
    ) -> None:
        """`levels` has each microphone's power against the others'."""
        self.frame += 1
        own = self._design, self.state, self.separated
        self._separate.run(self.frame, transform, levels, in_use, filters, owned, *own)

    def slot(self, track_id: int) -> int:
        return int((self.state.beams["track_id"] == track_id).argmax())

    def recall(self, slot: int, start: int, stop: int) -> Separated:
        """One filter's (frames, bins), of the latest `KEPT_FRAMES` at most."""
        kept = np.arange(start, stop) % KEPT_FRAMES
        beam, share, mask = self.separated
        return Separated(beam[slot, kept], share[slot, kept], mask[slot, kept])


@kernel
def _separate(
    frame: int,
    transform: Complexes,
    levels: Floats,
    in_use: Flags,
    filters: Records,
    owned: Floats,
    design: _Design,
    state: _State,
    out: Separated,
) -> None:
    inputs, covariances, weights, recent, beams = state
    x, everything, noise = inputs[frame % len(inputs)], covariances[-2], covariances[-1]
    now, bins, learns = frame % KEPT_FRAMES, x.shape[2], frame % _LEARNING_FRAMES == 0
    for m in range(len(in_use)):
        gain = np.float32(in_use[m] / math.sqrt(levels[m]))
        for k in range(bins):
            x[0, m, k], x[1, m, k] = gain * transform[m, k].real, gain * transform[m, k].imag
    unwanted, total = np.full(bins, np.float32(1)), np.full(bins, np.float32(0))
    heard = np.empty((2, bins), np.float32)
    if learns:
        mvdr.learn(everything, x, unwanted, design.memory)
    for slot, f in enumerate(filters):
        if f.state != ACTIVE:
            continue
        beam, own = beams[slot], covariances[slot]
        if beam.track_id != f.track_id:
            beam.track_id, beam.formed = f.track_id, -KEPT_FRAMES
            _copy(everything.ravel(), own.ravel())
        starts = beam.formed < frame - 1
        for k in range(bins):  # outside the band, a bin goes with the nearest one in it
            unwanted[k] = 1 - owned[slot, min(max(k - design.first_bin, 0), design.band_bins - 1)]
        if learns:
            mvdr.learn(own, x, unwanted, design.memory)
        has_turned = abs(wrap(f.azimuth - beam.azimuth)) > _TURN
        if starts or has_turned or frame - beam.solved >= _SOLVING_FRAMES:
            beam.solved, beam.azimuth = frame, f.azimuth
            mvdr.load(own, design.floor, in_use, noise)
            vectors.steer(axes(f.azimuth, f.elevation)[0], design.slopes, 0, in_use, weights[slot])
            mvdr.solve(noise, weights[slot])
        for past in range(max(frame - LEAD_FRAMES, beam.formed + 1), frame + 1):
            at, then = past % KEPT_FRAMES, inputs[past % len(inputs)]
            vectors.apply(weights[slot], then[0], then[1], heard)
            for k in range(bins):
                out.beam[slot, at, k] = complex(heard[0, k], heard[1, k])
                out.share[slot, at, k] = out.mask[slot, at, k] = 1
        beam.formed, rate = frame, np.float32(1 if starts else design.mask_memory)
        for k in range(bins):
            power = out.beam[slot, now, k].real ** 2 + out.beam[slot, now, k].imag ** 2
            recent[slot, 0, k] += rate * (power + LEAST_POWER - recent[slot, 0, k])
            ownership = np.float32(1) - unwanted[k]
            recent[slot, 1, k] += rate * (ownership + LEAST_POWER - recent[slot, 1, k])
            total[k] += recent[slot, 0, k]
    for slot, f in enumerate(filters):
        if f.state == ACTIVE:
            _mask(recent[slot], total, design.least_gain, out.share[slot, now], out.mask[slot, now])


@kernel
def _mask(recent: Floats, total: Floats, least_gain: float, share: Floats, mask: Floats) -> None:
    one, least = np.float32(1), np.float32(least_gain)
    for k in range(len(total)):
        share[k] = one / (one + _RIVALRY * (total[k] / max(recent[0, k], LEAST_POWER) - one) ** 2)
        mask[k] = max(share[k] * np.sqrt(abs(recent[1, k])), least)


@kernel
def _copy(source: Floats, target: Floats) -> None:
    """Assigning to a slice would take seconds more to compile."""
    for i in range(len(source)):
        target[i] = source[i]
