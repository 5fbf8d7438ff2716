"""Search for better settings on scenes from make_scenes.py, by an evolution strategy.

    python tuning/tune.py SCENES_DIR [--generations 20] [--batch 24] [KEY ...]

Each generation tries the same random batch of scenes with several mirrored changes to the
settings' logarithms, and steps toward the better ones. It prints the settings as it goes: put
them into settings/stages.py, and train the speech cue again.
"""

import argparse
import json
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import soundfile

from talktrack import Settings, Tracker
from talktrack.evaluation.claims import frame_rows, in_force
from talktrack.evaluation.corpus import Item, find_items
from talktrack.evaluation.matching import Matching, Rules
from talktrack.evaluation.measures import Tally, figures, tally

SHARES = [
    "tdoa.tracked_bin_discount",
    "localization.track_trust",
    "beams.direct_share",
    "bank.clutter_share",
    "lifecycle.start_confidence",
    "lifecycle.stop_confidence",
]
"""These lie between 0 and 1, and are searched as log odds."""
SIZES = [
    *("spectrum.noise_margin", "spectrum.reverberation_margin"),
    *("tdoa.smoothing_s", "tdoa.weight_offset"),
    *("detection.prior_scale", "beams.loading", "beams.least_prior"),
    *("bank.motions.1.speed_deg_s", "bank.motions.2.speed_deg_s", "bank.motions.2.steady_s"),
    *("bank.motions.2.share", "bank.motion_change_s", "bank.elevation_drift_deg"),
    *(
        "bank.candidate_std_deg",
        "bank.candidate_doubt",
        "bank.beam_doubt",
        "bank.beam_std_deg",
        "bank.separation_deg",
    ),
    *("lifecycle.birth_grace_s", "lifecycle.lifetime_s", "lifecycle.crossing_s"),
]
SPREAD, STEP, PAIRS = 0.3, 0.35, 6


def place(values: dict, key: str) -> tuple[dict, str]:
    *path, last = (int(part) if part.isdigit() else part for part in key.split("."))
    return reduce(getitem, path, values), last


def encode(settings: Settings, keys: list[str]) -> np.ndarray:
    values = np.array([getitem(*place(settings.model_dump(), key)) for key in keys])
    return np.log(values / np.where(np.isin(keys, SHARES), 1 - values, 1))


def decode(point: np.ndarray, keys: list[str]) -> np.ndarray:
    return np.exp(point) / np.where(np.isin(keys, SHARES), 1 + np.exp(point), 1)


def settings_at(point: np.ndarray, keys: list[str]) -> Settings:
    values = Settings().model_dump()
    for key, value in zip(keys, decode(point, keys), strict=True):
        table, name = place(values, key)
        table[name] = value
    lifecycle = values["lifecycle"]
    lifecycle["stop_confidence"] = min(lifecycle["stop_confidence"], lifecycle["start_confidence"])
    return Settings.parse(values, "")


def costs(scenes: list[Item], trials: list[Settings]) -> np.ndarray:
    """The error in percent, plus two points per degree of RMSE and one per switch a minute."""
    tallies = [[] for _ in trials]
    for scene in scenes:
        (audio, rate), truth = (
            soundfile.read(scene.audio, dtype="float32"),
            scene.read_truth().folded_for(scene.array),
        )
        for settings, results in zip(trials, tallies, strict=True):
            rows = frame_rows(
                Tracker(scene.array, rate, settings.changed("speakers.enabled=false")).process(
                    audio
                )
            )
            results.append(tally(Matching(truth, in_force(rows, truth.times_s), Rules()), False))
    minutes = len(scenes) * truth.duration_s / 60
    scores = [figures(Tally.pooled(results)) for results in tallies]
    return np.array([s["error_pct"] + 2 * s["rmse_deg"] + s["switches"] / minutes for s in scores])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("keys", nargs="*", default=SHARES + SIZES)
    parser.add_argument("--generations", type=int, default=20)
    parser.add_argument("--batch", type=int, default=24)
    arguments = parser.parse_intermixed_args()
    rng, scenes, keys = np.random.default_rng(0), find_items(arguments.scenes), arguments.keys
    point = encode(Settings(), keys)
    for generation in range(arguments.generations):
        changes = rng.choice([-1, 1], (PAIRS, len(keys)))
        trials = [settings_at(point + SPREAD * change, keys) for change in (*changes, *-changes)]
        cost = costs(rng.choice(scenes, arguments.batch, replace=False), trials)
        gains = cost[PAIRS:] - cost[:PAIRS]
        point += STEP * SPREAD * gains @ changes / (np.linalg.norm(gains) + 1e-9)
        values = dict(zip(keys, decode(point, keys).round(3).tolist(), strict=True))
        print(f"{generation + 1}: cost {cost.mean():.2f}", json.dumps(values), flush=True)


if __name__ == "__main__":
    main()
