"""Train the network that weighs the bins. Each of its two outputs has a loss of its own.

The weight follows the share that a talker's direct path has in the bin. The trust is trained
through the beams: over a third of a second, the trusted bins must pull a beam to the true
direction. A share alone does not tell which bins a reflection has turned.
"""

from typing import NamedTuple

import numpy as np
import soundfile
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from talktrack import Settings
from talktrack.beams.ownership import Beamformer
from talktrack.detection.bin_weights import BIN_FEATURE_COUNT, BinWeigher
from talktrack.evaluation.corpus import Item
from talktrack.evaluation.truth import TICK_S
from talktrack.frontend.frames import Framer
from talktrack.frontend.setup import Setup
from talktrack.frontend.steps import FrontEnd
from talktrack.messages import ACTIVE, FILTER

UNITS = 20
WINDOW, WINDOWS_PER_SCENE, BINS = 20, 8, 224
PROBES_DEG = np.array([6.0, -6.0])
"""Two beams stand to either side of the talker. Their pulls vanish at the angle that is found."""
GOOD_DEG, LOST_DEG = 3.0, 25.0
"""The loss grows between errors of these sizes."""
BATCH, EPOCHS = 16, 6


class Targets(NamedTuple):
    """For each bin of a window."""

    share: torch.Tensor
    pull: torch.Tensor
    """The sum of the two probes' pulls."""
    stiffness: torch.Tensor
    """Their difference."""


def direct_shares(scene: Item, setup: Setup, first_channel: np.ndarray) -> np.ndarray:
    """(frames, bins): the fourth power of the greatest share that one talker's direct path has."""
    direct, framing = np.load(scene.audio.with_suffix(".direct.npy")), setup.framing
    sounds = np.c_[first_channel, direct].astype(np.float32)
    frames = Framer(framing, sounds.shape[1]).transform(sounds, np.arange(sounds.shape[1]))
    band = np.array([frame for _, frame in frames])[..., framing.first_bin :][..., :BINS]
    wanted, rest = np.abs(band[:, 1:]) ** 2, np.abs(band[:, :1] - band[:, 1:]) ** 2
    return (wanted / (wanted + rest + 1e-30)).max(axis=1, initial=0) ** 4


def collect(scene: Item, rng: np.random.Generator) -> list[np.ndarray]:
    """Random windows of the scene, each with a row of the features and the Targets per bin."""
    audio, rate = soundfile.read(scene.audio, dtype="float32")
    setup, truth = Setup(scene.array, rate, Settings()), scene.read_truth().folded_for(scene.array)
    if setup.framing.bins != BINS:
        return []
    shares, talkers = direct_shares(scene, setup, audio[:, 0]), len(truth.talkers)
    ticks = np.rint(np.arange(len(shares)) * setup.framing.hop_s / TICK_S).astype(int) + 1
    starts = np.arange(0, len(shares) - WINDOW, WINDOW)
    chances = np.array([0.2 + truth.speaking[ticks[s : s + WINDOW]].all(0).any() for s in starts])
    starts = rng.choice(starts, WINDOWS_PER_SCENE, False, chances / chances.sum())
    weigher = BinWeigher(setup, np.zeros((0, BIN_FEATURE_COUNT + 1)), np.zeros((2, 1)))
    probes, filters = [Beamformer(setup, talkers) for _ in PROBES_DEG], np.zeros(talkers, FILTER)
    filters["elevation"] = np.radians(truth.elevation_deg[0]) * (scene.array.dimensions > 1)
    windows = {start: [] for start in starts.tolist()}
    for index, frame in enumerate(FrontEnd(setup).frames(audio)):
        weigher.weigh(frame.spectrum)
        start, tick, pulls = index // WINDOW * WINDOW, ticks[index], []
        if start not in windows and start + WINDOW not in windows:  # the one before warms up
            continue
        filters["state"] = ACTIVE * truth.speaking[max(tick - 30, 0) : tick + 8].any(axis=0)
        for probe, offset_deg in zip(probes, PROBES_DEG, strict=True):
            filters["azimuth"] = np.radians(truth.azimuth_deg[tick] + offset_deg)
            beams = probe.steer(frame.spectrum, filters)
            pulls.append(beams.owned * beams.fit**2 * beams.pulls[:, 0])
        step = np.clip(beams.summary["elevation_step"], -0.3, 0.3) * (filters["state"] == ACTIVE)
        filters["elevation"] = np.clip(filters["elevation"] + 0.1 * step, -1.2, 1.2)
        if start in windows:
            speaking = truth.speaking[ticks[start : start + WINDOW]].all(axis=0)
            talker = np.roll(np.arange(talkers), start // WINDOW)
            talker = talker[speaking[talker].argmax()]
            left, right = np.array(pulls)[:, talker] * speaking[talker]
            targets = Targets(shares[index], left + right, right - left)
            windows[start].append(np.vstack([weigher.table, *targets]).T.astype(np.float16))
    return [np.concatenate(frames) for frames in windows.values()]


def errors_deg(trust: torch.Tensor, targets: Targets) -> torch.Tensor:
    """Where each window's pulls vanish. It is large if they push outward."""
    size = (trust * targets.stiffness.abs()).sum(dim=1) / 20 + 1e-6
    stiffness = size * softplus((trust * targets.stiffness).sum(dim=1) / size) + 1e-6
    return PROBES_DEG[0] * (trust * targets.pull).sum(dim=1) / stiffness


def fit(windows: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The two layers, as BinWeigher takes them."""
    std, mean = torch.std_mean(windows[::50, :, :BIN_FEATURE_COUNT].flatten(0, 1).float(), dim=0)
    network = nn.Sequential(nn.Linear(len(mean), UNITS), nn.ReLU(), nn.Linear(UNITS, 2))
    optimizer, steps = torch.optim.Adam(network.parameters()), EPOCHS * -(-len(windows) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, steps)
    for epoch in range(EPOCHS):
        history = []
        for batch in torch.randperm(len(windows)).split(BATCH):
            features, targets = windows[batch].float().split(BIN_FEATURE_COUNT, dim=-1)
            targets = Targets(*targets.unbind(-1))
            weight, trust = network((features - mean) / std).unbind(-1)
            squares = errors_deg(trust.sigmoid(), targets) ** 2
            losses = (
                torch.log1p(squares / GOOD_DEG**2 / (1 + squares / LOST_DEG**2)).mean(),
                2 * binary_cross_entropy_with_logits(weight, targets.share),
                # This gives the trust a scale, and takes it from music and noise.
                0.4 * binary_cross_entropy_with_logits(trust, targets.share),
            )
            optimizer.zero_grad()
            sum(losses).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimizer.step()
            schedule.step()
            history.append([loss.item() for loss in losses])
        print(f"bins, epoch {epoch + 1}: losses {np.mean(history, axis=0).round(4)}", flush=True)
    hidden, _, output = network.requires_grad_(False)
    scaled = hidden.weight / std
    first = torch.column_stack([scaled, hidden.bias - scaled @ mean])
    return first.numpy(), torch.column_stack([output.weight, output.bias]).numpy()


def train_bins(scenes: list[Item], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return fit(torch.from_numpy(np.array([w for scene in scenes for w in collect(scene, rng)])))
