"""Counts that add up over scenes, and the measures that follow from them."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from talktrack.evaluation.matching import Matching
from talktrack.evaluation.truth import TICK_S
from talktrack.localization.grid import unit_vectors
from talktrack.output.rotation import wrap_deg
from talktrack.types import Floats, Integers, Records

ANOMALY_DEG = 5.0
OSPA_CUTOFF_DEG = 20.0
_LONG_TURN_S = 1.0
_SHORT_TURN_S = (0.2, 0.5)
_LEAST_NOISE_STD_DEG = 20.0
"""With few wrong estimates, the noise Gaussian would otherwise take half of the right ones."""
_LEAST_SPEAKER_STD_DEG = 0.01
_FIRST_GATE_DEG, _FIRST_SHARES, _EM_STEPS = 10, (0.99, 0.01), 50
"""EM starts with these shares for the speaker: of the errors within that gate, and of the rest."""


@dataclass
class Tally:
    """The counts and errors from which the figures follow. Those of scenes add."""

    counts: Counter[str] = field(default_factory=Counter)
    samples: dict[str, Floats] = field(default_factory=dict)
    cpu_s: float = math.nan
    """Spent in tracking, where the tracks were made here."""

    @classmethod
    def pooled(cls, tallies: Iterable["Tally"]) -> "Tally":
        tallies = list(tallies)
        names = {name for tally in tallies for name in tally.samples}
        return cls(
            sum((tally.counts for tally in tallies), Counter()),
            {n: np.concatenate([t.samples[n] for t in tallies if n in t.samples]) for n in names},
            sum(tally.cpu_s for tally in tallies),
        )


def tally(matching: Matching, thesis: bool = True) -> Tally:
    """Without `thesis`, only the misses, false alarms, confusion and gated errors: far quicker."""
    result = _count_errors(matching)
    _time_onsets(matching, result)
    if thesis:
        _take_errors(matching, result)
        _take_rates(matching, result)
        result.samples["ospa"] = _ospa(matching)
    return result


def _count_errors(m: Matching) -> Tally:
    talker, tick = np.nonzero((m.found & m.required).T)
    place = m.place[tick, talker]
    claims, errors_deg = m.claims[tick, place], m.errors_deg[tick, talker, place]
    elevation_errors_deg = claims["elevation_deg"] - m.truth.elevation_deg[tick, talker]
    same_stretch = (np.diff(talker) == 0) & (np.diff(m.stretch[tick, talker]) == 0)
    # Where someone's place is not known, a spare claim may be theirs.
    judged = np.isfinite(m.truth.azimuth_deg).all(axis=1)
    overlap = m.required.sum(axis=1) > 1
    counts = {
        "ticks": len(m.found),
        "speaking": m.required.sum(),
        "misses": (m.required & ~m.found).sum(),
        "false_alarms": (m.claims["active"].sum(axis=1) - m.found.sum(axis=1))[judged].sum(),
        "switches": (same_stretch & (np.diff(claims["track_id"]) != 0)).sum(),
        "overlap": overlap.sum(),
        "overlap_found": (overlap & (m.found | ~m.required).all(axis=1)).sum(),
        "stated": np.isfinite(claims["azimuth_std_deg"]).sum(),
        "covered": (np.abs(errors_deg) <= 2 * claims["azimuth_std_deg"]).sum(),
        "elevation_stated": np.isfinite(elevation_errors_deg + claims["elevation_std_deg"]).sum(),
        "elevation_covered": (abs(elevation_errors_deg) <= 2 * claims["elevation_std_deg"]).sum(),
        "confused": _count_confused(talker, _people(claims, m.claims[m.claims["active"]])),
        "confused_live": _count_confused(talker, claims["speaker_id"]),
    }
    samples = {"gated": errors_deg, "gated_elevation": elevation_errors_deg}
    return Tally(Counter({name: int(n) for name, n in counts.items()}), samples)


def _people(claims: Records, history: Records) -> Integers:
    """Each claim's person in hindsight: its track's last speaker in `history`, or its track."""
    named = history[history["speaker_id"] >= 0]
    last = dict(zip(named["track_id"].tolist(), named["speaker_id"].tolist(), strict=True))
    tracks, which = np.unique(claims["track_id"], return_inverse=True)
    first_unused = max(last.values(), default=0) + 1
    people = [last.get(track, first_unused + n) for n, track in enumerate(tracks.tolist())]
    return np.array(people, int)[which]


def _count_confused(talkers: Integers, people: Integers) -> int:
    """The claims that no one-to-one naming of people as talkers makes right. -1 is never right."""
    known = people >= 0
    _, columns = np.unique(people[known], return_inverse=True)
    together = np.zeros((talkers.max(initial=0) + 1, columns.max(initial=0) + 1), int)
    np.add.at(together, (talkers[known], columns), 1)
    return len(talkers) - int(together[linear_sum_assignment(together, maximize=True)].sum())


def _time_onsets(m: Matching, result: Tally) -> None:
    delays_s, late = [], round(m.rules.collar_s / TICK_S)
    for speaking, found in zip(m.truth.speaking.T, m.found.T, strict=True):
        for start, stop in np.flatnonzero(np.diff(np.r_[False, speaking, False])).reshape(-1, 2):
            if (stop - start) * TICK_S >= _LONG_TURN_S:
                delays_s.append(np.r_[found[start:stop], True].argmax() * TICK_S)
            elif _SHORT_TURN_S[0] <= (stop - start) * TICK_S <= _SHORT_TURN_S[1]:
                result.counts.update(short=1, short_found=int(found[start : stop + late].any()))
    result.samples["onsets"] = np.array(delays_s)


def _take_errors(m: Matching, result: Tally) -> None:
    """Each claim against the nearest talker who is speaking, however far (2.3.2, 7.1.2.5)."""
    gaps = np.nan_to_num(np.abs(m.errors_deg), nan=np.inf)
    nearest = np.where(m.allowed[..., None], gaps, np.inf).argmin(axis=1)
    ticks = np.arange(len(nearest))[:, None]
    tick, place = np.nonzero(m.claims["active"] & m.required[ticks, nearest])
    talker, claims = nearest[tick, place], m.claims[tick, place]
    claimed = np.stack([claims["azimuth_deg"], claims["elevation_deg"]], axis=1)
    true = np.stack(
        [m.truth.azimuth_deg[tick, talker], m.truth.elevation_deg[tick, talker]], axis=1
    )
    cosines = (unit_vectors(np.radians(claimed)) * unit_vectors(np.radians(true))).sum(axis=1)
    result.samples["azimuth"], result.samples["elevation"] = wrap_deg(claimed - true).T
    result.samples["doa"] = np.degrees(np.arccos(np.clip(cosines, -1, 1)))


def _take_rates(m: Matching, result: Tally) -> None:
    speaking = m.required.sum(axis=0)
    for name, found in (("d_r", m.found), ("t_r", m.found_by_any_track())):
        result.samples[name] = (found & m.required).sum(axis=0) / np.where(
            speaking, speaking, np.nan
        )
    all_found, talkers = (m.found | ~m.required).all(axis=1), m.required.sum(axis=1)
    for count in (1, 2, 3):
        result.counts[f"with_{count}"] = int((talkers == count).sum())
        result.counts[f"with_{count}_found"] = int((all_found & (talkers == count)).sum())


def _ospa(m: Matching) -> Floats:
    """OSPA of order 1, at each tick with a talker or a claim. Optional talkers count if found."""
    distances, present, active = [], m.required | m.found, m.claims["active"]
    for tick in np.flatnonzero(
        (present.any(1) | active.any(1)) & np.isfinite(m.truth.azimuth_deg).all(1)
    ):
        gaps = np.minimum(
            np.abs(m.errors_deg[tick][present[tick]][:, active[tick]]), OSPA_CUTOFF_DEG
        )
        unpaired = OSPA_CUTOFF_DEG * (max(gaps.shape) - min(gaps.shape))
        distances.append((gaps[linear_sum_assignment(gaps)].sum() + unpaired) / max(gaps.shape))
    return np.array(distances)


def fit_speaker_gaussian(errors_deg: Floats) -> tuple[float, float, Floats]:
    """Two Gaussians by EM (2.3.2): the speaker's mean and standard deviation, and its shares."""
    shares = np.where(np.abs(errors_deg) < _FIRST_GATE_DEG, *_FIRST_SHARES)
    least_std = np.array([_LEAST_SPEAKER_STD_DEG, _LEAST_NOISE_STD_DEG])
    for _ in range(_EM_STEPS):
        both = np.stack([shares, 1 - shares], axis=1) + 1e-12
        mean = errors_deg @ both / both.sum(axis=0)
        squares = (errors_deg[:, None] - mean) ** 2
        std = np.maximum(np.sqrt((both * squares).sum(axis=0) / both.sum(axis=0)), least_std)
        densities = both.mean(axis=0) / std * np.exp(-0.5 * squares / std**2) + [0, 1e-300]
        shares = densities[:, 0] / densities.sum(axis=1)
    return float(mean[0]), float(std[0]), shares


def figures(result: Tally) -> dict[str, Any]:
    """Every measure by name, NaN where nothing was there to measure."""
    counts, none = result.counts, np.zeros(0)
    samples = {name: values[np.isfinite(values)] for name, values in result.samples.items()}

    def percent(part: float, whole: float) -> float:
        return 100 * part / whole if whole else math.nan

    def mean(values: Floats) -> float:
        return float(values.mean()) if len(values) else math.nan

    def median(name: str) -> float:
        return float(np.median(samples[name])) if len(samples[name]) else math.nan

    def rms(name: str) -> float:
        return math.sqrt(mean(samples.get(name, none) ** 2))

    found, wrong = counts["speaking"] - counts["misses"], counts["misses"] + counts["false_alarms"]
    return {
        "error_pct": percent(wrong, counts["speaking"]),
        "miss_pct": percent(counts["misses"], counts["speaking"]),
        "false_pct": percent(counts["false_alarms"], counts["speaking"]),
        "false_s": counts["false_alarms"] * TICK_S,
        "overlap_pct": percent(counts["overlap_found"], counts["overlap"]),
        "switches": counts["switches"],
        "confusion_pct": percent(counts["confused"], found),
        "live_confusion_pct": percent(counts["confused_live"], found),
        "rmse_deg": rms("gated"),
        "onset_ms": 1000 * median("onsets"),
        "short_turns_pct": percent(counts["short_found"], counts["short"]),
        "within_2_std_pct": percent(counts["covered"], counts["stated"]),
        "elevation_bias_deg": median("gated_elevation"),
        "elevation_within_2_std_pct": percent(
            counts["elevation_covered"], counts["elevation_stated"]
        ),
        "ospa_deg": mean(samples.get("ospa", none)),
        **_speaker_class(
            result.samples.get("azimuth", none), result.samples.get("elevation", none)
        ),
        **{f"{rate}_pct": 100 * mean(samples.get(rate, none)) for rate in ("d_r", "t_r")},
        **{
            f"o_r{n}_pct": percent(counts[f"with_{n}_found"], counts[f"with_{n}"])
            for n in (1, 2, 3)
        },
        "precision_pct": percent(found, found + counts["false_alarms"]),
        "recall_pct": percent(found, counts["speaking"]),
        "f_pct": percent(2 * found, 2 * found + wrong),
        "anomaly_pct": 100 * mean(1.0 * (np.abs(samples.get("azimuth", none)) >= ANOMALY_DEG)),
        **{f"{angle}_rmse_deg": rms(angle) for angle in ("azimuth", "elevation", "doa")},
        "real_time_factor": result.cpu_s / (counts["ticks"] * TICK_S),
    }


def _speaker_class(azimuth_deg: Floats, elevation_deg: Floats) -> dict[str, float]:
    values = [math.nan] * 4
    if len(azimuth_deg):
        bias, std, shares = fit_speaker_gaussian(azimuth_deg)
        values = [100 * shares.mean(), std, bias, math.nan]
        known = np.isfinite(elevation_deg)
        if known.any():
            values[3] = math.sqrt(
                np.cov(elevation_deg[known], aweights=shares[known] + 1e-12, bias=True)
            )
    return dict(
        zip(("p_s_pct", "sigma_deg", "bias_deg", "sigma_elevation_deg"), values, strict=True)
    )
