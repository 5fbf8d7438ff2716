"""Detectors that compare one number with a threshold. The loss ratio moves the threshold."""

import math

import numpy as np

from talktrack.detection.classifier import OnlineClassifier, diffuse_mean
from talktrack.frontend.setup import Setup
from talktrack.jit import kernel
from talktrack.messages import Spectrum
from talktrack.types import Floats, Records

_STEEPNESS = 4.0
"""The odds of a speaker are taken to grow as this power of the number."""


class VoiceActivityDetector:
    """Energy against the noise floor. It takes one talker at most: the strongest candidate."""

    def __init__(self, setup: Setup, noise: Records | None = None) -> None:
        self._threshold = 10 ** (setup.settings.detection.voice_margin_db / 10)

    def log_odds(self, spectrum: Spectrum, loss_ratio: float) -> float:
        return _STEEPNESS * math.log(
            snr(spectrum.power, spectrum.noise) / self._threshold
        ) + math.log(loss_ratio)

    def classify(self, candidates: Records, spectrum: Spectrum, loss_ratio: float) -> Records:
        candidates["log_odds"] = -math.inf
        candidates["log_odds"][:1] = self.log_odds(spectrum, loss_ratio)
        return candidates


class FeatureThreshold:
    """A speaker has a P-SRP above P_noise (5.4.6), or an MLE below Γ (5.6.4)."""

    def __init__(self, feature: str, threshold: float) -> None:
        self._feature, self._threshold = feature, threshold

    def classify(self, candidates: Records, spectrum: Spectrum, loss_ratio: float) -> Records:
        _compare(candidates, self._feature == "mle", self._threshold, loss_ratio)
        return candidates


def own_detector(setup: Setup, noise: Records) -> FeatureThreshold | OnlineClassifier:
    """The detector that the thesis gives with the localizer. SRP and MCCC borrow P-SRP's."""
    settings = setup.settings.detection
    if setup.settings.localizer == "c-srp":
        return OnlineClassifier(setup, noise, ["dcp"])  # 5.5.4, fitted as the stream goes
    if setup.settings.localizer == "aejd":
        return FeatureThreshold("mle", settings.mle_threshold * diffuse_mean(noise, "mle"))
    return FeatureThreshold("p_srp", settings.p_srp_threshold * diffuse_mean(noise, "p_srp"))


@kernel
def snr(power: Floats, noise: Floats) -> float:
    """The frame's power over the noise floor's."""
    return float(np.float64(power.sum()) / noise.sum())


@kernel
def _compare(candidates: Records, by_mle: bool, threshold: float, loss_ratio: float) -> None:
    for candidate in candidates:
        above, below = (threshold, candidate.mle) if by_mle else (candidate.p_srp, threshold)
        candidate.log_odds = _STEEPNESS * math.log((above + 1e-9) / (below + 1e-9)) + math.log(
            loss_ratio
        )
