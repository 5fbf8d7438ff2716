"""Track a scene, and label every filter of it from the truth, for the speech cue to learn from."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import soundfile
from scipy.optimize import linear_sum_assignment

from talktrack import Settings, Tracker
from talktrack.chains.bank import BankChain
from talktrack.detection.activity import fixed_activity
from talktrack.detection.speech_cue import SpeechCue, Weights
from talktrack.evaluation.corpus import Item
from talktrack.evaluation.truth import TICK_S, Truth
from talktrack.frontend.setup import Setup
from talktrack.messages import ACTIVE, DEAD, FILTER, LIFE
from talktrack.output.rotation import wrap_deg

REACH_DEG = 30.0
"""A filter this near a talker may be theirs."""
HANGOVER_S = 0.32
"""For this long after speech, either answer is right."""
REMEMBERED_S = 1.5


class Targets(NamedTuple):
    """For each frame of a filter. NaN is not trained on."""

    speaking: np.ndarray
    """1 if it is the filter of a talker who is speaking, else 0."""
    across: np.ndarray
    """From its azimuth after the update to its talker's."""
    up: np.ndarray
    """The same in elevation."""


class Life(NamedTuple):
    """One filter, from birth to death."""

    features: np.ndarray
    targets: np.ndarray
    """(frames, the fields of Targets)."""


class RecordingCue(SpeechCue):
    """Keeps the features and the filters of every frame, and where filters were born.

    Until it has been trained, it leaves the decisions to the candidates.
    """

    def __init__(self, setup: Setup, weights: Weights) -> None:
        super().__init__(setup, weights)
        self.fixed = None if weights.output.any() else fixed_activity(setup)
        self.table, self.predicted, self.lives = [], bytearray(), bytearray()
        self.births = defaultdict(list)

    def judge(self, spectrum, beams, prediction, loss_ratio):
        self.predicted += prediction.filters.tobytes()
        self.lives += prediction.lives.tobytes()
        activity = super().judge(spectrum, beams, prediction, loss_ratio)
        self.table.append(self.features.copy())
        return self.fixed or activity

    def start(self, slot):
        super().start(slot)
        self.births[slot].append(len(self.table))


class RecordingChain(BankChain):
    def __init__(self, setup: Setup, weights: Weights) -> None:
        self.cue, self.updated = RecordingCue(setup, weights), bytearray()
        super().__init__(setup, self.cue)

    def step(self, spectrum, loss_ratio):
        step = super().step(spectrum, loss_ratio)
        self.updated += step.filters.tobytes()
        return step


def collect(scene: Item, weights: Weights, settings: Settings) -> list[Life]:
    audio, rate = soundfile.read(scene.audio, dtype="float32")
    tracker = Tracker(
        scene.array,
        rate,
        settings.changed("speakers.enabled=false"),
        chain=lambda setup: RecordingChain(setup, weights),
        log_faults=False,
    )
    ends_s, cue = np.array([frame.time_s for frame in tracker.process(audio)]), tracker.chain.cue
    predicted = np.frombuffer(cue.predicted, FILTER).reshape(len(ends_s), -1)
    updated = np.frombuffer(tracker.chain.updated, FILTER).reshape(predicted.shape)
    ages_s = np.frombuffer(cue.lives, LIFE).reshape(predicted.shape)["age_s"]
    middles_s = ends_s - settings.spectrum.frame_s / 2
    speaking, azimuth, elevation = label(
        scene.read_truth().folded_for(scene.array), middles_s, predicted, ages_s
    )
    error = np.radians(wrap_deg(np.degrees(azimuth - predicted["azimuth"])))
    moved = np.radians(wrap_deg(np.degrees(updated["azimuth"] - predicted["azimuth"])))
    targets = Targets(
        speaking,
        error - moved * (np.abs(moved) < 0.2),  # a longer move is a new filter in the slot
        np.where(scene.array.dimensions > 1, elevation - updated["elevation"], np.nan),
    )
    table, targets, lives = (
        np.array(cue.table, np.float16),
        np.stack(targets, -1, dtype=np.float32),
        [],
    )
    for slot, column in enumerate(predicted.T):
        live = np.flatnonzero(column["state"] != DEAD)
        for frames in np.split(live, np.searchsorted(live, cue.births[slot])):
            if len(frames):
                lives.append(Life(table[frames, slot], targets[frames, slot]))
    return lives


def label(
    truth: Truth, times_s: np.ndarray, bank: np.ndarray, ages_s: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Each (frames, filters): 1 for the one filter that follows each speaking talker, and for the
    one that follows each talker who spoke lately, their azimuth and elevation in radians."""
    ticks = np.minimum(np.rint(times_s / TICK_S).astype(int), len(truth.speaking) - 1)
    index = np.arange(len(truth.speaking))[:, None]
    spoke = np.maximum.accumulate(np.where(truth.speaking, index, -np.inf))
    silent_s = TICK_S * (index - spoke)[ticks][:, None]
    paths_deg = np.unwrap(truth.azimuth_deg, period=360, axis=0).T
    true_deg = np.stack([np.interp(times_s, truth.times_s, path) for path in paths_deg], axis=1)
    gap_deg = np.abs(wrap_deg(true_deg[:, None] - np.degrees(bank["azimuth"])[:, :, None]))
    state, lately = bank["state"][:, :, None], silent_s < HANGOVER_S
    reach_deg = np.where(lately, REACH_DEG, REACH_DEG / 2)
    possible = (state != DEAD) & (silent_s < REMEMBERED_S) & (gap_deg < reach_deg)
    near = gap_deg < REACH_DEG / 3
    # Of two filters near one talker the older is right, since the cue can tell which that is.
    seniority = (ages_s * (bank["state"] != DEAD)).argsort(axis=1).argsort(axis=1)[:, :, None]
    merit = 4 * (state == ACTIVE) + 2 * (silent_s == 0) + 8 * lately
    merit = merit + (100 + 0.8 * gap_deg + 3 * seniority) * (lately & near)
    cost = (gap_deg - merit - REACH_DEG) * possible
    followed = np.full(bank.shape, -1)
    for frame in np.flatnonzero(possible.any(axis=(1, 2))):
        slots, talkers = linear_sum_assignment(cost[frame])
        followed[frame, slots] = np.where(possible[frame, slots, talkers], talkers, -1)

    def of_talker(values: np.ndarray, otherwise: float) -> np.ndarray:
        return np.where(followed >= 0, np.take_along_axis(values, followed, axis=1), otherwise)

    pause_s = of_talker(silent_s[:, 0], np.inf)
    speaking = np.where((pause_s > 0) & (pause_s < HANGOVER_S), np.nan, pause_s == 0)
    angles_deg = of_talker(true_deg, np.nan), of_talker(truth.elevation_deg[ticks], np.nan)
    return speaking, *np.radians(angles_deg)
