"""Train the speech cue on scenes from make_scenes.py --direct, and replace the package's weights.

    python tuning/train_cue.py SCENES_DIR [--resume]

The bins' weights come first. What the other network sees depends on what it decides, so each
round tracks some scenes with the weights so far, labels every filter from the truth, and trains
on that. The weights are saved after each round.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from cue_network import Network, losses
from filter_lives import Life, Targets, collect
from torch import nn
from train_bins import train_bins

from talktrack import Settings
from talktrack.detection.speech_cue import Weights
from talktrack.detection.speech_features import FEATURE_COUNT, FEATURES
from talktrack.evaluation.corpus import find_items

ROUNDS = ((0.05, 6), (0.35, 5), (1.0, 14))
"""Each one's share of the scenes, and its epochs."""
BIN_SCENES = 1200
LOSS_WEIGHTS = torch.tensor([1, 0.15, 0.08])
"""Of speech, azimuth and elevation."""
PIECE, BATCH = 64, 128
RATE, WEIGHT_DECAY = 4e-3, 0.15
HELD_OUT = 0.04


def mirror_signs() -> torch.Tensor:
    """What turns the features into those of the scene's mirror image."""
    signs = np.ones(FEATURE_COUNT, np.float32)
    [row] = signs.view(FEATURES)
    row.pull[0] = row.late_pull[0] = -1
    row.late_side = row.peak_pull = -1
    row.neighbour_side = row.velocity = row.azimuth_step = row.obliquity = -1
    return torch.from_numpy(signs)


FEATURE_SIGNS = mirror_signs()
TARGET_SIGNS = torch.tensor(Targets(speaking=1, across=-1, up=1))


def pieces(lives: list[Life], rng: np.random.Generator):
    """The lives end to end in BATCH streams, every other one mirrored, as (PIECE, BATCH, ...)."""
    gap = Life(
        np.zeros((1, FEATURE_COUNT), np.float16), np.full((1, len(TARGET_SIGNS)), np.nan, "f4")
    )
    ordered = [life for index in rng.permutation(len(lives)) for life in (gap, lives[index])]
    parts = [torch.from_numpy(np.concatenate(part)) for part in zip(*ordered, strict=True)]
    length = len(parts[0]) // BATCH
    streams = [
        part[: length * BATCH].unflatten(0, (BATCH, length)).transpose(0, 1) for part in parts
    ]
    mirrored = torch.arange(BATCH)[:, None] % 2
    for features, targets in zip(*(stream.split(PIECE) for stream in streams), strict=True):
        targets = Targets(*(targets * TARGET_SIGNS**mirrored).unbind(-1))
        features = features.contiguous() * FEATURE_SIGNS**mirrored
        yield features, ~features.any(dim=-1), targets


def run_epoch(network: Network, lives: list[Life], rng: np.random.Generator, learn=None) -> list:
    state, history = None, []
    network.train(bool(learn))
    for features, is_gap, targets in pieces(lives, rng):
        outputs, state = network(features, is_gap, state)
        each = losses(outputs, targets).nan_to_num()
        history.append(each.tolist())
        if learn:
            learn(each @ LOSS_WEIGHTS)
    return np.mean(history, axis=0).round(4).tolist()


def train(network: Network, lives: list[Life], epochs: int, rng: np.random.Generator) -> None:
    held = round(HELD_OUT * len(lives))
    steps = -(-sum(len(life.targets) + 1 for life in lives[held:]) // (BATCH * PIECE)) * epochs
    matrices = [network.embedding.weight, network.lstm.weight_ih_l0, network.lstm.weight_hh_l0]
    others = set(network.parameters()) - set(matrices)
    optimizers = [
        torch.optim.Muon(matrices, RATE, WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(list(others), RATE, weight_decay=0),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(o, lambda step: min((step + 1) / 30, 1 - step / steps))
        for o in optimizers
    ]

    def learn(loss: torch.Tensor) -> None:
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.3)
        for stepper in (*optimizers, *schedules):
            stepper.step()

    for epoch in range(epochs):
        loss = run_epoch(network, lives[held:], rng, learn)
        with torch.no_grad():
            held_loss = run_epoch(network, lives[:held], rng)
        print(f"epoch {epoch + 1}: losses {loss}, held out {held_loss}", flush=True)


def untrained(bin_hidden: np.ndarray, bin_output: np.ndarray) -> Weights:
    network = Network(np.zeros((1, FEATURE_COUNT)))
    weights = network.export(bin_hidden, bin_output)
    return weights._replace(output=0 * weights.output)


def train_round(
    lives: list[Life], weights: Weights, epochs: int, rng: np.random.Generator
) -> Weights:
    print(f"{len(lives)} filters, {sum(len(life.targets) for life in lives)} frames", flush=True)
    network = Network(np.concatenate([life.features for life in lives[::20]]))
    if weights.output.any():
        network.restore(weights)
    train(network, lives, epochs, rng)
    return network.export(weights.bin_hidden, weights.bin_output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument(
        "--resume", action="store_true", help="one more round, from today's weights"
    )
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rng, scenes = np.random.default_rng(0), find_items(arguments.scenes)
    scenes = [scenes[index] for index in rng.permutation(len(scenes))]
    weights = (
        Weights.load() if arguments.resume else untrained(*train_bins(scenes[:BIN_SCENES], rng))
    )
    for share, epochs in ROUNDS[-1:] if arguments.resume else ROUNDS:
        chosen = scenes[: round(share * len(scenes))]
        lives = [life for scene in chosen for life in collect(scene, weights, Settings())]
        weights = train_round(lives, weights, epochs, rng)
        weights.save()


if __name__ == "__main__":
    main()
