"""Train the speech cue on scenes from make_scenes.py, and replace the package's weights.

    python tuning/train_cue.py SCENES_DIR [--rounds 2] [--epochs 12]

What the cue sees depends a little on what it decides, so each round tracks the scenes with the
weights so far, labels every filter from the truth, and trains on that.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import torch
from scipy.optimize import linear_sum_assignment
from torch import nn

from talktrack import Settings, Tracker
from talktrack.beams.ownership import LEAST_INFORMATION
from talktrack.chains.bank import BankChain
from talktrack.detection.activity import fixed_activity
from talktrack.detection.speech_cue import LEAST_GAIN, SpeechCue, Weights
from talktrack.detection.speech_features import FEATURE_COUNT
from talktrack.evaluation.corpus import Item, find_items
from talktrack.evaluation.truth import TICK_S, Truth
from talktrack.frontend.setup import Setup
from talktrack.messages import ACTIVE, BEAM, DEAD, FILTER
from talktrack.output.rotation import wrap_deg

EMBEDDING, STATE = 64, 48
GATE_DEG = 9.0
"""A filter this near a talker follows them."""
HANGOVER_S = 0.32
"""For this long after speech, either answer is right."""
REMEMBERED_S = 1.5
FREEDOM = 6
STEP_LOSS_WEIGHT = 0.3
PIECE, BATCH = 96, 96
HELD_OUT = 0.05


class Life(NamedTuple):
    """One filter, from birth to death."""

    features: np.ndarray
    targets: np.ndarray
    """(frames, 3): speech as 0 or 1; and the filter's error and its beam's step, each times the
    root of the beam's information. NaN is not trained on."""


class Network(nn.Module):
    def __init__(self, features: np.ndarray) -> None:
        super().__init__()
        self.mean = torch.tensor(features.mean(axis=0, dtype=float), dtype=torch.float32)
        self.std = torch.tensor(features.std(axis=0, dtype=float) + 1e-3, dtype=torch.float32)
        self.embedding = nn.Linear(FEATURE_COUNT, EMBEDDING)
        self.gru = nn.GRUCell(EMBEDDING, STATE)
        self.output = nn.Linear(STATE, 3)

    def forward(self, features: torch.Tensor, continues: torch.Tensor, state: torch.Tensor):
        """The outputs for (time, batch, features); the state is cleared where `continues` is 0."""
        states = []
        embedded = self.embedding((features - self.mean) / self.std).relu()
        for inputs, kept in zip(embedded.unbind(), continues.unsqueeze(-1).unbind(), strict=True):
            state = self.gru(inputs, state * kept)
            states.append(state)
        return self.output(torch.stack(states)), state.detach()

    def layers(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        return [
            (self.embedding.weight, self.embedding.bias),
            (self.gru.weight_ih, self.gru.bias_ih),
            (self.gru.weight_hh, self.gru.bias_hh),
            (self.output.weight, self.output.bias),
        ]

    def export(self) -> Weights:
        """With the features' scaling folded into the first layer."""
        (weight, bias), *others = self.layers()
        layers = [(weight / self.std, bias - weight / self.std @ self.mean), *others]
        return Weights(*(torch.vstack([w.T, b]).detach().contiguous().numpy() for w, b in layers))

    def restore(self, weights: Weights) -> None:
        for (weight, bias), layer in zip(self.layers(), weights, strict=True):
            weight.data, bias.data = torch.tensor(layer[:-1].T.copy()), torch.tensor(layer[-1])
        self.embedding.bias.data += self.embedding.weight.data @ self.mean
        self.embedding.weight.data *= self.std


class RecordingCue(SpeechCue):
    """Keeps the features, the filters and the beams of every frame, and where filters were born.

    With no weights yet, it leaves the decisions to the candidates.
    """

    def __init__(self, setup: Setup, weights: Weights | None) -> None:
        super().__init__(setup, weights or Network(np.zeros((1, FEATURE_COUNT))).export())
        self.fixed = None if weights else fixed_activity(setup)
        self.table, self.bank, self.beams = [], bytearray(), bytearray()
        self.births = defaultdict(list)

    def judge(self, spectrum, beams, prediction, loss_ratio):
        self.bank += prediction.filters.tobytes()
        self.beams += beams.summary.tobytes()
        activity = super().judge(spectrum, beams, prediction, loss_ratio)
        self.table.append(self.features.copy())
        return self.fixed or activity

    def start(self, slot):
        super().start(slot)
        self.births[slot].append(len(self.table))


def collect(scene: Item, weights: Weights | None) -> list[Life]:
    audio, rate = soundfile.read(scene.audio, dtype="float32")
    settings = Settings().changed("speakers.enabled=false")
    cue = RecordingCue(Setup(scene.array, rate, settings), weights)
    tracker = Tracker(scene.array, rate, settings, chain=lambda setup: BankChain(setup, cue))
    ends_s = np.array([frame.time_s for frame in tracker.process(audio)])
    bank = np.frombuffer(cue.bank, FILTER).reshape(len(ends_s), -1)
    beams = np.frombuffer(cue.beams, BEAM).reshape(bank.shape)
    middles_s = ends_s - tracker.settings.spectrum.frame_s / 2
    speech, error = label(scene.read_truth().folded_for(scene.array), middles_s, bank)
    scale = np.sqrt(beams["azimuth_info"])
    error[beams["azimuth_info"] < LEAST_INFORMATION] = np.nan
    targets = np.stack([speech, scale * error, scale * beams["azimuth_step"]], -1, dtype=np.float32)
    table, lives = np.array(cue.table), []
    for slot, column in enumerate(bank.T):
        live = np.flatnonzero(column["state"] != DEAD)
        for frames in np.split(live, np.searchsorted(live, cue.births[slot])):
            if len(frames):
                lives.append(Life(table[frames, slot], targets[frames, slot]))
    return lives


def label(truth: Truth, times_s: np.ndarray, bank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each (frames, filters): 1 for the one filter that follows each speaking talker, and the
    error in radians of the one that follows each talker who spoke lately."""
    ticks = np.minimum(np.rint(times_s / TICK_S).astype(int), len(truth.speaking) - 1)
    index = np.arange(len(truth.speaking))[:, None]
    spoke = np.maximum.accumulate(np.where(truth.speaking, index, -np.inf))
    silent_s = TICK_S * (index - spoke)[ticks]
    paths_deg = np.unwrap(truth.azimuth_deg, period=360, axis=0).T
    true_deg = np.stack([np.interp(times_s, truth.times_s, path) for path in paths_deg], axis=1)
    error_deg = wrap_deg(true_deg[:, None] - np.degrees(bank["azimuth"])[:, :, None])
    state, gap_deg, silent_s = bank["state"][:, :, None], np.abs(error_deg), silent_s[:, None]
    possible = (state != DEAD) & (silent_s < REMEMBERED_S) & (gap_deg < 2 * GATE_DEG)
    right = (silent_s < HANGOVER_S) & (gap_deg < GATE_DEG)
    cost = (gap_deg - 4 * (state == ACTIVE) - 2 * (silent_s == 0) - 100 * right - 100) * possible
    speech, error = np.zeros(bank.shape), np.full(bank.shape, np.nan)
    for frame in np.flatnonzero(possible.any(axis=(1, 2))):
        for slot, talker in zip(*linear_sum_assignment(cost[frame]), strict=True):
            if possible[frame, slot, talker]:
                error[frame, slot] = error_deg[frame, slot, talker]
            if possible[frame, slot, talker] and right[frame, slot, talker]:
                speech[frame, slot] = np.nan if silent_s[frame, 0, talker] else 1
    return speech, np.radians(error)


def pieces(lives: list[Life], rng: np.random.Generator):
    """The lives end to end in BATCH streams, cut into pieces of (PIECE, BATCH, ...)."""
    lives = [lives[index] for index in rng.permutation(len(lives))]
    parts = [
        np.concatenate([life.features for life in lives]),
        np.concatenate([np.arange(len(life.targets)) > 0 for life in lives], dtype=np.float32),
        np.concatenate([life.targets for life in lives]),
    ]
    length = len(parts[0]) // BATCH
    streams = [
        torch.from_numpy(part[: length * BATCH]).unflatten(0, (BATCH, length)) for part in parts
    ]
    return zip(*(stream.transpose(0, 1).split(PIECE) for stream in streams), strict=True)


def losses(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Of speech, and of the beam's step as gain · error plus Student's noise."""
    speech, error, step = targets.unbind(-1)
    known = ~speech.isnan()
    speech_loss = nn.functional.binary_cross_entropy_with_logits(
        outputs[known][:, 0], speech[known]
    )
    known = ~error.isnan()
    _, gain_logit, log_var = outputs[known].unbind(-1)
    squares = (step[known] - (LEAST_GAIN + gain_logit.sigmoid()) * error[known]) ** 2
    surprise = log_var + (FREEDOM + 1) * torch.log1p(squares / log_var.exp() / (FREEDOM - 2))
    return torch.stack([speech_loss, surprise.mean() / 2])


def run_epoch(network: Network, lives: list[Life], rng: np.random.Generator, learn=None) -> list:
    state, history = torch.zeros(BATCH, STATE), []
    for features, continues, targets in pieces(lives, rng):
        outputs, state = network(features, continues, state)
        both = losses(outputs, targets)
        history.append(both.tolist())
        if learn:
            learn(both[0] + STEP_LOSS_WEIGHT * both[1])
    return np.mean(history, axis=0).round(4).tolist()


def train(network: Network, lives: list[Life], epochs: int, rng: np.random.Generator) -> None:
    held = round(HELD_OUT * len(lives))
    steps = -(-sum(len(life.targets) for life in lives[held:]) // (BATCH * PIECE)) * epochs
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, steps, pct_start=0.1)

    def learn(loss: torch.Tensor) -> None:
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimizer.step()
        schedule.step()

    for epoch in range(epochs):
        loss = run_epoch(network, lives[held:], rng, learn)
        with torch.no_grad():
            held_loss = run_epoch(network, lives[:held], rng)
        print(f"epoch {epoch + 1}: losses {loss}, held out {held_loss}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=12, help="in each round")
    parser.add_argument("--resume", action="store_true", help="start from today's weights")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rng, scenes = np.random.default_rng(0), find_items(arguments.scenes)
    weights = Weights.load() if arguments.resume else None
    for _ in range(arguments.rounds):
        lives = [life for scene in scenes for life in collect(scene, weights)]
        features = np.concatenate([life.features for life in lives])
        print(f"{len(scenes)} scenes, {len(lives)} filters, {len(features)} frames", flush=True)
        network = Network(features)
        if weights and len(weights.output) == STATE + 1:
            network.restore(weights)
        train(network, lives, arguments.epochs, rng)
        weights = network.export()
        weights.save()


if __name__ == "__main__":
    main()
