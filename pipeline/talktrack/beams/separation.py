"""Each active track's own sound: an MVDR beam, and a mask for what the beam lets through.

The beam cancels the bins that were not the track's, as `ownership` shared them out. That takes the
other talkers' direct sound, but little of their reverberation: the mask takes that.
"""

import math
from typing import NamedTuple

import numpy as np

from talktrack.arrays.diffuse import diffuse_coherence
from talktrack.arrays.directions import axes, wrap
from talktrack.beams import mvdr, vectors
from talktrack.beams.mvdr import LEAST_POWER
from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, aligned, kernel, zeros
from talktrack.messages import ACTIVE, AudioFrame
from talktrack.types import Complexes, Flags, Floats, Record, Records, record_type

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

_BEAM = record_type(track_id="i8", formed="i8", solved="i8", azimuth="f8")
"""A beam's track, the frames at which it was last formed and solved, and where it points."""


class Separated(NamedTuple):
    """The tracks' recent sound: each is (slots, KEPT_FRAMES, bins), frame n at n % KEPT_FRAMES."""

    beam: Complexes
    share: Floats
    """From 0 to 1: the beam's power against the other active tracks' beams."""
    mask: Floats
    """The gain that makes the track's audio of the beam."""


class _State(NamedTuple):
    """What the separator keeps from frame to frame."""

    inputs: Floats
    """The microphones' spectra of the latest frames, as vectors."""
    total_covariance: Floats
    """The covariance of all sound. A new track's interference starts as this."""
    interference: Floats
    """For each slot, the covariance of the bins that were not its track's."""
    weights: Floats
    recent_power: Floats
    """(slots, bins), of each beam."""
    recent_ownership: Floats
    beams: Records


class _Design(NamedTuple):
    """What follows from the array and the settings."""

    slopes: Floats
    floor: Floats
    """The noise that every beam allows for."""
    first_bin: int
    band_bins: int
    memory: float
    mask_memory: float
    least_gain: float


class Separator:
    """Forms a beam and a mask for each active track, and keeps those of the latest frames."""

    def __init__(self, setup: Setup, slots: int) -> None:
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
            inputs=zeros(LEAD_FRAMES + 1, 2, count, bins),
            total_covariance=zeros(count, count, bins),
            interference=zeros(slots, count, count, bins),
            weights=zeros(slots, 2, count, bins),
            recent_power=zeros(slots, bins),
            recent_ownership=zeros(slots, bins),
            beams=np.zeros(slots, _BEAM),
        )
        shape = slots, KEPT_FRAMES, bins
        self.separated = Separated(np.zeros(shape, np.complex64), *zeros(2, *shape))
        self.frame = -1
        """The number of the latest frame."""
        self._scratch, self._separate = zeros(count, count, bins), Direct(_separate)

    def separate(self, frame: AudioFrame, filters: Records, owned: Floats) -> None:
        """`owned` is (slots, band bins): the probability that each bin is each filter's."""
        self.frame += 1
        inputs = frame.transform, frame.levels, frame.in_use, filters, owned
        own = self._design, self.state, self._scratch, self.separated
        self._separate.run(self.frame, *(*inputs, *own))

    def slot(self, track_id: int) -> int:
        return int((self.state.beams["track_id"] == track_id).argmax())

    def recall(self, slot: int, start: int, stop: int) -> Separated:
        """One slot's (frames, bins), of the latest `KEPT_FRAMES` at most."""
        kept = np.arange(start, stop) % KEPT_FRAMES
        return Separated(*[part[slot, kept] for part in self.separated])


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
    scratch: Floats,
    out: Separated,
) -> None:
    """One frame's steps, in a single call from Python."""
    x, now = state.inputs[frame % len(state.inputs)], frame % KEPT_FRAMES
    _even_out(transform, levels, in_use, x)
    unwanted, total = np.ones(x.shape[2], np.float32), np.zeros(x.shape[2], np.float32)
    if frame % _LEARNING_FRAMES == 0:
        mvdr.learn(state.total_covariance, x, unwanted, design.memory)
    for slot, f in enumerate(filters):
        if f.state == ACTIVE:
            for k in range(len(unwanted)):  # outside the band, a bin goes with the nearest in it
                in_band = min(max(k - design.first_bin, 0), design.band_bins - 1)
                unwanted[k] = 1 - owned[slot, in_band]
            starts = _adapt(frame, slot, f, unwanted, in_use, design, state, scratch)
            _form(frame, slot, state, out)
            rate, power = 1.0 if starts else design.mask_memory, state.recent_power[slot]
            _smooth(out.beam[slot, now], unwanted, rate, power, state.recent_ownership[slot], total)
    for slot, f in enumerate(filters):
        if f.state == ACTIVE:
            power, ownership = state.recent_power[slot], state.recent_ownership[slot]
            share, mask = out.share[slot, now], out.mask[slot, now]
            _mask(power, ownership, total, design.least_gain, share, mask)


@kernel
def _even_out(transform: Complexes, levels: Floats, in_use: Flags, x: Floats) -> None:
    """The spectra as a vector, with the microphones' gains made equal."""
    for m in range(len(in_use)):
        gain = np.float32(in_use[m] / math.sqrt(levels[m]))
        for k in range(x.shape[2]):
            x[0, m, k], x[1, m, k] = gain * transform[m, k].real, gain * transform[m, k].imag


@kernel
def _adapt(
    frame: int,
    slot: int,
    f: Record,
    unwanted: Floats,
    in_use: Flags,
    design: _Design,
    state: _State,
    scratch: Floats,
) -> bool:
    """Learn the track's interference, and solve its beam if due. Says whether its talk starts."""
    beam, interference, weights = state.beams[slot], state.interference[slot], state.weights[slot]
    if beam.track_id != f.track_id:
        beam.track_id, beam.formed = f.track_id, -KEPT_FRAMES
        # Assigning to a slice would take seconds more to compile.
        source, target = state.total_covariance.ravel(), interference.ravel()
        for i in range(len(source)):
            target[i] = source[i]
    if frame % _LEARNING_FRAMES == 0:
        mvdr.learn(interference, state.inputs[frame % len(state.inputs)], unwanted, design.memory)
    starts, has_turned = bool(beam.formed < frame - 1), abs(wrap(f.azimuth - beam.azimuth)) > _TURN
    if starts or has_turned or frame - beam.solved >= _SOLVING_FRAMES:
        beam.solved, beam.azimuth = frame, f.azimuth
        mvdr.load(interference, design.floor, in_use, scratch)
        vectors.steer(axes(f.azimuth, f.elevation)[0], design.slopes, 0, in_use, weights)
        mvdr.solve(scratch, weights)
    return starts


@kernel
def _form(frame: int, slot: int, state: _State, out: Separated) -> None:
    """The beam's output at this frame, and unmasked at those just before its talk started."""
    output = np.empty((2, out.beam.shape[2]), np.float32)
    for past in range(max(frame - LEAD_FRAMES, state.beams[slot].formed + 1), frame + 1):
        at, x = past % KEPT_FRAMES, state.inputs[past % len(state.inputs)]
        vectors.apply(state.weights[slot], x[0], x[1], output)
        for k in range(output.shape[1]):
            out.beam[slot, at, k] = complex(output[0, k], output[1, k])
            out.share[slot, at, k] = out.mask[slot, at, k] = 1
    state.beams[slot].formed = frame


@kernel
def _smooth(
    beam: Complexes, unwanted: Floats, rate: float, power: Floats, ownership: Floats, total: Floats
) -> None:
    """Follow a beam's power and its ownership of each bin, and add that power to the `total`."""
    newest, one = np.float32(rate), np.float32(1)
    for k in range(len(beam)):
        power[k] += newest * (beam[k].real ** 2 + beam[k].imag ** 2 + LEAST_POWER - power[k])
        ownership[k] += newest * (one - unwanted[k] + LEAST_POWER - ownership[k])
        total[k] += power[k]


@kernel
def _mask(
    power: Floats, ownership: Floats, total: Floats, least_gain: float, share: Floats, mask: Floats
) -> None:
    """A bin's share falls with the other beams' power, and its mask with its ownership too."""
    one, least = np.float32(1), np.float32(least_gain)
    for k in range(len(total)):
        share[k] = one / (one + _RIVALRY * (total[k] / max(power[k], LEAST_POWER) - one) ** 2)
        mask[k] = max(share[k] * np.sqrt(abs(ownership[k])), least)
